"""The hidden Markov model of turn-taking that online and offline diarization share.

At each step the speaker either continues, or is drawn again from the clusters' priors.
"""

import numpy as np

from vqlive.units import Doubles, Floats

# A gap of this many chunks without speech is a pause, where a speaker change is more probable.
MIN_PAUSE_CHUNKS = 2


def compute_cluster_priors(durations_s: Floats) -> Doubles:
    """Return each cluster's probability of taking a turn, proportional to sqrt(durations_s)."""
    weights = np.sqrt(durations_s, dtype=np.float64)
    priors: Doubles = weights / weights.sum()
    return priors


def compute_state_posteriors(
    log_emissions: Floats, switch_probabilities: Doubles, priors: Doubles
) -> Floats:
    """Return the posterior of each state at each step, by the forward-backward algorithm.

    Args:
        log_emissions: Shape (steps, states).
        switch_probabilities: Shape (steps,): that the state is drawn again before each step.
        priors: Shape (states,).

    Returns:
        Shape (steps, states).
    """
    emissions = np.exp(log_emissions - log_emissions.max(axis=1, keepdims=True), dtype=np.float64)
    switches = switch_probabilities.tolist()
    posteriors = np.empty_like(emissions)
    forward = priors
    for step, switch in enumerate(switches):
        forward = ((1 - switch) * forward + switch * priors) * emissions[step]
        forward /= forward.sum()
        posteriors[step] = forward
    backward = np.ones_like(priors)
    for step in range(len(switches) - 1, 0, -1):
        backward = backward * emissions[step]
        # Dividing by the probability of a switch keeps the values in range.
        backward = (1 - switches[step]) / (priors @ backward) * backward + switches[step]
        posteriors[step - 1] *= backward
    return np.asarray(posteriors / posteriors.sum(axis=1, keepdims=True), np.float32)
