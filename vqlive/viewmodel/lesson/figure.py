"""A description of what one step of the lesson displays, independent of its size and theme."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vqlive.units import Doubles

Color = Literal["text", "muted", "faint", "accent"] | int  # a theme's color, or a speaker's id
Symbol = Literal["circle", "square", "diamond", "cross"]


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    is_integer: bool = False

    @classmethod
    def from_values(cls, label: str, values: Doubles) -> "Axis":
        """Return an axis that contains `values`, with a margin."""
        low = float(np.min(values))
        high = float(np.max(values))
        margin = 0.06 * (high - low) or 1
        return cls(label, low - margin, high + margin)

    @classmethod
    def from_count(cls, label: str, count: int, first_number: int = 1) -> "Axis":
        """Return an axis with an interval of width 1 for each of `count` numbered items."""
        return cls(label, first_number - 0.5, first_number + count - 0.5, is_integer=True)


@dataclass(frozen=True, eq=False)
class Series:
    """Data in the coordinates of a plot's axes. It is in the legend if it has a `label`."""

    x: Doubles
    y: Doubles
    color: Color
    label: str = ""


@dataclass(frozen=True, eq=False)
class Lines(Series):
    """One polyline for each row of `x` and `y`, which are broadcast against each other."""

    width: float = 2


@dataclass(frozen=True, eq=False)
class Bars(Series):
    """Bars from 0 to `y`, at values of `x` that are 1 apart."""


@dataclass(frozen=True, eq=False)
class Points(Series):
    symbol: Symbol = "circle"
    size: float = 5


@dataclass(frozen=True, eq=False)
class Heatmap:
    """Levels from 0 to 255 that fill a plot's axes, top row first. `label` explains the colors."""

    levels: NDArray[np.uint8]
    label: str


@dataclass(frozen=True, eq=False)
class Plot:
    """Series over an optional heatmap.

    Attributes:
        heading: Displayed above the axes with the legend, if there is room.
        selects_frame: Whether `x_axis` is the time from the excerpt's end, so that a click on the
            plot selects a frame.
    """

    x_axis: Axis
    y_axis: Axis
    series: Sequence[Series]
    heading: str = ""
    heatmap: Heatmap | None = None
    selects_frame: bool = False


class TableRow(NamedTuple):
    name: str
    color: Color
    bar_fraction: float
    cells: Sequence[str]


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers, each with a name and a bar. The headers are those of the numbers."""

    headers: Sequence[str]
    short_headers: Sequence[str]
    rows: Sequence[TableRow]


class Notice(NamedTuple):
    """Replaces a plot that has no data."""

    text: str


Panel = Plot | Table | Notice


class Figure(NamedTuple):
    """Panels side by side, of which the overview displays only the last."""

    panels: Sequence[Panel]
    caption: str
