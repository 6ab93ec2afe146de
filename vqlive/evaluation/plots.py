"""Plots the tables of a sweep. No other module imports matplotlib."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from statistics import NormalDist
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

_Row = dict[str, Any]
_Rows = Sequence[_Row]

_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")
_MARKERS = "os^Dv<>P"
_STYLE: Any = {
    "text.parse_math": False,  # a speaker name may contain dollar signs
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.markersize": 3.5,
}
_DET_TICKS_PERCENT = (0.1, 0.5, 2, 5, 10, 20, 40)
_MAX_LABELED_SPEAKERS = 40
_MAX_LABEL_LENGTH = 16


def save_plot(table_name: str, rows: _Rows, path: Path) -> None:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The font may lack characters of a speaker name. The CSV file has the complete name.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        _PLOT_FUNCTIONS[table_name](rows).savefig(path, dpi=160)


def _group_rows(rows: _Rows, get_key: Callable[[_Row], Any]) -> dict[Any, list[_Row]]:
    groups: dict[Any, list[_Row]] = {}
    for row in rows:
        groups.setdefault(get_key(row), []).append(row)
    return groups


def _create_panels(row_count: int, column_count: int) -> tuple[Figure, Any]:
    """Return a figure, and its axes as an array of shape (row_count, column_count)."""
    size_inches = (max(5.4, 3.3 * column_count), 1.0 + 2.5 * row_count)
    figure = Figure(size_inches, layout="constrained")
    return figure, figure.subplots(row_count, column_count, squeeze=False)


def _draw_curve(axes: Axes, rows: _Rows, x_column: str, y_column: str, **style: Any) -> None:
    """Draw a line, and a band for its range over the k-means seeds if `rows` have one."""
    x_values = [row[x_column] for row in rows]
    (line,) = axes.plot(x_values, [row[y_column] for row in rows], **style)
    if f"{y_column}_lowest" in rows[0]:
        minima = [row[f"{y_column}_lowest"] for row in rows]
        maxima = [row[f"{y_column}_highest"] for row in rows]
        axes.fill_between(x_values, minima, maxima, color=line.get_color(), alpha=0.15, linewidth=0)


def _set_log_x_axis(axes: Axes, rows: _Rows, x_column: str) -> None:
    values = sorted({row[x_column] for row in rows if row[x_column]})
    axes.set_xscale("log")
    axes.set_xticks(values, [f"{value:g}" for value in values])
    axes.minorticks_off()


def _format_system_label(row: _Row) -> str:
    label = str(row["preset"])
    if label.startswith("paper"):
        label = label.removeprefix("paper-").upper()
    if row.get("deltas"):
        label += " + deltas"
    if row.get("measure") == "weighted":
        label += ", weighted"
    return label


def _format_label_with_codebook_size(row: _Row) -> str:
    label = _format_system_label(row)
    return f"{label}, {row['codebook_size']} codewords" if row["codebook_size"] else label


def _draw_error_series(
    axes: Axes, rows: _Rows, x_column: str, label: str, style_index: int
) -> None:
    """Draw one system's error: a curve, or a horizontal line if `x_column` does not apply to it."""
    if rows[0][x_column] is None:
        axes.axhline(rows[0]["error"], color="black", linestyle=":", label=label, clip_on=False)
        return
    _draw_curve(
        axes,
        rows,
        x_column,
        "error",
        label=label,
        color=_COLORS[style_index % len(_COLORS)],
        marker=_MARKERS[style_index],
        linestyle="--" if "weighted" in label else "-",
        clip_on=False,
    )


def _plot_errors(
    x_column: str,
    x_label: str,
    get_label: Callable[[_Row], str],
    rows: _Rows,
    *,
    is_log_scale: bool = False,
) -> Figure:
    """Plot error against `x_column`, in a grid of test sets (down) by segments (across)."""
    test_sets = list(dict.fromkeys(row["test"] for row in rows))
    segment_names = list(dict.fromkeys(row.get("shot") for row in rows))
    labels = list(dict.fromkeys(map(get_label, rows)))
    figure, panels = _create_panels(len(test_sets), len(segment_names))
    rows_by_panel = _group_rows(rows, lambda row: (row["test"], row.get("shot")))
    for (test_set, segment_name), panel_rows in rows_by_panel.items():
        axes = panels[test_sets.index(test_set), segment_names.index(segment_name)]
        for label, series_rows in _group_rows(panel_rows, get_label).items():
            _draw_error_series(axes, series_rows, x_column, label, labels.index(label))
        if is_log_scale:
            _set_log_x_axis(axes, panel_rows, x_column)
        title = f"{test_set}, {segment_name}" if segment_name else test_set
        if len({row["trials"] for row in panel_rows}) == 1:
            title += f" ({panel_rows[0]['trials']} trials)"
        axes.set(title=title, xlabel=x_label)
        axes.set_ylim(0, max(1, axes.get_ylim()[1]))
    for axes in panels[:, 0]:
        axes.set_ylabel("Error (%)")
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _plot_codebook_sizes(rows: _Rows) -> Figure:
    return _plot_errors("codebook_size", "Codewords", _format_system_label, rows, is_log_scale=True)


