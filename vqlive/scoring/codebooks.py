"""The two methods of training a speaker's cepstral codebook: k-means and MAP adaptation."""

from abc import ABC, abstractmethod

import numpy as np

from vqlive.config import Classic
from vqlive.scoring.distortion import CodebookSet
from vqlive.scoring.kmeans import find_nearest_codewords, sum_cells, train_codebook
from vqlive.units import Floats

# Fills the codebook of a speaker with no frames. It is far from any cepstrum, so nothing matches.
_EMPTY_CODEBOOK_VALUE = 100


class CodebookTrainer(ABC):
    parameter_count: int

    @abstractmethod
    def train(self, frames: Floats) -> Floats:
        """Return one speaker's parameters, of shape (parameter_count,)."""

    @abstractmethod
    def create_set(self, parameters: Floats) -> CodebookSet:
        """Build the codebooks from `parameters`, of shape (speakers, parameter_count)."""


class KMeansTrainer(CodebookTrainer):
    """The method of the paper presets: k-means on a speaker's frames."""

    def __init__(self, classic: Classic) -> None:
        self._seed = classic.seed
        self._codebook_size = classic.codebook_size
        self._dimension_count = 2 * classic.coefficients if classic.deltas else classic.coefficients
        self.parameter_count = self._codebook_size * self._dimension_count

    def train(self, frames: Floats) -> Floats:
        if not len(frames):
            return np.full(self.parameter_count, _EMPTY_CODEBOOK_VALUE, np.float32)
        return train_codebook(frames, self._codebook_size, seed=self._seed).ravel()

    def create_set(self, parameters: Floats) -> CodebookSet:
        return CodebookSet(parameters.reshape(-1, self._codebook_size, self._dimension_count))


class AdaptationTrainer(CodebookTrainer):
    """Moves each codeword of a universal background model toward the speaker's frames in its cell.

    This is the MAP adaptation of Hautamäki, Kinnunen, Kärkkäinen, Saastamoinen, Tuononen and
    Fränti (2008). The parameters are each cell's frame count and sum.
    """

    def __init__(self, background: Floats, relevance_frames: float) -> None:
        self._background = background
        self._relevance_frames = np.float32(relevance_frames)
        self.parameter_count = background.size + len(background)

    def train(self, frames: Floats) -> Floats:
        cell_indices = find_nearest_codewords(frames, self._background)
        frame_counts, frame_sums = sum_cells(frames, cell_indices, len(self._background))
        return np.column_stack((frame_counts, frame_sums)).ravel().astype(np.float32)

    def create_set(self, parameters: Floats) -> CodebookSet:
        """Return the speakers' adapted codebooks, followed by the background codebook."""
        background = self._background
        relevance = self._relevance_frames
        cells = parameters.reshape(-1, len(background), 1 + background.shape[1])
        frame_counts = cells[..., :1]
        frame_sums = cells[..., 1:]
        adapted = (frame_sums + relevance * background) / (frame_counts + relevance)
        codewords = np.concatenate((adapted, background[None]))
        # All of these codebooks derive from the same codewords, so their weights are equal.
        return CodebookSet(codewords, np.ones(codewords.shape[:2], np.float32))
