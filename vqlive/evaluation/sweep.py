"""The experiments of `vqlive sweep`, as tables.

Five reproduce the paper (see `paper_trials`). `lengths` and `confusion` are additions, and use
consecutive segments of the hardest test set, as `vqlive evaluate` does.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import product

import numpy as np

from vqlive.config import EXPERIMENTS, Measure, PresetName, Tuning
from vqlive.errors import CorpusError
from vqlive.evaluation.corpus import Corpus, get_duration_s
from vqlive.evaluation.paper_trials import (
    SEGMENT_DURATIONS_S,
    SEGMENT_START_S,
    WHOLE_FILE,
    Configuration,
    ConfigurationResults,
    PaperTrial,
    create_paper_trials,
    run_configurations,
)
from vqlive.evaluation.protocol import Row
from vqlive.evaluation.trials import (
    EnrolledSystem,
    TrialResults,
    remove_unenrollable_speakers,
    run_trials,
)
from vqlive.scoring.pipeline import get_default_preset, load_pipeline

# A table's name is the stem of its files in the report.
Tables = dict[str, list[Row]]

_PAPER_PRESETS: tuple[PresetName, ...] = ("paper-mfcc", "paper-lpcc")
_MEASURES: tuple[Measure, ...] = ("euclidean", "weighted")
_MAX_COMPETING_SPEAKERS = 9
_DEFAULT_SEGMENT_S = 2.0
_DET_SEGMENT_DURATIONS_S = (2.0, 0.5)
_MAX_DET_POINTS = 60


@dataclass(frozen=True)
class SweepSettings:
    """The experiments to run, and the values that each swept parameter takes."""

    experiments: Sequence[str] = EXPERIMENTS
    codebook_sizes: Sequence[int] = (1, 2, 4, 8, 16, 32, 64, 128, 256)
    filter_counts: Sequence[int] = (13, 16, 20, 24, 29, 36, 48)
    noise_sigmas: Sequence[float] = tuple(step / 1000 for step in range(10))
    segment_durations_s: Sequence[float] = (0.2, 0.5, 1.0, 2.0, 4.0)
    enrollment_durations_s: Sequence[float] = (5.0, 10.0, 15.0, 25.0)
    seed_count: int = 3

    def list_configurations(self, compared_preset: PresetName) -> dict[str, list[Configuration]]:
        """Return the configurations of each of the paper's experiments that is selected."""
        sizes = sorted(set(self.codebook_sizes))
        sigmas = sorted(set(self.noise_sigmas))
        delta_sizes = [size for size in sizes if 2 <= size <= 128] or sizes
        experiments = {
            "filters": [
                Configuration(filters=filter_count, codebook_size=8)
                for filter_count in sorted(set(self.filter_counts))
            ],
            "codebooks": [
                Configuration(preset, codebook_size=size, measure=measure)
                for preset, measure, size in product(_PAPER_PRESETS, _MEASURES, sizes)
            ],
            "deltas": [
                Configuration(preset, deltas=has_deltas, codebook_size=size, measure=measure)
                for preset, measure, has_deltas, size in product(
                    _PAPER_PRESETS, _MEASURES, (False, True), delta_sizes
                )
            ],
            "noise": [
                Configuration(codebook_size=size, sigma=sigma)
                for size, sigma in product((8, 16), sigmas)
            ],
            "certainty": [Configuration(codebook_size=size) for size in sizes],
        }
        experiments["codebooks"].append(Configuration(compared_preset))
        experiments["noise"] += [Configuration(compared_preset, sigma=sigma) for sigma in sigmas]
        return {
            name: list(dict.fromkeys(configurations))
            for name, configurations in experiments.items()
            if name in self.experiments
        }


def run_sweep(
    corpus: Corpus, compared_preset: PresetName | None, settings: SweepSettings
) -> Tables:
    """Run the experiments on the paper presets and `compared_preset`, or else the default preset.

    Raises:
        CorpusError: If the corpus has too few usable speakers, or no test file is long enough.
    """
    compared_preset = compared_preset or get_default_preset()
    remove_unenrollable_speakers(corpus, load_pipeline(compared_preset))
    tables: Tables = defaultdict(list)
    experiments = settings.list_configurations(compared_preset)
    if experiments:
        tables.update(_run_paper_experiments(corpus, experiments, settings.seed_count))
    if {"lengths", "confusion"} & set(settings.experiments):
        presets: list[PresetName] = [compared_preset, "paper-mfcc"]
        for preset in dict.fromkeys(presets):
            for name, rows in _run_segment_experiments(corpus, preset, settings).items():
                tables[name] += rows
            if "lengths" in settings.experiments:
                tables["enrolment-length"] += _sweep_enrollment_durations(
                    corpus, preset, settings.enrollment_durations_s
                )
    return dict(tables)


def _run_paper_experiments(
    corpus: Corpus, experiments: dict[str, list[Configuration]], seed_count: int
) -> Tables:
    trials = create_paper_trials(corpus)
    if not trials:
        raise CorpusError(
            f"every test file is shorter than {SEGMENT_START_S:g} s, the minimum for a paper trial"
        )
    all_configurations = [
        configuration for configurations in experiments.values() for configuration in configurations
    ]
    all_results = run_configurations(corpus, trials, all_configurations, seed_count)
    tables = {}
    for name, configurations in experiments.items():
        results = {configuration: all_results[configuration] for configuration in configurations}
        generate_rows = _generate_certainty_rows if name == "certainty" else _generate_error_rows
        tables[name] = list(generate_rows(trials, results))
    return tables


