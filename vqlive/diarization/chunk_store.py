"""A list of chunk features that moves to disk once it is large."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vqlive.audio.buffers import SpooledBuffer
from vqlive.scoring.chunks import ChunkFeatures
from vqlive.units import NO_SAMPLES


class _StoredBlock(NamedTuple):
    metadata: ChunkFeatures  # the block without its embeddings and frames
    offset: int  # in the spooled buffer, of the flattened embeddings followed by the frames
    embeddings_shape: tuple[int, ...]
    frames_shape: tuple[int, ...]


class ChunkStore:
    """An append-only list of blocks of chunks, without their audio. Any thread may read it.

    Args:
        audio: The whole stream. If given, the stored chunks read their samples from it.
    """

    def __init__(self, audio: SpooledBuffer | None = None) -> None:
        self._audio = audio
        self._values = SpooledBuffer()
        self._blocks: list[_StoredBlock] = []

    def __len__(self) -> int:
        return len(self._blocks)

    def __iter__(self) -> Iterator[ChunkFeatures]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> ChunkFeatures:
        block = self._blocks[index]
        embeddings_size = math.prod(block.embeddings_shape)
        value_count = embeddings_size + math.prod(block.frames_shape)
        _, values = self._values.read(block.offset, block.offset + value_count)
        return replace(
            block.metadata,
            embeddings=values[:embeddings_size].reshape(block.embeddings_shape),
            frames=values[embeddings_size:].reshape(block.frames_shape),
        )

    def append(self, chunks: ChunkFeatures) -> ChunkFeatures:
        """Store `chunks` as one block, and return them without their audio."""
        chunks = chunks.drop_audio(self._audio)
        offset = self._values.end
        self._values.write(np.concatenate((chunks.embeddings.ravel(), chunks.frames.ravel())))
        metadata = replace(chunks, embeddings=NO_SAMPLES, frames=NO_SAMPLES)
        self._blocks.append(
            _StoredBlock(metadata, offset, chunks.embeddings.shape, chunks.frames.shape)
        )
        return chunks

    def close(self) -> None:
        self._values.close()
