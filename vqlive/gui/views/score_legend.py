"""The names at the right of the score curves."""

from PySide6.QtCore import QRect, QRectF
from PySide6.QtGui import QPainter

from vqlive.diarization.labels import Label
from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.plot_items import spread_positions
from vqlive.gui.common.widgets import draw_text
from vqlive.gui.views.axes import LABEL_PADDING_PX, LINE_HEIGHT_PX
from vqlive.viewmodel.label_history import format_label
from vqlive.viewmodel.snapshot import Snapshot

LEGEND_FONT_PX = 13


def convert_score_to_y(score: float, snapshot: Snapshot, rect: QRect) -> float:
    low, high = snapshot.score_range
    return rect.top() + (high - score) / (high - low) * rect.height()


def paint_legend(
    painter: QPainter, rect: QRect, snapshot: Snapshot, appearance: Appearance, scale: float
) -> None:
    """Draw each name at the height of its latest score, and the threshold at its own."""
    line_height = LINE_HEIGHT_PX * scale
    padding = round(LABEL_PADDING_PX * scale)
    entries: list[tuple[Label | None, float]] = list(snapshot.latest_scores.items())
    if snapshot.threshold:
        entries.append((None, snapshot.threshold))
    entries.sort(key=lambda entry: entry[1])
    entries = entries[: int(rect.height() / line_height)][::-1]  # the best that fit, top first

    tops = [convert_score_to_y(score, snapshot, rect) - line_height / 2 for _, score in entries]
    tops = spread_positions(tops, line_height, rect.top(), rect.bottom() - line_height)
    for top, (label, _) in zip(tops, entries, strict=True):
        text_rect = QRectF(rect.left() + padding, top, rect.width() - padding, line_height)
        painter.setFont(create_font(LEGEND_FONT_PX * scale, bold=label == snapshot.current.label))
        if label is None:
            draw_text(painter, text_rect, "Threshold", appearance.theme.muted)
        else:
            title = format_label(label, snapshot.result.speaker_index)
            draw_text(painter, text_rect, title, appearance.get_line_color(label))
