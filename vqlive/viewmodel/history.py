"""A session's updates, stored as arrays for drawing."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vqlive.audio.buffers import RingBuffer, SpooledBuffer
from vqlive.diarization.labels import UNKNOWN, Identity, Label
from vqlive.results import Result, SpeakerIndex, Turn
from vqlive.units import UPDATE_S, Floats, Indices
from vqlive.viewmodel.label_history import LabelHistory
from vqlive.viewmodel.label_map import LabelMap

# A chunk's row holds these fields of its `Result`, then the ids and the scores of its nearest
# clusters, and then one score for each enrolled speaker.
_FIELDS = ("sureness", "threshold", "speech_s", "overlap")
_CLUSTER_COUNT = 6
_CLUSTER_COLUMNS = slice(len(_FIELDS), len(_FIELDS) + 2 * _CLUSTER_COUNT)
_FIRST_SPEAKER_COLUMN = _CLUSTER_COLUMNS.stop
_MAX_CHUNKS_IN_MEMORY = round(3600 / UPDATE_S)
_MAX_VALUES_IN_MEMORY = 4_000_000
_BATCH_SIZE = 1000
_UNENROLLED_ID = -1
_MAX_SKIPPED_VALUES = 20_000  # reading this many takes about as long as a seek

RowBuffer = RingBuffer | SpooledBuffer


def create_memory_buffer(column_count: int) -> RingBuffer:
    """Return a buffer for an hour of rows, or for less with very many speakers."""
    capacity = min(_MAX_CHUNKS_IN_MEMORY, _MAX_VALUES_IN_MEMORY // column_count)
    return RingBuffer(capacity, column_count)


@dataclass(frozen=True)
class _ScoreTable:
    """Replaced as a whole, so that a reader never pairs the rows with the wrong speakers."""

    speaker_index: SpeakerIndex
    rows: RowBuffer
    first_index: int  # the chunk of row 0


class History:
    """The label and the scores of each chunk. One thread writes, and any may read.

    Speakers are stored by id, so a rename applies to the past too. All labels are retained, and
    as many scores as fit in the buffer that `create_buffer(column_count)` returns.
    """

    def __init__(
        self,
        speaker_index: SpeakerIndex,
        label_map: LabelMap,
        create_buffer: Callable[[int], RowBuffer] = create_memory_buffer,
    ) -> None:
        self.first_index = 0
        self.labels = LabelHistory(label_map)
        self._create_buffer = create_buffer
        self._table = _ScoreTable(speaker_index, create_buffer(_count_columns(speaker_index)), 0)
        self._note_by_chunk: dict[int, str] = {}

    @property
    def speaker_index(self) -> SpeakerIndex:
        return self._table.speaker_index

    @property
    def end_index(self) -> int:
        return self.labels.end_index

    def set_speaker_index(self, speaker_index: SpeakerIndex, *, is_rescaled: bool = False) -> None:
        """Change the speakers. Past scores become NaN for new ones, or for all if `is_rescaled`."""
        table = self._table
        if speaker_index.ids == table.speaker_index.ids and not is_rescaled:
            self._table = replace(table, speaker_index=speaker_index)
            return

        old_indices = {} if is_rescaled else table.speaker_index.index_by_id
        nan_column = _count_columns(table.speaker_index)
        source_columns = list(range(_FIRST_SPEAKER_COLUMN)) + [
            _FIRST_SPEAKER_COLUMN + old_indices[speaker_id]
            if speaker_id in old_indices
            else nan_column
            for speaker_id in speaker_index.ids
        ]
        rows = self._create_buffer(len(source_columns))
        first_row, _ = table.rows.read(0, 0)  # a ring buffer has dropped the rows before this
        for start in range(first_row, table.rows.end, _BATCH_SIZE):
            _, batch = table.rows.read(start, start + _BATCH_SIZE)
            rows.write(np.pad(batch, ((0, 0), (0, 1)), constant_values=np.nan)[:, source_columns])
        self._table = _ScoreTable(speaker_index, rows, table.first_index + first_row)

    def write(
        self, first_index: int, updates: Sequence[Result], merges: Mapping[int, int] | None = None
    ) -> None:
        """Store one update for each chunk from `first_index`, in place of any earlier one."""
        if self.end_index == 0:
            self.first_index = first_index
            self._table = replace(self._table, first_index=first_index)
        elif first_index > self.end_index:  # recognition was stopped in between
            self.write(self.end_index, [Result(0, "silence")] * (first_index - self.end_index))

        rows = np.full((len(updates), _count_columns(self.speaker_index)), np.nan, np.float32)
        for index, (row, update) in enumerate(zip(rows, updates, strict=True), first_index):
            row[: len(_FIELDS)] = [getattr(update, name) for name in _FIELDS]  # None becomes NaN
            if update.distortions is not None:
                row[_FIRST_SPEAKER_COLUMN:] = update.distortions
            if update.cluster_scores:
                nearest = sorted(update.cluster_scores.items(), key=lambda item: item[1])
                values = np.ravel(nearest[:_CLUSTER_COUNT])
                row[_CLUSTER_COLUMNS][: len(values)] = values
            if update.note:
                self._note_by_chunk[index] = update.note
            else:
                self._note_by_chunk.pop(index, None)
        first_row = first_index - self._table.first_index
        self._table.rows.write_at(max(0, first_row), rows[max(0, -first_row) :])
        self.labels.write(first_index, updates, merges or {})

    def get_scores(self, chunk_indices: Indices) -> tuple[SpeakerIndex, Floats]:
        """Return the speakers, and their scores of shape (chunks, speakers), NaN where missing.

        `chunk_indices` must be in ascending order.
        """
        speaker_index, rows = self._read_rows(chunk_indices)
        return speaker_index, rows[:, _FIRST_SPEAKER_COLUMN:]

    def get_curves(self, labels: Sequence[Label], chunk_indices: Indices) -> dict[Label, Floats]:
        """Return the scores of those of `labels` that have any, be they enrolled or guests."""
        if any(not label.speaker_id for label in labels):
            curves = self.get_guest_scores(chunk_indices)
            return {label: curves[label] for label in labels if label in curves}
        speaker_index, scores = self.get_scores(chunk_indices)
        indices = speaker_index.index_by_id
        return {
            label: scores[:, indices[label.speaker_id]]
            for label in labels
            if label.speaker_id in indices
        }

    def get_guest_scores(self, chunk_indices: Indices) -> dict[Label, Floats]:
        """Return each guest's scores, which exist only where nobody was enrolled, or else NaN."""
        _, rows = self._read_rows(chunk_indices)
        cluster_ids = rows[:, _CLUSTER_COLUMNS][:, 0::2]
        scores = rows[:, _CLUSTER_COLUMNS][:, 1::2]
        scores_by_label: dict[Label, Floats] = {}
        for cluster_id in np.unique(cluster_ids[np.isfinite(cluster_ids)]).tolist():
            if label := self.labels.get_cluster_label(int(cluster_id)):
                curve = np.fmin.reduce(np.where(cluster_ids == cluster_id, scores, np.nan), axis=1)
                scores_by_label[label] = np.fmin(scores_by_label.setdefault(label, curve), curve)
        return scores_by_label

    def get_guest_scores_at(self, chunk_index: int) -> dict[Label, float]:
        scores = self.get_guest_scores(np.array([chunk_index]))
        return {label: curve.item() for label, curve in scores.items()}

    def get_sureness(self, chunk_indices: Indices) -> Floats:
        _, rows = self._read_rows(chunk_indices)
        return rows[:, _FIELDS.index("sureness")]

    def get_identity(self, label: Label) -> Identity:
        name = label.name or self.speaker_index.get_name(label.speaker_id)
        return Identity(name, None if name else label.guest)

    def get_turns(self, start_index: int, stop_index: int) -> list[Turn]:
        """Return a turn for each run of one attributed label in these chunks."""
        return [
            Turn(start * UPDATE_S, stop * UPDATE_S, *self.get_identity(label))
            for start, stop, label in self.labels.get_runs(start_index, stop_index)
            if label.is_attributed
        ]

    def get_result(self, chunk_index: int) -> Result:
        """Return a chunk's update, or silence if it has none."""
        indices = np.array([chunk_index])
        speaker_index, (row,) = self._read_rows(indices)
        return self._create_result(
            chunk_index, self.labels.get_label(chunk_index), speaker_index, row
        )

    def iter_results(self, start_index: int, stop_index: int) -> Iterator[Result]:
        """Yield the updates for an output, in which names that are not enrolled count too."""
        stop_index = min(stop_index, self.end_index)
        for batch_start in range(max(start_index, self.first_index), stop_index, _BATCH_SIZE):
            indices = np.arange(batch_start, min(batch_start + _BATCH_SIZE, stop_index))
            speaker_index, rows = self._read_rows(indices)
            labels = self.labels.get_labels(indices)
            for index, label, row in zip(indices.tolist(), labels, rows, strict=True):
                result = self._create_result(index, label, speaker_index, row)
                yield _add_name(result, label.name) if label.name else result

    def _read_rows(self, chunk_indices: Indices) -> tuple[SpeakerIndex, Floats]:
        table = self._table
        column_count = _count_columns(table.speaker_index)
        row_indices = chunk_indices - table.first_index
        rows = np.full((len(row_indices), column_count), np.nan, np.float32)
        if not len(rows):
            return table.speaker_index, rows

        # Each group of nearby rows is fetched by one read.
        boundaries = np.flatnonzero(np.diff(row_indices) * column_count > _MAX_SKIPPED_VALUES) + 1
        for group in np.split(np.arange(len(rows)), boundaries):
            requested = row_indices[group]
            start, block = table.rows.read(int(requested[0]), int(requested[-1]) + 1)
            is_available = (requested >= start) & (requested < start + len(block))
            rows[group[is_available]] = block[requested[is_available] - start]
        return table.speaker_index, rows

    def _create_result(
        self, chunk_index: int, label: Label, speaker_index: SpeakerIndex, row: Floats
    ) -> Result:
        if label.speaker_id and label.speaker_id not in speaker_index.index_by_id:
            label = UNKNOWN  # the speaker has been removed
        values = zip(_FIELDS, row[: len(_FIELDS)].tolist(), strict=True)
        fields = {name: value for name, value in values if not math.isnan(value)}
        scores = row[_FIRST_SPEAKER_COLUMN:]
        return Result(
            time_s=round((chunk_index + 1) * UPDATE_S, 1),
            state=label.state,
            speaker_id=label.speaker_id,
            guest=label.guest,
            sureness=fields.get("sureness", 0.0),
            threshold=fields.get("threshold"),
            speech_s=fields.get("speech_s", 0.0),
            note=self._note_by_chunk.get(chunk_index, ""),
            speaker_index=speaker_index,
            distortions=None if np.isnan(scores).all() else scores,
            overlap=bool(fields.get("overlap")),
        )


def _add_name(result: Result, name: str) -> Result:
    """A `Result` finds its speaker's name by id, so `name` gets an id of its own."""
    index = result.speaker_index
    return replace(
        result,
        state="identified",
        speaker_id=_UNENROLLED_ID,
        guest=None,
        speaker_index=SpeakerIndex((*index.ids, _UNENROLLED_ID), (*index.names, name)),
    )


def _count_columns(speaker_index: SpeakerIndex) -> int:
    return _FIRST_SPEAKER_COLUMN + len(speaker_index.ids)
