"""Fitting of `vqlive.verification.classifiers.LogisticModel`."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from vqlive.units import Flags, Floats

_L2_WEIGHT = 4e-4
_CLIPPING_QUANTILES = (0.005, 0.995)
_MONOTONIC_FEATURE_BOUND = 1e3  # large enough to disable clipping
_INITIAL_WEIGHT_SCALE = 0.3
_MAX_ITERATIONS = 200
_BOUNDS_BY_SIGN = {1: (0, None), -1: (None, 0), 0: (None, None)}


def round_values(values: np.ndarray) -> list:
    """Return `values` as nested lists with six significant digits, for a JSON manifest."""
    return np.char.mod("%.6g", values).astype(float).tolist()


def fit_logistic_model(
    features: Floats, labels: Flags, signs: Mapping[int, int], hidden_unit_count: int = 1
) -> dict:
    """Return the parameters of a model of the log odds of `labels`, with balanced class weights.

    Args:
        features: Shape (examples, features).
        labels: Shape (examples,).
        signs: Monotonicity constraints by feature index. The output can only increase (+1) or
            decrease (-1) with such a feature, over any range. The other features describe the
            recordings, and are clipped to their range in `features`.
        hidden_unit_count: The number of tanh units, at least 1.
    """
    feature_min, feature_max = np.quantile(features, _CLIPPING_QUANTILES, axis=0)
    feature_min[list(signs)] = -_MONOTONIC_FEATURE_BOUND
    feature_max[list(signs)] = _MONOTONIC_FEATURE_BOUND
    clipped_features = np.clip(features, feature_min, feature_max)
    means = clipped_features.mean(axis=0)
    scales = clipped_features.std(axis=0) + 1e-6
    design_matrix = np.column_stack(((clipped_features - means) / scales, np.ones(len(features))))
    input_weights, output_weights = _optimize_weights(
        design_matrix.astype(np.float32), labels, signs, hidden_unit_count
    )
    # Fold the standardization into the weights and biases.
    weights = input_weights[:-1] / scales[:, None]
    return {
        "feature_min": round_values(feature_min),
        "feature_max": round_values(feature_max),
        "weights": round_values(weights),
        "biases": round_values(input_weights[-1] - means @ weights),
        "output_weights": round_values(output_weights),
    }


def _optimize_weights(
    design_matrix: Floats, labels: Flags, signs: Mapping[int, int], hidden_unit_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize the cross-entropy, and return the input weights and the output weights.

    The input weights have a column for the linear term, and then one for each hidden unit.
    """
    example_weights = np.where(labels, 1 / labels.sum(), 1 / (~labels).sum()).astype(np.float32)
    input_count = design_matrix.shape[1]
    unit_count = 1 + hidden_unit_count
    # The linear term is not regularized.
    is_regularized = np.r_[
        np.tile(np.arange(unit_count) > 0, input_count), np.ones(hidden_unit_count, bool)
    ]

    def split_parameters(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        input_weights = parameters[:-hidden_unit_count].reshape(input_count, unit_count)
        return input_weights, parameters[-hidden_unit_count:]

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        input_weights, output_weights = split_parameters(parameters.astype(np.float32))
        activations = design_matrix @ input_weights
        hidden_outputs = np.tanh(activations[:, 1:])
        log_odds = activations[:, 0] + hidden_outputs @ output_weights
        example_losses = np.logaddexp(0, np.where(labels, -log_odds, log_odds))
        cross_entropy = np.sum(example_weights * example_losses, dtype=float)

        errors = (example_weights * (expit(log_odds) - labels))[:, None]
        hidden_errors = errors * (1 - hidden_outputs**2) * output_weights
        input_gradient = design_matrix.T @ np.hstack((errors, hidden_errors))
        gradient = np.r_[input_gradient.ravel(), errors[:, 0] @ hidden_outputs]

        regularized_parameters = np.where(is_regularized, parameters, 0)
        penalty = _L2_WEIGHT * regularized_parameters @ regularized_parameters
        return cross_entropy + penalty, gradient + 2 * _L2_WEIGHT * regularized_parameters

    bounds = []
    for input_index in range(input_count):
        bounds += [_BOUNDS_BY_SIGN[signs.get(input_index, 0)]] * unit_count
    bounds += [_BOUNDS_BY_SIGN[1]] * hidden_unit_count  # output weights must preserve the signs
    initial_parameters = np.random.default_rng(0).normal(0, _INITIAL_WEIGHT_SCALE, len(bounds))
    initial_parameters[-hidden_unit_count:] = _INITIAL_WEIGHT_SCALE
    solution = minimize(
        compute_loss_and_gradient,
        initial_parameters,
        jac=True,
        bounds=bounds,
        options={"maxiter": _MAX_ITERATIONS},
    )
    return split_parameters(solution.x)
