"""Exit statuses, results and error messages for the commands."""

from contextlib import suppress

import click

from vqlive.cli.progress import hide_progress
from vqlive.errors import ErrorHint, VqliveError, VqliveWarning
from vqlive.names import escape_control_characters

REJECTED_STATUS = 1
ERROR_STATUS = 2


_COMMAND_LINE_HINTS = {
    ErrorHint.ADD_OR_REPLACE: "use --add or --replace, or another name",
    ErrorHint.CHOOSE_TRACK: "choose with --audio-track N, or --audio-track all",
    ErrorHint.DOWNLOAD_ENCODER: "run `vqlive model download`",
    ErrorHint.ENROLL: "start with `vqlive enroll NAME FILE`",
    ErrorHint.ENROLL_WORDS: "start with `vqlive enroll NAME --digits FILE...`, or --phrase",
    ErrorHint.FORCE: "use --force to keep it as it is",
    ErrorHint.OVERWRITE: "choose another name, or use --overwrite",
    ErrorHint.RESOLVE_CONFLICT: "use --on-clash skip, replace or rename",
    ErrorHint.USE_ENCODER_FILE: "try again, or fetch it yourself and run `vqlive model use FILE`",
}


def format_error(error: BaseException | str) -> str:
    """Return the message of an error or a warning, with its hint worded for the command line."""
    if isinstance(error, VqliveError | VqliveWarning) and error.hint:
        return f"{error.cause}; {_COMMAND_LINE_HINTS[error.hint]}"
    return str(error)


def format_count(count: int, noun: str) -> str:
    """Return, for example, "1 take" or "2 takes"."""
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def print_line(text: str) -> None:
    with hide_progress():
        click.echo(text)


def print_error(message: str) -> None:
    # If stderr is closed, the exit status still reports the failure.
    with suppress(OSError), hide_progress(is_stderr=True):
        click.echo(f"vqlive: {escape_control_characters(message)}", err=True)


def print_warning(message: str) -> None:
    print_error(f"warning: {message}")
