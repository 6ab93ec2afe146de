"""Clusters a recording's segments with the PLDA model and a hidden Markov model (HMM).

As in VBx (Landini and others, 2022), agglomerative clustering gives too many clusters, and
iterations over an HMM then reassign the segments. Here two clusters are merged by their Bayes
factor, whose session term stops a long recording from splitting one speaker.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vqlive.diarization.hmm import compute_cluster_priors, compute_state_posteriors
from vqlive.scoring.decisions import CalibratedRule
from vqlive.scoring.plda import Plda, Similarity, compare_sums
from vqlive.scoring.session_model import SessionModel
from vqlive.scoring.statistics import Statistics
from vqlive.units import Flags, Floats, Indices, normalize_vectors

# Segments are clustered in blocks first, which bounds the size of the pairwise matrices.
_BLOCK_SEGMENTS = 400
_MAX_ITERATIONS = 12
_MIN_CLUSTER_S = 0.8
# A segment repeats another if their cosine distance is below this fraction of one speaker's.
_MAX_REPEAT_DISTANCE_FRACTION = 0.3
# The search for repeats is quadratic in time. Batches keep its memory linear.
_REPEAT_BATCH_SEGMENTS = 100
_SWITCH_PROBABILITY = 0.15
_PAUSE_SWITCH_PROBABILITY = 0.5
# LLRs against enrollment span a narrower range than those within a recording.
_CONFLICT_WEIGHT = 2
IMPOSSIBLE_LLR = -100.0


@dataclass(frozen=True, eq=False)
class Segments:
    """Segments of speech, or clusters of them. Each field has one row for each."""

    statistics: Statistics
    follows_pause: Flags
    channels: Indices  # segments of different channels are of different speakers

    def __len__(self) -> int:
        return len(self.channels)

    def __getitem__(self, selection: slice | np.ndarray) -> "Segments":
        return Segments(
            self.statistics[selection], self.follows_pause[selection], self.channels[selection]
        )


def sum_by_label(segments: Segments, labels: Indices) -> Segments:
    """Join each label's segments into one. The labels must count from 0 without gaps."""
    _, first_indices = np.unique(labels, return_index=True)
    return replace(segments[first_indices], statistics=_sum_statistics(segments.statistics, labels))


def _sum_statistics(rows: Statistics, labels: Indices) -> Statistics:
    order = np.argsort(labels, kind="stable")
    starts = np.flatnonzero(np.diff(labels[order], prepend=-1))
    return rows.apply(lambda array: np.add.reduceat(array[order], starts))


