"""Features in chunks of 100 ms, the unit that all presets and frame rates share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from vqlive.audio.buffers import SpooledBuffer
from vqlive.units import UPDATE_SAMPLES, Flags, Floats, Indices

INAUDIBLE_POWER = 1e-9  # -90 dB: one step of 16-bit audio
_PER_CHUNK_FIELDS = (
    "indices",
    "audio",
    "speech_s",
    "overlap_probabilities",
    "weighted_s",
    "embeddings",
    "frame_counts",
)


@dataclass(frozen=True, eq=False)
class ChunkFeatures:
    """The features of some chunks of one stream, in ascending order of their indices.

    Under the paper presets, `embeddings` has no columns.
    """

    indices: Indices  # (chunks,): each chunk's position in the stream
    audio: Floats  # (chunks, UPDATE_SAMPLES), or no columns after `drop_audio`
    speech_s: Floats  # (chunks,)
    overlap_probabilities: Floats  # (chunks,): that two or more speakers are active
    weighted_s: Floats  # (chunks,): `speech_s`, scaled by the network's confidence
    embeddings: Floats  # (chunks, dimensions): the network's, scaled by `weighted_s`
    frame_counts: Indices  # (chunks,)
    frames: Floats  # (frames, coefficients): the cepstra to score, of all chunks in order
    encode: Callable[["ChunkFeatures"], Floats] | None = None  # runs the pretrained encoder
    read_audio: Callable[[Indices], Floats] | None = None  # replaces `audio`, given `indices`

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, selection: slice | Flags) -> "ChunkFeatures":
        if isinstance(selection, slice):
            start, stop, _ = selection.indices(len(self))
            frames = self.frames[self._frame_offsets[start] : self._frame_offsets[stop]]
        else:
            frames = self.frames[selection.repeat(self.frame_counts)]
        return ChunkFeatures(
            **{name: getattr(self, name)[selection] for name in _PER_CHUNK_FIELDS},
            frames=frames,
            encode=self.encode,
            read_audio=self.read_audio,
        )

    @classmethod
    def concatenate(cls, parts: Sequence["ChunkFeatures"]) -> "ChunkFeatures":
        """Join one or more parts of the same stream into a copy."""
        arrays = {
            name: np.concatenate([getattr(part, name) for part in parts])
            for name in (*_PER_CHUNK_FIELDS, "frames")
        }
        return cls(**arrays, encode=parts[0].encode, read_audio=parts[0].read_audio)

    def drop_audio(self, source: SpooledBuffer | None = None) -> "ChunkFeatures":
        """Return a copy without `audio`, which takes most of the memory.

        If `source` contains the whole stream, the copy's `get_samples` reads from it.
        """
        read_audio = partial(_read_chunk_audio, source) if source else self.read_audio
        return replace(self, audio=self.audio[:, :0].copy(), read_audio=read_audio)

    def get_samples(self) -> Floats:
        """Return the chunks' concatenated audio, of shape (samples,)."""
        audio = self.read_audio(self.indices) if self.read_audio else self.audio
        return audio.ravel()

    def select_speech(self) -> "ChunkFeatures":
        return self if self.speech_s.all() else self[self.speech_s > 0]

    def is_audible(self) -> bool:
        if self.speech_s.any():
            return True
        powers = self.get_samples().reshape(-1, UPDATE_SAMPLES).var(axis=1)
        return bool((powers > INAUDIBLE_POWER).any())

    def sum_frames(self, frame_values: Floats) -> Floats:
        """Sum rows of shape (frames, columns) within each chunk, to (chunks, columns)."""
        if len(self) == 1:
            return np.add.reduce(frame_values, axis=0, keepdims=True)
        sums = np.zeros((len(self), frame_values.shape[1]), np.float32)
        has_frames = self.frame_counts > 0
        offsets = np.array(self._frame_offsets[:-1], np.intp)
        sums[has_frames] = np.add.reduceat(frame_values, offsets[has_frames])
        return sums

    @cached_property
    def _frame_offsets(self) -> list[int]:
        return [0, *self.frame_counts.cumsum().tolist()]


def _read_chunk_audio(source: SpooledBuffer, indices: Indices) -> Floats:
    rows = np.zeros((len(indices), UPDATE_SAMPLES), np.float32)
    for row, start in zip(rows, (indices * UPDATE_SAMPLES).tolist(), strict=True):
        _, samples = source.read(start, start + UPDATE_SAMPLES)
        row[: len(samples)] = samples
    return rows
