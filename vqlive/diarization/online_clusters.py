"""The clusters of online diarization, with stable ids, names and guest numbers.

Each cluster retains its latest segments, so it can be split as well as merged. A speaker who was
at first taken for a similar one gets a cluster of their own after a few seconds of speech.
"""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, count

import numpy as np

from vqlive.diarization.clustering import MergeScorer
from vqlive.diarization.labels import UserConstraint
from vqlive.scoring.assignment import Assignment, ClusterConstraints
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import CalibratedRule
from vqlive.scoring.statistics import Statistics
from vqlive.units import Flags, normalize_vectors

MAX_CLUSTER_COUNT = 40
MAX_SEGMENT_COUNT = 240
MAX_SEGMENTS_PER_CLUSTER = 48
_MIN_SPLIT_S = 3.0  # of the smaller part

# Shared by all diarizers, so that a history never confuses the clusters of two passes.
_cluster_ids = count(1)


@dataclass(eq=False)
class SpeakerCluster:
    id: int
    total: Statistics  # of its retained segments
    assignment: Assignment | None = None  # as of its latest segment
    speaker_id: int | None = None
    guest: int | None = None
    constraint: UserConstraint = field(default_factory=UserConstraint)

    @property
    def has_label(self) -> bool:
        return bool(self.speaker_id or self.guest)

    @property
    def confirmations(self) -> Mapping[int, bool]:
        return self.constraint.confirmations

    @property
    def speaker_key(self) -> Hashable:
        """Equal for the clusters that count as one speaker."""
        if self.constraint.is_confirmed and not self.speaker_id:
            return self.constraint.label
        return self.speaker_id or -self.id

    def conflicts_with(self, other: "SpeakerCluster") -> bool:
        """Return whether their names, or the user's corrections, say that they are two people."""
        own, others = self.constraint, other.constraint
        if own.label and others.label and (own.is_confirmed or others.is_confirmed):
            return own.label != others.label
        if self.speaker_id and other.speaker_id:
            return self.speaker_id != other.speaker_id
        return (
            self.confirmations.get(other.speaker_id or 0) is False
            or other.confirmations.get(self.speaker_id or 0) is False
        )


@dataclass(eq=False)
class RetainedSegment:
    chunks: ChunkFeatures
    statistics: Statistics  # a single row
    cluster: SpeakerCluster


