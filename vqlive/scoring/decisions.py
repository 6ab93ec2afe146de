"""Decision rules, which identify or verify a speaker from the statistics of their speech."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from vqlive.config import Tuning
from vqlive.errors import SettingsError
from vqlive.results import Result, State
from vqlive.scoring.assignment import (
    HYSTERESIS_LLR,
    Assignment,
    ClusterConstraints,
    assign_speakers,
)
from vqlive.scoring.calibration import convert_to_distortion
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.session_model import SessionModel
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.scoring.statistics import Statistics
from vqlive.units import Floats

MIN_IDENTIFIED_SPEECH_S = 0.3
# Below this duration, a failure to match indicates too little speech, not an unenrolled speaker.
MIN_UNKNOWN_SPEECH_S = 0.8
_DURATION_TOLERANCE_S = 1e-3
_STRICTNESS_RANGE_LLR = 5
_SURENESS_SCALE_LLR = 2.5
_BASELINE_SPEAKER_COUNT = 4  # fewer enrolled speakers do not lower the threshold
# Under the paper presets, sureness reaches 1 at a relative margin of 1/5 over the runner-up.
_SURENESS_PER_RELATIVE_MARGIN = 5
_PROHIBITIVE_COST_LLR = 1e3


class DecisionRule(ABC):
    threshold: float | None  # the distortion below which a speaker is identified

    def __init__(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        self.speakers = speakers
        self.tuning = tuning

    @abstractmethod
    def decide(self, time_s: float, total: Statistics, *, is_live: bool) -> Result:
        """Return the decision on `total`, which must be a single row with at least one frame."""

    def compute_statistics(self, chunks: ChunkFeatures) -> Statistics:
        return self.speakers.compute_statistics(chunks, self.tuning.measure)

    def shares_statistics_with(self, other: "DecisionRule") -> bool:
        """Return whether statistics that one rule has computed are valid for the other."""
        return (
            self.speakers.codebooks is other.speakers.codebooks
            and self.tuning.measure == other.tuning.measure
        )

    def create_silence(self, time_s: float) -> Result:
        return Result(
            time_s, "silence", threshold=self.threshold, speaker_index=self.speakers.index
        )


class PaperRule(DecisionRule):
    """Identifies the speaker with the lowest distortion, unless it exceeds `tuning.threshold`.

    The speaker at `claimed_index` takes precedence if their distortion is within the threshold.
    """

    def __init__(
        self, speakers: EnrolledSpeakers, tuning: Tuning, claimed_index: int | None = None
    ) -> None:
        super().__init__(speakers, tuning)
        if tuning.num_speakers or tuning.max_speakers:
            raise SettingsError(
                f"the {speakers.pipeline.preset.name} preset does not cluster speakers, so "
                "num_speakers and max_speakers need the preset robust or neural"
            )
        self._claimed_index = claimed_index
        is_closed_set = tuning.closed_set and claimed_index is None
        self.threshold = None if is_closed_set else tuning.threshold

    def decide(self, time_s: float, total: Statistics, *, is_live: bool) -> Result:
        speaker_index = self.speakers.index
        speech_s = _get_speech_s(total)
        state: State
        if not speaker_index.ids:
            state = "unknown" if speech_s >= MIN_UNKNOWN_SPEECH_S else "listening"
            return Result(time_s, state, speech_s=speech_s)
        (distortions,) = self.speakers.compute_distortions(total, self.tuning.measure)
        best_index, best_distortion, competing_distortion = self._select_candidate(distortions)
        state = "identified"
        if is_live and speech_s < MIN_IDENTIFIED_SPEECH_S:
            state = "listening"
        elif self.threshold is not None and best_distortion > self.threshold:
            state = "unknown"
        sureness = 0.0
        if state == "identified" and 0 < competing_distortion < math.inf:
            relative_margin = 1 - best_distortion / competing_distortion
            sureness = min(1.0, _SURENESS_PER_RELATIVE_MARGIN * relative_margin)
        return Result(
            time_s,
            state,
            speaker_index.ids[best_index] if state == "identified" else None,
            sureness=sureness,
            threshold=self.threshold,
            speech_s=speech_s,
            speaker_index=speaker_index,
            distortions=distortions,
        )

    def _select_candidate(self, distortions: Floats) -> tuple[int, float, float]:
        """Return the candidate's index, its distortion, and the competing distortion.

        The last is the threshold for an accepted claim, and otherwise the runner-up's distortion.
        """
        claimed_index = self._claimed_index
        threshold = self.threshold or 0
        if claimed_index is not None and distortions[claimed_index] <= threshold:
            return claimed_index, float(distortions[claimed_index]), threshold
        best_index = int(distortions.argmin())
        runner_up = float(np.partition(distortions, 1)[1]) if len(distortions) > 1 else math.inf
        return best_index, float(distortions[best_index]), runner_up


class CalibratedRule(DecisionRule):
    """Identifies a speaker whose LLR exceeds the threshold, with a margin over the runner-up."""

    def __init__(self, speakers: EnrolledSpeakers, tuning: Tuning) -> None:
        super().__init__(speakers, tuning)
        if tuning.threshold is not None:
            raise SettingsError(
                f"threshold {tuning.threshold:g} cannot be used with the "
                f"{speakers.pipeline.preset.name} preset, which calibrates its own; "
                "set strictness instead"
            )
        assert speakers.pipeline.calibration
        self.calibration = speakers.pipeline.calibration
        self.threshold_llr = self._compute_threshold_llr() + compute_strictness_llr(tuning)
        self.threshold = float(convert_to_distortion(self.threshold_llr))

    def decide(self, time_s: float, total: Statistics, *, is_live: bool) -> Result:
        (assignment,) = self.assign(total)
        return self.create_result(time_s, assignment, _get_speech_s(total))

    def assign(
        self, clusters: Statistics, constraints: Sequence[ClusterConstraints] = ()
    ) -> list[Assignment]:
        """Assign speakers jointly to all clusters of a session. Return one item for each row."""

        def compute_different_speaker_llr(first_index: int, second_index: int) -> float:
            if self.tuning.num_speakers:  # every cluster is a different speaker
                return _PROHIBITIVE_COST_LLR
            llr = SessionModel(self.calibration).compare_clusters(
                clusters[first_index : first_index + 1], clusters[second_index : second_index + 1]
            )
            return max(0.0, -llr.item())

        return assign_speakers(
            self.speakers.compute_llrs(clusters, self.tuning.measure, use_cohort=True),
            self.threshold_llr,
            constraints or [ClusterConstraints()] * len(clusters),
            compute_different_speaker_llr,
            is_closed_set=self.tuning.closed_set,
        )

    def compute_conflict_llrs(self, first: Statistics, second: Statistics) -> Floats:
        """Return the enrollment's evidence against two clusters being one speaker.

        The shape is (len(first), len(second)). No value is positive, since a match with the same
        speaker is largely the same evidence as the clusters' own similarity.
        """
        prior = math.exp(-self._compute_threshold_llr())
        first_ratios = np.exp(self.speakers.compute_embedding_llrs(first), dtype=np.float64)
        second_ratios = np.exp(self.speakers.compute_embedding_llrs(second), dtype=np.float64)
        llrs = np.log1p(prior * first_ratios @ second_ratios.T)
        llrs -= np.log1p(prior * first_ratios.sum(axis=1, keepdims=True))
        llrs -= np.log1p(prior * second_ratios.sum(axis=1))
        return np.asarray(np.minimum(llrs, 0), np.float32)

    def create_result(
        self, time_s: float, assignment: Assignment, speech_s: float, *, is_confident: bool = True
    ) -> Result:
        """Convert a cluster's `assignment` to a result.

        The state is "listening" if `speech_s` is too short, if two speakers match about equally,
        or unless `is_confident` that the current speech belongs to the cluster.
        """
        speaker_index = self.speakers.index
        state: State = "listening"
        speaker_id = None
        strength_llr = 0.0
        note = ""
        if assignment.speaker_index is not None:
            if is_confident and speech_s >= MIN_IDENTIFIED_SPEECH_S - _DURATION_TOLERANCE_S:
                state = "identified"
                speaker_id = speaker_index.ids[assignment.speaker_index]
                strength_llr = min(assignment.excess_llr + HYSTERESIS_LLR, assignment.margin_llr)
        elif is_confident and speech_s >= MIN_UNKNOWN_SPEECH_S - _DURATION_TOLERANCE_S:
            if assignment.excess_llr <= 0:
                state = "unknown"
                strength_llr = -assignment.excess_llr
            elif assignment.excess_llr > assignment.margin_llr:
                top_indices = np.argsort(-assignment.llrs)[:2]
                first, second = sorted(speaker_index.names[index] for index in top_indices)
                note = f'this voice fits both "{first}" and "{second}", who may be one person'
        return Result(
            time_s,
            state,
            speaker_id,
            sureness=1 - math.exp(-max(0, strength_llr) / _SURENESS_SCALE_LLR),
            threshold=self.threshold,
            speech_s=speech_s,
            note=note,
            speaker_index=speaker_index,
            distortions=convert_to_distortion(assignment.llrs),
        )

    def _compute_threshold_llr(self) -> float:
        return compute_identification_llr(
            self.calibration.thresholds.identification_llr, len(self.speakers)
        )


class VerificationRule(CalibratedRule):
    """Accepts or rejects one claimed identity, independently of the other enrolled speakers."""

    def __init__(self, speakers: EnrolledSpeakers, tuning: Tuning, claimed_index: int) -> None:
        super().__init__(speakers, tuning)
        self._claimed_index = claimed_index

    def assign(
        self, clusters: Statistics, constraints: Sequence[ClusterConstraints] = ()
    ) -> list[Assignment]:
        assignments = []
        for llrs in self.speakers.compute_llrs(clusters, self.tuning.measure):
            is_claim_accepted = llrs[self._claimed_index] > self.threshold_llr
            best_index = self._claimed_index if is_claim_accepted else int(llrs.argmax())
            excess_llr = float(llrs[best_index]) - self.threshold_llr
            speaker_index = best_index if excess_llr > 0 else None
            assignments.append(Assignment(llrs, speaker_index, excess_llr, math.inf))
        return assignments

    def _compute_threshold_llr(self) -> float:
        return self.calibration.thresholds.verification_llr


def _get_speech_s(total: Statistics) -> float:
    return round(total.speech_s.item(), 2)


def compute_identification_llr(baseline_llr: float, speaker_count: int) -> float:
    """Return the threshold, which rises with `speaker_count` since each speaker's prior falls."""
    return baseline_llr + math.log(max(1, speaker_count / _BASELINE_SPEAKER_COUNT))


def compute_strictness_llr(tuning: Tuning) -> float:
    """Return what `tuning.strictness` adds to a threshold."""
    return _STRICTNESS_RANGE_LLR * (tuning.strictness - 0.5)


def create_decision_rule(
    speakers: EnrolledSpeakers, tuning: Tuning, *, claim: str | None = None
) -> DecisionRule:
    """Return the preset's rule for identification, or for verifying the speaker named `claim`."""
    claimed_index = None if claim is None else speakers.index.names.index(claim)
    if not speakers.pipeline.calibration:
        return PaperRule(speakers, tuning, claimed_index)
    if claimed_index is None:
        return CalibratedRule(speakers, tuning)
    return VerificationRule(speakers, tuning, claimed_index)
