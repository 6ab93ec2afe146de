"""Checks that a reference describes the audio that it is scored against."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from vqlive.diarization.metrics import DiarizationScorer, match_enrolled_names
from vqlive.errors import LabelsError
from vqlive.formats.references import Reference, list_candidate_ids
from vqlive.names import escape_control_characters
from vqlive.results import Turn
from vqlive.system.paths import FilePath, validate_path

_END_TOLERANCE_S = 2.0
_MILLISECONDS_PER_SECOND = 1000
# If the recording ids differ, the diarization error must be under this fraction of chance level.
_MAX_RELATIVE_ERROR = 0.8
_SHIFT_FRACTIONS = (0.13, 0.29, 0.41, 0.53, 0.71, 0.89)


def validate_reference_duration(reference: Reference, audio_duration_s: float) -> None:
    """Raise `LabelsError` if `reference` extends beyond the end of the audio."""
    end_s = max((turn.end_s for turn in reference.turns), default=0)
    max_end_s = audio_duration_s + _END_TOLERANCE_S
    if end_s <= max_end_s:
        return
    cause = "it describes another or a longer recording"
    if 0.1 * audio_duration_s < end_s / _MILLISECONDS_PER_SECOND <= max_end_s:
        cause = "its times seem to be in milliseconds, and must be in seconds"
    raise LabelsError(
        f"{reference.path}: ends at {end_s:.1f} s, but the audio ends at {audio_duration_s:.1f} s; "
        f"{cause}"
    )


def validate_reference_recording(
    reference: Reference, audio_name: str, hypothesis: Sequence[Turn]
) -> None:
    """Raise `LabelsError` if `reference` has another recording's name, and does not fit this one.

    Files are often renamed, so a different name alone is no error.
    """
    stated_id = reference.get_id()
    expected_ids = list_candidate_ids(audio_name)
    if stated_id in expected_ids or _is_better_than_chance(reference, hypothesis):
        return
    action = "change its recording id" if reference.recording_id else "rename it"
    raise LabelsError(
        f"{reference.path}: seems to describe another recording: it is named "
        f'"{escape_control_characters(stated_id)}", and its turns do not fit the audio. '
        f'If it is the correct reference, {action} to "{expected_ids[0]}"'
    )


def _is_better_than_chance(reference: Reference, hypothesis: Sequence[Turn]) -> bool:
    """Return whether the diarization error of `hypothesis` is clearly below chance level.

    Chance level is its mean error under circular shifts in time.
    """

    def compute_error(turns: Sequence[Turn]) -> float:
        scorer = DiarizationScorer(reference.turns, turns, reference.unscored_ranges)
        return scorer.compute_rates().diarization_error

    period_s = max(turn.end_s for turn in (*reference.turns, *hypothesis))
    shifted_errors = [
        compute_error(_shift_circularly(hypothesis, fraction * period_s, period_s))
        for fraction in _SHIFT_FRACTIONS
    ]
    chance_error = sum(shifted_errors) / len(shifted_errors)
    return compute_error(hypothesis) < _MAX_RELATIVE_ERROR * chance_error


def _shift_circularly(turns: Sequence[Turn], shift_s: float, period_s: float) -> list[Turn]:
    shifted = [
        replace(
            turn,
            start_s=max(0, turn.start_s + offset_s),
            end_s=min(period_s, turn.end_s + offset_s),
        )
        for turn in turns
        for offset_s in (shift_s, shift_s - period_s)
    ]
    return [turn for turn in shifted if turn.end_s > turn.start_s]


def create_reference_scorer(
    reference: Reference, hypothesis: Sequence[Turn], enrolled_names: Collection[str]
) -> DiarizationScorer:
    """Return a scorer of `hypothesis`, with RTTM's spellings of `enrolled_names` resolved."""
    turns = match_enrolled_names(reference.turns, enrolled_names)
    return DiarizationScorer(turns, hypothesis, reference.unscored_ranges)


def validate_scored_speech(reference_path: FilePath, scored_speech_s: float) -> None:
    """Raise `LabelsError` if there is no scored speech, so that the rates would be undefined."""
    if not scored_speech_s:
        raise LabelsError(
            f"{validate_path(reference_path)}: has no speech in the time range that is scored"
        )
