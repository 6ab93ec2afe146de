"""The cluster and the label of every chunk of a session, with the user's corrections applied."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, starmap
from typing import NamedTuple

import numpy as np

from vqlive.diarization.annotation import Annotation
from vqlive.diarization.labels import (
    NO_CLUSTER_ID,
    SILENCE,
    UNKNOWN,
    ChunkRange,
    Identity,
    Label,
    get_chunk_range,
    to_chunk_range,
)
from vqlive.results import Result, SpeakerIndex
from vqlive.units import UPDATE_S, Flags, Indices
from vqlive.viewmodel.label_map import LabelMap

# Labels are stored as indices into a palette.
_CHUNK_DTYPE = np.dtype(
    [
        ("cluster_id", np.int32),
        ("decided_label", np.int32),  # by the diarizer
        ("label", np.int32),  # after the corrections
        ("previous_label", np.int32),  # before the last change of preset
        ("annotated_label", np.int32),  # of the annotation's latest turn here
        ("overlapped_label", np.int32),  # of an earlier turn that has not ended
        ("revision", np.int32),
        ("is_pinned", bool),
        ("has_overlap", bool),
    ]
)
_INITIAL_CAPACITY = 1024

# Shared by all histories, so that no id is reused after a reset.
_turn_ids = count(-1, -1)

# Every title that `format_label` gives to speech that has no name, in any release.
UNNAMED_TITLE_PATTERN = re.compile(r"Guest \d+|Unknown (speaker|voice)")


def format_label(label: Label, speaker_index: SpeakerIndex) -> str:
    """Return the window's title for the speech with `label`."""
    return format_identity(
        Identity(label.name or speaker_index.get_name(label.speaker_id), label.guest)
    )


def format_identity(identity: Identity) -> str:
    return identity.speaker or (f"Guest {identity.guest}" if identity.guest else "Unknown speaker")


def find_runs(values: Indices) -> list[tuple[int, int, int]]:
    """Return the start index, stop index and value of each run of equal `values`."""
    starts = np.flatnonzero(np.diff(values, prepend=values[:1] - 1))
    stops = np.append(starts[1:], len(values))[: len(starts)]
    return list(zip(starts.tolist(), stops.tolist(), values[starts].tolist(), strict=True))


class LabelRun(NamedTuple):
    """Consecutive chunks with one label."""

    start: int
    stop: int
    label: Label


class TalkTime(NamedTuple):
    chunk_count: int = 0
    last_chunk_index: int = -1

    @property
    def duration_s(self) -> float:
        return self.chunk_count * UPDATE_S

    def merge(self, other: "TalkTime") -> "TalkTime":
        last_chunk_index = max(self.last_chunk_index, other.last_chunk_index)
        return TalkTime(self.chunk_count + other.chunk_count, last_chunk_index)


def sum_talk_times(
    runs: Iterable[LabelRun], totals: Mapping[Label, TalkTime] | None = None
) -> dict[Label, TalkTime]:
    """Return `totals` plus the time of each speaker and each guest in `runs`."""
    sums = dict(totals or {})
    for start, stop, label in runs:
        if label.is_named or label.guest:
            sums[label] = sums.get(label, TalkTime()).merge(TalkTime(stop - start, stop - 1))
    return sums


@dataclass(frozen=True)
class _TalkTimeCache:
    rewrite_count: int = 0
    stop_index: int = 0
    totals: dict[Label, TalkTime] = field(default_factory=dict)


