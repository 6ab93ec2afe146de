"""Identification trials: cuts test segments, scores each from a fresh state, and counts errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from vqlive.audio.monitoring import find_active_segments
from vqlive.config import Tuning
from vqlive.diarization.recordings import identify_segment
from vqlive.evaluation.conditions import CLEAN, Condition
from vqlive.evaluation.corpus import Clip, Corpus, StoredSamples, get_duration_s
from vqlive.evaluation.parallel import map_with_progress
from vqlive.results import Result
from vqlive.scoring.decisions import DecisionRule, create_decision_rule
from vqlive.scoring.pipeline import Pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.units import Doubles, Flags, Floats, Indices, to_samples

NO_SPEAKER = -1
# The operating point of the `miss` metric.
_MISS_FALSE_ACCEPT_RATE = 0.05


class IdentificationSystem(Protocol):
    """A system under test, in which every fold of a corpus has been enrolled."""

    def score_segment(
        self, samples: Floats, fold_indices: Sequence[int], speaker: str | None
    ) -> list[Result]:
        """Return a result for each group of enrolled speakers in each of the folds.

        If `speaker` is not None, only the groups that contain that speaker are scored.
        """


class EnrolledSystem:
    """A vqlive preset with a corpus enrolled in memory.

    Attributes:
        decision_rules: Indexed by fold, then by group of speakers. There is initially one group.
    """

    def __init__(
        self, corpus: Corpus, pipeline: Pipeline, tuning: Tuning, max_enrollment_s: float = math.inf
    ) -> None:
        def train_model(recordings: list[StoredSamples]) -> Floats:
            if max_enrollment_s < math.inf:
                recordings = [np.concatenate(recordings)[: to_samples(max_enrollment_s)]]
            features = [pipeline.analyze(np.asarray(recording)) for recording in recordings]
            return pipeline.train_model(features)

        self._pipeline = pipeline
        self._tuning = tuning
        self._models_by_fold: list[dict[str, Floats]] = []
        for fold in corpus.folds:
            models = map_with_progress(train_model, list(fold.enrollments.values()), "enrolling")
            self._models_by_fold.append(dict(zip(fold.enrollments, models, strict=True)))
        self.set_group_size(len(corpus.speaker_names))

    def set_group_size(self, group_size: int) -> None:
        """Partition the speakers into groups, each of which acts as a separate database."""

        def create_rule(models: dict[str, Floats], group: list[str]) -> DecisionRule:
            group_models = {name: models[name] for name in group}
            speakers = EnrolledSpeakers.from_named_models(self._pipeline, group_models)
            return create_decision_rule(speakers, self._tuning)

        names = sorted(self._models_by_fold[0])
        groups = [names[start : start + group_size] for start in range(0, len(names), group_size)]
        self.decision_rules = [
            [create_rule(models, group) for group in groups] for models in self._models_by_fold
        ]

    def score_segment(
        self, samples: Floats, fold_indices: Sequence[int], speaker: str | None
    ) -> list[Result]:
        rules = [
            rule
            for fold_index in fold_indices
            for rule in self.decision_rules[fold_index]
            if speaker is None or speaker in rule.speakers.index.names
        ]
        return identify_segment(rules, self._pipeline.create_front_end().run([samples]))


def remove_unenrollable_speakers(corpus: Corpus, pipeline: Pipeline) -> None:
    """Remove the speakers whom `vqlive enroll` would refuse for having too little speech.

    Raises:
        CorpusError: If what remains fails `Corpus.validate`.
    """

    def measure_speech_s(recording: StoredSamples) -> float:
        if not len(recording):
            return 0.0
        return float(pipeline.analyze(np.asarray(recording)).speech_s.sum())

    def measure_min_speech_s(speaker: str) -> float:
        return min(sum(map(measure_speech_s, fold.enrollments[speaker])) for fold in corpus.folds)

    speakers = corpus.speaker_names
    speech_durations_s = map_with_progress(measure_min_speech_s, speakers, "checking")
    for speaker, speech_s in zip(speakers, speech_durations_s, strict=True):
        if speech_s < pipeline.min_enrollment_speech_s:
            corpus.remove_speaker(speaker, f"too little speech to enroll ({speech_s:.1f} s)")
    corpus.validate()


class ScoredTrial(NamedTuple):
    true_speaker: str | None  # None if the speaker is not enrolled
    result: Result


@dataclass(frozen=True, eq=False)
class TrialResults:
    """The outcomes of many trials. A speaker is an index into `speaker_names`, or `NO_SPEAKER`.

    Attributes:
        true_indices: (trials,). `NO_SPEAKER` for an unenrolled speaker.
        identified_indices: (trials,). `NO_SPEAKER` where the system rejected every speaker.
        distances: (trials, speakers). Lower is more similar. Infinite where there is no score.
    """

    speaker_names: list[str]
    true_indices: Indices
    identified_indices: Indices
    distances: Floats

    @classmethod
    def from_trials(cls, speaker_names: list[str], trials: Sequence[ScoredTrial]) -> "TrialResults":
        indices: dict[str | None, int] = {name: index for index, name in enumerate(speaker_names)}
        indices[None] = NO_SPEAKER
        distances = np.full((len(trials), len(speaker_names)), np.inf, np.float32)
        for row, (_, result) in zip(distances, trials, strict=True):
            if result.distortions is not None:
                row[[indices[name] for name in result.speaker_index.names]] = result.distortions
        return cls(
            speaker_names,
            np.array([indices[trial.true_speaker] for trial in trials], np.intp),
            np.array([indices[trial.result.speaker] for trial in trials], np.intp),
            distances,
        )

    def find_nearest_speakers(self) -> Indices:
        """Return each trial's closed-set decision, or `NO_SPEAKER` if it has no score."""
        has_score = np.isfinite(self.distances.min(axis=1))
        return np.where(has_score, self.distances.argmin(axis=1), NO_SPEAKER)

    def compute_confusion_matrix(self) -> Indices:
        """Return trial counts of shape (true speakers, nearest speakers)."""
        nearest_indices = self.find_nearest_speakers()
        is_counted = (self.true_indices != NO_SPEAKER) & (nearest_indices != NO_SPEAKER)
        speaker_count = len(self.speaker_names)
        counts = np.zeros((speaker_count, speaker_count), np.intp)
        np.add.at(counts, (self.true_indices[is_counted], nearest_indices[is_counted]), 1)
        return counts

    def compute_det_curve(self) -> tuple[Doubles, Doubles]:
        """Return the false accept and false reject rates, as fractions.

        The thresholds are the target trials' distances, in ascending order.
        """
        is_target = self.true_indices[:, None] == np.arange(len(self.speaker_names))
        target_distances = np.sort(self.distances[is_target])
        nontarget_distances = self.distances[~is_target & np.isfinite(self.distances)]
        nontarget_distances.sort()  # in place, since this array can be large
        false_accept_counts = np.searchsorted(nontarget_distances, target_distances, "right")
        false_accept_rates = false_accept_counts / max(1, len(nontarget_distances))
        target_count = len(target_distances)
        false_reject_rates = 1 - np.arange(1, target_count + 1) / target_count
        return false_accept_rates, false_reject_rates

    def compute_metrics(self) -> dict[str, float | None]:
        """Return counts and percentages under their JSON keys. A rate with no trials is None."""
        is_enrolled = self.true_indices != NO_SPEAKER
        is_nearest_correct = self.find_nearest_speakers() == self.true_indices
        is_identified = self.identified_indices != NO_SPEAKER
        is_correct = self.identified_indices == self.true_indices
        miss_rate = None
        if not is_enrolled.all():
            min_distances = self.distances.min(axis=1)
            threshold = np.quantile(
                min_distances[~is_enrolled], _MISS_FALSE_ACCEPT_RATE, method="higher"
            )
            is_hit = is_nearest_correct & (min_distances < threshold)
            miss_rate = _compute_percentage(~is_hit[is_enrolled])
        equal_error_rate = None
        if is_enrolled.any():
            equal_error_rate = round(100 * np.maximum(*self.compute_det_curve()).min(), 2)
        return {
            "shots": int(is_enrolled.sum()),
            "stranger_shots": int((~is_enrolled).sum()),
            "error": _compute_percentage(~is_nearest_correct[is_enrolled]),
            "miss": miss_rate,
            "equal_error": equal_error_rate,
            "named_rightly": _compute_percentage(is_correct[is_enrolled]),
            "named_wrongly": _compute_percentage((is_identified & ~is_correct)[is_enrolled]),
            "strangers_named": _compute_percentage(is_identified[~is_enrolled]),
        }


