"""Reading of users' text files and times, with errors that identify the invalid text."""

import csv
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from vqlive.errors import LabelsError
from vqlive.names import escape_control_characters

_MAX_FILE_BYTES = 200_000_000
_MAX_QUOTED_CHARACTERS = 60  # of an invalid line, in an error message


class Line(NamedTuple):
    number: int  # from 1
    text: str


@contextmanager
def convert_parse_errors(path: Path, line: Line) -> Iterator[None]:
    """Convert a parse error to a `LabelsError` that identifies and quotes `line`."""
    try:
        yield
    except (ValueError, csv.Error) as error:
        excerpt = escape_control_characters(line.text[:_MAX_QUOTED_CHARACTERS])
        raise LabelsError(f"{path}: line {line.number} {error}: {excerpt}") from None


def read_text(path: Path) -> str:
    """Decode a file in any encoding that text editors commonly write, without byte order marks."""
    from charset_normalizer import from_bytes

    try:
        with path.open("rb") as file:
            content = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise LabelsError(f"{path}: {error.strerror}") from error
    if len(content) > _MAX_FILE_BYTES:
        raise LabelsError(f"{path}: size exceeds the maximum of {_MAX_FILE_BYTES // 10**6} MB")
    decodings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
    # Nearly any bytes are valid Windows-1252, so that is the last choice, whatever its score.
    decoded = min(decodings, key=lambda decoding: decoding.encoding == "cp1252", default=None)
    if decoded is None:
        raise LabelsError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(decoded).replace("\ufeff", "")


def parse_time(text: str) -> float:
    """Return the seconds in a time such as "83.5" or "1:23.5"."""
    try:
        parts = [float(part) for part in text.split(":")]
    except ValueError:
        raise ValueError(f'"{text}" is neither seconds nor minutes:seconds') from None
    return float(sum(part * 60**power for power, part in enumerate(reversed(parts))))


def parse_seconds(text: str) -> float:
    """Parse a finite, non-negative time. Audacity writes a decimal comma in some locales."""
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise ValueError(
            f'has "{escape_control_characters(text)}" in place of a non-negative number of seconds'
        )
    return seconds
