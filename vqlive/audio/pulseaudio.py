"""Queries PulseAudio or PipeWire, which move a stream to another source unknown to PortAudio."""

import os
import re
import subprocess
from typing import NamedTuple

_PACTL_TIMEOUT_S = 2
_SOURCE_INDEX_PATTERN = re.compile(r"^\tSource: (\d+)$", re.MULTILINE)
_SOURCE_PATTERN = re.compile(r"^Source #(\d+)$.*?^\tDescription: (.*?)$", re.MULTILINE | re.DOTALL)


class SourceNames(NamedTuple):
    """The names that the system's sound settings show."""

    active: str  # of the source that this process records from
    available: list[str]


def query_source_names() -> SourceNames | None:
    """Return None if this process has no input stream on the server, or if `pactl` fails."""
    try:
        streams = _run_pactl_list("source-outputs").split("Source Output #")
        name_by_index = dict(_SOURCE_PATTERN.findall(_run_pactl_list("sources")))
    except (OSError, subprocess.SubprocessError):
        return None
    for stream in streams:
        match = _SOURCE_INDEX_PATTERN.search(stream)
        is_own_stream = f'application.process.id = "{os.getpid()}"' in stream
        if is_own_stream and match and match[1] in name_by_index:
            return SourceNames(name_by_index[match[1]], list(name_by_index.values()))
    return None


def _run_pactl_list(object_type: str) -> str:
    # The text format is used because the JSON of pactl 16 drops names that are not ASCII.
    return subprocess.run(
        ["pactl", "list", object_type],
        env=os.environ | {"LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=_PACTL_TIMEOUT_S,
        check=True,
    ).stdout