class _ClipJob(NamedTuple):
    clip: Clip
    fold_indices: Sequence[int]
    true_speaker: str | None


def run_trials(
    system: IdentificationSystem,
    corpus: Corpus,
    test_set: str,
    segment_s: float,
    condition: Condition = CLEAN,
    unenrolled_clips: Sequence[Clip] = (),
) -> TrialResults:
    """Score each fold's test clips against that fold, and `unenrolled_clips` against every fold."""

    def score_clip(job: _ClipJob) -> list[ScoredTrial]:
        clean_samples = job.clip.read_samples()
        segments = find_active_segments(clean_samples, segment_s)
        if not segments:
            if job.clip.excerpts:
                corpus.add_skip_message(
                    f"{job.clip.excerpts[0].path}: "
                    f"{get_duration_s(clean_samples):.1f} s gives no {segment_s:g} s shot"
                )
            return []
        samples = condition.apply(clean_samples)
        return [
            ScoredTrial(job.true_speaker, result)
            for segment in segments
            for result in system.score_segment(samples[segment], job.fold_indices, job.true_speaker)
        ]

    jobs = [
        _ClipJob(clip, [fold_index], clip.speaker)
        for fold_index, fold in enumerate(corpus.folds)
        for clip in fold.test_clips[test_set]
    ]
    jobs += [_ClipJob(clip, range(len(corpus.folds)), None) for clip in unenrolled_clips]
    description = f"{test_set}, {condition.name}, {segment_s:g} s"
    trials_by_clip = map_with_progress(score_clip, jobs, description)
    trials = [trial for clip_trials in trials_by_clip for trial in clip_trials]
    return TrialResults.from_trials(corpus.speaker_names, trials)


def _compute_percentage(flags: Flags) -> float | None:
    return round(100 * float(flags.mean()), 2) if len(flags) else None
