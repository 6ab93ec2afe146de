"""Progress bars for the commands. They appear after a second, and only if stderr is a terminal."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click

from vqlive.names import escape_control_characters

if TYPE_CHECKING:
    from vqlive.units import Floats

Item = TypeVar("Item")

_DELAY_S = 1
_REFRESH_INTERVAL_S = 0.5
_ERASE_BELOW = "\r\x1b[J"


def _create_bar(items: Iterable[Any] | None = None, **options: Any) -> Any:
    from tqdm import tqdm

    return tqdm(items, delay=_DELAY_S, leave=False, disable=None, **options)


def show_progress(items: Iterable[Item], *, title: str, unit: str) -> Iterator[Item]:
    """Yield `items`, and count them in a bar."""
    yield from _create_bar(items, desc=title, unit=unit)


def show_audio_progress(
    source_name: str, blocks: "Iterable[Floats]", get_duration_s: Callable[[], float]
) -> "Iterator[Floats]":
    """Yield `blocks`, and count their seconds in a bar."""
    from vqlive.units import RATE_HZ

    with _create_bar(desc=escape_control_characters(source_name), unit="s", unit_scale=True) as bar:
        for block in blocks:
            bar.total = get_duration_s()
            bar.update(len(block) / RATE_HZ)
            yield block


@contextmanager
def show_elapsed_time(title: str) -> Iterator[None]:
    """Show a running clock above any bars, for the work whose progress cannot be measured."""
    if not sys.stderr.isatty():
        yield
        return
    finished = threading.Event()

    def refresh_until_finished() -> None:
        while not finished.wait(_REFRESH_INTERVAL_S):
            clock.update(0)

    with _create_bar(desc=title, bar_format="{desc}: {elapsed}", miniters=0) as clock:
        thread = threading.Thread(target=refresh_until_finished, name="vqlive-progress")
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()


@contextmanager
def hide_progress(*, is_stderr: bool = False) -> Iterator[None]:
    """Erase the bars while a line is printed to their terminal. Their next update redraws them."""
    if not (sys.stderr.isatty() and (is_stderr or sys.stdout.isatty())):
        yield
        return
    from tqdm import tqdm

    with tqdm.get_lock():
        click.echo(_ERASE_BELOW, nl=False, err=True)
        yield
