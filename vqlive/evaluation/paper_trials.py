"""The trials of Mølgaard and Jørgensen (2005): each whole test file, and segments 2 s into it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vqlive.config import Classic, Measure, Preset, PresetName, Tuning
from vqlive.diarization.recordings import identify_segment
from vqlive.evaluation.corpus import Corpus, StoredSamples, get_duration_s
from vqlive.evaluation.parallel import map_with_progress
from vqlive.results import Result
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import create_decision_rule
from vqlive.scoring.pipeline import Pipeline, load_pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import Floats, to_samples

WHOLE_FILE = "whole file"
# The keys are the values of the report's `shot` column.
SEGMENT_DURATIONS_S = {WHOLE_FILE: None, "2 s": 2.0, "0.2 s": 0.2}
SEGMENT_START_S = 2.0


@dataclass(frozen=True, eq=False)
class PaperTrial:
    fold_index: int
    test_set: str
    segment_name: str  # a key of `SEGMENT_DURATIONS_S`
    speaker: str
    path: Path
    samples: StoredSamples

    def read_noisy_samples(self, sigma: float) -> Floats:
        """Return the samples plus Gaussian noise, which is identical for every configuration."""
        samples = np.asarray(self.samples)
        if not sigma:
            return samples
        noise = np.random.default_rng(len(samples)).standard_normal(len(samples), np.float32)
        return samples + noise * np.float32(sigma)


@dataclass(frozen=True)
class Configuration:
    """One point of an experiment. The field names are columns of the report."""

    preset: PresetName = "paper-mfcc"
    filters: int = Classic.filters
    deltas: bool = False
    codebook_size: int = Classic.codebook_size
    measure: Measure = "euclidean"
    sigma: float = 0.0  # the standard deviation of the noise that is added to the test audio

    @property
    def feature_preset(self) -> Preset:
        """A preset with only those settings that affect feature extraction."""
        return Preset(self.preset, Classic(filters=self.filters, deltas=self.deltas))


# Indexed by configuration, then by k-means seed, then by trial.
ConfigurationResults = dict[Configuration, list[list[Result]]]


class _CodebookSettings(NamedTuple):
    size: int
    seed: int


def create_paper_trials(corpus: Corpus) -> list[PaperTrial]:
    """Return a trial for each test file and segment duration, and record those that are skipped."""
    trials = []
    start = to_samples(SEGMENT_START_S)
    for (fold_index, fold), test_set in product(enumerate(corpus.folds), corpus.test_sets):
        for clip, segment_name in product(fold.test_clips[test_set], SEGMENT_DURATIONS_S):
            segment_s = SEGMENT_DURATIONS_S[segment_name]
            stop = start + to_samples(segment_s or 0)
            for path, samples in clip.excerpts:
                # A file that is cut by the split or by the end of a session can be very short.
                if len(samples) < stop:
                    corpus.add_skip_message(
                        f"{path}: {get_duration_s(samples):.1f} s of test audio is too short "
                        f"for the {segment_name} trial"
                    )
                    continue
                segment = samples[start:stop] if segment_s else samples
                trials.append(
                    PaperTrial(fold_index, test_set, segment_name, clip.speaker, path, segment)
                )
    return trials


def run_configurations(
    corpus: Corpus,
    trials: Sequence[PaperTrial],
    configurations: Iterable[Configuration],
    seed_count: int,
) -> ConfigurationResults:
    """Run every trial in every configuration, sharing features and codebooks where possible.

    Only the paper presets have a k-means seed, so the others are run once.
    """
    groups: dict[Preset, list[Configuration]] = {}
    for configuration in dict.fromkeys(configurations):
        groups.setdefault(configuration.feature_preset, []).append(configuration)
    results: ConfigurationResults = {}
    for group_number, (preset, group) in enumerate(groups.items(), 1):
        description = f"features {group_number} of {len(groups)}"
        seeds = range(seed_count if preset.is_classic else 1)
        results |= _run_group(corpus, trials, load_pipeline(preset), group, seeds, description)
    return results


def _run_group(
    corpus: Corpus,
    trials: Sequence[PaperTrial],
    pipeline: Pipeline,
    configurations: list[Configuration],
    seeds: range,
    description: str,
) -> ConfigurationResults:
    """Run configurations that all have the features of `pipeline`."""
    sizes = sorted({configuration.codebook_size for configuration in configurations}, reverse=True)
    codebook_settings = [_CodebookSettings(size, seed) for size, seed in product(sizes, seeds)]
    speakers = _enroll_folds(corpus, pipeline, codebook_settings, description)

    def list_runs(sigma: float) -> list[tuple[Configuration, int]]:
        return [
            (configuration, seed)
            for configuration, seed in product(configurations, seeds)
            if configuration.sigma == sigma
        ]

    def run_trial(job: tuple[PaperTrial, float]) -> list[Result]:
        trial, sigma = job
        rules = [
            create_decision_rule(
                speakers[_CodebookSettings(configuration.codebook_size, seed)][trial.fold_index],
                Tuning(measure=configuration.measure),
            )
            for configuration, seed in list_runs(sigma)
        ]
        return identify_segment(rules, [pipeline.analyze(trial.read_noisy_samples(sigma))])

    results: ConfigurationResults = {}
    for sigma in sorted({configuration.sigma for configuration in configurations}):
        jobs = [(trial, sigma) for trial in trials]
        results_by_trial = map_with_progress(run_trial, jobs, f"{description}: testing")
        for run_index, (configuration, _) in enumerate(list_runs(sigma)):
            run_results = [trial_results[run_index] for trial_results in results_by_trial]
            results.setdefault(configuration, []).append(run_results)
    return results


def _enroll_folds(
    corpus: Corpus,
    pipeline: Pipeline,
    codebook_settings: list[_CodebookSettings],
    description: str,
) -> dict[_CodebookSettings, list[EnrolledSpeakers]]:
    """Return each fold's speakers under each of the settings. Features are extracted once."""

    def extract_features(recordings: list[StoredSamples]) -> list[ChunkFeatures]:
        return [pipeline.analyze(np.asarray(recording)) for recording in recordings]

    features_by_fold = []
    for fold in corpus.folds:
        features = map_with_progress(extract_features, list(fold.enrollments.values()), description)
        features_by_fold.append(dict(zip(fold.enrollments, features, strict=True)))

    def train_speakers(settings: _CodebookSettings) -> list[EnrolledSpeakers]:
        preset = pipeline.preset.changed(codebook_size=settings.size, seed=settings.seed)
        training_pipeline = load_pipeline(preset)
        return [
            EnrolledSpeakers.from_named_models(
                training_pipeline,
                {
                    name: training_pipeline.train_model(fold_features[name])
                    for name in fold_features
                },
            )
            for fold_features in features_by_fold
        ]

    speakers = map_with_progress(train_speakers, codebook_settings, f"{description}: training")
    return dict(zip(codebook_settings, speakers, strict=True))
