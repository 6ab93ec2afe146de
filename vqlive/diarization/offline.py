"""Offline diarization: who speaks when, decided from the whole recording.

Speech is cut into short segments as it arrives. At the end the segments are clustered, and every
chunk is assigned again, which puts the boundaries within about 100 ms.
"""

import math
from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import count, pairwise

import numpy as np

from vqlive.diarization.channels import ChannelActivity, detect_channel_activity
from vqlive.diarization.chunk_store import ChunkStore
from vqlive.diarization.clustering import (
    IMPOSSIBLE_LLR,
    SegmentClusterer,
    Segments,
    sum_by_label,
)
from vqlive.diarization.hmm import (
    MIN_PAUSE_CHUNKS,
    compute_cluster_priors,
    compute_state_posteriors,
)
from vqlive.results import TimeRange, Turn
from vqlive.scoring.assignment import Assignment, ClusterConstraints
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.scoring.decisions import CalibratedRule
from vqlive.scoring.plda import compare_sums
from vqlive.scoring.session_model import SessionModel
from vqlive.scoring.statistics import Statistics
from vqlive.units import UPDATE_S, Flags, Floats, Indices

NO_CLUSTER = -1
_MAX_SEGMENT_CHUNKS = 20
_MIN_ENCODED_CHUNKS = 4  # a shorter segment gets no encoder embedding
_BLOCK_CHUNKS = 1200
_MAX_SAMPLE_CHUNKS = 240  # of each cluster, for its distortions against the codebooks
_SWITCH_PROBABILITY = 0.01
_PAUSE_SWITCH_PROBABILITY = 0.3
# An overlap's second speaker is the other cluster that is most active within this window.
_NEIGHBORHOOD_WINDOW = np.exp(-np.abs(np.arange(-60, 61)) / 12).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Diarization:
    """A recording's anonymous clusters. Assigning speakers to them is fast, and can be repeated."""

    chunk_indices: Indices  # of every chunk of speech
    speech_s: Floats  # of each of those chunks
    labels: Indices  # (2, chunks): each one's main cluster, and a second or `NO_CLUSTER`
    totals: Statistics  # a row for each cluster
    samples: list[ChunkFeatures]  # for each cluster, a subset of its chunks

    def assign_speakers(
        self, rule: CalibratedRule, excluded_names: Collection[str] = ()
    ) -> list[Assignment]:
        """Return each cluster's speaker, who is none of `excluded_names`."""
        names = rule.speakers.index.names
        denials = {index: False for index, name in enumerate(names) if name in excluded_names}
        sampled = Statistics.concatenate(
            [rule.compute_statistics(sample).sum() for sample in self.samples]
        )
        totals = replace(self.totals, frame_counts=sampled.frame_counts, costs=sampled.costs)
        # A cluster has no frames if only the segmentation model classified it as speech.
        has_frames = totals.frame_counts > 0
        return rule.assign(
            replace(
                totals,
                frame_counts=np.maximum(totals.frame_counts, 1),
                costs=np.where(has_frames[:, None], totals.costs, 1),
            ),
            [ClusterConstraints(denials)] * len(totals),
        )

    def create_turns(
        self, rule: CalibratedRule, duration_s: float, excluded_names: Collection[str] = ()
    ) -> list[Turn]:
        """Return the turns, sorted by start time. They overlap where speakers do."""
        guest_numbers = count(1)
        assignments = self.assign_speakers(rule, excluded_names)
        # The key is a turn's `speaker` and `guest`. Several clusters may have the same speaker.
        clusters_by_identity: dict[tuple[str | None, int | None], list[int]] = {}
        for label in dict.fromkeys(self.labels[0].tolist()):
            speaker_index = assignments[label].speaker_index
            if speaker_index is None:
                clusters_by_identity[None, next(guest_numbers)] = [label]
            else:
                name = rule.speakers.index.names[speaker_index]
                clusters_by_identity.setdefault((name, None), []).append(label)
        max_pause_s = rule.calibration.offline.max_pause_s
        turns = [
            Turn(start_s, min(duration_s, end_s), speaker, guest)
            for (speaker, guest), labels in clusters_by_identity.items()
            for start_s, end_s in self._find_turn_ranges(labels, max_pause_s)
        ]
        return sorted(turns, key=lambda turn: (turn.start_s, turn.end_s))

    def compare_with_main_cluster(self, rule: CalibratedRule) -> Floats:
        """Return the LLR that each cluster is the speaker of the largest one."""
        main_label = int(self.totals.speech_s.argmax())
        main_total = self.totals[main_label : main_label + 1]
        llrs: Floats = SessionModel(rule.calibration).compare_clusters(main_total, self.totals)[0]
        llrs[main_label] = np.inf
        return llrs

    def find_other_speakers(self, rule: CalibratedRule) -> Flags:
        """Return which clusters are certainly not the speaker of the largest one."""
        return self.compare_with_main_cluster(rule) < rule.calibration.thresholds.second_speaker_llr

    def _find_turn_ranges(self, labels: list[int], max_pause_s: float) -> list[TimeRange]:
        """Return the turns of the clusters in `labels`.

        A turn continues across a pause of up to `max_pause_s`, unless another cluster speaks in it.
        """
        positions = np.flatnonzero(np.isin(self.labels, labels).any(axis=0))
        indices = self.chunk_indices[positions]
        pause_chunks = np.diff(indices) - 1
        is_break = (np.diff(positions) > 1) | (pause_chunks > round(max_pause_s / UPDATE_S))
        firsts = positions[np.r_[True, is_break]]
        lasts = positions[np.r_[is_break, True]]
        # A turn starts within its first chunk and ends within its last, if those are partly silent.
        starts_s = self.chunk_indices[firsts] * UPDATE_S
        starts_s += np.where(firsts != lasts, UPDATE_S - self.speech_s[firsts], 0)
        ends_s = self.chunk_indices[lasts] * UPDATE_S + self.speech_s[lasts]
        return list(zip(starts_s.round(2).tolist(), ends_s.round(2).tolist(), strict=True))


