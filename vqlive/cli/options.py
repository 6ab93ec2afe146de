"""The options and parameter types that several commands share."""

import glob
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from vqlive.cli.output import print_line
from vqlive.cli.progress import show_audio_progress, show_progress
from vqlive.config import MEASURES, PRESET_NAMES, Classic, Preset, PresetName, Tuning

if TYPE_CHECKING:
    from vqlive.audio.decoding import TrackChoice
    from vqlive.audio.files import AudioFile
    from vqlive.database import Database

CommandFunction = Callable[..., None]


class NumberRange(click.FloatRange):
    """A `FloatRange` that rejects NaN, which click accepts because its comparisons are false."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail(f"{value} is not a number.", param, ctx)
        return number


def _parse_track_choice(text: str) -> "TrackChoice":
    if text == "all":
        return "all"
    if not text.isdecimal():
        raise ValueError(f'"{text}" is neither a track number nor "all"')
    return int(text)


def expand_wildcards(
    _context: click.Context, _parameter: click.Parameter, paths: tuple[Any, ...]
) -> tuple[Any, ...]:
    """Expand * and ? on Windows, whose shells leave that to each program. A click callback.

    Windows allows neither character in a file name. It does allow brackets, so those are escaped.
    Each match has the type of its pattern, `str` or `Path`.
    """
    if sys.platform != "win32":
        return paths
    expanded_paths = []
    for path in paths:
        matches = sorted(glob.glob(str(path).replace("[", "[[]")))
        expanded_paths += [type(path)(match) for match in matches] or [path]
    return tuple(expanded_paths)


# Every option here defaults to None, so that `with_shared_options` can tell whether it was given.
_CHANNEL_OPTION = click.option(
    "--channel", type=click.IntRange(1), metavar="N", help="Read only this channel, counted from 1."
)
_MAX_SPEAKERS_OPTIONS = [
    click.option("--max-speakers", type=int, metavar="N", help="The maximum number of speakers."),
    click.option(
        "--closed-set", is_flag=True, default=None, help="Assume that every speaker is enrolled."
    ),
]
_OPTIONS_BY_GROUP = {
    "channel": [_CHANNEL_OPTION],
    "file": [
        _CHANNEL_OPTION,
        click.option(
            "--audio-track",
            type=_parse_track_choice,
            metavar="N|all",
            help="The audio track to read, counted from 1. [default: the file's default track]",
        ),
        click.option(
            "--raw",
            "raw_rate_hz",
            type=int,
            metavar="RATE",
            help="Read the input as headerless 16-bit mono at this sample rate.",
        ),
    ],
    "db": [
        click.option(
            "--db",
            type=Path,
            metavar="PATH",
            help="The speaker database. [default: in your data directory]",
        )
    ],
    "preset": [
        click.option(
            "--preset",
            "preset_name",
            type=click.Choice(PRESET_NAMES),
            help="The features and models to use. [default: robust, or neural once it is set up]",
        )
    ],
    "classic": [
        click.option(
            "--frame",
            "frame_samples",
            type=int,
            help="Paper presets: frame length in samples. [default: 256]",
        ),
        click.option(
            "--hop",
            "hop_samples",
            type=int,
            help="Paper presets: hop length in samples. [default: 128]",
        ),
        click.option(
            "--filters", type=int, help="paper-mfcc: number of mel filters. [default: 29]"
        ),
        click.option(
            "--coefficients",
            type=int,
            help="Paper presets: number of cepstral coefficients. [default: 12]",
        ),
        click.option(
            "--lp-order", type=int, help="paper-lpcc: linear prediction order. [default: 12]"
        ),
        click.option(
            "--deltas", is_flag=True, default=None, help="Paper presets: append delta features."
        ),
        click.option(
            "--codebook-size", type=int, help="Paper presets: codewords per speaker. [default: 16]"
        ),
    ],
    "decision": [
        click.option(
            "--measure",
            type=click.Choice(MEASURES),
            help="The distortion measure. [default: euclidean]",
        ),
        click.option(
            "--strictness",
            type=float,
            help="From 0 to 1. Higher values give fewer false accepts. [default: 0.5]",
        ),
        click.option(
            "--threshold",
            type=float,
            help="Paper presets: the maximum score at which a speaker is identified.",
        ),
    ],
    "window": [
        click.option(
            "--window",
            "window_s",
            type=float,
            help="Seconds of recent speech that each update uses, or inf. [default: 2]",
        )
    ],
    "speakers": [
        click.option("--num-speakers", type=int, metavar="N", help="The exact number of speakers."),
        *_MAX_SPEAKERS_OPTIONS,
    ],
    "max-speakers": _MAX_SPEAKERS_OPTIONS,
    "changes": [
        click.option(
            "--changes",
            is_flag=True,
            default=None,
            help="Print an update only when the state or the speaker changes.",
        )
    ],
    "name-file": [
        click.option(
            "--name-file",
            type=Path,
            metavar="PATH",
            help="Write the current speaker's name to this file.",
        )
    ],
    "json": [
        click.option(
            "--json", "as_json", is_flag=True, default=None, help="Print one JSON object per line."
        )
    ],
}


@dataclass
class SharedOptions:
    """The values of the shared options, which may be given before or after the command's name.

    `classic` and `tuning` hold the keyword arguments for `Classic` and `Tuning`.
    """

    db: Path | None = None
    preset_name: PresetName | None = None
    as_json: bool = False
    changes: bool = False
    name_file: Path | None = None
    audio_track: "TrackChoice" = None
    raw_rate_hz: int | None = None
    channel: int | None = None
    classic: dict[str, Any] = field(default_factory=dict)
    tuning: dict[str, Any] = field(default_factory=dict)

    def create_preset(self) -> Preset | None:
        """Return None, which selects the default preset, if no preset option was given."""
        if self.preset_name is None and not self.classic:
            return None
        return Preset(self.preset_name or "robust", Classic(**self.classic))

    def create_audio_file(self, path: str | Path) -> "AudioFile":
        from vqlive.audio.files import AudioFile

        return AudioFile(path, self.audio_track, self.raw_rate_hz, channel=self.channel)

    def open_audio_file(
        self, path: str | Path, start_s: float = 0, end_s: float = math.inf
    ) -> "AudioFile":
        """Return a file that shows a progress bar while it is read."""
        from vqlive.audio.inputs import MonitoredAudioFile

        selection = (self.audio_track, self.raw_rate_hz, start_s, end_s, self.channel)
        return MonitoredAudioFile(path, *selection, monitor=show_audio_progress)

    def open_database(self) -> "Database":
        from vqlive.database import Database

        return Database(
            self.db,
            preset=self.create_preset(),
            tuning=Tuning(**self.tuning),
            progress=partial(show_progress, title="speakers", unit="speaker"),
        )

    def print_record(self, record: dict[str, Any], text: str) -> None:
        """Print `record` if --json was given, and otherwise `text`."""
        from vqlive.formats.text import format_json_line

        print_line(format_json_line(record) if self.as_json else text)


def with_shared_options(*groups: str) -> Callable[[CommandFunction], CommandFunction]:
    """Add these groups of options to a command, and pass it a `SharedOptions` as first argument."""

    def decorate(command: CommandFunction) -> CommandFunction:
        @wraps(command)
        def run_command(**arguments: Any) -> None:
            # A subcommand inherits the object of its parent's context.
            options = click.get_current_context().ensure_object(SharedOptions)
            vars(options).update(_pop_field_values(arguments, SharedOptions))
            options.classic.update(_pop_field_values(arguments, Classic))
            options.tuning.update(_pop_field_values(arguments, Tuning))
            command(options, **arguments)

        decorated: CommandFunction = run_command
        for group in reversed(groups):
            for add_option in reversed(_OPTIONS_BY_GROUP[group]):
                decorated = add_option(decorated)
        return decorated

    return decorate


def _pop_field_values(arguments: dict[str, Any], dataclass_type: type) -> dict[str, Any]:
    """Remove the dataclass's fields from `arguments`, and return those that are not None."""
    names = [dataclass_field.name for dataclass_field in fields(dataclass_type)]
    values = {name: arguments.pop(name, None) for name in names}
    return {name: value for name, value in values.items() if value is not None}
