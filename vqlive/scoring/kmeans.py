"""K-means training of a vector quantization codebook."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from vqlive.units import Floats, Indices

_MAX_ITERATIONS = 200
_MAX_BLOCK_DISTANCE_COUNT = 1 << 18  # bounds the size of the distance matrix


def train_codebook(frames: Floats, size: int, *, seed: int = 0, tolerance: float = 1e-4) -> Floats:
    """Run k-means on `frames`, and return a codebook of shape (size, dimensions).

    Args:
        frames: Shape (frames, dimensions). If there are fewer than `size`, codewords repeat.
        size: The number of codewords.
        seed: Selects the frames that are the initial codewords.
        tolerance: Training stops when an iteration reduces the mean squared error by less than
            this fraction.
    """
    (codebook,) = deque(iterate_kmeans(frames, size, seed=seed, tolerance=tolerance), maxlen=1)
    return codebook


def iterate_kmeans(
    frames: Floats, size: int, *, seed: int = 0, tolerance: float = 1e-4
) -> Iterator[Floats]:
    """Yield the initial codebook, then the codebook after each iteration of `train_codebook`."""
    if len(frames) <= size:
        yield np.resize(frames, (size, frames.shape[1]))
        return
    codebook = frames[np.random.default_rng(seed).choice(len(frames), size, replace=False)]
    yield codebook.copy()
    augmented_frames = augment_frames(frames)
    squared_norms = np.vecdot(frames, frames)
    previous_mean_error = np.inf
    for _ in range(_MAX_ITERATIONS):
        cell_indices, squared_errors = _assign_cells(augmented_frames, codebook)
        squared_errors += squared_norms
        frame_counts, frame_sums = sum_cells(frames, cell_indices, size)
        is_occupied = frame_counts > 0
        codebook[is_occupied] = frame_sums[is_occupied] / frame_counts[is_occupied, None]
        if not is_occupied.all():
            # Reinitialize empty cells at the frames with the largest quantization error.
            empty_count = size - is_occupied.sum()
            codebook[~is_occupied] = frames[np.argsort(-squared_errors)[:empty_count]]
        yield codebook.copy()
        mean_error = float(squared_errors.mean(dtype=np.float64))
        if mean_error >= previous_mean_error * (1 - tolerance):
            break
        previous_mean_error = mean_error


def sum_cells(frames: Floats, cell_indices: Indices, cell_count: int) -> tuple[Indices, Floats]:
    """Return each cell's frame count and frame sum, of shapes (cells,) and (cells, dimensions)."""
    frame_counts = np.bincount(cell_indices, minlength=cell_count)
    is_occupied = frame_counts > 0
    sorted_frames = frames[np.argsort(cell_indices.astype(np.uint16), kind="stable")]
    cell_offsets = np.cumsum(frame_counts) - frame_counts
    frame_sums = np.zeros((cell_count, frames.shape[1]), np.float32)
    frame_sums[is_occupied] = np.add.reduceat(sorted_frames, cell_offsets[is_occupied])
    return frame_counts, frame_sums


def find_nearest_codewords(frames: Floats, codebook: Floats) -> Indices:
    """Return the index of each frame's nearest codeword, by Euclidean distance."""
    cell_indices, _ = _assign_cells(augment_frames(frames), codebook)
    return cell_indices


def augment_frames(frames: Floats) -> Floats:
    """Return the row [x, 1] for each frame x. See `augment_codewords`."""
    rows = np.empty((len(frames), frames.shape[1] + 1), frames.dtype)
    rows[:, :-1] = frames
    rows[:, -1] = 1
    return rows


def augment_codewords(codewords: Floats) -> Floats:
    """Return the row [-2c, |c|²] for each codeword c.

    Its dot product with an augmented frame [x, 1] is the *partial distance* |x - c|² - |x|², so one
    matrix product ranks all codewords for all frames.
    """
    rows = np.empty((*codewords.shape[:-1], codewords.shape[-1] + 1), codewords.dtype)
    # `out` avoids a temporary copy, which is large with thousands of codebooks.
    np.multiply(codewords, -2, out=rows[..., :-1])
    rows[..., -1] = np.vecdot(codewords, codewords)
    return rows


def _assign_cells(augmented_frames: Floats, codebook: Floats) -> tuple[Indices, Floats]:
    """Return the index of each frame's nearest codeword, and the partial distance to it."""
    codeword_columns = augment_codewords(codebook).T
    cell_indices = np.empty(len(augmented_frames), np.intp)
    min_distances = np.empty(len(augmented_frames), np.float32)
    block_length = max(1, _MAX_BLOCK_DISTANCE_COUNT // len(codebook))
    for start in range(0, len(augmented_frames), block_length):
        block = slice(start, start + block_length)
        distances = augmented_frames[block] @ codeword_columns
        nearest_indices = distances.argmin(axis=1)
        cell_indices[block] = nearest_indices
        min_distances[block] = distances[np.arange(len(distances)), nearest_indices]
    return cell_indices, min_distances
