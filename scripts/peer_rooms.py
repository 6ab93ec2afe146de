"""Wraps a third-party speaker encoder as an online and offline diarizer, for the shared rooms.

The wrapper has two oracle advantages. Its threshold is the lowest with a false accept rate of at
most 3% in every room of the test data, and it is given the number of unenrolled speakers.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from peers import EmbeddingFunction
from vqlive.evaluation.conversation_scoring import (
    Counts,
    compute_room_metrics,
    score_room_conversation,
)
from vqlive.evaluation.conversation_simulation import (
    MEETING_ROOM,
    UNENROLLED_COUNT,
    RoomSimulator,
    SimulatedConversation,
)
from vqlive.results import Turn
from vqlive.units import UPDATE_S, UPDATE_SAMPLES, Floats

_WINDOW_CHUNKS = 15
_HOP_CHUNKS = 3
_MAX_FALSE_ACCEPT_PERCENT = 3.0
_COSINE_THRESHOLDS = np.arange(0.2, 1.01, 0.01)


@dataclass(frozen=True, eq=False)
class EmbeddedConversation:
    """The embeddings of a sliding window, which ends at every `_HOP_CHUNKS`-th chunk."""

    conversation: SimulatedConversation
    embeddings: Floats  # (windows, dimensions)
    cosines: Floats  # (windows, enrolled speakers)

    @classmethod
    def from_simulation(
        cls, conversation: SimulatedConversation, embed_audio: EmbeddingFunction
    ) -> "EmbeddedConversation":
        chunks = conversation.samples.reshape(-1, UPDATE_SAMPLES)
        stops = range(_HOP_CHUNKS, len(chunks) + 1, _HOP_CHUNKS)
        windows = (chunks[max(0, stop - _WINDOW_CHUNKS) : stop].ravel() for stop in stops)
        embeddings = np.array([embed_audio(window) for window in windows])
        enrollment_embeddings = np.array(
            [embed_audio(samples) for samples in conversation.enrollments.values()]
        )
        return cls(conversation, embeddings, embeddings @ enrollment_embeddings.T)

    def count_errors(self, threshold: float, *, include_offline: bool) -> Counts:
        enrolled_names = list(self.conversation.enrollments)
        window_names = [
            enrolled_names[cosines.argmax()] if cosines.max() > threshold else None
            for cosines in self.cosines
        ]
        # Online, a window's decision holds from its last chunk until the next window ends.
        online_names: list[str | None] = [None] * (_HOP_CHUNKS - 1)
        for name in window_names:
            online_names += [name] * _HOP_CHUNKS
        offline_turns = self._generate_offline_turns(window_names) if include_offline else ()
        return score_room_conversation(self.conversation, online_names, offline_turns)

    def _generate_offline_turns(self, window_names: list[str | None]) -> Iterator[Turn]:
        """Yield a turn for the center of each window. Rejected windows are clustered as guests."""
        rejected_indices = [index for index, name in enumerate(window_names) if not name]
        guests_by_window = {}
        if len(rejected_indices) > 1:
            dendrogram = linkage(self.embeddings[rejected_indices], "average", "cosine")
            cluster_labels = fcluster(dendrogram, UNENROLLED_COUNT, "maxclust")
            guests_by_window = dict(zip(rejected_indices, cluster_labels, strict=True))
        for index, name in enumerate(window_names):
            start_chunk = (index + 1) * _HOP_CHUNKS - (_WINDOW_CHUNKS + _HOP_CHUNKS) // 2
            stop_chunk = start_chunk + _HOP_CHUNKS
            guest = guests_by_window.get(index)
            yield Turn(start_chunk * UPDATE_S, stop_chunk * UPDATE_S, name, guest)


def evaluate_peer_in_rooms(
    simulator: RoomSimulator, embed_audio: EmbeddingFunction, conversation_count: int
) -> list[dict]:
    """Return a row of metrics for each spliced room, at the oracle threshold."""
    conversations_by_room = {
        room: [
            EmbeddedConversation.from_simulation(conversation, embed_audio)
            for conversation in simulator.generate_conversations(room, conversation_count)
        ]
        for room in simulator.list_rooms()
        if room != MEETING_ROOM
    }

    def generate_rows(threshold: float, *, include_offline: bool) -> Iterator[dict]:
        for room, conversations in conversations_by_room.items():
            counts = [
                conversation.count_errors(threshold, include_offline=include_offline)
                for conversation in conversations
            ]
            yield {"room": room, **compute_room_metrics(counts)}

    def meets_false_accept_limit(threshold: float) -> bool:
        rows = generate_rows(threshold, include_offline=False)
        return all(row["strangers_named"] <= _MAX_FALSE_ACCEPT_PERCENT for row in rows)

    oracle_threshold = next(filter(meets_false_accept_limit, _COSINE_THRESHOLDS))
    return list(generate_rows(oracle_threshold, include_offline=True))
