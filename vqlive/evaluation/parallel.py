"""Runs evaluation jobs on every core."""

from collections.abc import Callable, Iterable
from operator import length_hint
from typing import TypeVar

from tqdm import tqdm

from vqlive.system.threads import map_in_parallel

_Job = TypeVar("_Job")
_Output = TypeVar("_Output")


def map_with_progress(
    function: Callable[[_Job], _Output], jobs: Iterable[_Job], description: str
) -> list[_Output]:
    """Return `function(job)` for each job in order. Show a progress bar if stderr is a terminal."""
    with map_in_parallel(function, jobs) as output_getters:
        job_count = length_hint(jobs) or None
        progress_bar = tqdm(output_getters, description, job_count, leave=False, disable=None)
        return [get_output() for get_output in progress_bar]
