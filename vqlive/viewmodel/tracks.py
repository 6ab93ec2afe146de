"""The timeline's annotation tracks, each of which says who speaks when."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np

from vqlive.diarization.labels import SILENCE, UNKNOWN, Identity, Label
from vqlive.results import SpeakerIndex, Turn
from vqlive.units import UPDATE_S, Doubles, Indices
from vqlive.viewmodel.history import History
from vqlive.viewmodel.label_history import format_label

LIVE_TRACK = "Live"
OFFLINE_TRACK = "Offline"
REFERENCE_TRACK = "Reference"
EDITABLE_TRACKS = (OFFLINE_TRACK, REFERENCE_TRACK)

_MAX_TURN_CHUNKS = 36_000


class AnnotationTrack(ABC):
    title: str
    palette: Sequence[Label]

    @abstractmethod
    def sample_labels(self, times_s: Doubles) -> Indices:
        """Return indices into `palette`, of shape (2, times).

        The rows differ only in overlapped speech, where the second has the later turn.
        """

    @abstractmethod
    def get_title(self, label: Label) -> str: ...

    @abstractmethod
    def get_turns(self) -> Sequence[Turn]: ...

    @abstractmethod
    def get_turn(self, time_s: float, *, is_upper: bool = False) -> Turn | None:
        """Return the turn at `time_s`. Of two, the upper is that of `sample_labels`' first row."""

    @abstractmethod
    def get_label(self, turn: Turn) -> Label: ...


class LiveTrack(AnnotationTrack):
    """The online decisions in a history. They detect a second speaker, but do not identify one."""

    title = LIVE_TRACK

    def __init__(self, history: History) -> None:
        self._history = history
        self.palette = history.labels.palette

    def sample_labels(self, times_s: Doubles) -> Indices:
        chunk_indices = np.floor(times_s / UPDATE_S).astype(np.intp)
        palette_indices = self._history.labels.get_palette_indices(chunk_indices)
        has_overlap = self._history.labels.get_overlap_flags(chunk_indices)
        upper_indices = np.where(has_overlap, self.palette.index(UNKNOWN), palette_indices)
        return np.stack((upper_indices, palette_indices))

    def get_title(self, label: Label) -> str:
        return format_label(label, self._history.speaker_index)

    def get_turns(self) -> Sequence[Turn]:
        return self._history.get_turns(0, self._history.end_index)

    def get_turn(self, time_s: float, *, is_upper: bool = False) -> Turn | None:
        index = int(time_s / UPDATE_S)
        turns = self._history.get_turns(max(0, index - _MAX_TURN_CHUNKS), index + _MAX_TURN_CHUNKS)
        return next((turn for turn in turns if turn.start_s <= time_s < turn.end_s), None)

    def get_label(self, turn: Turn) -> Label:
        return self._history.labels.get_label(round(turn.start_s / UPDATE_S))


class TurnTrack(AnnotationTrack):
    """A fixed list of turns, sorted by start time."""

    def __init__(
        self,
        title: str,
        turns: Sequence[Turn],
        get_label: Callable[[Identity], Label],
        speaker_index: SpeakerIndex,
    ) -> None:
        self.title = title
        self._turns = turns
        self._speaker_index = speaker_index

        identities = list(map(Identity.from_turn, turns))
        self._label_by_identity = {key: get_label(key) for key in dict.fromkeys(identities)}
        labels = [*map(self._label_by_identity.__getitem__, identities), SILENCE]  # for index -1
        self.palette = list(dict.fromkeys(labels))
        index_by_label = {label: index for index, label in enumerate(self.palette)}
        self._palette_indices = np.array([index_by_label[label] for label in labels], np.intp)

        self._starts_s = np.array([turn.start_s for turn in turns])
        self._ends_s = np.array([*(turn.end_s for turn in turns), np.inf])
        self._max_ends_s = np.maximum.accumulate(self._ends_s)

    def sample_labels(self, times_s: Doubles) -> Indices:
        return self._palette_indices[self._find_turn_indices(times_s)]

    def get_title(self, label: Label) -> str:
        return format_label(label, self._speaker_index)

    def get_turns(self) -> Sequence[Turn]:
        return self._turns

    def get_turn(self, time_s: float, *, is_upper: bool = False) -> Turn | None:
        index = self._find_turn_indices(np.array([time_s]))[0 if is_upper else 1, 0]
        return self._turns[index] if index >= 0 else None

    def get_label(self, turn: Turn) -> Label:
        return self._label_by_identity[Identity.from_turn(turn)]

    def _find_turn_indices(self, times_s: Doubles) -> Indices:
        """Return the earliest and the latest turn at each time, or -1, with shape (2, times)."""
        last_started = np.searchsorted(self._starts_s, times_s, "right") - 1
        first_unfinished = np.searchsorted(self._max_ends_s, times_s, "right")
        earliest = np.where(first_unfinished <= last_started, first_unfinished, -1)
        is_last_active = (earliest >= 0) & (self._ends_s[last_started] > times_s)
        return np.stack((earliest, np.where(is_last_active, last_started, earliest)))