@dataclass(frozen=True)
class SegmentClusterer:
    """Groups segments into `min_count` to `max_count` clusters, where the data allows that."""

    rule: CalibratedRule
    min_count: int = 1
    max_count: float = math.inf

    def cluster(self, segments: Segments) -> Indices:
        """Return each segment's label. The labels count from 0."""
        # A repeated clip is no new evidence, and its copies would form a cluster of their own.
        unique_indices, inverse = np.unique(
            _find_originals(segments, self.rule.calibration.within_recording.network),
            return_inverse=True,
        )
        return self._cluster_unique(segments[unique_indices])[inverse]

    def _cluster_unique(self, segments: Segments) -> Indices:
        labels = np.zeros(len(segments), np.intp)
        blocks = _split_blocks(len(segments))
        for block in blocks:
            initial_labels = self._create_initial_labels(segments[block])
            block_labels = self._refine_labels(segments[block], initial_labels)
            labels[block] = block_labels + labels.max() + 1
        labels = _renumber_labels(labels)
        if len(blocks) > 1:
            # Reassigning across blocks would let a spurious cluster grow in all of them.
            labels = self._merge_clusters(segments, labels)
        if labels.max() >= self.max_count:
            # Ward's criterion absorbs small clusters before it merges two large ones.
            labels = _agglomerate(segments, labels, _compute_ward_gains, int(self.max_count))
            labels = self._reassign_segments(segments, labels)
        return labels

    def _compute_llrs(self, segments: Segments, labels: Indices, clusters: Segments) -> Floats:
        """Score `segments` against `clusters`, leaving each out of its own."""
        is_member = labels[:, None] == np.arange(len(clusters))
        llrs = self.rule.calibration.within_recording.compute_llrs(
            *_compare_leave_one_out(segments.statistics, clusters.statistics, is_member)
        )
        llrs[segments.channels[:, None] != clusters.channels] = IMPOSSIBLE_LLR
        return llrs

    def _create_initial_labels(self, segments: Segments) -> Indices:
        """Cluster by Ward's criterion, into deliberately too many clusters."""
        speech_s = float(segments.statistics.speech_s.sum())
        cluster_count = max(math.ceil(2 * math.sqrt(speech_s)), self.min_count, 2)
        return _agglomerate(segments, np.arange(len(segments)), _compute_ward_gains, cluster_count)

    def _refine_labels(self, segments: Segments, labels: Indices) -> Indices:
        """Alternate between reassigning segments and merging clusters, until none are merged."""
        for _ in range(_MAX_ITERATIONS):
            labels = self._reassign_segments(segments, labels)
            # At most half are merged at a time, so that their segments can move in between.
            half_count = (labels.max() + 2) // 2
            merged_labels = self._merge_clusters(segments, labels, min_count=half_count)
            if merged_labels.max() == labels.max():
                break
            labels = merged_labels
        return labels

    def _reassign_segments(self, segments: Segments, labels: Indices) -> Indices:
        """Give each segment its most probable cluster, unless that leaves too few clusters."""
        clusters = sum_by_label(segments, labels)
        durations_s = clusters.statistics.speech_s
        is_negligible = durations_s < min(_MIN_CLUSTER_S, durations_s.max())
        priors = compute_cluster_priors(durations_s)
        scale = self.rule.calibration.offline.segment_scale
        switch_probabilities = np.where(
            segments.follows_pause, _PAUSE_SWITCH_PROBABILITY, _SWITCH_PROBABILITY
        )
        new_labels = np.empty_like(labels)
        for block in _split_blocks(len(segments)):
            llrs = self._compute_llrs(segments[block], labels[block], clusters)
            llrs[:, is_negligible] += IMPOSSIBLE_LLR / 2
            posteriors = compute_state_posteriors(scale * llrs, switch_probabilities[block], priors)
            new_labels[block] = posteriors.argmax(axis=1)
        new_labels = _renumber_labels(new_labels)
        return new_labels if new_labels.max() + 1 >= self.min_count else labels

    def _merge_clusters(self, segments: Segments, labels: Indices, min_count: int = 1) -> Indices:
        """Merge the clusters that are probably one speaker, and return the new labels."""
        scorer = MergeScorer(self.rule).adapt(segments.statistics, labels)
        min_score = self.rule.calibration.offline.merge_llr
        return _agglomerate(segments, labels, scorer, max(min_count, self.min_count), min_score)


class MergeScorer:
    """Computes the log odds that two clusters are one speaker, up to a constant."""

    def __init__(self, rule: CalibratedRule) -> None:
        self._rule = rule
        self._model = SessionModel(rule.calibration)

    def adapt(self, segments: Statistics, labels: Indices) -> "MergeScorer":
        """Adapt to a recording whose segments have these labels, and return this scorer."""
        clusters = _sum_statistics(segments, labels)
        for block in _split_blocks(len(segments)):
            is_member = labels[block, None] == np.arange(len(clusters))
            network, encoder = _compare_leave_one_out(segments[block], clusters, is_member)
            # A duration of 0 excludes each segment's pairs with clusters other than its own.
            self._model.adapt(
                network._replace(second_s=network.second_s * is_member),
                encoder._replace(second_s=encoder.second_s * is_member),
            )
        return self

    def __call__(self, first: Statistics, second: Statistics) -> Floats:
        """Return the score of each pair of clusters, of shape (len(first), len(second))."""
        calibration = self._rule.calibration
        scores = self._model.compare_clusters(first, second)
        if len(self._rule.speakers):
            scores += _CONFLICT_WEIGHT * self._rule.compute_conflict_llrs(first, second)
        # A small cluster is often only atypical speech, especially if the other one is large.
        first_s = first.speech_s[:, None]
        second_s = second.speech_s
        smaller_s = np.minimum(np.minimum(first_s, second_s), calibration.max_cluster_s)
        scores += calibration.offline.size_weight * np.log(calibration.max_cluster_s / smaller_s)
        scores += calibration.offline.size_ratio_weight * np.abs(np.log(first_s / second_s))
        return scores


