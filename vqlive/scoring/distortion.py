"""The quantization distortion of frames against many codebooks at once.

A frame's *cost* against a codebook depends on the distance d to its nearest codeword, and on the
measure: d for "euclidean", d² for "squared", and the codeword's weight over d for "weighted".
`compute_distortion` converts the mean cost to a score.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from vqlive.config import Measure
from vqlive.scoring.kmeans import augment_codewords, augment_frames
from vqlive.units import Floats, Indices

# The "weighted" measure divides by distances, so they are raised to this minimum.
_MIN_DISTANCE = 1e-3
# Exact weights take time quadratic in the number of codebooks. Above this number, they are
# estimated from an evenly spaced sample of the codebooks: the cohort.
MAX_COHORT_SIZE = 64
# These bound a block of the distance matrix, so that it fits the processor's cache.
_MAX_BLOCK_DISTANCE_COUNT = 1 << 17
_MAX_BLOCK_FRAME_COUNT = 512


class CodebookSet:
    """Codebooks of equal size, one for each speaker, in a memory layout for fast scoring.

    Args:
        codewords: Shape (codebooks, codewords, dimensions).
        codeword_weights: Shape (codebooks, codewords). Overrides the computed weights.
    """

    def __init__(self, codewords: Floats, codeword_weights: Floats | None = None) -> None:
        self._codebook_count, self._codebook_size, _ = codewords.shape
        # Shape (codewords, codebooks, dimensions + 1): `minimum` is fastest along the first axis.
        self._codeword_major = augment_codewords(codewords.transpose(1, 0, 2))
        if codeword_weights is not None:
            self.codeword_weights = codeword_weights

    def get_codewords(self, codebook_indices: Sequence[int] | Indices) -> Floats:
        """Return a copy of the selected codebooks, of shape (codebooks, codewords, dimensions)."""
        selected = self._codeword_major[:, np.asarray(codebook_indices, np.intp), :-1]
        # Undo the factor -2 of `augment_codewords`.
        return np.multiply(selected.transpose(1, 0, 2), np.float32(-0.5), order="C")

    def compute_costs(self, frames: Floats, measure: Measure) -> Floats:
        """Return each frame's cost against each codebook, of shape (frames, codebooks)."""
        if measure == "weighted":
            distances, nearest_weights = self._find_min_distances_and_weights(frames)
        else:
            distances = self._find_min_distances(frames)
        # Convert in place from partial to squared distances, and then to Euclidean ones.
        distances += np.vecdot(frames, frames)[:, None]
        np.maximum(distances, 0, out=distances)
        if measure == "squared":
            return distances
        np.sqrt(distances, out=distances)
        if measure == "euclidean":
            return distances
        nearest_weights /= np.maximum(distances, _MIN_DISTANCE)
        return nearest_weights

    @cached_property
    def codeword_weights(self) -> Floats:
        """The discriminative weights of Kinnunen and Fränti (2001).

        A codeword's weight grows with its distance from the other codebooks. The shape is
        (codebooks, codewords). With a single codebook, every weight is 1.
        """
        codebook_count = self._codebook_count
        if codebook_count < 2:
            return np.ones((codebook_count, self._codebook_size), np.float32)
        all_indices = np.arange(codebook_count)
        cohort_size = min(codebook_count, MAX_COHORT_SIZE)
        cohort_indices = np.linspace(0, codebook_count - 1, cohort_size).round().astype(np.intp)
        cohort = CodebookSet(self.get_codewords(cohort_indices))
        codewords = np.reshape(
            self.get_codewords(all_indices), (codebook_count * self._codebook_size, -1)
        )
        inverse_distances = 1 / np.maximum(
            cohort.compute_costs(codewords, "euclidean"), np.float32(_MIN_DISTANCE)
        )
        inverse_distances = inverse_distances.reshape(codebook_count, self._codebook_size, -1)
        # Exclude each codeword's own codebook, and extrapolate the sum to all other codebooks.
        inverse_distances[cohort_indices, :, np.arange(cohort_size)] = 0
        compared_counts = cohort_size - np.isin(all_indices, cohort_indices)
        totals = inverse_distances.sum(axis=2) * ((codebook_count - 1) / compared_counts)[:, None]
        return np.asarray(1 / totals, np.float32)

    def _find_min_distances(self, frames: Floats) -> Floats:
        """Return the partial distances to the nearest codewords, of shape (frames, codebooks).

        `augment_codewords` defines the partial distance.
        """
        augmented_frames = augment_frames(frames)
        codebook_count = self._codebook_count
        min_distances = np.empty((len(frames), codebook_count), np.float32)
        blocks = _iterate_blocks(len(frames), self._codebook_size, codebook_count)
        for frame_slice, codeword_slices in blocks:
            frame_columns = augmented_frames[frame_slice].T
            row_size, frame_count = frame_columns.shape
            block_minima = np.full(codebook_count * frame_count, np.inf, np.float32)
            for codeword_slice in codeword_slices:
                codewords = self._codeword_major[codeword_slice]
                distances = codewords.reshape(-1, row_size) @ frame_columns
                slice_minima = np.minimum.reduce(distances.reshape(len(codewords), -1))
                np.minimum(block_minima, slice_minima, out=block_minima)
            min_distances[frame_slice] = block_minima.reshape(codebook_count, frame_count).T
        return min_distances

    def _find_min_distances_and_weights(self, frames: Floats) -> tuple[Floats, Floats]:
        """Return the result of `_find_min_distances`, and the weights of the nearest codewords."""
        augmented_frames = augment_frames(frames)
        codebook_size = self._codebook_size
        min_distances = np.empty((len(frames), self._codebook_count), np.float32)
        nearest_weights = np.empty_like(min_distances)
        blocks = _iterate_blocks(len(frames), self._codebook_count, codebook_size)
        for frame_slice, codebook_slices in blocks:
            frame_rows = augmented_frames[frame_slice]
            for codebook_slice in codebook_slices:
                weights = self.codeword_weights[codebook_slice]
                codewords = self._codebook_major[codebook_slice].reshape(weights.size, -1)
                distances = (frame_rows @ codewords.T).reshape(-1, codebook_size)
                row_offsets = np.arange(0, distances.size, codebook_size)
                flat_indices = (distances.argmin(axis=1) + row_offsets).reshape(len(frame_rows), -1)
                block = (frame_slice, codebook_slice)
                min_distances[block] = distances.take(flat_indices)
                nearest_weights[block] = weights.take(flat_indices % weights.size)
        return min_distances, nearest_weights

    @cached_property
    def _codebook_major(self) -> Floats:
        """Shape (codebooks, codewords, dimensions + 1): `argmin` is fastest along the last axis."""
        return np.ascontiguousarray(self._codeword_major.transpose(1, 0, 2))


def _iterate_blocks(
    frame_count: int, group_count: int, group_size: int
) -> Iterator[tuple[slice, list[slice]]]:
    """Split the distances from frames to `group_count` groups of `group_size` codewords.

    Yield a slice of the frames, with slices of the groups. Each such pair of slices is one block.
    """
    for frame_start in range(0, frame_count, _MAX_BLOCK_FRAME_COUNT):
        block_frame_count = min(frame_count - frame_start, _MAX_BLOCK_FRAME_COUNT)
        group_step = max(1, _MAX_BLOCK_DISTANCE_COUNT // max(1, group_size * block_frame_count))
        group_slices = [
            slice(start, start + group_step) for start in range(0, group_count, group_step)
        ]
        yield slice(frame_start, frame_start + block_frame_count), group_slices


def compute_distortion(mean_costs: Floats, measure: Measure) -> Floats:
    """Convert means of `CodebookSet.compute_costs` to scores. Lower is closer, for any measure."""
    return np.reciprocal(mean_costs) if measure == "weighted" else mean_costs