def _generate_error_rows(
    trials: Sequence[PaperTrial], results: ConfigurationResults
) -> Iterator[Row]:
    """Yield the closed-set error for each configuration, test set and segment duration."""
    test_sets = dict.fromkeys(trial.test_set for trial in trials)
    for configuration, test_set, segment_name in product(results, test_sets, SEGMENT_DURATIONS_S):
        trial_indices = [
            index
            for index, trial in enumerate(trials)
            if trial.test_set == test_set and trial.segment_name == segment_name
        ]
        if not trial_indices:
            continue
        is_error = [
            [seed_results[index].best != trials[index].speaker for index in trial_indices]
            for seed_results in results[configuration]
        ]
        error_by_seed = 100 * np.mean(is_error, axis=1)
        parameters = asdict(configuration)
        if not configuration.feature_preset.is_classic:
            parameters.update(filters=None, codebook_size=None)  # only paper presets have these
        yield {
            **parameters,
            "test": test_set,
            "shot": segment_name,
            "trials": len(trial_indices),
            "seeds": len(error_by_seed),
            "error": round(float(error_by_seed.mean()), 2),
            "error_lowest": round(float(error_by_seed.min()), 2),
            "error_highest": round(float(error_by_seed.max()), 2),
        }


def _generate_certainty_rows(
    trials: Sequence[PaperTrial], results: ConfigurationResults
) -> Iterator[Row]:
    """Yield the first scored file's distortion against its speaker and the nearest competitors."""
    largest_codebook_results = list(results.values())[-1][0]
    scored_indices = [
        index
        for index, trial in enumerate(trials)
        if trial.segment_name == WHOLE_FILE and largest_codebook_results[index].scores
    ]
    if not scored_indices:
        return
    trial_index = scored_indices[0]
    trial = trials[trial_index]
    ranked_names = largest_codebook_results[trial_index].scores
    competitors = [name for name in ranked_names if name != trial.speaker][:_MAX_COMPETING_SPEAKERS]
    for name, configuration in product((trial.speaker, *competitors), results):
        distortions = [
            round(seed_results[trial_index].scores[name], 4)
            for seed_results in results[configuration]
        ]
        yield {
            "file": trial.path.name,
            "speaker": name,
            "true_speaker": name == trial.speaker,
            "codebook_size": configuration.codebook_size,
            "distortion": round(float(np.mean(distortions)), 4),
            "distortion_lowest": min(distortions),
            "distortion_highest": max(distortions),
        }


def _run_segment_experiments(corpus: Corpus, preset: PresetName, settings: SweepSettings) -> Tables:
    """Return the error by segment duration, DET curves and confusions, which share their trials."""
    test_set = corpus.test_sets[-1]
    has_confusion = "confusion" in settings.experiments
    swept_durations_s = settings.segment_durations_s if "lengths" in settings.experiments else ()
    det_durations_s = _DET_SEGMENT_DURATIONS_S if has_confusion else ()
    system = EnrolledSystem(corpus, load_pipeline(preset), Tuning())
    tables: Tables = defaultdict(list)
    for segment_s in sorted({*swept_durations_s, *det_durations_s}):
        results = run_trials(system, corpus, test_set, segment_s)
        parameters: Row = {"preset": preset, "test": test_set, "shot_s": segment_s}
        if segment_s in swept_durations_s:
            tables["shot-length"] += _generate_duration_rows(parameters, results)
        if segment_s in det_durations_s and len(results.true_indices):
            tables["det"] += _generate_det_rows(parameters, results)
        if has_confusion and segment_s == _DEFAULT_SEGMENT_S:
            tables["confusion"] += _generate_confusion_rows(parameters, results)
    return tables


def _sweep_enrollment_durations(
    corpus: Corpus, preset: PresetName, durations_s: Sequence[float]
) -> Iterator[Row]:
    """Yield the error at each duration, which is capped at the longest enrollment in `corpus`."""
    test_set = corpus.test_sets[-1]
    pipeline = load_pipeline(preset)
    max_duration_s = max(
        sum(map(get_duration_s, recordings)) for recordings in corpus.folds[0].enrollments.values()
    )
    for enrollment_s in sorted({min(duration_s, max_duration_s) for duration_s in durations_s}):
        system = EnrolledSystem(corpus, pipeline, Tuning(), enrollment_s)
        results = run_trials(system, corpus, test_set, _DEFAULT_SEGMENT_S)
        parameters = {"preset": preset, "test": test_set, "enrolment_s": round(enrollment_s, 1)}
        yield from _generate_duration_rows(parameters, results)


def _generate_duration_rows(parameters: Row, results: TrialResults) -> Iterator[Row]:
    """Yield one row, or none if there were no trials."""
    metrics = results.compute_metrics()
    if metrics["shots"]:
        yield {**parameters, "trials": metrics["shots"], "error": metrics["error"]}


def _generate_det_rows(parameters: Row, results: TrialResults) -> Iterator[Row]:
    false_accept_rates, false_reject_rates = results.compute_det_curve()
    trial_count = len(false_reject_rates)
    # The points are spaced logarithmically, and are densest where the false reject rate is low.
    offsets_from_end = np.geomspace(1, trial_count, _MAX_DET_POINTS).round().astype(int)
    for index in np.unique(trial_count - offsets_from_end):
        yield {
            **parameters,
            "trials": trial_count,
            "false_accepts": round(100 * float(false_accept_rates[index]), 3),
            "false_rejects": round(100 * float(false_reject_rates[index]), 3),
        }


def _generate_confusion_rows(parameters: Row, results: TrialResults) -> Iterator[Row]:
    counts = results.compute_confusion_matrix()
    for true_index, nearest_index in zip(*counts.nonzero(), strict=True):
        yield {
            **parameters,
            "speaker": results.speaker_names[true_index],
            "taken_for": results.speaker_names[nearest_index],
            "trials": int(counts[true_index, nearest_index]),
        }
