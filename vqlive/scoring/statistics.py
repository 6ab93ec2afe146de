"""Sufficient statistics. They are additive, so speech of any duration is scored in the same way."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from vqlive.scoring.chunks import ChunkFeatures
from vqlive.units import Floats, Indices

ENCODER_WINDOW_CHUNKS = 30
# More windows than this add time but no accuracy.
MAX_ENCODER_WINDOWS = 24


@dataclass(frozen=True, eq=False)
class Statistics:
    """Sums over speech, with a row for each chunk, segment, cluster or speaker."""

    speech_s: Floats  # (rows,)
    network_s: Floats  # (rows,): the total weight of `network_sums`
    network_sums: Floats  # (rows, dimensions): the built-in network's embeddings
    encoder_s: Floats  # (rows,): how much of the speech the pretrained encoder has processed
    encoder_sums: Floats  # (rows, dimensions), with no columns if there is no encoder
    frame_counts: Floats  # (rows,)
    costs: Floats  # (rows, codebooks): against one `CodebookSet`, or with no columns

    @classmethod
    def from_chunks(
        cls, chunks: ChunkFeatures, encoder_size: int, costs: Floats | None = None
    ) -> "Statistics":
        """Return a row for each chunk, with empty sums for the encoder."""
        return cls(
            chunks.speech_s,
            chunks.weighted_s,
            chunks.embeddings,
            np.zeros(len(chunks), np.float32),
            np.zeros((len(chunks), encoder_size), np.float32),
            chunks.frame_counts.astype(np.float32),
            np.zeros((len(chunks), 0), np.float32) if costs is None else costs,
        )

    @classmethod
    def concatenate(cls, parts: Sequence["Statistics"]) -> "Statistics":
        return cls(*map(np.concatenate, zip(*(part._get_arrays() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(self.speech_s)

    def __getitem__(self, selection: slice | np.ndarray) -> "Statistics":
        return self.apply(lambda array: array[selection])

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(*map(np.add, self._get_arrays(), other._get_arrays()))

    def apply(self, transform: Callable[[Floats], np.ndarray]) -> "Statistics":
        """Return the result of `transform` on every field."""
        return Statistics(*map(transform, self._get_arrays()))

    def sum(self) -> "Statistics":
        """Return the sum of all rows, as a single row."""
        return self.apply(lambda array: np.add.reduce(array, axis=0, keepdims=True))

    def add_row(self, source_index: int, target_index: int) -> None:
        """Add one row to another, in place."""
        for array in self._get_arrays():
            array[target_index] += array[source_index]

    def add_encodings(self, windows: Sequence[ChunkFeatures]) -> "Statistics":
        """Return this single row plus the encoder's embeddings of `windows`."""
        encoder_s = self.encoder_s
        encoder_sums = self.encoder_sums
        for window in windows:
            if window.encode:
                encoder_s = encoder_s + window.speech_s.sum()
                encoder_sums = encoder_sums + window.speech_s.sum() * window.encode(window)
        return replace(self, encoder_s=encoder_s, encoder_sums=encoder_sums)

    def _get_arrays(self) -> tuple[Floats, ...]:
        return tuple(vars(self).values())


def select_evenly(count: int, max_count: int) -> Indices:
    """Return every index below `count`, or `max_count` of them at even intervals."""
    return np.unique(np.arange(max_count) * count // max_count)[:count]


def select_encoder_windows(recordings: Sequence[ChunkFeatures]) -> list[ChunkFeatures]:
    """Split the speech of each recording into equal windows, and return an even sample."""
    windows = []
    for recording in recordings:
        speech = recording.select_speech()
        window_count = math.ceil(len(speech) / ENCODER_WINDOW_CHUNKS)
        edges = np.linspace(0, len(speech), window_count + 1).round().astype(int).tolist()
        windows += [speech[start:stop] for start, stop in pairwise(edges)]
    return [windows[index] for index in select_evenly(len(windows), MAX_ENCODER_WINDOWS)]


class SpeechSampler:
    """Retains windows of speech that are spread evenly over a stream, in bounded memory."""

    def __init__(self) -> None:
        self._windows: list[ChunkFeatures] = []
        self._incomplete_window: list[ChunkFeatures] = []
        self._incomplete_chunk_count = 0
        self._window_count = 0
        self._stride = 1

    def push(self, speech: ChunkFeatures) -> None:
        start = 0
        while start < len(speech):
            stop = start + ENCODER_WINDOW_CHUNKS - self._incomplete_chunk_count
            part = speech if len(speech) == 1 else speech[start:stop]
            self._incomplete_window.append(part)
            self._incomplete_chunk_count += len(part)
            if self._incomplete_chunk_count == ENCODER_WINDOW_CHUNKS:
                self._complete_window()
            start = stop

    def get_windows(self, length_multiple: int = 1) -> list[ChunkFeatures]:
        """Return the windows, an incomplete one cut to a multiple of `length_multiple` chunks."""
        length = self._incomplete_chunk_count - self._incomplete_chunk_count % length_multiple
        if not length:
            return self._windows
        return [*self._windows, ChunkFeatures.concatenate(self._incomplete_window)[:length]]

    def _complete_window(self) -> None:
        if self._window_count % self._stride == 0:
            self._windows.append(ChunkFeatures.concatenate(self._incomplete_window))
        if len(self._windows) > MAX_ENCODER_WINDOWS:
            self._windows = self._windows[::2]
            self._stride *= 2
        self._window_count += 1
        self._incomplete_window = []
        self._incomplete_chunk_count = 0
