"""The closed-form PLDA log-likelihood ratio."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from vqlive.scoring.plda import Plda


def test_plda_llr_equals_ratio_of_gaussian_densities():
    plda = Plda(target_correlation=0.8, nontarget_correlation=0, noise_duration_s=0.2, dimension=10)
    cosine = 0.6
    reliability = 0.9
    # Two embeddings with that cosine and a variance of 1 per dimension, as the two columns.
    embeddings = np.zeros((plda.dimension, 2))
    embeddings[0] = [1, cosine]
    embeddings[1] = [0, np.sqrt(1 - cosine**2)]
    embeddings *= np.sqrt(plda.dimension)

    def compute_log_likelihood(correlation):
        covariance = [[1, reliability * correlation], [reliability * correlation, 1]]
        return multivariate_normal([0, 0], covariance).logpdf(embeddings).sum()

    target = compute_log_likelihood(plda.target_correlation)
    nontarget = compute_log_likelihood(plda.nontarget_correlation)
    assert plda.compute_llrs(cosine, reliability) == pytest.approx(target - nontarget, rel=1e-5)
