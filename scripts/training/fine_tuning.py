"""Starts from the layers of release 0.2.0's network, which makes training on a CPU practical."""

from pathlib import Path

import onnx
import torch
from onnx.numpy_helper import to_array

from training.network import LayerSpec, SpeakerNetwork
from training.recipe import Recipe

RELEASED_LAYER_SPECS = (
    LayerSpec(4, 5, 16, frame_stride=2),
    LayerSpec(3, 3, 32, band_stride=2),
    LayerSpec(2, 3, 32, frame_stride=2),
    LayerSpec(3, 3, 48, band_stride=2),
    LayerSpec(3, 3, 48, is_residual=True),
    LayerSpec(1, 3, 64, band_stride=2),
    LayerSpec(3, 3, 64, is_residual=True),
    LayerSpec(1, 0, 320),
    LayerSpec(3, 0, 320, is_residual=True),
    LayerSpec(1, 0, 768),
)
FINE_TUNING_RECIPE = Recipe(
    step_count=7650,
    learning_rate=2e-3,
    weight_decay=0.04,
    frozen_layer_count=2,
    margin=0.13,
    speeds=(0.9, 1.0, 1.1),
    scenes_per_speed=4,
    room_probability=0.5,
    min_snr_db=9,
    band_mask_probability=0,
)
_PROJECTION_STANDARD_DEVIATION = 0.06


def load_released_network(path: Path) -> SpeakerNetwork:
    """Read resources/models/small.onnx of release 0.2.0. The recurrent head starts at random."""
    network = SpeakerNetwork(RELEASED_LAYER_SPECS)
    tensors = {
        tensor.name: torch.tensor(to_array(tensor)) for tensor in onnx.load(path).graph.initializer
    }
    # The exporter renamed the kernels, but retained their order.
    kernels = [
        value for name, value in tensors.items() if name.startswith("onnx::") and value.ndim > 1
    ]
    for index, (layer, kernel) in enumerate(zip(network.layers, kernels, strict=True)):
        matrix = kernel.permute(0, 2, 3, 1).flatten(1) if layer.spec.kernel_bands else kernel.T
        layer.weight.data = matrix.contiguous()
        for name in ("weight", "bias", "running_mean", "running_var"):
            getattr(layer.norm, name).data = tensors[f"network.blocks.{index}.norm.{name}"]
    # The last rows are the strongest directions, and the last columns read the last layer.
    row_count, column_count = network.projection.weight.shape
    projection = tensors["whitening.weight"][-row_count:, -column_count:]
    network.projection.weight.data = projection * (
        _PROJECTION_STANDARD_DEVIATION / projection.std()
    )
    return network
