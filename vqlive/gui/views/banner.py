"""The banner, which shows the current speaker's name in large type."""

from dataclasses import dataclass
from typing import Literal

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QFontMetricsF, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from vqlive.diarization.labels import SILENCE, UNKNOWN, Label
from vqlive.gui.common.appearance import Appearance, blend_colors, create_font
from vqlive.gui.common.messages import format_sentence
from vqlive.gui.common.widgets import CENTER, draw_text, set_accessible_name
from vqlive.viewmodel.label_history import format_label
from vqlive.viewmodel.snapshot import Snapshot

HeadlineKind = Literal["named", "unknown", "listening", "silence", "message"]

_SURENESS_CAPTIONS = ("Weak match", "Weak match", "Fair match", "Good match", "Strong match")
_MAX_SURENESS_LEVEL = len(_SURENESS_CAPTIONS)
_DIMMING_FRACTION = 0.5
_LINE_HEIGHT = 1.2  # relative to the font size
_MUTED_KINDS = ("silence", "listening")
# The kinds differ in their outline, so that none relies on color alone.
_OUTLINE_BY_KIND = {
    "unknown": Qt.PenStyle.DashLine,
    "listening": Qt.PenStyle.DotLine,
}


@dataclass(frozen=True)
class Headline:
    """The content of a banner.

    Attributes:
        label: The speaker whose color fills the banner, or `SILENCE` for none.
        is_dimmed: Whether that speaker has stopped speaking.
        sureness_level: The number of filled dots beside the caption. At 0, none are drawn.
    """

    kind: HeadlineKind
    title: str
    caption: str
    label: Label = SILENCE
    is_dimmed: bool = False
    sureness_level: int = 0

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot) -> "Headline":
        result = snapshot.result
        current = snapshot.current
        label = current.label
        if result.note or (label == SILENCE and result.state != "silence"):
            caption = format_sentence(result.note) or "More speech is needed"
            return cls("listening", "Listening…", caption)
        if label == SILENCE:
            return cls("silence", "Silence", "")

        title = format_label(label, result.speaker_index)
        level = 0
        if snapshot.suggestion:
            caption = f"Is this {snapshot.suggestion}? Press Enter to confirm"
        elif current.second_label == UNKNOWN:
            caption = "Several people are speaking"
        elif current.second_label:
            caption = f"{format_label(current.second_label, result.speaker_index)} is speaking too"
        elif label.speaker_id and current.is_confirmed:
            caption = "Confirmed"
        elif label.speaker_id:
            level = min(_MAX_SURENESS_LEVEL, 1 + int(current.sureness * _MAX_SURENESS_LEVEL))
            caption = _SURENESS_CAPTIONS[level - 1]
        elif label.name or not result.speaker_index.ids:
            caption = "Not enrolled"
        else:
            caption = "No enrolled speaker matches"
        kind: HeadlineKind = "named" if label.is_named else "unknown"
        return cls(kind, title, caption, label, not current.is_speaking, level)


STARTING = Headline("message", "Starting…", "")
STOPPED = Headline("message", "Stopped", "Press Space to listen")
WELCOME = Headline(
    "message", "Who is speaking?", "Nobody is enrolled yet. Talk for a while, and then press Enter."
)


class Banner(QWidget):
    def __init__(self, appearance: Appearance, *, has_caption: bool = True) -> None:
        super().__init__()
        set_accessible_name(self, "Current speaker")
        self._appearance = appearance
        self.has_caption = has_caption
        self.headline = STARTING
        appearance.changed.connect(self.update)

    def set_headline(self, headline: Headline) -> None:
        if headline != self.headline:
            self.headline = headline
            self.setAccessibleDescription(f"{headline.title}. {headline.caption}")
            self.update()

    def paintEvent(self, _event: QPaintEvent) -> None:
        headline = self.headline
        fill_color, text_color = self._get_colors()
        card = QRectF(self.rect()).adjusted(2, 2, -2, -2)
        text_area = card.adjusted(24, 0, -24, 0)
        # Small banners need a relatively large caption to be legible.
        caption_px = max(14, min(card.height() * 0.13, 40), card.height() * 0.055)
        caption_px = min(caption_px, card.width() / 30)
        caption_height = caption_px * 1.7 if headline.caption and self.has_caption else 0

        title = headline.title
        title_px = min((card.height() - caption_height) * 0.66, card.width() / 5)
        if not headline.label.is_attributed:
            title_px *= 0.62
        title_width = QFontMetricsF(create_font(title_px, bold=True)).horizontalAdvance(title)
        title_px *= max(0.3, min(1, 0.98 * text_area.width() / title_width))
        title_height = title_px * _LINE_HEIGHT
        top = card.center().y() - (title_height + caption_height) / 2

        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setBrush(fill_color)
            outline_style = _OUTLINE_BY_KIND.get(headline.kind, Qt.PenStyle.NoPen)
            painter.setPen(QPen(text_color, 3, outline_style))
            painter.drawRoundedRect(card, 12, 12)
            painter.setFont(create_font(title_px, bold=headline.kind not in _MUTED_KINDS))
            rect = QRectF(text_area.left(), top, text_area.width(), title_height)
            draw_text(painter, rect, title, text_color, CENTER)
            if caption_height:
                painter.setFont(create_font(caption_px))
                rect = QRectF(rect.left(), rect.bottom(), rect.width(), caption_height)
                self._paint_caption(painter, rect, text_color)

    def _get_colors(self) -> tuple[QColor, QColor]:
        """Return the fill color and the text color."""
        headline = self.headline
        theme = self._appearance.theme
        fill_color = self._appearance.get_label_color(headline.label)
        if not headline.label.is_attributed:
            is_muted = headline.is_dimmed or headline.kind in _MUTED_KINDS
            return fill_color, QColor(theme.muted if is_muted else theme.text)
        text_color = self._appearance.get_text_color(headline.label)
        if not headline.is_dimmed:
            return fill_color, text_color
        if headline.label.speaker_id:
            return (
                blend_colors(fill_color, theme.muted, _DIMMING_FRACTION),
                blend_colors(text_color, fill_color, _DIMMING_FRACTION / 2),
            )
        return blend_colors(fill_color, theme.window, _DIMMING_FRACTION), QColor(theme.muted)

    def _paint_caption(self, painter: QPainter, rect: QRectF, color: QColor) -> None:
        caption = self.headline.caption
        level = self.headline.sureness_level
        if not level:
            draw_text(painter, rect, caption, color, CENTER)
            return
        spacing = rect.height() * 0.66
        painter.setPen(QPen(color, spacing / 11))
        for index in range(_MAX_SURENESS_LEVEL):
            painter.setBrush(color if index < level else Qt.BrushStyle.NoBrush)
            x = rect.center().x() + (index - _MAX_SURENESS_LEVEL + 0.2) * spacing
            painter.drawEllipse(QPointF(x, rect.center().y()), spacing / 3, spacing / 3)
        draw_text(painter, rect.adjusted(rect.width() / 2, 0, 0, 0), caption, color)
