"""The speaker network in PyTorch, and its export as a streaming ONNX model.

Every 50 ms step gives a weighted embedding, its weight, and posteriors for 0, 1, and 2 or more
active speakers. The outputs describe the audio `DELAY_STEPS` earlier, which gives the causal
network some right context.
"""

import math
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from vqlive.features import bands
from vqlive.models.network import FRAMES_PER_STEP

# In training, only the first dimensions classify speakers. All of them separate those of one scene.
SPEAKER_DIMENSIONS = 192
SESSION_DIMENSIONS = 64
EMBEDDING_SIZE = 192
RECURRENT_UNITS = 96
_INPUT_SCALE = 0.3
# Enough history for the moving level of a step's first frame, and of the frame before it.
_POWER_HISTORY_FRAMES = bands.LEVEL_FRAMES


class LayerSpec(NamedTuple):
    """A causal convolution. A `kernel_bands` of 0 spans all bands, as a time-delay layer does."""

    kernel_frames: int
    kernel_bands: int
    channels: int
    frame_stride: int = 1
    band_stride: int = 1
    is_residual: bool = False


LAYER_SPECS = (
    LayerSpec(4, 5, 32, frame_stride=2),
    LayerSpec(3, 3, 32, band_stride=2),
    LayerSpec(2, 3, 48, frame_stride=2),
    LayerSpec(3, 3, 48, is_residual=True),
    LayerSpec(1, 3, 64, band_stride=2),
    LayerSpec(3, 3, 64, is_residual=True),
    LayerSpec(3, 3, 64, is_residual=True),
    LayerSpec(1, 3, 96, band_stride=2),
    LayerSpec(3, 3, 96, is_residual=True),
    LayerSpec(2, 3, 96, is_residual=True),
    LayerSpec(1, 0, 384),
    LayerSpec(3, 0, 384, is_residual=True),
    LayerSpec(1, 0, 1024),
)


