"""Measure an exported speaker network alone. docs/model-card.md defines the metrics."""

from pathlib import Path

import click
import numpy as np

from training.evaluation import NetworkOutputs, format_metrics, measure_network
from vqlive.models.loading import open_session
from vqlive.units import Floats

EXISTING_PATH = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.argument("network_path", type=EXISTING_PATH)
@click.argument("conversations_directory", type=EXISTING_PATH)
@click.argument("speech_directory", type=EXISTING_PATH)
def main(network_path: Path, conversations_directory: Path, speech_directory: Path) -> None:
    session = open_session(network_path)
    initial_state = np.zeros(session.get_inputs()[1].shape, np.float32)

    def run_network(band_powers: Floats) -> NetworkOutputs:
        inputs = {"band_powers": band_powers, "state": initial_state}
        return NetworkOutputs(*session.run(NetworkOutputs._fields, inputs))

    metrics = measure_network(run_network, conversations_directory, speech_directory)
    click.echo(format_metrics(metrics))


if __name__ == "__main__":
    main()