class OfflineDiarizer:
    """Diarizes one recording. Chunks are spooled to disk, and segment statistics stay in memory."""

    def __init__(self, rule: CalibratedRule) -> None:
        self._rule = rule
        self._buffer: list[ChunkFeatures] = []
        self._buffered_chunk_count = 0
        self._store = ChunkStore()
        # Each of these has an item for each block in `_store`.
        self._chunk_indices: list[Indices] = []
        self._speech_s: list[Floats] = []
        self._segment_lengths: list[Indices] = []
        self._segment_statistics: list[Statistics] = []

    def push(self, chunks: ChunkFeatures) -> None:
        speech = chunks.select_speech()
        if not speech.encode:
            speech = speech.drop_audio()
        for start in range(0, len(speech), _BLOCK_CHUNKS):
            self._buffer.append(speech[start : start + _BLOCK_CHUNKS])
            self._buffered_chunk_count += len(self._buffer[-1])
            if self._buffered_chunk_count > _BLOCK_CHUNKS:
                self._split_buffer()

    def finish(self, channel_powers: Floats | None = None) -> Diarization | None:
        """Cluster the pushed speech as `diarize` does, and close the diarizer."""
        with closing(self):
            return self.diarize(self._rule, channel_powers)

    def diarize(self, rule: CalibratedRule, channel_powers: Floats | None) -> Diarization | None:
        """Cluster the pushed speech, or return None if there was none.

        This can be repeated under any `rule` of the same preset, and runs no network again.
        `channel_powers`, from a `ChannelMeter`, has shape (chunks, channels).
        """
        self._rule = rule
        if self._buffer:
            self._add_block(ChunkFeatures.concatenate(self._buffer))
            self._buffer = []
        return self._diarize(channel_powers) if len(self._store) else None

    def close(self) -> None:
        self._store.close()

    def _split_buffer(self) -> None:
        """Move the start of the buffer into a block, up to the longest pause in its second half.

        The blocks therefore do not depend on how the chunks were pushed.
        """
        buffered = ChunkFeatures.concatenate(self._buffer)
        search_start = _BLOCK_CHUNKS // 2
        gaps = np.diff(buffered.indices[search_start:_BLOCK_CHUNKS])
        split_index = search_start + 1 + int(gaps.argmax())
        self._add_block(buffered[:split_index])
        self._buffer = [buffered[split_index:]]
        self._buffered_chunk_count = len(buffered) - split_index

    def _add_block(self, speech: ChunkFeatures) -> None:
        starts = _find_segment_starts(speech.indices)
        rows = Statistics.from_chunks(speech, self._rule.speakers.pipeline.encoder_size)
        statistics = rows.apply(lambda array: np.add.reduceat(array, starts))
        for index, (start, stop) in enumerate(pairwise([*starts.tolist(), len(speech)])):
            if speech.encode and stop - start >= _MIN_ENCODED_CHUNKS:
                encoder_s = statistics.speech_s[index]
                statistics.encoder_s[index] = encoder_s
                statistics.encoder_sums[index] = encoder_s * speech.encode(speech[start:stop])
        self._store.append(speech)
        self._chunk_indices.append(speech.indices)
        self._speech_s.append(speech.speech_s)
        self._segment_lengths.append(np.diff(starts, append=len(speech)))
        self._segment_statistics.append(statistics)

    def _diarize(self, channel_powers: Floats | None) -> Diarization:
        tuning = self._rule.tuning
        chunk_indices = np.concatenate(self._chunk_indices)
        lengths = np.concatenate(self._segment_lengths)
        activity = None
        if channel_powers is not None and tuning.speaker_limit >= channel_powers.shape[1]:
            activity = detect_channel_activity(channel_powers, chunk_indices)
        segments = self._create_segments(chunk_indices, lengths, activity)
        clusterer = SegmentClusterer(self._rule, tuning.num_speakers or 1, tuning.speaker_limit)
        segment_labels = clusterer.cluster(segments)
        clusters = sum_by_label(segments, segment_labels)
        labels, totals = self._resegment(clusters, activity)
        is_retained = totals.speech_s > 0
        if is_retained.sum() < min(clusterer.min_count, len(clusters)):
            # Resegmentation left too few clusters, so use the segments' labels.
            labels = np.stack((segment_labels.repeat(lengths), np.full(lengths.sum(), NO_CLUSTER)))
            totals = clusters.statistics
        else:
            new_labels = np.where(is_retained, is_retained.cumsum() - 1, NO_CLUSTER)
            labels = np.where(labels == NO_CLUSTER, NO_CLUSTER, new_labels[labels])
            totals = totals[is_retained]
        samples = self._sample_clusters(labels[0])
        return Diarization(chunk_indices, np.concatenate(self._speech_s), labels, totals, samples)

    def _create_segments(
        self, chunk_indices: Indices, lengths: Indices, activity: ChannelActivity | None
    ) -> Segments:
        """Return all segments. Each has the channel that is strongest in most of its chunks."""
        starts = lengths.cumsum() - lengths
        channels = np.zeros(len(lengths), np.intp)
        if activity:
            is_strongest = activity.strongest[:, None] == np.arange(activity.strongest.max() + 1)
            channels = np.add.reduceat(is_strongest, starts).argmax(axis=1)
        statistics = Statistics.concatenate(self._segment_statistics)
        return Segments(statistics, _follows_pause(chunk_indices)[starts], channels)

    def _resegment(
        self, clusters: Segments, activity: ChannelActivity | None
    ) -> tuple[Indices, Statistics]:
        """Return each chunk's main and second cluster, of shape (2, chunks), and the new totals."""
        calibration = self._rule.calibration
        priors = compute_cluster_priors(clusters.statistics.speech_s)
        labels = []
        totals = clusters.statistics.apply(np.zeros_like)
        first_chunk = 0
        for block_index, speech in enumerate(self._store):
            block = slice(first_chunk, first_chunk + len(speech))
            first_chunk = block.stop
            rows = self._compute_chunk_statistics(speech, block_index)
            log_emissions = calibration.within_recording.compute_scaled_llrs(
                *compare_sums(rows, clusters.statistics),
                calibration.offline.chunk_scale,
                calibration.offline.encoder_scale,
            )
            switch_probabilities = np.where(
                _follows_pause(speech.indices), _PAUSE_SWITCH_PROBABILITY, _SWITCH_PROBABILITY
            )
            has_overlap = speech.overlap_probabilities > calibration.offline.min_overlap_probability
            is_candidate = np.ones(log_emissions.shape, bool)
            if activity:
                log_emissions[activity.strongest[block, None] != clusters.channels] = IMPOSSIBLE_LLR
                has_overlap = activity.is_second_active[block]
                is_candidate = activity.second[block, None] == clusters.channels
            posteriors = compute_state_posteriors(log_emissions, switch_probabilities, priors)
            block_labels = _select_labels(posteriors, is_candidate & has_overlap[:, None])
            labels.append(block_labels)
            membership = np.eye(len(clusters), dtype=np.float32)[:, block_labels[0]]
            totals += rows.apply(partial(np.matmul, membership))
        return np.concatenate(labels, axis=1), totals

    def _compute_chunk_statistics(self, speech: ChunkFeatures, block_index: int) -> Statistics:
        """Give each chunk an equal part of its segment's encoder embedding."""
        segments = self._segment_statistics[block_index]
        lengths = self._segment_lengths[block_index]
        fractions = (1 / lengths).astype(np.float32)
        return replace(
            Statistics.from_chunks(speech, 0),
            encoder_s=(segments.encoder_s * fractions).repeat(lengths),
            encoder_sums=(segments.encoder_sums * fractions[:, None]).repeat(lengths, axis=0),
        )

    def _sample_clusters(self, labels: Indices) -> list[ChunkFeatures]:
        """Return chunks that are spread evenly over each cluster's speech."""
        is_sampled = np.zeros(len(labels), bool)
        for label in range(labels.max() + 1):
            positions = np.flatnonzero(labels == label)
            is_sampled[positions[:: math.ceil(len(positions) / _MAX_SAMPLE_CHUNKS)]] = True
        block_starts = np.cumsum([len(indices) for indices in self._chunk_indices[:-1]], dtype=int)
        masks = np.split(is_sampled, block_starts)
        sample = ChunkFeatures.concatenate(
            [speech[mask] for speech, mask in zip(self._store, masks, strict=True)]
        )
        return [sample[labels[is_sampled] == label] for label in range(labels.max() + 1)]


