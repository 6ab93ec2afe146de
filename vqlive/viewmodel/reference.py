"""A reference annotation that the user can edit, and the scoring of turns against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count

from vqlive.diarization.alignment import match_identities
from vqlive.diarization.annotation import Annotation, sort_turns
from vqlive.diarization.labels import Identity, Label
from vqlive.diarization.metrics import ErrorSegment, Rates, match_enrolled_names
from vqlive.diarization.reference_validation import (
    create_reference_scorer,
    validate_reference_duration,
    validate_reference_recording,
    validate_scored_speech,
)
from vqlive.errors import LabelsError
from vqlive.formats.references import Reference
from vqlive.results import Turn

MIN_TURN_S = 0.05


@dataclass(frozen=True)
class ReferenceScore:
    rates: Rates | None = None
    errors: Sequence[ErrorSegment] = ()
    failure_message: str = ""  # why the reference cannot be scored


def replace_reference_turn(
    reference: Reference, old_turn: Turn | None, *new_turns: Turn
) -> Reference:
    turns = [*reference.turns, *new_turns]
    if old_turn:
        turns.remove(old_turn)
    return replace(reference, turns=sort_turns(turns))


def find_mismatch(
    reference: Reference, audio_name: str, duration_s: float, hypothesis: Sequence[Turn]
) -> str:
    """Return why `reference` does not describe the audio, as `Database.score` would, or ""."""
    try:
        validate_reference_duration(reference, duration_s)
        validate_reference_recording(reference, audio_name, hypothesis)
    except LabelsError as error:
        return str(error)
    return ""


def score_turns(
    reference: Reference, hypothesis: Sequence[Turn], annotation: Annotation
) -> ReferenceScore:
    """Score `hypothesis`, whose names are those of `annotation`."""
    names = _list_names(annotation)
    scorer = create_reference_scorer(reference, hypothesis, names)
    try:
        validate_scored_speech(reference.path, scorer.scored_speech_s)
    except LabelsError as error:
        return ReferenceScore(failure_message=str(error))
    # A name that the user chose is no error merely because the reference uses another.
    reference_names = {turn.speaker for turn in match_enrolled_names(reference.turns, names)}
    own_names = {*annotation.confirmed_names, *annotation.guest_by_name} - reference_names
    return ReferenceScore(scorer.compute_rates(), scorer.find_errors(names - own_names, own_names))


def create_reference_labels(reference: Reference, annotation: Annotation) -> dict[Identity, Label]:
    """Give each speaker of `reference` the color of the one in `annotation` who matches best."""
    names = _list_names(annotation)
    turns = match_enrolled_names(reference.turns, names)
    matches = match_identities(turns, annotation)
    unused_numbers = count(annotation.unused_guest_number)
    labels = {}
    for original, turn in zip(reference.turns, turns, strict=True):
        key = Identity.from_turn(original)
        identity = Identity.from_turn(turn)
        if key in labels:
            continue
        if identity.speaker is None or identity.speaker in names:
            labels[key] = annotation.get_label(identity)
        else:
            match = matches.get(identity) or Identity(guest=next(unused_numbers))
            labels[key] = annotation.get_label(match)._replace(name=identity.speaker)
    return labels


def _list_names(annotation: Annotation) -> set[str]:
    names = {identity.speaker for identity in annotation.identities if identity.speaker}
    return names.union(annotation.speaker_index.names)


def split_turn(turn: Turn, time_s: float) -> tuple[Turn, ...]:
    """Return the two parts of `turn`, or `turn` alone if one would be under `MIN_TURN_S`."""
    if not turn.start_s + MIN_TURN_S <= time_s <= turn.end_s - MIN_TURN_S:
        return (turn,)
    return replace(turn, end_s=time_s), replace(turn, start_s=time_s)


def move_turn_edge(turn: Turn, time_s: float, *, is_start: bool) -> Turn:
    """Return `turn` with one edge as near to `time_s` as `MIN_TURN_S` allows."""
    if is_start:
        return replace(turn, start_s=max(0, min(time_s, turn.end_s - MIN_TURN_S)))
    return replace(turn, end_s=max(time_s, turn.start_s + MIN_TURN_S))
