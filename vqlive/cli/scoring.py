"""The `score` command, which measures diarization errors against a reference."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vqlive.cli.options import NumberRange, SharedOptions, with_shared_options
from vqlive.cli.output import print_line
from vqlive.cli.progress import show_elapsed_time, show_progress

if TYPE_CHECKING:
    from vqlive.diarization.metrics import Rates
    from vqlive.diarization.score_reports import ScoreReport

_RATE_DECIMALS = 6


@click.command("score")
@click.argument("file", required=False)
@click.option(
    "--reference", type=Path, required=True, help="The true turns, as RTTM or Audacity labels."
)
@click.option("--hypothesis", type=Path, help="Score these turns, in place of a FILE of audio.")
@click.option(
    "--collar",
    type=NumberRange(0),
    default=0.0,
    metavar="S",
    help="Exclude this many seconds on each side of a reference boundary. [default: 0]",
)
@click.option("--skip-overlap", is_flag=True, help="Exclude overlapping speech in the reference.")
@click.option("--uem", type=Path, help="Score only the time ranges in this UEM.")
@with_shared_options("db", "preset", "json", "file", "speakers", "decision", "classic")
@show_elapsed_time("score")
def score_recordings(
    options: SharedOptions,
    file: str | None,
    reference: Path,
    hypothesis: Path | None,
    **score_options: Any,
) -> None:
    """Measure the diarization error of FILE, or of --hypothesis, against a reference.

    Each path may be a directory, in which case recordings are paired by their ids.
    """
    from vqlive.audio.directories import list_audio_files
    from vqlive.diarization.score_reports import score_turns

    if hypothesis and not file:
        report = score_turns(hypothesis, reference, **score_options)
        if len(report.recordings) > 1 or reference.is_dir():
            _print_report(options, report)
        else:
            _print_rates(options, report.total)
    elif hypothesis or not file:
        raise click.UsageError("give either a FILE of audio or --hypothesis")
    elif Path(file).is_dir():
        recordings = map(options.open_audio_file, list_audio_files(Path(file)))
        progress = partial(show_progress, title="scoring", unit="file")
        database = options.open_database()
        report = database.score_all(recordings, reference, progress=progress, **score_options)
        _print_report(options, report)
    else:
        audio = options.open_audio_file(file)
        _print_rates(options, options.open_database().score(audio, reference, **score_options))


def _serialize_rates(rates: "Rates") -> dict[str, float]:
    return {name: round(rate, _RATE_DECIMALS) for name, rate in asdict(rates).items()}


def _print_rates(options: SharedOptions, rates: "Rates") -> None:
    lines = [f"{name.replace('_', ' '):<21}{rate:7.1%}" for name, rate in asdict(rates).items()]
    options.print_record(_serialize_rates(rates), "\n".join(lines))


def _print_report(options: SharedOptions, report: "ScoreReport") -> None:
    """Print a row for each recording, and then the total, whose `recording` is null in JSON."""
    from vqlive.formats.text import format_json_line, format_records
    from vqlive.names import escape_control_characters

    rows = [*report.recordings.items(), (None, report.total)]
    if options.as_json:
        for recording_id, rates in rows:
            print_line(format_json_line({"recording": recording_id, **_serialize_rates(rates)}))
        return
    records = [
        {
            "recording": escape_control_characters(recording_id or "(total)").replace("|", "\\|"),
            **{name: f"{rate:.1%}" for name, rate in asdict(rates).items()},
        }
        for recording_id, rates in rows
    ]
    print_line(format_records(records))