def _follows_pause(chunk_indices: Indices) -> Flags:
    return np.diff(chunk_indices, prepend=-np.inf) > MIN_PAUSE_CHUNKS


def _find_segment_starts(chunk_indices: Indices) -> Indices:
    """Cut speech at every pause, and longer runs into equal parts."""
    edges = [*np.flatnonzero(_follows_pause(chunk_indices)).tolist(), len(chunk_indices)]
    starts = [
        np.linspace(start, stop, math.ceil((stop - start) / _MAX_SEGMENT_CHUNKS), endpoint=False)
        for start, stop in pairwise(edges)
    ]
    return np.concatenate(starts).round().astype(np.intp)


def _select_labels(posteriors: Floats, is_second_candidate: Flags) -> Indices:
    """Return each chunk's main cluster, and its second or `NO_CLUSTER`, of shape (2, chunks).

    Both arguments have shape (chunks, clusters).
    """
    main_labels = posteriors.argmax(axis=1)
    is_candidate = is_second_candidate & (main_labels[:, None] != np.arange(posteriors.shape[1]))
    margin = len(_NEIGHBORHOOD_WINDOW) // 2
    nearby_activity = np.apply_along_axis(np.convolve, 0, posteriors, _NEIGHBORHOOD_WINDOW)
    second_labels = np.where(is_candidate, nearby_activity[margin:-margin], -1).argmax(axis=1)
    return np.stack((main_labels, np.where(is_candidate.any(axis=1), second_labels, NO_CLUSTER)))