class OnlineClusters:
    def __init__(self, rule: CalibratedRule) -> None:
        self.rule = rule
        self.clusters: list[SpeakerCluster] = []
        self.segments: list[RetainedSegment] = []
        self._scorer = MergeScorer(rule)
        # By id: each guest beyond a limit that was set later, and the cluster that replaces it.
        self.aliases: dict[int, int] = {}
        self._merges: dict[int, int] = {}
        self._guest_count = 0

    def configure(self, rule: CalibratedRule) -> None:
        if not rule.shares_statistics_with(self.rule):
            for segment in self.segments:
                segment.statistics = rescore(segment.statistics, segment.chunks, rule)
            self._update_totals(*self.clusters)
        self.rule = rule
        if self.segments:
            self._adapt_scorer()
        self._assign_speakers()
        self.aliases = self._find_aliases()

    def set_constraints(
        self, constraints: Mapping[int, UserConstraint], new_cluster: SpeakerCluster | None
    ) -> None:
        """Replace the constraints, which are by cluster id and may refer to `new_cluster` too."""
        for cluster in filter(None, (*self.clusters, new_cluster)):
            cluster.constraint = constraints.get(cluster.id, UserConstraint())

    def pop_merges(self) -> dict[int, int]:
        """Return the ids that have been merged since the last call, each with its new id."""
        merges, self._merges = self._merges, {}
        return merges

    def get_segments(self, cluster: SpeakerCluster) -> list[RetainedSegment]:
        return [segment for segment in self.segments if segment.cluster is cluster]

    def create_cluster(self, template: Statistics) -> SpeakerCluster:
        """Return an empty cluster. It joins `clusters` with its first segment."""
        return SpeakerCluster(next(_cluster_ids), template.apply(np.zeros_like))

    def add_segment(self, segment: RetainedSegment) -> None:
        """Update the clusters and their names. This may change `segment.cluster`."""
        if segment.cluster not in self.clusters:
            self.clusters.append(segment.cluster)
        self.segments.append(segment)
        self._update_totals(segment.cluster)
        self._evict(segment.cluster)
        self._adapt_scorer()
        if not self._try_splitting(segment.cluster):
            self._merge_similar_clusters(segment.cluster)
        self._assign_speakers()

    def transfer_identity(self, source: SpeakerCluster, target: SpeakerCluster) -> None:
        target.guest = target.guest or source.guest
        target.speaker_id = target.speaker_id or source.speaker_id
        if source.constraint.is_confirmed or not target.constraint.label:
            target.constraint = source.constraint
        self._merges[source.id] = target.id

    def compute_assignment(self, cluster: SpeakerCluster, total: Statistics) -> Assignment:
        """Name `cluster` as if `total` were its speech. It need not be one of `clusters`."""
        others = [other for other in self.clusters if other is not cluster]
        totals = [total, *(other.total for other in others)]
        return self._compute_assignments([cluster, *others], totals)[0]

    def count_labels(self, excluded: SpeakerCluster | None = None) -> int:
        labeled = (c for c in self.clusters if c.has_label and c is not excluded)
        return len({cluster.speaker_key for cluster in labeled})

    def try_numbering(
        self, cluster: SpeakerCluster, total: Statistics, distance_llr: float = math.inf
    ) -> None:
        """Give `cluster` a guest number, if its speech `total` is evidently somebody new.

        `distance_llr` is how far it falls short of an enrolled speaker's name.
        """
        parameters, speaker_limit = self.rule.calibration.online, self.rule.tuning.speaker_limit
        if self.count_labels(excluded=cluster) >= speaker_limit:
            return
        labeled = [c.total for c in self.clusters if c.has_label and c is not cluster]
        if labeled:
            max_score = self._scorer(total, Statistics.concatenate(labeled)).max()
            distance_llr = min(distance_llr, parameters.merge_llr - max_score)
        if total.speech_s[0] * (1 + max(0, distance_llr)) < parameters.min_guest_evidence:
            return
        if self._guest_count < speaker_limit:
            self._guest_count += 1
            cluster.guest = self._guest_count
        else:  # reuse a number that has become free
            numbers_in_use = {other.guest for other in self.clusters if not other.speaker_id}
            cluster.guest = next(number for number in count(1) if number not in numbers_in_use)

    def _find_aliases(self) -> dict[int, int]:
        """Map the guests who said least to their nearest clusters, until the limit is met."""
        labeled = [cluster for cluster in self.clusters if cluster.has_label]
        guests = [c for c in labeled if not (c.speaker_id or c.constraint.is_confirmed)]
        guests.sort(key=lambda cluster: cluster.total.speech_s[0])
        excess = guests[: int(max(0, self.count_labels() - self.rule.tuning.speaker_limit))]
        if not excess:
            return {}
        retained = [cluster for cluster in labeled if cluster not in excess]
        totals = Statistics.concatenate([cluster.total for cluster in retained])
        return {c.id: retained[int(self._scorer(c.total, totals).argmax())].id for c in excess}

    def _update_totals(self, *clusters: SpeakerCluster) -> None:
        for cluster in clusters:
            cluster.total = _stack(self.get_segments(cluster)).sum()

    def _adapt_scorer(self) -> None:
        indices = {cluster: index for index, cluster in enumerate(self.clusters)}
        labels = np.array([indices[segment.cluster] for segment in self.segments])
        self._scorer = MergeScorer(self.rule).adapt(_stack(self.segments), labels)

    def _try_splitting(self, cluster: SpeakerCluster) -> bool:
        """Move the smaller part of `cluster` to a new one, if that is another speaker."""
        segments = self.get_segments(cluster)
        members = _stack(segments)
        is_moved = _bisect(members)
        if members.speech_s[is_moved].sum() > members.speech_s.sum() / 2:
            is_moved = ~is_moved
        moved, remaining = members[is_moved].sum(), members[~is_moved].sum()
        if moved.speech_s[0] < _MIN_SPLIT_S:
            return False
        if self._scorer(moved, remaining).item() > self.rule.calibration.online.split_llr:
            return False
        new_cluster = self.create_cluster(moved)
        self.clusters.append(new_cluster)
        for segment in compress(segments, is_moved):
            segment.cluster = new_cluster
        self._update_totals(cluster, new_cluster)
        return True

    def _merge_similar_clusters(self, cluster: SpeakerCluster) -> None:
        while other := self._find_merge_partner(cluster):
            absorbed, cluster = sorted((cluster, other), key=lambda c: c.total.speech_s[0])
            self.clusters.remove(absorbed)
            for segment in self.get_segments(absorbed):
                segment.cluster = cluster
            self._update_totals(cluster)
            self.transfer_identity(absorbed, cluster)

    def _find_merge_partner(self, cluster: SpeakerCluster) -> SpeakerCluster | None:
        others = [c for c in self.clusters if c is not cluster and not c.conflicts_with(cluster)]
        if not others:
            return None
        totals = Statistics.concatenate([other.total for other in others])
        (scores,) = self._scorer(cluster.total, totals)
        if scores.max() < self.rule.calibration.online.merge_llr:
            return None
        return others[int(scores.argmax())]

    def _evict(self, current: SpeakerCluster) -> None:
        """Enforce the limits on clusters and on segments."""
        if len(self.clusters) > MAX_CLUSTER_COUNT:
            # The least recent goes, and preferably one that never got a label.
            last_positions = {s.cluster: position for position, s in enumerate(self.segments)}
            del last_positions[current]
            evicted = min(last_positions, key=lambda c: (c.has_label, last_positions[c]))
            self.clusters.remove(evicted)
            self.segments = [s for s in self.segments if s.cluster is not evicted]
        ((largest, segment_count),) = Counter(s.cluster for s in self.segments).most_common(1)
        if segment_count > MAX_SEGMENTS_PER_CLUSTER or len(self.segments) > MAX_SEGMENT_COUNT:
            self.segments.remove(self.get_segments(largest)[0])
            self._update_totals(largest)

    def _assign_speakers(self) -> None:
        if self.clusters:
            assignments = self._compute_assignments(self.clusters, [c.total for c in self.clusters])
            ids = self.rule.speakers.index.ids
            for cluster, assignment in zip(self.clusters, assignments, strict=True):
                index = assignment.speaker_index
                cluster.assignment = assignment
                cluster.speaker_id = None if index is None else ids[index]

    def _compute_assignments(
        self, clusters: Sequence[SpeakerCluster], totals: Sequence[Statistics]
    ) -> list[Assignment]:
        indices = self.rule.speakers.index.index_by_id
        constraints = [
            ClusterConstraints(
                {
                    indices[id_]: flag
                    for id_, flag in cluster.confirmations.items()
                    if id_ in indices
                },
                indices.get(cluster.speaker_id or 0),
            )
            for cluster in clusters
        ]
        return self.rule.assign(Statistics.concatenate(totals), constraints)


def _stack(segments: Sequence[RetainedSegment]) -> Statistics:
    return Statistics.concatenate([segment.statistics for segment in segments])


def _bisect(statistics: Statistics) -> Flags:
    """Divide the rows by the sign of their embeddings' first principal component."""
    embeddings = np.hstack(
        (normalize_vectors(statistics.network_sums), normalize_vectors(statistics.encoder_sums))
    )
    weights = statistics.network_s[:, None]
    deviations = weights * (embeddings - (weights * embeddings).sum(axis=0) / weights.sum())
    _, components = np.linalg.eigh(deviations @ deviations.T)
    is_positive: Flags = components[:, -1] > 0
    return is_positive


def rescore(statistics: Statistics, chunks: ChunkFeatures, rule: CalibratedRule) -> Statistics:
    """Replace the codebook costs in the single row `statistics` by those under `rule`."""
    return replace(statistics, costs=rule.compute_statistics(chunks).sum().costs)
