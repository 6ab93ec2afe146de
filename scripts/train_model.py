"""Train the speaker network on the output of prepare_training_data.py, and export it as ONNX.

An interrupted run resumes from its checkpoint. docs/model-card.md describes the recipe.
"""

from dataclasses import replace
from pathlib import Path

import click
import torch

from training.dataset import TrainingData
from training.fine_tuning import FINE_TUNING_RECIPE, load_released_network
from training.loop import train_network
from training.network import SpeakerNetwork, export_onnx
from training.recipe import Recipe
from training.whitening import fit_whitening

EXISTING_PATH = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("data_directory", type=EXISTING_PATH)
@click.argument("output_path", type=Path)
@click.option("--steps", "step_count", type=int, help="Replaces the recipe's step count.")
@click.option(
    "--fine-tune",
    "released_path",
    type=EXISTING_PATH,
    help="Start from this file, small.onnx of release 0.2.0.",
)
def main(
    data_directory: Path, output_path: Path, step_count: int | None, released_path: Path | None
) -> None:
    torch.manual_seed(0)
    data = TrainingData.load(data_directory)
    network = load_released_network(released_path) if released_path else SpeakerNetwork()
    recipe = FINE_TUNING_RECIPE if released_path else Recipe()
    recipe = replace(recipe, step_count=step_count or recipe.step_count)
    train_network(network, data, recipe, output_path.with_suffix(".checkpoint"))
    fit_whitening(network, data, recipe)
    export_onnx(network, output_path)


if __name__ == "__main__":
    main()
