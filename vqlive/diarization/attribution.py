"""Assigns the speakers of a recording's turns to the cues of its transcript."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vqlive.diarization.labels import Identity
from vqlive.errors import LabelsError
from vqlive.formats.cues import Cue, ends_sentence, split_cue
from vqlive.formats.text import format_time
from vqlive.formats.transcripts import Transcript
from vqlive.results import TimeRange, Turn
from vqlive.units import Doubles

# A cue that overlaps no turn gets the speaker of one within this distance.
_MAX_TURN_DISTANCE_S = 0.5
# Word times are often a few tenths of a second off. So a change of speaker within a cue must give
# this much more of the words' time to the right speaker, or less after a pause.
_SENTENCE_CHANGE_COST_S = 0.1
_CHANGE_COST_S = 0.5
_MIN_WORD_S = 0.05  # Whisper gives some words no duration


class _SpeakerActivity:
    """Measures for how long each speaker is active within time ranges."""

    def __init__(self, turns: Iterable[Turn]) -> None:
        edges_by_identity = defaultdict[Identity, list[float]](list)
        for turn in sorted(turns, key=lambda turn: turn.start_s):
            edges_s = edges_by_identity[Identity.from_turn(turn)]
            if edges_s and turn.start_s <= edges_s[-1]:
                edges_s[-1] = max(edges_s[-1], turn.end_s)
            else:
                edges_s += (turn.start_s, turn.end_s)
        self.identities = list(edges_by_identity)
        self._edges_s = [np.array(edges_s) for edges_s in edges_by_identity.values()]

    def measure_durations(self, ranges: Sequence[TimeRange]) -> Doubles:
        """Return seconds, of shape (ranges, speakers)."""
        bounds_s = np.reshape(ranges, (-1, 2))
        durations_s = np.zeros((len(ranges), len(self.identities)))
        for column, edges_s in enumerate(self._edges_s):
            intervals_s = np.diff(edges_s, prepend=edges_s[0])
            intervals_s[::2] = 0  # the pauses
            active_before_s = np.interp(bounds_s, edges_s, intervals_s.cumsum())
            durations_s[:, column] = np.diff(active_before_s)[:, 0]
        return durations_s


def validate_transcript_duration(transcript: Transcript, audio_duration_s: float) -> None:
    """Raise `LabelsError` if most cues start after the audio. Recognizers often invent a few."""
    late_count = sum(cue.start_s > audio_duration_s for cue in transcript.cues)
    if 2 * late_count > len(transcript.cues):
        raise LabelsError(
            f"{transcript.path}: {late_count} of its {len(transcript.cues)} cues start after the "
            f"audio ends at {format_time(audio_duration_s)}; it describes another recording, or "
            "its times are shifted or not in seconds"
        )


def attribute_cues(cues: Sequence[Cue], turns: Iterable[Turn]) -> list[Cue]:
    """Give each cue the speaker who is active in it for longest.

    A cue with word times is split where the speaker changes. The result is sorted by start time.
    """
    activity = _SpeakerActivity(turns)
    if not (cues and activity.identities):
        return list(cues)
    cue_durations_s = activity.measure_durations([(cue.start_s, cue.end_s) for cue in cues])
    nearby_durations_s = activity.measure_durations(
        [(cue.start_s - _MAX_TURN_DISTANCE_S, cue.end_s + _MAX_TURN_DISTANCE_S) for cue in cues]
    )
    word_durations_s = activity.measure_durations(
        [
            (word.start_s, max(word.end_s, word.start_s + _MIN_WORD_S))
            for cue in cues
            for word in cue.words
        ]
    )
    word_offsets = np.cumsum([len(cue.words) for cue in cues])[:-1]
    attributed: list[Cue] = []
    for cue, word_s, cue_s, nearby_s in zip(
        cues,
        np.split(word_durations_s, word_offsets),
        cue_durations_s,
        nearby_durations_s,
        strict=True,
    ):
        durations_s = cue_s if cue_s.any() else nearby_s
        if word_s.any():
            attributed += _split_at_changes(cue, word_s, activity.identities)
        elif durations_s.any():
            attributed.append(_set_speaker(cue, activity.identities[durations_s.argmax()]))
        else:
            attributed.append(cue)
    return sorted(attributed, key=lambda cue: cue.start_s)


def _set_speaker(cue: Cue, identity: Identity) -> Cue:
    return replace(cue, speaker=identity.speaker, guest=identity.guest)


def _split_at_changes(cue: Cue, durations_s: Doubles, identities: list[Identity]) -> Iterator[Cue]:
    """Yield the parts of `cue`. `durations_s` has shape (words, speakers)."""
    main_column = int(durations_s.sum(axis=0).argmax())
    if (durations_s <= durations_s[:, main_column, None]).all():  # most cues, so skip the search
        yield _set_speaker(cue, identities[main_column])
        return
    columns = _find_best_path(durations_s, _compute_change_costs(cue))
    changes = (np.flatnonzero(np.diff(columns)) + 1).tolist()
    for part, first_index in zip(split_cue(cue, changes), [0, *changes], strict=True):
        yield _set_speaker(part, identities[columns[first_index]])


def _compute_change_costs(cue: Cue) -> list[float]:
    """Return the cost, in seconds, of a change of speaker after each word but the last."""
    costs_s = []
    for word, next_word in pairwise(cue.words):
        is_sentence_end = ends_sentence(cue.text[word.offset : next_word.offset])
        cost_s = _SENTENCE_CHANGE_COST_S if is_sentence_end else _CHANGE_COST_S
        pause_s = max(0, next_word.start_s - word.end_s)
        costs_s.append(cost_s * _CHANGE_COST_S / (_CHANGE_COST_S + pause_s))
    return costs_s


def _find_best_path(gains: Doubles, change_costs: Sequence[float]) -> list[int]:
    """Return the column for each row that maximizes the gains less the costs (Viterbi)."""
    totals = gains[0]
    predecessors = []
    for row_gains, change_cost in zip(gains[1:], change_costs, strict=True):
        changed_total = totals.max() - change_cost
        predecessors.append((changed_total > totals, int(totals.argmax())))
        totals = np.maximum(totals, changed_total) + row_gains
    path = [int(totals.argmax())]
    for is_changed, best_column in reversed(predecessors):
        path.append(best_column if is_changed[path[-1]] else path[-1])
    return path[::-1]