def _split_blocks(segment_count: int) -> list[slice]:
    block_size = math.ceil(segment_count / math.ceil(segment_count / _BLOCK_SEGMENTS))
    return [slice(start, start + block_size) for start in range(0, segment_count, block_size)]


def _find_originals(segments: Segments, plda: Plda) -> Indices:
    """Return the index of the first segment that each one repeats, or its own."""
    statistics = segments.statistics
    channels = segments.channels
    directions = normalize_vectors(statistics.network_sums)
    reliabilities = plda.compute_reliabilities(statistics.network_s)
    originals = np.arange(len(segments))
    for start in range(0, len(segments), _REPEAT_BATCH_SEGMENTS):
        batch = slice(start, start + _REPEAT_BATCH_SEGMENTS)
        earlier = slice(batch.stop)
        distances = 1 - directions[batch] @ directions[earlier].T
        target_cosines = np.outer(
            plda.target_correlation * reliabilities[batch], reliabilities[earlier]
        )
        is_repeat = distances < _MAX_REPEAT_DISTANCE_FRACTION * (1 - target_cosines)
        is_repeat &= channels[batch, None] == channels[earlier]
        np.fill_diagonal(is_repeat[:, start:], True)
        originals[batch] = originals[is_repeat.argmax(axis=1)]
    return originals[originals]


def _renumber_labels(labels: Indices) -> Indices:
    """Map `labels` to consecutive integers from 0, in the same order."""
    _, new_labels = np.unique(labels, return_inverse=True)
    return new_labels


def _compare_leave_one_out(
    rows: Statistics, clusters: Statistics, is_member: Flags
) -> tuple[Similarity, Similarity]:
    """Return `compare_sums(rows, clusters)`, with each row subtracted from its own cluster.

    `is_member` has shape (rows, clusters).
    """

    def compute_similarity(
        sums: Floats, row_s: Floats, totals: Floats, total_s: Floats
    ) -> Similarity:
        squared_norms = np.vecdot(sums, sums)[:, None]
        products = sums @ totals.T
        remainder_norms = np.vecdot(totals, totals) + is_member * (squared_norms - 2 * products)
        norm_products = np.sqrt(np.maximum(remainder_norms * squared_norms, np.float32(1e-20)))
        cosines = np.clip((products - is_member * squared_norms) / norm_products, -1, 1)
        remainder_s = np.maximum(total_s - is_member * row_s[:, None], 0)
        return Similarity(cosines, row_s[:, None], remainder_s)

    network = compute_similarity(
        rows.network_sums, rows.network_s, clusters.network_sums, clusters.network_s
    )
    encoder = compute_similarity(
        rows.encoder_sums, rows.encoder_s, clusters.encoder_sums, clusters.encoder_s
    )
    return network, encoder


def _compute_ward_gains(first: Statistics, second: Statistics) -> Floats:
    """Return the negated increase in within-cluster variance, summed over both embeddings."""
    network, encoder = (
        (cosines - 1) * first_s * second_s / (first_s + second_s + np.float32(1e-6))
        for cosines, first_s, second_s in compare_sums(first, second)
    )
    return np.asarray(network + encoder, np.float32)


def _agglomerate(
    segments: Segments,
    labels: Indices,
    compute_scores: Callable[[Statistics, Statistics], Floats],
    min_count: int,
    min_score: float = -math.inf,
) -> Indices:
    """Repeatedly merge the two clusters with the highest score, and return the new labels.

    Merging stops at `min_count` clusters, or when no score exceeds `min_score`.
    """
    joined = sum_by_label(segments, labels)
    clusters = joined.statistics
    channels = joined.channels
    is_mergeable = (channels[:, None] == channels) & ~np.eye(len(clusters), dtype=bool)
    scores = np.where(is_mergeable, compute_scores(clusters, clusters), -np.inf)
    roots = np.arange(len(clusters))
    for _ in range(len(clusters) - min_count):
        target, source = divmod(int(scores.argmax()), len(clusters))
        if scores[target, source] <= min_score:
            break
        clusters.add_row(source, target)
        roots[roots == source] = target
        is_mergeable[:, source] = False
        scores[source] = scores[:, source] = -np.inf
        (row_scores,) = compute_scores(clusters[target : target + 1], clusters)
        scores[target] = scores[:, target] = np.where(is_mergeable[target], row_scores, -np.inf)
    return _renumber_labels(roots)[labels]
