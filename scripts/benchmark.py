"""Print the table of docs/performance.md. This needs Linux, 5 GB of disk and an idle machine."""

import os
import sys
import tempfile
from pathlib import Path

import click

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for the virtual screen and microphone

from support.screen import start_screen
from timing import batch, engine, window
from timing.inputs import BenchmarkInputs
from vqlive import use_encoder
from vqlive.formats.text import format_records

BENCHMARKS = {
    "features": engine.measure_feature_extraction,
    "recognition": engine.measure_recognition,
    "commands": engine.measure_commands,
    "scale": engine.measure_large_databases,
    "window": window.measure_live_window,
    "workbench": window.measure_timeline_editing,
    "sweep": batch.measure_sweep,
    "cores": batch.measure_parallel_speedup,
    "memory": batch.measure_peak_memory,
    "endurance": batch.measure_long_recordings,
}


@click.command(help=__doc__)
@click.argument("speech_directory", type=click.Path(exists=True, path_type=Path))
@click.option("--encoder", "encoder_path", type=Path, required=True, help="The CAM++ ONNX model.")
@click.option(
    "--only",
    "benchmark_names",
    type=click.Choice(list(BENCHMARKS)),
    multiple=True,
    default=list(BENCHMARKS),
    help="Run only this benchmark. Can be repeated.",
)
def main(speech_directory: Path, encoder_path: Path, benchmark_names: tuple[str, ...]) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as work_directory:
        # Isolate the run from the user's settings and encoder.
        os.environ |= dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), work_directory)
        use_encoder(encoder_path)
        start_screen("3840x1080")  # two displays side by side: a laptop and a projector
        inputs = BenchmarkInputs(speech_directory.absolute(), Path(work_directory))
        for name in benchmark_names:
            for row in BENCHMARKS[name](inputs):
                click.echo("  ".join(row.values()), err=True)
                rows.append(row)
    click.echo(format_records(rows))


if __name__ == "__main__":
    main()
