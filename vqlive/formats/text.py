"""Formatting of JSON lines, CSV lines, times and Markdown tables."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence

from vqlive.names import escape_formula

_MIN_COLUMN_WIDTH = 3  # of a Markdown table's delimiter row


def format_json_line(fields: dict[str, object]) -> str:
    return json.dumps(fields, allow_nan=False)


def format_csv_line(cells: Iterable[object]) -> str:
    """Return one CSV row with no newline. Text that resembles a spreadsheet formula is escaped."""
    buffer = io.StringIO()
    escaped_cells = (escape_formula(cell) if isinstance(cell, str) else cell for cell in cells)
    csv.writer(buffer, lineterminator="").writerow(escaped_cells)
    return buffer.getvalue()


def format_time(seconds: float, *, show_tenths: bool = True) -> str:
    """Return "M:SS.s", or "H:MM:SS.s" from one hour on."""
    total_minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(total_minutes, 60)
    seconds_text = f"{tenths / 10:04.1f}" if show_tenths else f"{tenths // 10:02}"
    return f"{hours}:{minutes:02}:{seconds_text}" if hours else f"{minutes}:{seconds_text}"


def format_table(rows: Sequence[Sequence[str]]) -> str:
    """Return a Markdown table with aligned columns. The first of `rows` is the header."""
    widths = [max(_MIN_COLUMN_WIDTH, *map(len, column)) for column in zip(*rows, strict=True)]
    header, *body = rows
    delimiter_row = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(map(str.ljust, row, widths)) + " |"
        for row in (header, delimiter_row, *body)
    )


def format_records(records: Sequence[Mapping[str, object]]) -> str:
    """Return a Markdown table with a row for each record. Keys that are always None are omitted."""
    keys = dict.fromkeys(
        key for record in records for key, value in record.items() if value is not None
    )
    header = [key.replace("_", " ") for key in keys]
    rows = [
        ["" if record.get(key) is None else str(record[key]) for key in keys] for record in records
    ]
    return format_table([header, *rows])