def _plot_deltas(rows: _Rows) -> Figure:
    return _plot_codebook_sizes([row for row in rows if row["measure"] == "euclidean"])


def _plot_certainty(rows: _Rows) -> Figure:
    """Plot distortion against codebook size. The true speaker's rows must come first."""
    figure, panels = _create_panels(1, 1)
    axes = panels[0, 0]
    draw_distortions = partial(_draw_curve, axes, x_column="codebook_size", y_column="distortion")
    true_speaker_rows, *competitors = _group_rows(rows, itemgetter("speaker")).values()
    true_speaker_label = f"The true speaker, {rows[0]['speaker']}"
    draw_distortions(true_speaker_rows, label=true_speaker_label, color=_COLORS[0], linewidth=3)
    for index, competitor_rows in enumerate(competitors):
        label = "The nearest others" if index == 0 else None
        draw_distortions(competitor_rows, label=label, color="gray", linewidth=0.8)
    _set_log_x_axis(axes, rows, "codebook_size")
    axes.set(title=rows[0]["file"], xlabel="Codewords", ylabel="Distortion (lower is closer)")
    axes.legend()
    return figure


def _plot_confusion_matrices(rows: _Rows) -> Figure:
    names = sorted({row[column] for row in rows for column in ("speaker", "taken_for")})
    labels = []
    if len(names) <= _MAX_LABELED_SPEAKERS:
        labels = [name[:_MAX_LABEL_LENGTH] for name in names]
    rows_by_preset = _group_rows(rows, itemgetter("preset"))
    figure = Figure((4.8 * len(rows_by_preset) + 0.6, 4.8), layout="constrained")
    panels = figure.subplots(1, len(rows_by_preset), squeeze=False)[0]
    for axes, (preset, preset_rows) in zip(panels, rows_by_preset.items(), strict=True):
        counts = np.zeros((len(names), len(names)))
        for row in preset_rows:
            counts[names.index(row["speaker"]), names.index(row["taken_for"])] = row["trials"]
        percentages = 100 * counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
        image = axes.imshow(percentages, cmap="Blues", norm=PowerNorm(0.5, 0, 100))
        axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=7)
        axes.set_yticks(range(len(labels)), labels, fontsize=7)
        axes.grid(False)
        title = f"{preset} ({counts.sum():.0f} trials)"
        axes.set(title=title, xlabel="Taken for", ylabel="Speaker")
    figure.colorbar(image, ax=panels, label="Share of the speaker's shots (%)", shrink=0.7)
    return figure


def _compute_probits(percentages: Sequence[float]) -> list[float]:
    """Return normal deviates, the scale of a DET plot. Rates are clipped to keep them finite."""
    clipped = (min(max(percentage, 0.01), 99.99) for percentage in percentages)
    return [NormalDist().inv_cdf(percentage / 100) for percentage in clipped]


def _plot_det_curves(rows: _Rows) -> Figure:
    figure = Figure((5, 4.8), layout="constrained")
    axes = figure.subplots()
    curves = _group_rows(rows, itemgetter("preset", "shot_s"))
    line_styles = ("--", "-")  # one for each of a preset's segment durations
    for index, ((preset, segment_s), curve_rows) in enumerate(curves.items()):
        color_index, line_style_index = divmod(index, len(line_styles))
        axes.plot(
            _compute_probits([row["false_accepts"] for row in curve_rows]),
            _compute_probits([row["false_rejects"] for row in curve_rows]),
            color=_COLORS[color_index],
            linestyle=line_styles[line_style_index],
            label=f"{preset}, {segment_s:g} s ({curve_rows[0]['trials']} trials)",
        )
    limits = _compute_probits([0.05, 60])
    axes.plot(limits, limits, color="gray", linewidth=0.5)  # the line of equal error
    axes.set(
        xlim=limits,
        ylim=limits,
        xlabel="False claims accepted (%)",
        ylabel="True claims rejected (%)",
    )
    tick_labels = [f"{tick:g}" for tick in _DET_TICKS_PERCENT]
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(_compute_probits(_DET_TICKS_PERCENT), tick_labels)
    figure.legend(loc="outside upper center", ncols=2, fontsize=8)
    return figure


_PLOT_FUNCTIONS: dict[str, Callable[[_Rows], Figure]] = {
    "filters": partial(_plot_errors, "filters", "Mel filters", _format_label_with_codebook_size),
    "codebooks": _plot_codebook_sizes,
    "deltas": _plot_deltas,
    "noise": partial(_plot_errors, "sigma", "σ of the noise", _format_label_with_codebook_size),
    "certainty": _plot_certainty,
    "shot-length": partial(
        _plot_errors, "shot_s", "Shot length (s)", itemgetter("preset"), is_log_scale=True
    ),
    "enrolment-length": partial(
        _plot_errors, "enrolment_s", "Enrolment length (s)", itemgetter("preset")
    ),
    "confusion": _plot_confusion_matrices,
    "det": _plot_det_curves,
}