class LabelHistory:
    """Retains every chunk from index 0, in 30 bytes each. One thread writes, and any may read.

    The paper presets do not cluster. Each of their turns is stored as a cluster of its own, under
    a negative id.

    Attributes:
        end_index: The index after the last chunk.
        revision: Increases with every change. Each chunk stores that of its own last change.
        palette: The labels that `get_palette_indices` refers to. It only grows.
    """

    def __init__(self, label_map: LabelMap) -> None:
        self.label_map = label_map
        self.end_index = 0
        self.revision = 0
        self.palette = [SILENCE, UNKNOWN]
        self._palette_index_by_label = {SILENCE: 0, UNKNOWN: 1}
        self._chunks = np.zeros(_INITIAL_CAPACITY, _CHUNK_DTYPE)
        self._merges: dict[int, int] = {}
        self._first_index_by_cluster: dict[int, int] = {}
        self._label_by_cluster: dict[int, Label] = {}
        self._rewrite_count = 0  # of changes to chunks that `_talk_time_cache` includes
        self._talk_time_cache = _TalkTimeCache()

    def write(self, first_index: int, updates: Sequence[Result], merges: Mapping[int, int]) -> None:
        """Store one update for each chunk from `first_index`, in place of any earlier one."""
        stop_index = first_index + len(updates)
        self._reserve(stop_index)
        stale_index = self._merge_clusters(merges, first_index)
        cluster_ids = {self.find_root(update.cluster_id) for update in updates}
        states = {cluster_id: self.label_map.get_state(cluster_id) for cluster_id in cluster_ids}
        for index, update in enumerate(updates, first_index):
            self._write_update(index, update)
        self._add_votes(first_index, stop_index)
        for cluster_id, state in states.items():
            if state != self.label_map.get_state(cluster_id):
                stale_index = min(stale_index, self._first_index_by_cluster[cluster_id])
        self._relabel(stale_index, stop_index)
        self.end_index = max(stop_index, self.end_index)

    def configure(self, speaker_index: SpeakerIndex, *, is_closed_set: bool) -> None:
        self.label_map.speaker_index = speaker_index
        self.label_map.is_closed_set = is_closed_set
        self._relabel(0, self.end_index)

    def remember_labels(self) -> None:
        """Note the present labels, for the clusters of a new preset that rescores the chunks."""
        self._chunks["previous_label"] = self._chunks["label"]

    def relabel_clusters(self, labels: Mapping[int, Label], aliases: Mapping[int, int]) -> None:
        """Apply the labels that the diarizer's clusters have under new speakers or settings."""
        for cluster_id, label in labels.items():
            self.label_map.record_decision(cluster_id, label)
        self.label_map.set_aliases(aliases)
        self._relabel(0, self.end_index)

    def overwrite_decisions(self, labels: Mapping[int, Label]) -> None:
        """Replace the diarizer's label in all chunks of these clusters."""
        root_ids = self._find_root_ids(0, self.end_index)
        decided_labels = self._chunks["decided_label"][: self.end_index]
        for cluster_id, label in labels.items():
            decided_labels[root_ids == cluster_id] = self._add_to_palette(label)
        self._relabel(0, self.end_index)

    def set_annotation(self, annotation: Annotation) -> None:
        """Derive all labels again, from the decisions and from `annotation`."""
        runs = list(iter_label_runs(annotation))
        self._reserve(max((run.stop for run in runs), default=0))
        chunks = self._chunks
        for name in ("annotated_label", "overlapped_label", "is_pinned"):
            chunks[name] = 0
        for start, stop, label in runs:
            chunks["overlapped_label"][start:stop] = chunks["annotated_label"][start:stop]
            chunks["annotated_label"][start:stop] = self._add_to_palette(label)
        for start, stop in starmap(to_chunk_range, annotation.pinned_ranges):
            chunks["is_pinned"][start:stop] = True
        self.label_map.set_annotation(annotation)
        self._add_annotation_votes(0, self.end_index)
        self._relabel(0, self.end_index)

    def find_root(self, cluster_id: int) -> int:
        """Return the id that a cluster has after all merges."""
        while cluster_id in self._merges:
            cluster_id = self._merges[cluster_id]
        return cluster_id

    def get_cluster_id(self, chunk_index: int) -> int:
        return self.find_root(int(self._get_field("cluster_id", np.array([chunk_index]))[0]))

    def get_cluster_label(self, cluster_id: int) -> Label | None:
        """Return the label of a cluster's latest chunks, if it has any."""
        return self._label_by_cluster.get(self.find_root(cluster_id))

    def get_cluster_ranges(self, cluster_id: int) -> list[ChunkRange]:
        runs = find_runs(self._find_root_ids(0, self.end_index))
        return [(start, stop) for start, stop, root_id in runs if root_id == cluster_id]

    def get_palette_indices(self, chunk_indices: Indices) -> Indices:
        """Return each chunk's label as an index into `palette`. Missing chunks are silent."""
        return self._get_field("label", chunk_indices)

    def get_label(self, chunk_index: int) -> Label:
        return self.get_labels(np.array([chunk_index]))[0]

    def get_labels(self, chunk_indices: Indices) -> list[Label]:
        return [self.palette[index] for index in self.get_palette_indices(chunk_indices).tolist()]

    def get_annotated_labels(self, chunk_index: int) -> list[Label]:
        """Return the labels of up to two turns of the annotation that contain the chunk."""
        indices = np.array([chunk_index])
        fields = ("overlapped_label", "annotated_label")
        labels = [self.palette[int(self._get_field(name, indices)[0])] for name in fields]
        return [label for label in labels if label != SILENCE]

    def get_overlap_flags(self, chunk_indices: Indices) -> Flags:
        return self._get_field("has_overlap", chunk_indices).astype(bool)

    def get_revisions(self, chunk_indices: Indices) -> Indices:
        return self._get_field("revision", chunk_indices)

    def get_runs(self, start_index: int, stop_index: int) -> list[LabelRun]:
        palette_indices = self.get_palette_indices(np.arange(start_index, stop_index))
        return [
            LabelRun(start_index + start, start_index + stop, self.palette[palette_index])
            for start, stop, palette_index in find_runs(palette_indices)
        ]

    def are_in_different_clusters(self, first_index: int, second_index: int) -> bool:
        """Return whether the diarizer separated two chunks. A paper preset never does."""
        cluster_ids = self._chunks["cluster_id"][[first_index, second_index]].tolist()
        first_id, second_id = map(self.find_root, cluster_ids)
        return first_id != second_id and max(first_id, second_id) > 0

    def compute_talk_times(self, stop_index: int) -> dict[Label, TalkTime]:
        """Return the talk times before `stop_index`, continuing from the last call if possible."""
        stop_index = min(stop_index, self.end_index)
        rewrite_count = self._rewrite_count
        cache = self._talk_time_cache
        if cache.rewrite_count != rewrite_count or cache.stop_index > stop_index:
            cache = _TalkTimeCache()
        totals = sum_talk_times(self.get_runs(cache.stop_index, stop_index), cache.totals)
        self._talk_time_cache = _TalkTimeCache(rewrite_count, stop_index, totals)
        return totals

    def _reserve(self, chunk_count: int) -> None:
        if chunk_count > len(self._chunks):
            self._chunks = np.concatenate((self._chunks, np.zeros(chunk_count, _CHUNK_DTYPE)))

    def _merge_clusters(self, merges: Mapping[int, int], stale_index: int) -> int:
        """Apply `merges`. Return their first chunk's index, or `stale_index` if that is lower."""
        first_indices = self._first_index_by_cluster
        for source_id, target_id in merges.items():
            root_id = self.find_root(target_id)
            self._merges[source_id] = root_id
            self.label_map.merge_clusters(source_id, root_id)
            first_indices[root_id] = min(
                first_indices.pop(source_id, stale_index), first_indices.get(root_id, stale_index)
            )
            stale_index = min(stale_index, first_indices[root_id])
        return stale_index

    def _write_update(self, index: int, update: Result) -> None:
        label = Label(update.state, update.speaker_id, update.guest)
        cluster_id = update.cluster_id
        if not label.is_attributed:
            cluster_id = NO_CLUSTER_ID
        elif cluster_id == NO_CLUSTER_ID:
            previous = self._chunks[index - 1]
            has_same_label = index > 0 and self.palette[previous["decided_label"]] == label
            continues_turn = has_same_label and previous["cluster_id"] < 0
            cluster_id = previous["cluster_id"] if continues_turn else next(_turn_ids)
        else:
            root_id = self.find_root(cluster_id)
            self._first_index_by_cluster.setdefault(root_id, index)
            label = self.label_map.record_decision(root_id, label)
        self._chunks["cluster_id"][index] = cluster_id
        self._chunks["decided_label"][index] = self._add_to_palette(label)
        self._chunks["has_overlap"][index] = update.overlap

    def _add_votes(self, start_index: int, stop_index: int) -> None:
        self._add_annotation_votes(start_index, stop_index)
        previous_labels = self._chunks["previous_label"][start_index:stop_index]
        if previous_labels.any():
            root_ids = self._find_root_ids(start_index, stop_index)
            self.label_map.previous_votes.add_chunks(root_ids, previous_labels, self.palette)

    def _add_annotation_votes(self, start_index: int, stop_index: int) -> None:
        chunks = self._chunks[start_index:stop_index]
        if chunks["annotated_label"].any():
            # A correction of one turn says nothing about the rest of its cluster.
            root_ids = self._find_root_ids(start_index, stop_index)
            root_ids[chunks["is_pinned"]] = NO_CLUSTER_ID
            for name in ("annotated_label", "overlapped_label"):
                self.label_map.votes.add_chunks(root_ids, chunks[name], self.palette)

    def _add_to_palette(self, label: Label) -> int:
        """Return the index of `label` in the palette, appending it if it is new."""
        if label not in self._palette_index_by_label:
            self._palette_index_by_label[label] = len(self.palette)
            self.palette.append(label)
        return self._palette_index_by_label[label]

    def _get_field(self, name: str, chunk_indices: Indices) -> Indices:
        """Return a field of each chunk, or 0 where the chunk does not exist."""
        exists = (chunk_indices >= 0) & (chunk_indices < self.end_index)
        values = self._chunks[name][np.where(exists, chunk_indices, 0)]
        return np.where(exists, values, 0).astype(np.intp)

    def _find_root_ids(self, start_index: int, stop_index: int) -> Indices:
        """Return the cluster of each of these chunks after all merges."""
        cluster_ids, inverse = np.unique(
            self._chunks["cluster_id"][start_index:stop_index], return_inverse=True
        )
        root_ids = np.array([self.find_root(id_) for id_ in cluster_ids.tolist()], np.intp)
        return root_ids[inverse]

    def _relabel(self, start_index: int, stop_index: int) -> None:
        """Derive these chunks' labels from the diarizer's, through the label map."""
        chunks = self._chunks[start_index:stop_index]
        keys = (chunks["cluster_id"].astype(np.intp) << 32) + chunks["decided_label"]
        labels = np.empty(len(chunks), np.int32)
        palette_index_by_key: dict[int, int] = {}
        for start, stop, key in find_runs(keys):
            if key not in palette_index_by_key:
                root_id = self.find_root(key >> 32)
                label = self.label_map.get_label(root_id, self.palette[key & 0xFFFFFFFF])
                palette_index_by_key[key] = self._add_to_palette(label)
                if root_id > 0:
                    self._label_by_cluster[root_id] = label
            labels[start:stop] = palette_index_by_key[key]
        if chunks["annotated_label"].any() or chunks["is_pinned"].any():
            labels = self._apply_corrections(chunks, labels)
        self.revision += 1
        chunks["label"] = labels
        chunks["revision"] = self.revision
        if start_index < self._talk_time_cache.stop_index:
            self._rewrite_count += 1

    def _apply_corrections(self, chunks: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return `labels`, with the annotation's in chunks that are pinned or confirmed."""
        annotated_labels = chunks["annotated_label"]
        is_confirmed = np.array(list(map(self.label_map.is_confirmed_name, self.palette)))
        is_attributed = np.array([label.is_attributed for label in self.palette])
        is_corrected = is_confirmed[annotated_labels]
        if not self.label_map.is_closed_set:
            is_corrected |= is_confirmed[labels] & (annotated_labels > 0)
        is_corrected = chunks["is_pinned"] | (is_corrected & is_attributed[labels])
        is_overlapped = (labels == chunks["overlapped_label"]) & is_attributed[labels]
        return np.where(is_corrected & ~is_overlapped, annotated_labels, labels)


def iter_label_runs(annotation: Annotation) -> Iterator[LabelRun]:
    """Yield the chunks of each turn. Unlike the runs of a history, these may overlap."""
    labels = {identity: annotation.get_label(identity) for identity in annotation.identities}
    for turn in annotation.turns:
        yield LabelRun(*get_chunk_range(turn), labels[Identity.from_turn(turn)])
