"""Probabilistic linear discriminant analysis (PLDA), the scoring model of `robust` and `neural`.

A length-normalized embedding of `T` seconds of speech is modeled as the sum of four Gaussian terms:

    embedding = environment + speaker + session + noise / sqrt(T)

Two embeddings always share the environment, and share the speaker term only if they are of one
person. The session term is never shared and does not shrink with `T`, which bounds the evidence
at any duration. Every covariance is spherical (Sholokhov and others, 2023), so the
log-likelihood ratio (LLR) depends only on the cosine and the two durations.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vqlive.scoring.statistics import Statistics
from vqlive.units import Floats, normalize_vectors


@dataclass(frozen=True)
class Plda:
    target_correlation: float  # the fraction of variance in the environment and speaker terms
    nontarget_correlation: float  # the fraction in the environment term alone
    noise_duration_s: float  # the duration at which the noise has half of the total variance
    # Linear calibration, since real embeddings are neither spherical nor Gaussian.
    dimension: float  # the effective number of independent dimensions
    offset: float = 0.0  # for fully reliable embeddings

    def compute_reliabilities(self, durations_s: Floats) -> Floats:
        """Return each embedding's expected cosine with that of unlimited speech."""
        return np.sqrt(durations_s / (durations_s + self.noise_duration_s))

    def compute_llrs(self, cosines: Floats, reliabilities: Floats) -> Floats:
        """Return the LLR that each pair of embeddings belongs to one speaker.

        `reliabilities` is the product of the two embeddings' reliabilities. Where it is 0, so is
        the LLR.
        """
        target = self.target_correlation * reliabilities
        nontarget = self.nontarget_correlation * reliabilities
        target_variance = 1 - target * target
        nontarget_variance = 1 - nontarget * nontarget
        llrs: Floats = self.dimension * (
            0.5 * np.log(nontarget_variance / target_variance)
            - (1 - target * cosines) / target_variance
            + (1 - nontarget * cosines) / nontarget_variance
        )
        llrs += self.offset * reliabilities * reliabilities
        return llrs


class Similarity(NamedTuple):
    """The cosines and speech durations of pairs of embeddings. The arrays broadcast together."""

    cosines: Floats
    first_s: Floats
    second_s: Floats

    def compute_reliabilities(self, plda: Plda) -> Floats:
        return plda.compute_reliabilities(self.first_s) * plda.compute_reliabilities(self.second_s)


@dataclass(frozen=True)
class FusedPlda:
    """A model for the built-in network's embeddings and, under `neural`, one for the encoder's."""

    network: Plda
    encoder: Plda | None = None
    # The fraction of the network's LLR that a fully reliable encoder LLR makes redundant.
    redundancy: float = 0.0

    def compute_llrs(self, network: Similarity, encoder: Similarity) -> Floats:
        llrs = self.network.compute_llrs(
            network.cosines, network.compute_reliabilities(self.network)
        )
        if not self.encoder:
            return llrs
        reliabilities = encoder.compute_reliabilities(self.encoder)
        encoder_llrs = self.encoder.compute_llrs(encoder.cosines, reliabilities)
        return llrs * (1 - self.redundancy * reliabilities) + encoder_llrs

    def compute_scaled_llrs(
        self, network: Similarity, encoder: Similarity, network_scale: float, encoder_scale: float
    ) -> Floats:
        """Return the weighted sum of both models' LLRs, for scoring single chunks.

        The LLRs of consecutive chunks are correlated and are summed, so they need acoustic scales.
        """
        reliabilities = network.compute_reliabilities(self.network)
        llrs = network_scale * self.network.compute_llrs(network.cosines, reliabilities)
        if self.encoder and encoder.first_s.any():
            reliabilities = encoder.compute_reliabilities(self.encoder)
            llrs += encoder_scale * self.encoder.compute_llrs(encoder.cosines, reliabilities)
        return llrs


def compare_sums(first: Statistics, second: Statistics) -> tuple[Similarity, Similarity]:
    """Return the network's and the encoder's similarities, of shape (len(first), len(second))."""
    network_cosines = (
        normalize_vectors(first.network_sums) @ normalize_vectors(second.network_sums).T
    )
    encoder_cosines = (
        normalize_vectors(first.encoder_sums) @ normalize_vectors(second.encoder_sums).T
    )
    return (
        Similarity(network_cosines, first.network_s[:, None], second.network_s),
        Similarity(encoder_cosines, first.encoder_s[:, None], second.encoder_s),
    )
