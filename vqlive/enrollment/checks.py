"""Checks that a take (an enrollment recording) contains one speaker, and the expected one.

`screen_take` diarizes the take, which is slow but does not depend on who is enrolled.
`ScreenedTake.check` then applies the checks in order. Both need a calibrated pipeline, which is
called the `checker` here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from vqlive.config import Tuning
from vqlive.diarization.offline import NO_CLUSTER
from vqlive.diarization.recordings import diarize_speech
from vqlive.enrollment.quality import FAULT_DESCRIPTIONS, QualityFault, find_recording_fault
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import CalibratedRule, compute_identification_llr
from vqlive.scoring.pipeline import Pipeline
from vqlive.scoring.speakers import EnrolledSpeakers
from vqlive.scoring.statistics import Statistics, select_encoder_windows
from vqlive.units import UPDATE_S, Floats, normalize_vectors

_MIN_MAIN_SPEAKER_FRACTION = 0.62  # of the speech: a little under twice that of all others
_SHORTLIST_SIZE = 3

TakeFault = Literal[
    "no_main_speaker", "second_speaker", "wrong_speaker", "duplicate_speaker", QualityFault
]


@dataclass(frozen=True)
class TakeCheck:
    """The result of checking a take.

    Attributes:
        message: The result as text for the window. For a fault, see `format_fault`.
        fault: The first check that failed, if any.
        other_name: Another enrolled speaker whom the take matches.
    """

    message: str
    fault: TakeFault | None = None
    other_name: str | None = None

    def format_fault(self, subject: str) -> str:
        """Return a sentence about the fault, in which `subject` names the take."""
        return f"{subject} {self.message[0].lower()}{self.message[1:]}"


@dataclass(frozen=True, eq=False)
class ScreenedTake:
    """What the checks need to know about a take. The defaults describe a single speaker.

    Attributes:
        speech_sample: Enough of the speech to compare with speaker models.
        main_speaker_fraction: The main speaker's fraction of the speech.
        second_speaker_indices: The chunks in which only other speakers are active.
    """

    checker: Pipeline
    speech_sample: Sequence[ChunkFeatures]
    main_speaker_fraction: float = 1.0
    second_speaker_indices: Sequence[int] = ()

    @property
    def has_main_speaker(self) -> bool:
        return self.main_speaker_fraction >= _MIN_MAIN_SPEAKER_FRACTION

    @property
    def second_speaker_s(self) -> float:
        return len(self.second_speaker_indices) * UPDATE_S

    def check(self, target_model: Floats | None, other_models: Mapping[str, Floats]) -> TakeCheck:
        """Apply the checks in order, up to the first that fails.

        Args:
            target_model: The model of the speaker that the take is added to, or None if the take
                enrolls a new speaker.
            other_models: The models of all other speakers, by name.
        """
        if not self.has_main_speaker:
            return TakeCheck("Contains several speakers", "no_main_speaker")
        if self.second_speaker_indices:
            message = f"Contains {self.second_speaker_s:.0f} s of a second speaker"
            return TakeCheck(message, "second_speaker")
        if target_model is None:
            return self._check_new_speaker(other_models)
        return self._check_target_speaker(target_model, other_models)

    def _check_new_speaker(self, other_models: Mapping[str, Floats]) -> TakeCheck:
        other_name = self._find_matching_speaker(other_models)
        if other_name:
            return TakeCheck(f"Sounds like “{other_name}”", "duplicate_speaker", other_name)
        return TakeCheck("One speaker, clearly recorded")

    def _check_target_speaker(
        self, target_model: Floats, other_models: Mapping[str, Floats]
    ) -> TakeCheck:
        """Fail only if the speech is certainly not the target speaker's."""
        assert self.checker.calibration
        llr = self._compute_llrs({"target": target_model})["target"] if self.speech_sample else 0
        # Other speakers count only if the target does not match: one person may have two names.
        other_name = self._find_matching_speaker(other_models) if llr < 0 else None
        if other_name:
            return TakeCheck(f"Sounds like “{other_name}”", "wrong_speaker", other_name)
        if llr >= self.checker.calibration.thresholds.wrong_speaker_llr:
            return TakeCheck("Matches the earlier recordings")
        return TakeCheck("Does not match the earlier recordings", "wrong_speaker")

    def _find_matching_speaker(self, models: Mapping[str, Floats]) -> str | None:
        """Return the name that identification would give. Only the most similar few are scored."""
        assert self.checker.calibration
        if not (models and self.speech_sample):
            return None
        embedding = np.sum([window.embeddings.sum(axis=0) for window in self.speech_sample], axis=0)
        _, statistics = self.checker.unpack_models(list(models.values()))
        similarities = normalize_vectors(statistics.network_sums) @ embedding
        names = list(models)
        shortlist = [names[index] for index in np.argsort(-similarities)[:_SHORTLIST_SIZE]]
        llrs = self._compute_llrs({name: models[name] for name in shortlist})
        best_name = max(llrs, key=llrs.__getitem__)
        baseline_llr = self.checker.calibration.thresholds.identification_llr
        threshold_llr = compute_identification_llr(baseline_llr, len(models))
        return best_name if llrs[best_name] > threshold_llr else None

    def _compute_llrs(self, models: Mapping[str, Floats]) -> dict[str, float]:
        """Return the log-likelihood ratio of the speech against each of `models`, by name."""
        speakers = EnrolledSpeakers.from_named_models(self.checker, models)
        rows = [speakers.compute_statistics(window, "euclidean") for window in self.speech_sample]
        total = Statistics.concatenate(rows).sum().add_encodings(self.speech_sample)
        (llrs,) = speakers.compute_llrs(total, "euclidean")
        return dict(zip(speakers.index.names, llrs.tolist(), strict=True))


def sample_speech(recording: ChunkFeatures) -> list[ChunkFeatures]:
    """Return enough of a recording's speech to compare with speaker models."""
    return [ChunkFeatures.concatenate([window]) for window in select_encoder_windows([recording])]


def screen_take(checker: Pipeline, recording: ChunkFeatures) -> ScreenedTake:
    """Diarize a take, to find the speech that is certainly not its main speaker's."""
    rule = CalibratedRule(EnrolledSpeakers.from_named_models(checker, {}), Tuning())
    diarization = diarize_speech(rule, [recording])
    if not diarization:
        return ScreenedTake(checker, sample_speech(recording))
    primary_labels, overlap_labels = diarization.labels
    is_other_speaker = diarization.find_other_speakers(rule)[primary_labels]
    is_other_speaker_alone = is_other_speaker & (overlap_labels == NO_CLUSTER)
    return ScreenedTake(
        checker,
        sample_speech(recording),
        main_speaker_fraction=float(1 - is_other_speaker.mean()),
        second_speaker_indices=diarization.chunk_indices[is_other_speaker_alone].tolist(),
    )


def check_take(
    checker: Pipeline,
    recording: ChunkFeatures,
    target_model: Floats | None,
    other_models: Mapping[str, Floats],
) -> TakeCheck:
    """Apply `ScreenedTake.check`, and check the level and noise of `recording`.

    A quality fault can cause the other faults, so only a match with another speaker precedes it.
    """
    check = screen_take(checker, recording).check(target_model, other_models)
    quality_fault = find_recording_fault(recording)
    if quality_fault and not check.other_name:
        return TakeCheck(f"Is {FAULT_DESCRIPTIONS[quality_fault]}", quality_fault)
    return check
