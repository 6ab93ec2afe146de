"""Finds the speech that a correction applies to."""

from dataclasses import dataclass
from typing import Literal

from vqlive.diarization.annotation import Annotation, Scope, Speech, intersect_ranges
from vqlive.diarization.labels import NO_CLUSTER_ID, Identity
from vqlive.results import Turn
from vqlive.units import UPDATE_S
from vqlive.viewmodel.transport import Transport

# The offline turn that an online label belongs to may have ended this long before.
_MAX_LAG_S = 1.5


@dataclass(frozen=True)
class Target:
    """A speaker whom the user has pointed at, in a track, in the list or on the banner.

    It is resolved only when the correction is made, since speech continues while a name is typed.

    Attributes:
        identity: The speaker that the user saw.
        time_s: A moment of that speech.
        origin: A row of the list stands for all speech under its label. Anywhere else, a name
            from the microphone stands only for the one cluster, which may have got it by mistake.
    """

    identity: Identity
    time_s: float
    origin: Literal["turn", "banner", "row"]

    @classmethod
    def from_turn(cls, turn: Turn) -> "Target":
        return cls(Identity.from_turn(turn), (turn.start_s + turn.end_s) / 2, "turn")

    def find_speech(
        self, transport: Transport, annotation: Annotation, scope: Scope
    ) -> Speech | None:
        """Return the speech in `annotation`, which `transport.get_annotation` has returned."""
        turn = self._find_turn(annotation)
        if turn is None:
            return None
        identity = Identity.from_turn(turn)
        ranges = annotation.get_ranges(identity)
        if scope == "turn" or turn.voice is None:  # unknown speech need not be one speaker's
            ranges = [(turn.start_s, turn.end_s)]
        if transport.replay:
            return Speech(identity, ranges, scope if turn.voice else "turn")
        if scope == "turn":
            return Speech(identity, ranges, scope)

        labels = transport.history.labels
        time_s = min(max(self.time_s, turn.start_s + UPDATE_S / 2), turn.end_s - UPDATE_S / 2)
        cluster_id = labels.get_cluster_id(int(time_s / UPDATE_S))
        cluster_ranges = [
            (start * UPDATE_S, stop * UPDATE_S)
            for start, stop in labels.get_cluster_ranges(cluster_id)
        ]
        if identity.speaker and self.origin != "row":
            ranges = intersect_ranges(ranges, cluster_ranges)
        # The audio of a cluster with an edited turn may be that of several speakers.
        if intersect_ranges(cluster_ranges, annotation.pinned_ranges):
            cluster_id = NO_CLUSTER_ID
        return Speech(identity, ranges, scope, cluster_id)

    def _find_turn(self, annotation: Annotation) -> Turn | None:
        """Return the nearest turn. It is another speaker's only if the two tracks disagree."""

        def compute_distance_s(turn: Turn) -> float:
            return max(turn.start_s - self.time_s, self.time_s - turn.end_s, 0)

        own_turns = [turn for turn in annotation.turns if Identity.from_turn(turn) == self.identity]
        own_turn = min(own_turns, key=compute_distance_s, default=None)
        if own_turn and (self.origin == "row" or compute_distance_s(own_turn) < _MAX_LAG_S):
            return own_turn
        return min(annotation.turns, key=compute_distance_s, default=None)
