"""The training objective: classify speakers, separate those of one scene, and count them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.corpora import NO_SPEAKER, OVERLAP
from training.network import SPEAKER_DIMENSIONS, SpeakerNetwork, StepOutputs
from training.recipe import Recipe
from training.simulation import ROWS_PER_SCENE, Batch
from vqlive.models.network import DELAY_STEPS

# The lengths of the segments that are pooled in each row, in steps.
_SEGMENT_STEPS = (14, 28, 44, 140)
_MIN_SPEECH_STEPS = 6
_FULL_MARGIN_STEPS = 30
_MEETING_COUNT_WEIGHT = 2.0


class Losses(NamedTuple):
    speaker: Tensor
    pair: Tensor
    count: Tensor


def _compute_weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / weights.sum().clamp(min=1)


def draw_segments(labels: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return masks of (rows, segments, steps), and each segment's class and speech step count.

    A segment excludes other speakers' turns. It includes pauses and overlap, so that the network
    learns to give those little weight.
    """
    centers = torch.multinomial((labels >= 0) + 1e-6, len(lengths), replacement=True)
    classes = labels.gather(1, centers).clamp(min=0)
    distances = (torch.arange(labels.shape[1]) - centers[..., None]).abs()
    is_inside = distances <= lengths[:, None] // 2
    is_target = is_inside & (labels[:, None] == classes[..., None])
    return is_target | (is_inside & (labels[:, None] < 0)), classes, is_target.sum(dim=2)


class Objective(nn.Module):
    def __init__(self, class_count: int, recipe: Recipe) -> None:
        super().__init__()
        self._recipe = recipe
        self._segment_steps = torch.tensor(_SEGMENT_STEPS)
        self.prototypes = nn.Parameter(0.05 * torch.randn(class_count, SPEAKER_DIMENSIONS))
        self.pair_calibration = nn.Parameter(torch.tensor([1.0, -0.4]))

    def forward(
        self, network: SpeakerNetwork, outputs: StepOutputs, batch: Batch, progress: float
    ) -> Losses:
        """Return the unweighted losses. `progress` is the completed fraction of training."""
        labels = batch.labels.flatten(0, 1)[:, :-DELAY_STEPS]
        masks, classes, speech_steps = draw_segments(labels, self._segment_steps)
        weights = masks * (outputs.weights[:, None, DELAY_STEPS:] + 1e-4)
        pooled = functional.normalize(weights, p=1, dim=2) @ outputs.hidden[:, DELAY_STEPS:]
        is_valid = speech_steps >= _MIN_SPEECH_STEPS
        # Only valid segments may enter the statistics of batch normalization.
        pooled = pooled.flatten(0, 1)
        substitutes = torch.multinomial(is_valid.flatten() + 1e-9, len(pooled), replacement=True)
        embeddings = network.embed(torch.where(is_valid.view(-1, 1), pooled, pooled[substitutes]))
        scheduled_margin = self._recipe.margin * min(1, 4 * progress)
        margins = scheduled_margin * (speech_steps / _FULL_MARGIN_STEPS).sqrt()
        return Losses(
            self._compute_speaker_loss(
                embeddings, classes.flatten(), margins.flatten(), is_valid.flatten()
            ),
            self._compute_pair_loss(embeddings, classes, is_valid),
            self._compute_count_loss(
                outputs.count_logits[:, DELAY_STEPS:], labels, batch.is_meeting
            ),
        )

    def _compute_speaker_loss(
        self, embeddings: Tensor, classes: Tensor, margins: Tensor, is_valid: Tensor
    ) -> Tensor:
        """Additive-margin softmax (Wang and others, 2018)."""
        cosines = (
            functional.normalize(embeddings[:, :SPEAKER_DIMENSIONS])
            @ functional.normalize(self.prototypes).T
        )
        penalized_cosines = cosines.scatter_add(1, classes[:, None], -margins[:, None])
        logits = self._recipe.logit_scale * penalized_cosines
        segment_losses = functional.cross_entropy(logits, classes, reduction="none")
        return _compute_weighted_mean(segment_losses, is_valid)

    def _compute_pair_loss(self, embeddings: Tensor, classes: Tensor, is_valid: Tensor) -> Tensor:
        """Balanced logistic loss on the cosines between segments in different rows of one scene."""
        segment_count = ROWS_PER_SCENE * len(_SEGMENT_STEPS)
        directions = functional.normalize(embeddings).unflatten(0, (-1, segment_count))
        classes = classes.view(-1, segment_count)
        is_valid = is_valid.view(-1, segment_count)
        rows = torch.arange(segment_count) // len(_SEGMENT_STEPS)
        is_trial = is_valid[:, :, None] & is_valid[:, None] & (rows[:, None] != rows)
        is_target = classes[:, :, None] == classes[:, None]
        scale, offset = 10 * self.pair_calibration
        log_odds = scale * (directions @ directions.mT) + offset
        target_loss = _compute_weighted_mean(functional.softplus(-log_odds), is_trial & is_target)
        nontarget_loss = _compute_weighted_mean(
            functional.softplus(log_odds), is_trial & ~is_target
        )
        return (target_loss + nontarget_loss) / 2

    def _compute_count_loss(self, logits: Tensor, labels: Tensor, is_meeting: Tensor) -> Tensor:
        """Cross-entropy of the number of active speakers: 0, 1, or 2 or more."""
        counts = torch.ones_like(labels)
        counts.masked_fill_(labels == NO_SPEAKER, 0)
        counts.masked_fill_(labels == OVERLAP, 2)
        row_losses = functional.cross_entropy(logits.mT, counts, reduction="none").mean(dim=1)
        scene_weights = torch.where(is_meeting, _MEETING_COUNT_WEIGHT, 1)
        return _compute_weighted_mean(row_losses, scene_weights.repeat_interleave(ROWS_PER_SCENE))
