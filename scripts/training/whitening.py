"""Fits the exported embedding: a linear discriminant analysis (LDA) of two hidden layers.

The projection that training learns retains only what separates the training speakers. The layers
before it generalize better. LDA also whitens them, so that the spherical PLDA model fits.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional

from training.dataset import TrainingData
from training.losses import draw_segments
from training.network import EMBEDDING_SIZE, SpeakerNetwork
from training.recipe import Recipe
from training.simulation import ROWS_PER_SCENE, ConversationSimulator
from vqlive.models.network import DELAY_STEPS

_BATCH_COUNT = 300
_SEGMENT_STEPS = (30, 30, 80)
_MIN_SPEECH_STEPS = 18
# Relative to the mean variance. It limits the gain of low-variance directions on unseen channels.
_RIDGE = 0.4
# At 0.5 the total covariance would be white, and at 0 the within-speaker covariance.
_TOTAL_WHITENING_EXPONENT = 0.1
# Pitch varies more in conversation than in training, so its directions count as noise here.
_SIMULATION_SETTINGS = {
    "speeds": (1.0,),
    "scenes_per_speed": 12,
    "min_snr_db": 10,
    "room_probability": 0.5,
    "pitch_shift_probability": 0.9,
    "max_log_pitch_shift": 0.35,
    "band_mask_probability": 0,
}


def _simulate_segments(
    network: SpeakerNetwork, data: TrainingData, recipe: Recipe
) -> tuple[Tensor, Tensor]:
    """Return each segment's mean features, and its (speaker, scene) pair."""
    torch.manual_seed(0)
    features = []
    keys = []
    with torch.device(network.projection.weight.device):
        simulator = ConversationSimulator(data, replace(recipe, **_SIMULATION_SETTINGS))
        for batch_index in range(_BATCH_COUNT):
            batch = simulator.draw_batch()
            outputs = network(batch.band_powers.flatten(0, 1))
            labels = batch.labels.flatten(0, 1)[:, :-DELAY_STEPS]
            masks, speakers, speech_steps = draw_segments(labels, torch.tensor(_SEGMENT_STEPS))
            weights = functional.normalize(
                masks * outputs.weights[:, None, DELAY_STEPS:], p=1, dim=2
            )
            rows = batch_index * len(labels) + torch.arange(len(labels))
            scenes = (rows // ROWS_PER_SCENE)[:, None].expand_as(speakers)
            is_valid = speech_steps >= _MIN_SPEECH_STEPS
            features.append((weights @ outputs.concatenate_features()[:, DELAY_STEPS:])[is_valid])
            keys.append(torch.stack((speakers, scenes), dim=2)[is_valid])
    return torch.cat(features).double().cpu(), torch.cat(keys).cpu()


def _pool_by_key(rows: Tensor, keys: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the distinct keys, each one's mean row, and the covariance around those means."""
    distinct_keys, indices, counts = keys.unique(dim=0, return_inverse=True, return_counts=True)
    means = rows.new_zeros(len(counts), rows.shape[1]).index_add(0, indices, rows) / counts[:, None]
    residuals = rows - means[indices]
    return distinct_keys, means, residuals.T @ residuals / (len(rows) - len(means))


@torch.no_grad()
def fit_whitening(network: SpeakerNetwork, data: TrainingData, recipe: Recipe) -> None:
    """Set `network.whitening` from simulated conversations."""
    features, keys = _simulate_segments(network, data, recipe)
    scene_keys, scene_means, within_scenes = _pool_by_key(features, keys)
    _, _, across_scenes = _pool_by_key(scene_means, scene_keys[:, 0])
    within_speakers = within_scenes + across_scenes
    # The floor limits the weight of units that are rarely active.
    deviations = within_speakers.diag().sqrt()
    deviations += 0.1 * deviations.median()
    variances, axes = torch.linalg.eigh(within_speakers / deviations / deviations[:, None])
    matrix = axes / (variances + _RIDGE * variances.mean()).sqrt() / deviations[:, None]
    variances, axes = torch.linalg.eigh((scene_means @ matrix).T.cov())
    matrix = (matrix @ axes / variances**_TOTAL_WHITENING_EXPONENT)[:, -EMBEDDING_SIZE:]
    network.whitening.weight.copy_(matrix.T)
    network.whitening.bias.copy_(-features.mean(dim=0) @ matrix)
