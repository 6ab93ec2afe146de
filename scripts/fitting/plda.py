"""Fits the PLDA models to the mean cosines of trials, and calibrates them by minimizing Cllr.

Cllr (Brümmer and du Preez, 2006) is 0 bits for a perfect system, and 1 bit for one that always
gives an LLR of 0. Every condition has the same weight.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, least_squares, minimize

from fitting.trials import Trials
from vqlive.config import MEASURES, Measure
from vqlive.scoring.calibration import Calibration, EnrollmentFusion
from vqlive.scoring.plda import FusedPlda, Plda
from vqlive.scoring.speakers import SpeakerScores


class _SearchRange(NamedTuple):
    initial: float
    minimum: float
    maximum: float


_Parameters = Mapping[str, float]
_MODEL_RANGES = {
    "network_dimension": _SearchRange(10, 1, 200),
    "network_offset": _SearchRange(0, -30, 30),
    "encoder_dimension": _SearchRange(10, 1, 200),
    "encoder_offset": _SearchRange(0, -30, 30),
    "redundancy": _SearchRange(0.5, 0, 1),
}
# The keys are the fields of `EnrollmentFusion`.
_FUSION_RANGES = {
    "other_session_cepstral_weight": _SearchRange(5, 0, 200),
    "same_session_cepstral_weight": _SearchRange(100, 0, 400),
    "same_session_scale": _SearchRange(0.5, 0, 2),
    "same_session_offset": _SearchRange(-5, -40, 10),
}


def compute_cllr(llrs: np.ndarray, is_target: np.ndarray) -> float:
    target_cost = np.logaddexp(0, -llrs[is_target]).mean()
    nontarget_cost = np.logaddexp(0, llrs[~is_target]).mean()
    return float((target_cost + nontarget_cost) / (2 * np.log(2)))


def compute_within_llrs(calibration: Calibration, trials: Trials) -> np.ndarray:
    return calibration.within_recording.compute_llrs(trials.network, trials.encoder)


def compute_enrollment_llrs(
    calibration: Calibration, trials: Trials, measure: Measure = "euclidean"
) -> np.ndarray:
    scores = SpeakerScores(trials.network, trials.encoder, trials.cepstral_gains[measure])
    return scores.compute_llrs(calibration, measure)


def _fit_correlations(conditions: Mapping[str, Trials], embedding: str) -> Plda:
    """Match the mean cosines of `embedding`, "network" or "encoder", at every duration."""

    def compute_residuals(values: np.ndarray) -> np.ndarray:
        plda = Plda(*values, dimension=1)
        residuals = []
        for trials in conditions.values():
            similarity = getattr(trials, embedding)
            is_target = trials.is_target
            correlations = np.where(is_target, plda.target_correlation, plda.nontarget_correlation)
            errors = similarity.cosines - correlations * similarity.compute_reliabilities(plda)
            # Target and nontarget trials have equal total weight.
            class_sizes = np.where(is_target, is_target.sum(), (~is_target).sum())
            residuals.append(errors / np.sqrt(class_sizes))
        return np.concatenate(residuals)

    result = least_squares(compute_residuals, [0.75, 0.2, 0.6], bounds=([0, 0, 0], [0.97, 1, 10]))
    return Plda(*result.x.round(4).tolist(), dimension=1)


def _create_model_factory(
    conditions: Mapping[str, Trials], has_encoder: bool
) -> Callable[[_Parameters], FusedPlda]:
    """Return a function that completes the model, given a value for each of `_MODEL_RANGES`."""
    network = _fit_correlations(conditions, "network")
    encoder = _fit_correlations(conditions, "encoder") if has_encoder else None

    def create_model(parameters: _Parameters) -> FusedPlda:
        calibrated_network = replace(
            network, dimension=parameters["network_dimension"], offset=parameters["network_offset"]
        )
        if not encoder:
            return FusedPlda(calibrated_network)
        calibrated_encoder = replace(
            encoder, dimension=parameters["encoder_dimension"], offset=parameters["encoder_offset"]
        )
        return FusedPlda(calibrated_network, calibrated_encoder, parameters["redundancy"])

    return create_model


def _minimize_cllr(
    create_calibration: Callable[[_Parameters], Calibration],
    compute_llrs: Callable[[Calibration, Trials], np.ndarray],
    conditions: Mapping[str, Trials],
    search_space: Mapping[str, _SearchRange],
) -> Calibration:
    trial_sets = list(conditions.values())
    if trial_sets[0].encoder.first_s.any():
        # The model must also hold for speech that the encoder has not processed yet.
        trial_sets += [
            trials._replace(encoder=trials.encoder._replace(first_s=0 * trials.encoder.first_s))
            for trials in conditions.values()
        ]

    def name_parameters(values: np.ndarray) -> _Parameters:
        return dict(zip(search_space, values.tolist(), strict=True))

    def compute_cost(values: np.ndarray) -> float:
        calibration = create_calibration(name_parameters(values))
        costs = [
            compute_cllr(compute_llrs(calibration, trials), trials.is_target)
            for trials in trial_sets
        ]
        return float(np.mean(costs))

    initial_values, minima, maxima = zip(*search_space.values(), strict=True)
    result = minimize(compute_cost, initial_values, bounds=Bounds(minima, maxima), tol=1e-7)
    return create_calibration(name_parameters(result.x.round(4)))


def fit_within_recording(
    calibration: Calibration, conditions: Mapping[str, Trials], has_encoder: bool
) -> Calibration:
    create_model = _create_model_factory(conditions, has_encoder)

    def create_calibration(parameters: _Parameters) -> Calibration:
        return replace(calibration, within_recording=create_model(parameters))

    return _minimize_cllr(create_calibration, compute_within_llrs, conditions, _MODEL_RANGES)


def fit_across_recordings(
    calibration: Calibration, conditions: Mapping[str, Trials], has_encoder: bool
) -> Calibration:
    """Fit the cross-session model and the fusion. `within_recording` must already be fitted."""
    create_model = _create_model_factory(conditions, has_encoder)
    # Each measure's gains are nearly proportional to the Euclidean ones.
    gains = Trials.concatenate(list(conditions.values())).cepstral_gains
    scales = {
        measure: round(float(gains["euclidean"].std() / gains[measure].std()), 4)
        for measure in MEASURES
    }

    def create_calibration(parameters: _Parameters) -> Calibration:
        return replace(
            calibration,
            across_recordings=create_model(parameters),
            enrollment=EnrollmentFusion(**{name: parameters[name] for name in _FUSION_RANGES}),
            measure_scales=scales,
        )

    search_space = _FUSION_RANGES | _MODEL_RANGES
    return _minimize_cllr(create_calibration, compute_enrollment_llrs, conditions, search_space)
