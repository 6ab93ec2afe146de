"""Color maps, images and label placement for the plots."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtGui import QColor, QImage


@cache
def create_color_table(colors: tuple[str, ...]) -> NDArray[np.uint8]:
    """Return 256 RGB rows that interpolate between evenly spaced `colors`."""
    stops = np.linspace(0, 1, len(colors))
    color_map = pg.ColorMap(stops, [QColor(color) for color in colors])
    return np.asarray(color_map.getLookupTable(nPts=256))


@cache
def _create_argb_table(colors: tuple[str, ...]) -> NDArray[np.uint32]:
    return np.array([QColor(*rgb).rgba() for rgb in create_color_table(colors).tolist()], np.uint32)


def create_image(pixels: NDArray[np.uint32]) -> QImage:
    """Return an image with a copy of `pixels`, which are ARGB values of shape (height, width)."""
    height, width = pixels.shape
    pixels = np.ascontiguousarray(pixels)
    return QImage(pixels.data, width, height, QImage.Format.Format_RGB32).copy()


def create_heatmap(levels: NDArray[np.uint8], colors: tuple[str, ...]) -> QImage:
    return create_image(_create_argb_table(colors).take(levels))


def compute_tick_step(min_step: float) -> float:
    """Return the smallest step of 1, 2 or 5 times a power of ten that is at least `min_step`."""
    magnitude: float = 10 ** math.floor(math.log10(min_step))
    return next(magnitude * factor for factor in (1, 2, 5, 10) if magnitude * factor >= min_step)


def spread_positions(
    positions: Sequence[float], min_gap: float, low: float, high: float
) -> list[float]:
    """Move ascending `positions` until they are `min_gap` apart and between `low` and `high`."""
    offsets = np.arange(len(positions)) * min_gap
    # With the gaps subtracted, the positions need only be non-decreasing.
    compacted = np.array(positions) - offsets
    moved_up = np.maximum.accumulate(compacted)
    moved_down = np.minimum.accumulate(compacted[::-1])[::-1]
    max_first_position = max(low, high - min_gap * (len(positions) - 1))
    return list(np.clip((moved_up + moved_down) / 2, low, max_first_position) + offsets)
