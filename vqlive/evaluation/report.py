"""Writes a sweep's report: an HTML page, with a PNG plot and a CSV file for each table."""

from collections.abc import Iterable
from contextlib import ExitStack
from html import escape
from pathlib import Path
from typing import NamedTuple

from vqlive.errors import StoreError
from vqlive.evaluation.corpus import Corpus
from vqlive.evaluation.plots import save_plot
from vqlive.evaluation.protocol import Row
from vqlive.evaluation.sweep import Tables
from vqlive.formats.text import format_csv_line
from vqlive.names import escape_control_characters
from vqlive.system.atomic_write import replace_atomically, write_atomically


class _Section(NamedTuple):
    title: str
    caption: str


_SECTIONS = {
    "filters": _Section("Number of mel filters", "The paper found no clear trend."),
    "codebooks": _Section(
        "Codebook size",
        "The paper found whole files always right (MFCC from 16 codewords, LPCC from 4), 3% error "
        "on 2 s, 27% (MFCC) and 40% (LPCC) on 0.2 s, and the weighted measure never better.",
    ),
    "deltas": _Section(
        "Deltas", "The paper found no gain. The table also has the weighted measure."
    ),
    "noise": _Section(
        "Gaussian noise on the test audio",
        "The paper found a steep rise in error, and that 16 codewords hold better than 8.",
    ),
    "certainty": _Section(
        "Certainty of one decision",
        "The paper found that the gap to the runner-up hardly changes with the codebook's size.",
    ),
    "shot-length": _Section(
        "Length of a shot", "Consecutive shots of all the test audio; one seed."
    ),
    "enrolment-length": _Section("Length of the enrolment", "Consecutive 2 s shots; one seed."),
    "confusion": _Section(
        "Who is taken for whom", "The nearest speaker to each consecutive 2 s shot."
    ),
    "det": _Section(
        "Verification (DET curve)", "Each shot claims every name. Lower left is better."
    ),
}
_PAGE_NAME = "index.html"
_DATA_FILE_NAMES = [f"{name}.{extension}" for name in _SECTIONS for extension in ("png", "csv")]
# This also identifies a page as a report, which may be overwritten.
_TITLE_ELEMENT = "<title>vqlive sweep</title>"
_HTML_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<style>
body { font: 16px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem;
  color: #171b22; background: white; }
h2 { margin: 2.5rem 0 0; } img { max-width: 100%; max-height: 34rem; display: block; }
nav a { margin-right: 1rem; display: inline-block; } details { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; }
td, th { padding: 2px 10px; text-align: right; border-bottom: 1px solid #dde1e7; }
</style>"""
_METHOD_DESCRIPTION = (
    "The first five experiments follow Mølgaard and Jørgensen, Speaker Recognition (DTU, 2005): "
    "each test file is one trial whole, and one for each shot that starts 2 s into it. Error is "
    "the share of trials whose nearest speaker is wrong or missing. Lines are means over k-means "
    "seeds, and bands run from the lowest to the highest."
)


def prepare_output_directory(output_directory: Path) -> None:
    """Create `output_directory`, and check that a report would overwrite only an earlier report.

    Raises:
        StoreError: If a file has a report file's name, but no earlier report's page lists it.
    """
    page_path = output_directory / _PAGE_NAME
    previous_page = page_path.read_text("utf-8", "replace") if page_path.is_file() else ""
    has_previous_report = _TITLE_ELEMENT in previous_page
    for file_name in (_PAGE_NAME, *_DATA_FILE_NAMES):
        path = output_directory / file_name
        is_listed = file_name == _PAGE_NAME or f'"{file_name}"' in previous_page
        if path.exists() and not (has_previous_report and is_listed):
            raise StoreError(
                f"{path}: is not part of a vqlive report; choose another directory for --out"
            )
    output_directory.mkdir(parents=True, exist_ok=True)


def write_report(
    output_directory: Path, corpus_directory: Path, corpus: Corpus, tables: Tables
) -> Path:
    """Write the nonempty `tables`, and return the path of the page."""
    tables = {name: tables[name] for name in _SECTIONS if tables.get(name)}
    page_path = output_directory / _PAGE_NAME
    prepare_output_directory(output_directory)
    # The files are all replaced when this block exits, so an interrupted sweep changes none.
    with ExitStack() as replacements:
        for name, rows in tables.items():
            plot_path = output_directory / f"{name}.png"
            save_plot(name, rows, replacements.enter_context(replace_atomically(plot_path)))
            csv_path = output_directory / f"{name}.csv"
            _write_csv(rows, replacements.enter_context(replace_atomically(csv_path)))
        retained_names = [name for name in _DATA_FILE_NAMES if (output_directory / name).exists()]
        page = _format_page(corpus_directory.resolve().name, corpus, tables, retained_names)
        write_atomically(page_path, [page.encode()])
    return page_path


def _write_csv(rows: list[Row], path: Path) -> None:
    lines = [format_csv_line(rows[0]), *(format_csv_line(row.values()) for row in rows)]
    path.write_text("\n".join(lines) + "\n", "utf-8", "backslashreplace")


def _format_page(
    corpus_name: str, corpus: Corpus, tables: Tables, retained_file_names: list[str]
) -> str:
    lines = [
        _HTML_HEAD,
        _TITLE_ELEMENT,
        f"<h1>Sweep of {_escape_value(corpus_name)}</h1>",
        f"<p>{len(corpus.speaker_names)} speakers. {_escape_value(corpus.split_description)}</p>"
        f"<p>{_METHOD_DESCRIPTION}</p><nav>",
        *(f'<a href="#{name}">{_SECTIONS[name].title}</a>' for name in tables),
        '<a href="#skipped">Skipped</a></nav>',
    ]
    for name, rows in tables.items():
        title, caption = _SECTIONS[name]
        lines += [
            f'<h2 id="{name}">{title}</h2><p>{caption}</p><img src="{name}.png" alt="{title}">',
            f'<details><summary>Table (<a href="{name}.csv">CSV</a>)</summary>',
            f"{_format_table(rows)}</details>",
        ]
    skipped_items = "".join(
        f"<li>{_escape_value(message)}</li>" for message in sorted(corpus.skip_messages)
    )
    lines += ['<h2 id="skipped">Skipped</h2>', f"<ul>{skipped_items or '<li>Nothing.</li>'}</ul>"]
    # Earlier sweeps' files are not deleted. Listing them lets a later sweep overwrite them.
    lines += [f'<!-- "{file_name}" -->' for file_name in retained_file_names]
    return "\n".join([*lines, "</html>\n"])


def _format_table(rows: list[Row]) -> str:
    def format_row(cell_tag: str, values: Iterable[object]) -> str:
        cells = "".join(f"<{cell_tag}>{_escape_value(value)}</{cell_tag}>" for value in values)
        return f"<tr>{cells}</tr>\n"

    header = format_row("th", (column.replace("_", " ") for column in rows[0]))
    body = "".join(format_row("td", row.values()) for row in rows)
    return f"<table>{header}{body}</table>"


def _escape_value(value: object) -> str:
    return "" if value is None else escape(escape_control_characters(str(value)))
