"""The within-recording PLDA model, adapted to one recording's environment.

An unfamiliar language, room or microphone adds a component that all of a recording's embeddings
share, so that every cosine rises. It is estimated from the segments' cosines with their clusters.
"""

import numpy as np

from vqlive.scoring.calibration import Calibration
from vqlive.scoring.plda import Plda, Similarity, compare_sums
from vqlive.scoring.statistics import Statistics
from vqlive.units import Floats

_PRIOR_WEIGHT = 2.0  # shrinks the estimate toward 0 while there are few segments
_MAX_SHARED_FRACTION = 0.5


class _EnvironmentEstimate:
    """The fraction of variance that a recording's embeddings share, beyond the model's own."""

    def __init__(self, plda: Plda | None) -> None:
        self._plda = plda
        self._weighted_excess = 0.0
        self._weight = _PRIOR_WEIGHT

    def add_targets(self, targets: Similarity) -> None:
        """Update the estimate from pairs of embeddings that belong to the same speaker."""
        if self._plda:
            reliabilities = targets.compute_reliabilities(self._plda)
            expected = self._plda.target_correlation * reliabilities
            weights = targets.first_s * reliabilities * reliabilities
            self._weighted_excess += float((weights * (targets.cosines - expected)).sum())
            self._weight += float((weights * reliabilities * (1 - expected)).sum())

    def compensate(self, similarity: Similarity) -> Similarity:
        """Return `similarity` with the estimated shared component removed from its cosines."""
        if not self._plda:
            return similarity
        fraction = self._weighted_excess / self._weight
        fraction = max(-_MAX_SHARED_FRACTION, min(fraction, _MAX_SHARED_FRACTION))
        shared = fraction * similarity.compute_reliabilities(self._plda)
        cosines = np.asarray((similarity.cosines - shared) / (1 - shared), np.float32)
        return similarity._replace(cosines=cosines)


class SessionModel:
    def __init__(self, calibration: Calibration) -> None:
        self._model = calibration.within_recording
        self._max_cluster_s = calibration.max_cluster_s
        self._network = _EnvironmentEstimate(self._model.network)
        self._encoder = _EnvironmentEstimate(self._model.encoder)

    def adapt(self, network: Similarity, encoder: Similarity) -> None:
        """Update the model from the similarities of segments to the rest of their own clusters."""
        self._network.add_targets(network)
        self._encoder.add_targets(encoder)

    def compare_clusters(self, first: Statistics, second: Statistics) -> Floats:
        """Return the LLRs that clusters are one speaker, of shape (len(first), len(second)).

        Clustering selects similar speech, such as one person's loud or soft turns, so a cluster
        does not average out its speaker's variability. It counts as at most `max_cluster_s`.
        """
        network, encoder = (
            Similarity(
                cosines,
                np.minimum(first_s, self._max_cluster_s),
                np.minimum(second_s, self._max_cluster_s),
            )
            for cosines, first_s, second_s in compare_sums(first, second)
        )
        return self._model.compute_llrs(
            self._network.compensate(network), self._encoder.compensate(encoder)
        )
