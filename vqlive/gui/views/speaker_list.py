"""The list of enrolled speakers and guests, with their scores and talk times."""

from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelectionModel,
    QModelIndex,
    QObject,
    QPersistentModelIndex,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QShowEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeView,
)

from vqlive.diarization.labels import Label
from vqlive.formats.text import format_time
from vqlive.gui.common.appearance import Appearance, create_font
from vqlive.gui.common.widgets import CENTER, LEFT, RIGHT, draw_text, set_accessible_name
from vqlive.viewmodel.snapshot import NUMBER_KEY_COUNT, Snapshot, SpeakerRow

ModelIndex = QModelIndex | QPersistentModelIndex

_ROOT = QModelIndex()
_HEADINGS = ("Speaker", "Score", "Talk")
ACTIVATION_KEYS = (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space)
# In pixels, at a scale of 1.
_ROW_HEIGHT = 34
_MARGIN = 8
_CHIP_SIZE = 18
_NUMBER_COLUMN_WIDTH = 52


def _format_cells(row: SpeakerRow) -> tuple[str, str, str]:
    score = "" if row.score is None else f"{row.score:.2f}"
    return row.name, score, format_time(row.talk_s, show_tenths=False)


class SpeakerTableModel(QAbstractTableModel):
    """Presents a snapshot's rows. Guests come last, or first if they would be far down the list."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: list[SpeakerRow] = []

    def set_snapshot(self, snapshot: Snapshot) -> None:
        """Update the rows without a model reset, which would lose the scroll position."""
        rows = [*snapshot.speakers, *snapshot.guests]
        if len(snapshot.speakers) > NUMBER_KEY_COUNT:
            rows = [*snapshot.guests, *snapshot.speakers]
        old_count = len(self.rows)
        if len(rows) > old_count:
            self.beginInsertRows(_ROOT, old_count, len(rows) - 1)
            self.rows = rows
            self.endInsertRows()
        elif len(rows) < old_count:
            self.beginRemoveRows(_ROOT, len(rows), old_count - 1)
            self.rows = rows
            self.endRemoveRows()
        else:
            self.rows = rows
        if rows:
            self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, len(_HEADINGS) - 1))

    def rowCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, _parent: ModelIndex = _ROOT) -> int:
        return len(_HEADINGS)

    def headerData(self, section: int, _orientation: Qt.Orientation, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.TextAlignmentRole:
            return RIGHT if section else LEFT
        return _HEADINGS[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        if role == Qt.ItemDataRole.DisplayRole:
            return _format_cells(self.rows[index.row()])[index.column()]
        return None


class _RowHeightDelegate(QStyledItemDelegate):
    height = _ROW_HEIGHT

    def sizeHint(self, _option: QStyleOptionViewItem, _index: ModelIndex) -> QSize:
        return QSize(0, self.height)


class SpeakerList(QTreeView):
    """The best match has the longest bar. A bar that passes its tick is within the threshold."""

    row_clicked = Signal(SpeakerRow)
    row_activated = Signal(SpeakerRow)  # by a double click, Enter or Space
    row_dropped = Signal(SpeakerRow, SpeakerRow)  # the first was dragged onto the second

    def __init__(self, appearance: Appearance) -> None:
        super().__init__(rootIsDecorated=False, uniformRowHeights=True)
        set_accessible_name(
            self,
            "Speakers",
            "A longer bar, or a lower score, is a better match. Click a guest to name them. "
            "Drag one speaker onto another to merge them",
        )
        self.setMinimumSize(230, 3 * _ROW_HEIGHT)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._appearance = appearance
        self._snapshot: Snapshot | None = None
        self._clicked_label: Label | None = None
        self._pressed_row: SpeakerRow | None = None
        self._drop_row: SpeakerRow | None = None
        self._model = SpeakerTableModel(self)
        self._delegate = _RowHeightDelegate(self)
        self.setModel(self._model)
        self.setItemDelegate(self._delegate)
        self.header().setStretchLastSection(False)
        self.header().setSectionsMovable(False)
        self.header().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.set_scale(1)
        appearance.changed.connect(self.viewport().update)

    def set_scale(self, scale: float) -> None:
        self.scale = scale
        self._delegate.height = round(_ROW_HEIGHT * scale)
        self.header().setStyleSheet(f"font-size: {round(12 * scale)}px")
        for column in (1, 2):
            self.setColumnWidth(column, round(_NUMBER_COLUMN_WIDTH * scale))
        self.doItemsLayout()

    def set_snapshot(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        if self.isVisible():
            self._update_model(snapshot)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._snapshot:
            self._update_model(self._snapshot)

    def get_current_row(self) -> SpeakerRow | None:
        index = self.currentIndex()
        return self._model.rows[index.row()] if index.isValid() else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        row = self._find_row(event) if event.button() == Qt.MouseButton.LeftButton else None
        self._pressed_row = row
        self._clicked_label = row.label if row else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed_row:
            row = self._find_row(event)
            is_over_other_row = row is not None and row.label != self._pressed_row.label
            self._set_drop_row(row if is_over_other_row else None)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        super().mouseReleaseEvent(event)
        pressed_row = self._pressed_row
        drop_row = self._drop_row
        self._pressed_row = None
        self._set_drop_row(None)
        if pressed_row and drop_row:
            self.row_dropped.emit(pressed_row, drop_row)
        elif pressed_row and self._find_row(event):
            self.row_clicked.emit(pressed_row)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        row = self._find_row(event)
        if row and row.label == self._clicked_label:  # the rows may move between the two clicks
            self.row_activated.emit(row)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        row = self.get_current_row()
        if event.key() in ACTIVATION_KEYS and row:
            self.row_activated.emit(row)
        else:
            super().keyPressEvent(event)

    def drawRow(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        """Paint a whole row at once, since its bar spans all the columns."""
        rect = QRectF(0, option.rect.top(), self.viewport().width(), option.rect.height())
        painter.save()
        if index.row() == self.currentIndex().row():
            painter.fillRect(rect, QColor(self._appearance.theme.line))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(rect.topLeft())
        painter.scale(self.scale, self.scale)
        content_rect = QRectF(_MARGIN, 0, rect.width() / self.scale - 2 * _MARGIN, _ROW_HEIGHT)
        row = self._model.rows[index.row()]
        if self._drop_row and row.label == self._drop_row.label:
            self._paint_drop_hint(painter, content_rect, row)
        else:
            self._paint_row(painter, content_rect, row)
        painter.restore()

    def _update_model(self, snapshot: Snapshot) -> None:
        """Show `snapshot`, and keep the selection on the same speaker if the rows are reordered."""
        current_row = self.get_current_row()
        self._model.set_snapshot(snapshot)
        if current_row is None:
            return
        label = current_row.label
        labels = [row.label for row in self._model.rows]
        new_index = self._model.index(labels.index(label), 0) if label in labels else _ROOT
        if new_index.row() != self.currentIndex().row():
            flags = QItemSelectionModel.SelectionFlag
            self.setAutoScroll(False)
            self.selectionModel().setCurrentIndex(new_index, flags.ClearAndSelect | flags.Rows)
            self.setAutoScroll(True)

    def _find_row(self, event: QMouseEvent) -> SpeakerRow | None:
        index = self.indexAt(event.position().toPoint())
        return self._model.rows[index.row()] if index.isValid() else None

    def _set_drop_row(self, row: SpeakerRow | None) -> None:
        self._drop_row = row
        self.viewport().setCursor(
            Qt.CursorShape.DragMoveCursor if row else Qt.CursorShape.ArrowCursor
        )
        self.viewport().update()

    def _paint_drop_hint(self, painter: QPainter, rect: QRectF, row: SpeakerRow) -> None:
        painter.fillRect(rect, QColor(self._appearance.theme.accent))
        painter.setFont(create_font(13, bold=True))
        draw_text(painter, rect, f"Merge with {row.name}", "white", CENTER)

    def _paint_row(self, painter: QPainter, rect: QRectF, row: SpeakerRow) -> None:
        assert self._snapshot
        theme = self._appearance.theme
        has_bar = row.label.speaker_id is not None or row.label in self._snapshot.plotted_labels

        chip = QRectF(rect.left(), rect.center().y() - _CHIP_SIZE / 2, _CHIP_SIZE, _CHIP_SIZE)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(self._appearance.get_label_color(row.label))
        painter.drawRoundedRect(chip, 4, 4)
        painter.setFont(create_font(12, bold=True))
        chip_text = str(row.number_key or "") if row.label.is_named else "?"
        draw_text(painter, chip, chip_text, self._appearance.get_text_color(row.label), CENTER)

        text_rect = rect.adjusted(_CHIP_SIZE + _MARGIN, 0, 0, -8 if has_bar else 0)
        name, score, talk_time = _format_cells(row)
        painter.setFont(create_font(13, bold=row.label == self._snapshot.current.label))
        name_rect = text_rect.adjusted(0, 0, _MARGIN * 2 - 2 * _NUMBER_COLUMN_WIDTH, 0)
        draw_text(painter, name_rect, name, theme.text)
        score_rect = text_rect.adjusted(0, 0, -_NUMBER_COLUMN_WIDTH, 0)
        draw_text(painter, score_rect, score, theme.muted, RIGHT)
        draw_text(painter, text_rect, talk_time, theme.muted, RIGHT)
        if has_bar:
            bar = QRectF(text_rect.left(), text_rect.center().y() + 9, text_rect.width(), 4)
            self._paint_score_bar(painter, bar, row, self._snapshot)

    def _paint_score_bar(
        self, painter: QPainter, bar: QRectF, row: SpeakerRow, snapshot: Snapshot
    ) -> None:
        theme = self._appearance.theme
        painter.fillRect(bar, QColor(theme.window))
        if row.score is None:
            return
        low, high = snapshot.score_range

        def compute_length(score: float) -> float:
            return min(max((high - score) / (high - low), 0.01), 1) * bar.width()

        filled_rect = QRectF(bar.left(), bar.top(), compute_length(row.score), bar.height())
        painter.fillRect(filled_rect, self._appearance.get_line_color(row.label))
        if snapshot.threshold:
            x = bar.left() + compute_length(snapshot.threshold)
            painter.fillRect(QRectF(x - 1, bar.top() - 2, 2, 8), QColor(theme.text))