class CausalLayer(nn.Module):
    """Convolution, batch normalization and ReLU over (batch, frames, bands, channels)."""

    def __init__(self, spec: LayerSpec, input_bands: int, input_channels: int) -> None:
        super().__init__()
        self.spec = spec
        self.history_shape = (spec.kernel_frames - spec.frame_stride, input_bands, input_channels)
        self.output_bands = math.ceil(input_bands / spec.band_stride) if spec.kernel_bands else 1
        fan_in = spec.kernel_frames * (spec.kernel_bands or input_bands) * input_channels
        # Stored as a matrix, since Muon optimizes only matrices.
        self.weight = nn.Parameter(torch.randn(spec.channels, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(spec.channels)

    def forward(self, inputs: Tensor, history: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the outputs and the next history. A `history` of None stands for zeros."""
        spec = self.spec
        history_frames = self.history_shape[0]
        if history is not None:
            padded = torch.cat((history, inputs), dim=1)
        elif history_frames:
            padded = functional.pad(inputs, (0, 0, 0, 0, history_frames, 0))
        else:
            padded = inputs
        if spec.kernel_bands:
            kernel = self.weight.view(spec.channels, spec.kernel_frames, spec.kernel_bands, -1)
            convolved = functional.conv2d(
                padded.permute(0, 3, 1, 2),
                kernel.permute(0, 3, 1, 2),
                stride=(spec.frame_stride, spec.band_stride),
                padding=(0, spec.kernel_bands // 2),
            )
        else:
            rows = padded.flatten(2)
            taps = [
                rows[:, lag : lag - history_frames or None] for lag in range(spec.kernel_frames)
            ]
            convolved = functional.linear(torch.cat(taps, dim=2), self.weight)
            convolved = convolved[:, :, None].permute(0, 3, 1, 2)
        outputs = self.norm(convolved).relu().permute(0, 2, 3, 1)
        if spec.is_residual:
            outputs = outputs + inputs
        return outputs, padded[:, -history_frames:]


def normalize_level(band_powers: Tensor, power_history: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Divide (batch, frames, bands) by its moving mean power, so that gain cancels.

    Returns the log bands, each step's bounded change in log level, and the next `power_history`.
    """
    powers = torch.cat((power_history, band_powers.mean(dim=2)), dim=1)
    levels = (
        functional.avg_pool1d(powers[:, None], bands.LEVEL_FRAMES, 1)[:, 0] + bands.SILENT_POWER
    )
    log_bands = torch.log(band_powers / levels[:, 1:, None] + bands.RELATIVE_FLOOR)
    log_levels = levels[:, ::FRAMES_PER_STEP].log()
    level_changes = 4 * torch.tanh((log_levels[:, 1:] - log_levels[:, :-1]) / 4)
    return log_bands, level_changes, powers[:, -_POWER_HISTORY_FRAMES:]


class StepOutputs(NamedTuple):
    hidden: Tensor  # (batch, steps, channels): `embed` is applied to its weighted mean
    convolved: Tensor  # (batch, steps, bands * channels): of the last layer that has bands
    weights: Tensor  # (batch, steps), from 0 to 1
    count_logits: Tensor  # (batch, steps, 3)
    recurrent_state: Tensor  # (1, batch, RECURRENT_UNITS)

    def concatenate_features(self) -> Tensor:
        """Return the input of `SpeakerNetwork.whitening`."""
        return torch.cat((self.hidden, self.convolved), dim=2)


class SpeakerNetwork(nn.Module):
    def __init__(self, layer_specs: tuple[LayerSpec, ...] = LAYER_SPECS) -> None:
        super().__init__()
        self.layers = nn.ModuleList()
        input_shape = (bands.BAND_COUNT, 1)
        for spec in layer_specs:
            self.layers.append(CausalLayer(spec, *input_shape))
            input_shape = (self.layers[-1].output_bands, spec.channels)
            if spec.kernel_bands:
                self._convolved_index = len(self.layers) - 1
                convolved_size = math.prod(input_shape)
        hidden_size = layer_specs[-1].channels
        projection_size = SPEAKER_DIMENSIONS + SESSION_DIMENSIONS
        self.projection = nn.Linear(hidden_size, projection_size, bias=False)
        self.embedding_norm = nn.BatchNorm1d(projection_size, affine=False)
        # This is fitted after training, and replaces the projection in the exported model.
        self.whitening = nn.Linear(hidden_size + convolved_size, EMBEDDING_SIZE)
        self.recurrent = nn.GRU(layer_specs[-2].channels + 1, RECURRENT_UNITS, batch_first=True)
        self.step_head = nn.Linear(RECURRENT_UNITS, 4)

    def forward(self, band_powers: Tensor, recurrent_state: Tensor | None = None) -> StepOutputs:
        """Run (batch, frames, bands) from the start of a stream."""
        power_history = band_powers.new_zeros(len(band_powers), _POWER_HISTORY_FRAMES)
        log_bands, level_changes, _ = normalize_level(band_powers, power_history)
        with torch.autocast("cuda", torch.bfloat16, enabled=band_powers.is_cuda):
            layer_outputs = self.run_layers(log_bands)
        return self.run_heads(layer_outputs, level_changes, recurrent_state)

    def run_layers(self, log_bands: Tensor) -> list[Tensor]:
        """Return the outputs of each layer."""
        outputs = [log_bands[..., None] * _INPUT_SCALE]
        for layer in self.layers:
            outputs.append(layer(outputs[-1])[0])
        return outputs[1:]

    def run_heads(
        self, layer_outputs: list[Tensor], level_changes: Tensor, recurrent_state: Tensor | None
    ) -> StepOutputs:
        convolved, context, hidden = (
            layer_outputs[index].flatten(2).float() for index in (self._convolved_index, -2, -1)
        )
        inputs = torch.cat((context, level_changes[..., None]), dim=2)
        recurrent_outputs, recurrent_state = self.recurrent(inputs, recurrent_state)
        logits = self.step_head(recurrent_outputs)
        weights = logits[..., 3].sigmoid()
        return StepOutputs(hidden, convolved, weights, logits[..., :3], recurrent_state)

    def embed(self, hidden: Tensor) -> Tensor:
        """Return the embedding that the training losses use."""
        return self.embedding_norm(self.projection(hidden))


class StreamingNetwork(nn.Module):
    """Runs one stream incrementally. Its state is a flat vector that starts as zeros."""

    def __init__(self, network: SpeakerNetwork) -> None:
        super().__init__()
        self.network = network
        history_sizes = [math.prod(layer.history_shape) for layer in network.layers]
        self.state_sizes = [_POWER_HISTORY_FRAMES, RECURRENT_UNITS, *filter(None, history_sizes)]

    def forward(self, band_powers: Tensor, state: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Map (4 * steps, bands) to weighted embeddings, weights, posteriors and the next state."""
        power_history, recurrent_state, *histories = state.split(self.state_sizes)
        log_bands, level_changes, power_history = normalize_level(
            band_powers[None], power_history[None]
        )
        outputs = [log_bands[..., None] * _INPUT_SCALE]
        next_histories = []
        for layer in self.network.layers:
            has_history = layer.history_shape[0] > 0
            history = histories.pop(0).view(1, *layer.history_shape) if has_history else None
            layer_outputs, history = layer(outputs[-1], history)
            outputs.append(layer_outputs)
            if has_history:
                next_histories.append(history)
        steps = self.network.run_heads(outputs[1:], level_changes, recurrent_state.view(1, 1, -1))
        next_state = (power_history, steps.recurrent_state, *next_histories)
        return (
            self.network.whitening(steps.concatenate_features()[0]) * steps.weights[0, :, None],
            steps.weights[0],
            steps.count_logits[0].softmax(dim=1),
            torch.cat([part.flatten() for part in next_state]),
        )


def export_onnx(network: SpeakerNetwork, path: Path) -> None:
    streaming = StreamingNetwork(network).cpu().eval()
    step_outputs = ["embeddings", "weights", "speaker_count_posteriors"]
    example_band_powers = torch.ones(2 * FRAMES_PER_STEP, bands.BAND_COUNT)
    initial_state = torch.zeros(sum(streaming.state_sizes))
    torch.onnx.export(
        streaming,
        (example_band_powers, initial_state),
        path,
        input_names=["band_powers", "state"],
        output_names=[*step_outputs, "next_state"],
        dynamic_axes={"band_powers": {0: "frames"}} | {name: {0: "steps"} for name in step_outputs},
        opset_version=17,
        dynamo=False,
    )
