"""The three distortion measures, against a direct implementation of their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqlive.config import MEASURES
from vqlive.scoring.distortion import CodebookSet, compute_distortion


def create_random_vectors(shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def compute_distances(vectors, codebook):
    """Return Euclidean distances of shape (vectors, codewords)."""
    return np.linalg.norm(vectors[:, None] - codebook, axis=2)


def compute_expected_distortions(frames, codebooks, measure):
    distortions = []
    for codebook_index, codebook in enumerate(codebooks):
        distances = compute_distances(frames, codebook)
        min_distances = distances.min(axis=1)
        if measure == "euclidean":
            distortions.append(np.mean(min_distances))
        elif measure == "squared":
            distortions.append(np.mean(min_distances**2))
        else:
            weights = 1 / sum(
                1 / compute_distances(codebook, other_codebook).min(axis=1)
                for other_codebook in np.delete(codebooks, codebook_index, axis=0)
            )
            distortions.append(1 / np.mean(weights[distances.argmin(axis=1)] / min_distances))
    return distortions


@pytest.mark.parametrize("measure", MEASURES)
@given(
    seed=st.integers(0, 999),
    frame_count=st.integers(1, 1200),
    speaker_count=st.integers(2, 12),
    codebook_size=st.integers(1, 70),
)
def test_distortion_matches_definition(measure, seed, frame_count, speaker_count, codebook_size):
    frames = create_random_vectors((frame_count, 8), seed)
    codebooks = create_random_vectors((speaker_count, codebook_size, 8), seed + 1)
    costs = CodebookSet(codebooks).compute_costs(frames, measure)
    actual = compute_distortion(costs.mean(axis=0), measure)
    expected = compute_expected_distortions(frames, codebooks, measure)
    np.testing.assert_allclose(actual, expected, rtol=1e-3)


@pytest.mark.parametrize("copy_count", [1, 2])
def test_weighted_costs_are_finite_for_single_or_identical_codebooks(copy_count):
    codebook = create_random_vectors((4, 3))
    costs = CodebookSet(np.array([codebook] * copy_count)).compute_costs(codebook, "weighted")
    assert np.isfinite(costs).all()
    assert (costs > 0).all()


def test_codeword_weights_from_cohort_approximate_exact_weights(monkeypatch):
    codebooks = create_random_vectors((300, 8, 12))
    estimated_weights = CodebookSet(codebooks).codeword_weights
    monkeypatch.setattr("vqlive.scoring.distortion.MAX_COHORT_SIZE", len(codebooks))
    exact_weights = CodebookSet(codebooks).codeword_weights
    np.testing.assert_allclose(estimated_weights, exact_weights, rtol=0.1)
