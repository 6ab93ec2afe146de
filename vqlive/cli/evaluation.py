"""Commands that measure accuracy on a corpus. They never open the user's database."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from vqlive.cli.options import NumberRange, SharedOptions, with_shared_options
from vqlive.cli.output import print_line
from vqlive.cli.progress import show_elapsed_time
from vqlive.config import EXPERIMENTS, MAX_CODEBOOK_SIZE, Tuning
from vqlive.names import escape_control_characters

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DURATION_S = NumberRange(0.05, 600)

_corpus_argument = click.argument("corpus_directory", type=Path, metavar="FOLDER")
_enroll_seconds_option = click.option(
    "--enroll-seconds",
    "max_enrollment_s",
    type=NumberRange(1, 600),
    help="Seconds of audio to enroll each speaker on. [default: 25, or all of train/]",
)


@click.command()
@_corpus_argument
@click.option(
    "--strangers",
    "unenrolled_directory",
    type=Path,
    metavar="DIR",
    help="Unenrolled speakers, who must be rejected.",
)
@click.option(
    "--noise",
    "noise_paths",
    type=_EXISTING_FILE,
    multiple=True,
    help="Add this noise to the test audio.",
)
@click.option(
    "--snr",
    "snr_db",
    default=10.0,
    type=NumberRange(-40, 100),
    help="Signal-to-noise ratio of --noise, in dB. [10]",
)
@click.option(
    "--room",
    "impulse_response_paths",
    type=_EXISTING_FILE,
    multiple=True,
    help="Convolve the test audio with this impulse response.",
)
@click.option(
    "--gain",
    "gains_db",
    type=NumberRange(-100, 100),
    multiple=True,
    help="Test at this gain in dB.",
)
@click.option("--narrowband", "include_narrowband", is_flag=True, help="Also test at 8 kHz.")
@click.option(
    "--shot",
    "segment_durations_s",
    type=_DURATION_S,
    multiple=True,
    default=(2.0, 0.5),
    help="Test segment duration in seconds. [2 and 0.5]",
)
@click.option(
    "--enrolled",
    "group_sizes",
    type=click.IntRange(1),
    multiple=True,
    help="Also test with this many speakers enrolled at a time.",
)
@click.option(
    "--live",
    "include_online",
    is_flag=True,
    help="Also test live identification on spliced conversations, noise and unenrolled speakers.",
)
@click.option(
    "--conversations",
    "conversation_count",
    default=12,
    type=click.IntRange(0, 1000),
    help="Conversations to simulate in each room, if FOLDER has known/ or one-mic/. [12]",
)
@_enroll_seconds_option
@with_shared_options("preset", "json", "window", "decision", "classic")
@show_elapsed_time("evaluate")
def evaluate(
    options: SharedOptions,
    corpus_directory: Path,
    gains_db: tuple[float, ...],
    include_narrowband: bool,
    segment_durations_s: tuple[float, ...],
    group_sizes: tuple[int, ...],
    include_online: bool,
    conversation_count: int,
    **protocol_options: Any,
) -> None:
    """Measure error rates on speakers or on conversations. Most options may be repeated."""
    from vqlive.evaluation.conditions import NARROWBAND, create_gain_condition
    from vqlive.evaluation.conversation_simulation import DEFAULT_ENROLLED_COUNT, RoomSimulator
    from vqlive.evaluation.conversations import (
        evaluate_conversations,
        evaluate_rooms,
        find_conversations,
    )
    from vqlive.evaluation.protocol import EvaluationProtocol
    from vqlive.evaluation.trials import EnrolledSystem, remove_unenrollable_speakers
    from vqlive.scoring.pipeline import load_pipeline

    pipeline = load_pipeline(options.create_preset())
    tuning = Tuning(**options.tuning)
    recorded_corpora = find_conversations(corpus_directory)
    if recorded_corpora:
        _print_rows(options, evaluate_conversations(recorded_corpora, pipeline, tuning))
        return

    protocol = EvaluationProtocol.from_directory(corpus_directory, **protocol_options)
    protocol.segment_durations_s = segment_durations_s
    protocol.conditions += map(create_gain_condition, gains_db)
    if include_narrowband:
        protocol.conditions.append(NARROWBAND)
    corpus = protocol.corpus
    remove_unenrollable_speakers(corpus, pipeline)
    system = EnrolledSystem(corpus, pipeline, tuning)

    preset_name = pipeline.preset.name
    speaker_count = len(corpus.speaker_names)
    options.print_record(
        {"preset": preset_name, "speakers": speaker_count, "split": corpus.split_description},
        f"Preset {preset_name}, {speaker_count} speakers. Rates are in per cent.\n"
        f"{corpus.split_description}",
    )
    _print_rows(options, protocol.evaluate_segments(system))
    _print_rows(options, protocol.evaluate_group_sizes(system, group_sizes))
    if include_online:
        _print_rows(options, protocol.evaluate_turn_taking(system))
        _print_rows(options, protocol.evaluate_false_accepts(system))
    if conversation_count:
        simulator = RoomSimulator(corpus_directory)
        for enrolled_count in dict.fromkeys((DEFAULT_ENROLLED_COUNT, *group_sizes)):
            rows = evaluate_rooms(simulator, pipeline, tuning, conversation_count, enrolled_count)
            _print_rows(options, rows)
    for message in sorted(corpus.skip_messages):
        options.print_record({"skipped": message}, f"skipped {escape_control_characters(message)}")


def _print_rows(options: SharedOptions, rows: Iterable[dict[str, object]]) -> None:
    """Print each row as JSON as soon as it is computed, or else all of them as one table."""
    from vqlive.formats.text import format_json_line, format_records

    if options.as_json:
        for row in rows:
            print_line(format_json_line(row))
        return
    table = list(rows)
    if table:
        print_line(f"\n{format_records(table)}")


@click.command()
@_corpus_argument
@click.option(
    "--out",
    "output_directory",
    type=Path,
    required=True,
    metavar="REPORT",
    help="The directory to write the report to.",
)
@click.option(
    "--experiment",
    "experiments",
    type=click.Choice(EXPERIMENTS),
    multiple=True,
    help="Experiments to run. [default: all]",
)
@click.option(
    "--codebook-size",
    "codebook_sizes",
    type=click.IntRange(1, MAX_CODEBOOK_SIZE),
    multiple=True,
    help="Numbers of codewords. [1 2 4 … 256]",
)
@click.option(
    "--filters",
    "filter_counts",
    type=click.IntRange(13, 128),
    multiple=True,
    help="Numbers of mel filters. [13 16 20 24 29 36 48]",
)
@click.option(
    "--sigma",
    "noise_sigmas",
    type=NumberRange(0, 1),
    multiple=True,
    help="Standard deviations of the added noise. [0 … 0.009]",
)
@click.option(
    "--shot",
    "segment_durations_s",
    type=_DURATION_S,
    multiple=True,
    help="Test segment durations in seconds. [0.2 … 4]",
)
@click.option(
    "--enroll-length",
    "enrollment_durations_s",
    type=_DURATION_S,
    multiple=True,
    help="Enrollment durations in seconds. [5 10 15 25]",
)
@click.option(
    "--seeds", "seed_count", type=click.IntRange(1, 100), help="Number of k-means seeds. [3]"
)
@_enroll_seconds_option
@with_shared_options("preset", "json")
@show_elapsed_time("sweep")
def sweep(
    options: SharedOptions,
    corpus_directory: Path,
    output_directory: Path,
    max_enrollment_s: float | None,
    **sweep_options: Any,
) -> None:
    """Run the paper's experiments on a corpus, and write a report. Repeat options to sweep them."""
    from vqlive.evaluation.corpus import read_corpus
    from vqlive.evaluation.report import prepare_output_directory, write_report
    from vqlive.evaluation.sweep import SweepSettings, run_sweep

    corpus = read_corpus(corpus_directory, max_enrollment_s)
    prepare_output_directory(output_directory)  # fail before the experiments, which take minutes
    settings = SweepSettings(**{name: value for name, value in sweep_options.items() if value})
    tables = run_sweep(corpus, options.preset_name, settings)
    page_path = str(write_report(output_directory, corpus_directory, corpus, tables))
    skip_messages = sorted(corpus.skip_messages)
    options.print_record(
        {"report": page_path, "split": corpus.split_description, "skipped": skip_messages},
        f"{corpus.split_description}\n"
        f"{len(skip_messages)} skipped, listed in the report.\n"
        f"{escape_control_characters(page_path)}",
    )


COMMANDS = (evaluate, sweep)
