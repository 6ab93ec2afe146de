"""The types that say who is speaking, in turns and in chunks."""

from collections.abc import Mapping
from typing import NamedTuple

from vqlive.results import State, Turn
from vqlive.units import UPDATE_S

NO_CLUSTER_ID = 0

ChunkRange = tuple[int, int]  # the index of the first chunk, and of the one after the last


class Identity(NamedTuple):
    """A turn's speaker: a name, a guest number, or neither."""

    speaker: str | None = None
    guest: int | None = None

    @classmethod
    def from_turn(cls, turn: Turn) -> "Identity":
        return cls(turn.speaker, turn.guest)


class Label(NamedTuple):
    """Who speaks in a chunk: nobody, an enrolled speaker, a numbered guest, or somebody unknown.

    `name` is that of somebody who is not enrolled under it. The other fields then give the color.
    """

    state: State
    speaker_id: int | None = None
    guest: int | None = None
    name: str | None = None

    @classmethod
    def from_identity(cls, speaker_id: int | None, guest: int | None = None) -> "Label":
        """Return the label of speech. `speaker_id` takes precedence over `guest`."""
        return cls("identified", speaker_id) if speaker_id else cls("unknown", None, guest)

    @property
    def is_attributed(self) -> bool:
        """Whether this is speech with a decision, unlike silence and undecided speech."""
        return self.state in ("identified", "unknown")

    @property
    def is_named(self) -> bool:
        return bool(self.speaker_id or self.name)


SILENCE = Label("silence")
UNKNOWN = Label("unknown")


class UserConstraint(NamedTuple):
    """What the user's corrections imply for one online cluster.

    Attributes:
        label: The cluster's label in the corrected turns, if it had spoken by then.
        is_confirmed: Whether the user chose that label.
        confirmations: By speaker id, True if the cluster is that speaker, and False if it is not.
    """

    label: Label | None = None
    is_confirmed: bool = False
    confirmations: Mapping[int, bool] = {}


def to_chunk_range(start_s: float, end_s: float) -> ChunkRange:
    return round(start_s / UPDATE_S), round(end_s / UPDATE_S)


def get_chunk_range(turn: Turn) -> ChunkRange:
    return to_chunk_range(turn.start_s, turn.end_s)
