"""Linear discriminant analysis (LDA) of stacked cepstra, for template matching.

A class is one template frame together with the utterance frames that are aligned with it.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh

from fitting.regression import round_values
from vqlive.features.bands import BAND_COUNT
from vqlive.verification.matching import CHANNEL_COMPENSATION_WEIGHT, WordAlignment
from vqlive.verification.utterances import CONTEXT_OFFSETS, compute_stacked_cepstra

_DISCRIMINANT_COUNT = 32
_RIDGE_WEIGHT = 0.02  # relative to the mean within-class variance
_RMS_WITHIN_CLASS_DISTANCE = 1.25  # from a frame to its template frame, after projection
_TYPICAL_CEPSTRAL_DISTANCE = 6  # before projection
_DELTA_WEIGHT = 1.2


def create_initial_projection() -> list:
    """Return a projection onto static and delta cepstra, for the alignment that precedes LDA."""
    flat_spectrum = np.ones(BAND_COUNT, np.float32)
    stacked_cepstra = compute_stacked_cepstra(flat_spectrum[None], flat_spectrum, flat_spectrum)
    coefficient_count = stacked_cepstra.shape[1] // len(CONTEXT_OFFSETS)
    static_weights = [0, 0, 1, 0, 0]
    delta_weights = [0, -_DELTA_WEIGHT, 0, _DELTA_WEIGHT, 0]
    context_weights = np.column_stack((static_weights, delta_weights))
    projection = np.kron(context_weights, np.eye(coefficient_count))
    return round_values(projection / _TYPICAL_CEPSTRAL_DISTANCE)


def fit_lda_projection(alignments: Iterable[WordAlignment]) -> list:
    """Fit a (stacked cepstra, discriminants) matrix to target trials with the correct words."""
    within_covariances = []
    total_covariances = []
    for alignment in alignments:
        utterance = alignment.utterance
        templates = alignment.templates
        is_in_word = ~alignment.path.is_pause
        cepstra = compute_stacked_cepstra(
            utterance.band_powers, utterance.noise_powers, templates.noise_powers
        )[is_in_word]
        template_cepstra = compute_stacked_cepstra(
            templates.band_powers, templates.noise_powers, utterance.noise_powers
        )
        aligned_indices = alignment.template_indices[alignment.path.states[is_in_word]]
        residuals = cepstra - template_cepstra[aligned_indices]
        residuals -= CHANNEL_COMPENSATION_WEIGHT * residuals.mean(axis=0)
        within_covariances.append(residuals.T @ residuals / len(cepstra))
        total_covariances.append(np.cov(cepstra.T))
    within_covariance = np.mean(within_covariances, axis=0, dtype=float)
    total_covariance = np.mean(total_covariances, axis=0)
    ridge = _RIDGE_WEIGHT * within_covariance.diagonal().mean() * np.eye(len(within_covariance))
    _, eigenvectors = eigh(total_covariance, within_covariance + ridge)
    projection = eigenvectors[:, -_DISCRIMINANT_COUNT:]
    rms_distance = np.trace(projection.T @ within_covariance @ projection) ** 0.5
    return round_values(projection * _RMS_WITHIN_CLASS_DISTANCE / rms_distance)
