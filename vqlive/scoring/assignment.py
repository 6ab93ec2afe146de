"""Joint assignment of enrolled speakers to the clusters of a session.

All scores are log-likelihood ratios (LLRs).
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from vqlive.units import Floats

MIN_MARGIN_LLR = 0.7  # by which the assigned speaker must exceed the runner-up
HYSTERESIS_LLR = 0.7  # a cluster retains its previous speaker this far below the threshold
_CONSTRAINT_LLR = 5.0  # the margin that a user's confirmation or denial enforces
_CONFIRMED_PRIORITY = 1e3  # exceeds any LLR, so that confirmed clusters are assigned first


class Assignment(NamedTuple):
    """The speaker that is assigned to one cluster, if any, and the scores of that decision."""

    llrs: Floats  # against each enrolled speaker
    speaker_index: int | None
    excess_llr: float  # of the best candidate over the threshold
    margin_llr: float  # of the best candidate over the runner-up


class ClusterConstraints(NamedTuple):
    # By speaker index: True if the user has confirmed that speaker, and False if rejected.
    confirmations: Mapping[int, bool] = {}
    previous_speaker_index: int | None = None


def assign_speakers(
    llrs: Floats,
    threshold_llr: float,
    constraints: Sequence[ClusterConstraints],
    compute_different_speaker_llr: Callable[[int, int], float],
    *,
    is_closed_set: bool = False,
) -> list[Assignment]:
    """Assign speakers to clusters, the most certain cluster first.

    Args:
        llrs: Shape (clusters, speakers).
        threshold_llr: The LLR that an assigned speaker must exceed, unless `is_closed_set`.
        constraints: One for each cluster.
        compute_different_speaker_llr: Takes two cluster indices, and returns the LLR against
            their being one speaker. It is subtracted from the first's score for a speaker
            assigned to the second.
        is_closed_set: Whether every cluster belongs to an enrolled speaker.
    """
    if not llrs.shape[1]:
        return [Assignment(row, None, -math.inf, math.inf) for row in llrs]
    llrs = llrs.copy()
    for row, cluster_constraints in zip(llrs, constraints, strict=True):
        _apply_constraints(row, cluster_constraints.confirmations, threshold_llr)
    priorities = llrs.max(axis=1) + [
        _CONFIRMED_PRIORITY if any(confirmations.values()) else 0.0
        for confirmations, _ in constraints
    ]
    assignments: dict[int, Assignment] = {}
    first_cluster_by_speaker: dict[int, int] = {}
    for cluster_index in np.argsort(-priorities).tolist():
        confirmations, previous_speaker_index = constraints[cluster_index]
        scores = llrs[cluster_index].copy()
        for speaker_index, other_cluster_index in first_cluster_by_speaker.items():
            is_candidate = is_closed_set or scores[speaker_index] > threshold_llr - HYSTERESIS_LLR
            if is_candidate and not confirmations.get(speaker_index):
                scores[speaker_index] -= compute_different_speaker_llr(
                    cluster_index, other_cluster_index
                )
        best_index = int(scores.argmax())
        best_llr = float(scores[best_index])
        scores[best_index] = -math.inf
        margin_llr = best_llr - float(scores.max())
        excess_llr = best_llr - threshold_llr
        if is_closed_set:
            is_accepted = confirmations.get(best_index, True)
        else:
            min_excess_llr = -HYSTERESIS_LLR if best_index == previous_speaker_index else 0.0
            is_accepted = excess_llr > min_excess_llr and margin_llr > MIN_MARGIN_LLR
        if is_accepted:
            first_cluster_by_speaker.setdefault(best_index, cluster_index)
        assignments[cluster_index] = Assignment(
            llrs[cluster_index], best_index if is_accepted else None, excess_llr, margin_llr
        )
    return [assignments[cluster_index] for cluster_index in range(len(llrs))]


def _apply_constraints(
    llrs: Floats, confirmations: Mapping[int, bool], threshold_llr: float
) -> None:
    """Raise the LLRs of confirmed speakers and lower those of denied ones, in place."""
    for speaker_index, is_confirmed in confirmations.items():
        if is_confirmed:
            competing_llr = np.delete(llrs, speaker_index).max(initial=threshold_llr)
            llrs[speaker_index] = max(llrs[speaker_index], competing_llr + _CONSTRAINT_LLR)
        else:
            llrs[speaker_index] = min(llrs[speaker_index], threshold_llr - _CONSTRAINT_LLR)
