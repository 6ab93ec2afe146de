"""The `vqlive` command. Each subcommand imports its dependencies lazily, for a fast startup."""

import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from vqlive import __version__
from vqlive.cli import evaluation, management, recognition, scoring
from vqlive.cli.options import SharedOptions, with_shared_options
from vqlive.cli.output import ERROR_STATUS, format_error, print_error, print_warning
from vqlive.errors import VqliveError
from vqlive.system.process import (
    exit_on_termination_signals,
    flush_streams,
    get_exit_status,
    is_closed_pipe,
    prepare_streams,
)

if TYPE_CHECKING:
    from vqlive.audio.files import AudioFile


class _CommandGroup(click.Group):
    """Reports a closed pipe as an error. click would exit with 1, which means a rejected claim."""

    def make_context(self, *args: Any, **kwargs: Any) -> click.Context:
        with _translate_closed_pipe():
            return super().make_context(*args, **kwargs)

    def invoke(self, context: click.Context) -> Any:
        with _translate_closed_pipe():
            result = super().invoke(context)
            sys.stdout.flush()
        return result


@contextmanager
def _translate_closed_pipe() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not is_closed_pipe(error):
            raise
        raise VqliveError("standard output was closed before the results were written") from error


@click.group(
    cls=_CommandGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    commands=[
        *recognition.COMMANDS,
        scoring.score_recordings,
        *management.COMMANDS,
        *evaluation.COMMANDS,
    ],
)
@click.option("--demo", is_flag=True, help="Play synthetic voices. No microphone is needed.")
@with_shared_options("db", "preset", "json", "changes", "name-file")
@click.version_option(__version__, prog_name="vqlive")
def cli(options: SharedOptions, demo: bool) -> None:
    """Identify speakers live. With no command, open the window and listen to the microphone."""
    if click.get_current_context().invoked_subcommand is None:
        _open_window(options, demo=demo)
    elif demo:
        raise click.UsageError("--demo opens the window, and cannot be used with a command")


@cli.command("replay")
@click.argument("file")
@with_shared_options("db", "preset", "file", "speakers", "json", "changes", "name-file")
def replay_file(options: SharedOptions, file: str) -> None:
    """Open a recording or a saved project in the window."""
    from vqlive.audio.files import validate_readable
    from vqlive.viewmodel.project import is_project_file

    audio_file = options.create_audio_file(file)
    if not is_project_file(file):
        validate_readable(audio_file)
    _open_window(options, audio_file=audio_file)


@click.command()
@click.argument("file", required=False)
@click.option("--demo", is_flag=True)
@with_shared_options("db", "preset", "json", "changes", "name-file")
def _launch_app(options: SharedOptions, file: str | None, demo: bool) -> None:
    _open_window(options, demo=demo, dropped_path=file)


def _open_window(
    options: SharedOptions,
    *,
    demo: bool = False,
    audio_file: "AudioFile | None" = None,
    dropped_path: str | None = None,
) -> None:
    from vqlive.gui.app import run_application

    run_application(
        options.db,
        options.preset_name,
        demo=demo,
        file=audio_file,
        dropped_path=dropped_path,
        tuning_overrides=options.tuning,
        as_json=options.as_json,
        changes=options.changes,
        name_file=options.name_file,
    )


def _show_warning(message: Warning | str, *_args: Any, **_kwargs: Any) -> None:
    print_warning(format_error(message))


def _run_command(command: click.Command) -> int:
    """Run `command`, print any error, and return the exit status."""
    try:
        with exit_on_termination_signals():
            # On Windows, click would expand every argument as a glob, even a speaker's name.
            status = command(prog_name="vqlive", standalone_mode=False, windows_expand_args=False)
            return status or 0
    except (click.Abort, KeyboardInterrupt):
        print_error("interrupted")
        return get_exit_status(signal.SIGINT)
    except SystemExit as exit_request:
        return int(exit_request.code or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        print_error(error.format_message())
    except (VqliveError, OSError) as error:
        print_error(format_error(error))
    except MemoryError:
        print_error("out of memory")
    except Exception:
        logging.getLogger("vqlive").exception("vqlive: internal error")
    return ERROR_STATUS


def main(command: click.Command = cli) -> None:
    """Run the `vqlive` command, and exit with its status."""
    # Set before NumPy loads: its BLAS threads busy-wait at startup, and nothing here needs them.
    for variable in ("OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        os.environ.setdefault(variable, "1")
    warnings.showwarning = _show_warning
    prepare_streams()
    status = _run_command(command)
    flush_streams()
    was_signaled = status > get_exit_status(0)
    if was_signaled:
        # Interpreter shutdown would report the decoder of a stalled pipe as a leak.
        os._exit(status)
    sys.exit(status)


def main_app() -> None:
    """Run `vqlive-app`, which has no console, and opens a file that is dropped on its icon."""
    main(_launch_app)
