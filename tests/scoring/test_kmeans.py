"""K-means codebook training."""

import numpy as np
import pytest

from vqlive.scoring.distortion import CodebookSet
from vqlive.scoring.kmeans import train_codebook

FRAMES = np.random.default_rng(0).normal(size=(500, 4)).astype(np.float32)
CODEBOOK_SIZE = 8


def test_train_codebook_converges_to_cell_means():
    codebook = train_codebook(FRAMES, CODEBOOK_SIZE, tolerance=0)
    cell_indices = np.linalg.norm(FRAMES[:, None] - codebook, axis=2).argmin(axis=1)
    cell_means = [FRAMES[cell_indices == index].mean(axis=0) for index in range(CODEBOOK_SIZE)]
    np.testing.assert_allclose(codebook, cell_means, atol=1e-4)


def test_train_codebook_is_determined_by_seed():
    codebook = train_codebook(FRAMES, CODEBOOK_SIZE, seed=1)
    assert np.array_equal(codebook, train_codebook(FRAMES, CODEBOOK_SIZE, seed=1))
    assert not np.array_equal(codebook, train_codebook(FRAMES, CODEBOOK_SIZE, seed=2))


@pytest.mark.parametrize(
    "frames", [FRAMES[:3], np.ones((100, 4), np.float32)], ids=["three frames", "equal frames"]
)
def test_train_codebook_accepts_fewer_distinct_frames_than_codewords(frames):
    codebook = train_codebook(frames, CODEBOOK_SIZE)
    assert codebook.shape == (CODEBOOK_SIZE, 4)
    assert CodebookSet(codebook[None]).compute_costs(frames, "squared").max() < 1e-5
