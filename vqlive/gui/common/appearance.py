"""The light and dark themes, and the colors of speakers."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QGuiApplication, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from vqlive.diarization.labels import Label

THEME_NAMES = ("system", "light", "dark")
_MIN_FONT_PX = 8


@dataclass(frozen=True)
class Theme:
    """Colors in hexadecimal.

    Attributes:
        speakers: Okabe and Ito's colorblind-safe hues, shaded for the background. They are used
            for nothing but enrolled speakers.
        guests: Paler colors, on which `text` is legible.
        error_kinds: For missed speech, missed overlap, false alarms and confusion.
        spectrogram: The stops of a color map, from the lowest level to the highest.
    """

    window: str
    card: str
    control: str
    line: str
    text: str
    muted: str
    accent: str
    warning: str
    success: str
    error: str
    speakers: tuple[str, ...]
    guests: tuple[str, ...]
    error_kinds: tuple[str, str, str, str]
    spectrogram: tuple[str, ...]


LIGHT = Theme(
    window="#eef0f4",
    card="#ffffff",
    control="#ffffff",
    line="#cfd4dc",
    text="#171b22",
    muted="#586170",
    accent="#1f63d6",
    warning="#fdf0cd",
    success="#dcf3e3",
    error="#d1242f",
    speakers=(
        "#0f78b5", "#b27300", "#00805e", "#b04f88", "#4a3fb5", "#c44a00", "#757000", "#4d5560",
    ),
    guests=(
        "#f6b9bd", "#b5dfa0", "#cfc0f6", "#9bdde6", "#f0dc8c", "#f9c79d", "#b4c8f5", "#d6c8bc",
    ),
    error_kinds=("#1f63d6", "#7a4fc9", "#a86400", "#d1242f"),
    spectrogram=("#ffffff", "#d5e3f1", "#7fa6d1", "#3a559b", "#14163f"),
)  # fmt: skip
DARK = Theme(
    window="#101318",
    card="#1a1e26",
    control="#262c37",
    line="#394150",
    text="#eceff4",
    muted="#9ea8b7",
    accent="#3574e0",
    warning="#4a3a12",
    success="#173d29",
    error="#ff5c5c",
    speakers=(
        "#56b4e9", "#e69f00", "#2ec29a", "#e08fbe", "#a29bf7", "#f2742b", "#f0e442", "#c8cdd4",
    ),
    guests=(
        "#7f3b47", "#3d6a32", "#57448f", "#1f666f", "#6f601c", "#84491f", "#364f8c", "#5f5148",
    ),
    error_kinds=("#6aa5ff", "#b79cf5", "#e8b04a", "#ff6b6b"),
    spectrogram=("#0b0d14", "#2b1a5e", "#8a2a80", "#ef6a5a", "#fdf0b8"),
)  # fmt: skip

_STYLE_SHEET = """
QPushButton, QToolButton {{ background: {control}; border: 1px solid {line}; border-radius: 6px;
    padding: 6px 12px; }}
QPushButton:hover, QToolButton:hover {{ border-color: {muted}; }}
QPushButton:pressed, QToolButton:pressed, QToolButton:checked {{ background: {line}; }}
QPushButton[primary="true"], QToolButton[primary="true"] {{ background: {accent};
    border-color: {accent}; color: white; font-weight: bold; }}
QPushButton:focus, QToolButton:focus {{ border: 2px solid {text}; padding: 5px 11px; }}
QPushButton:disabled, QToolButton:disabled {{ background: {window}; border-color: {line};
    color: {muted}; }}
QLineEdit {{ border: 1px solid {line}; border-radius: 6px; padding: 6px; }}
QLineEdit:focus {{ border-color: {accent}; }}
QProgressBar {{ background: {card}; border: 1px solid {line}; border-radius: 6px;
    max-height: 10px; }}
QProgressBar::chunk {{ background: {accent}; border-radius: 5px; }}
QCheckBox::indicator:unchecked {{ border: 1px solid {muted}; border-radius: 3px; }}
QRadioButton::indicator {{ width: 10px; height: 10px; border: 2px solid {muted};
    border-radius: 7px; }}
QRadioButton::indicator:checked {{ background: {accent}; border-color: {text}; }}
QTabWidget::pane {{ border: none; }}
QTabBar::tab {{ padding: 5px 14px; color: {muted}; border-bottom: 2px solid transparent; }}
QTabBar::tab:selected {{ color: {text}; border-color: {accent}; }}
QTabBar::tab:selected:focus {{ border-color: {text}; }}
QSplitter::handle {{ background: transparent; }}
QTreeView {{ border: 1px solid {line}; }}
QHeaderView::section {{ background: {card}; color: {muted}; border: none; padding: 4px 8px; }}
QTreeView::item {{ padding: 4px; }}
QDialogButtonBox {{ dialogbuttonbox-buttons-have-icons: 0; }}
/* Qt's own file dialog has buttons of a fixed size, and black arrow icons. */
QFileDialog QToolButton, QFileDialog QToolButton:focus {{ padding: 0; }}
QFileDialog #backButton {{ qproperty-arrowType: LeftArrow; }}
QFileDialog #forwardButton {{ qproperty-arrowType: RightArrow; }}
QFileDialog #toParentButton {{ qproperty-arrowType: UpArrow; }}
QToolButton[role="disclosure"] {{ background: transparent; border: 2px solid transparent;
    padding: 1px 0; }}
QToolButton[role="disclosure"]:focus {{ border-color: {text}; }}
[role="card"] {{ background: {card}; }}
[role="passage"] {{ background: {card}; border-radius: 10px; padding: 16px; font-size: 14pt; }}
[role="warning"], [role="success"], [role="info"] {{ border-radius: 6px; padding: 2px 12px; }}
[role="warning"] {{ background: {warning}; }}
[role="success"] {{ background: {success}; }}
[role="info"] {{ background: {card}; }}
[role="readout"] {{ background: {control}; border: 1px solid {line}; padding: 6px; }}
LinkLabel {{ border-radius: 6px; padding: 2px 12px; }}
LinkLabel:focus {{ background: {line}; }}
[role="muted"] {{ color: {muted}; }}
[role="heading"] {{ font-weight: bold; }}
"""


class Appearance(QObject):
    """Applies the current theme to the application's windows.

    Attributes:
        revision: Increases with every change of a color, to invalidate cached drawings.
    """

    changed = Signal()

    def __init__(self, window: QWidget, theme_name: str) -> None:
        super().__init__(window)
        self.revision = 0
        self._windows = [window]
        self._color_index_by_id: dict[int, int] = {}
        if QApplication.style().name() != "fusion":
            QApplication.setStyle("fusion")
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply_theme)
        self.set_theme(theme_name)

    def set_theme(self, name: str) -> None:
        self.theme_name = name if name in THEME_NAMES else "system"
        self._apply_theme()

    def add_window(self, window: QWidget) -> None:
        """Style a window that has no parent to inherit from."""
        self._windows.append(window)
        self._apply_style_sheet(window)

    def assign_colors(self, speaker_ids: Sequence[int]) -> None:
        """Assign colors in order of enrollment, so that a new speaker or a rename changes none."""
        color_count = len(LIGHT.speakers)
        self._color_index_by_id = {}
        unused_indices: set[int] = set()
        for speaker_id in sorted(speaker_ids):
            unused_indices = unused_indices or set(range(color_count))
            # The first unused color, counting cyclically from the one that the id implies.
            index = min(unused_indices, key=lambda index: (index + 1 - speaker_id) % color_count)
            self._color_index_by_id[speaker_id] = index
            unused_indices.remove(index)
        self._notify_change()

    def get_speaker_color(self, speaker_id: int) -> QColor:
        index = self._color_index_by_id.get(speaker_id)
        return QColor(self.theme.line if index is None else self.theme.speakers[index])

    def get_label_color(self, label: Label) -> QColor:
        theme = self.theme
        if label.speaker_id:
            return self.get_speaker_color(label.speaker_id)
        if label.guest:
            return QColor(theme.guests[(label.guest - 1) % len(theme.guests)])
        color_by_state = {"silence": theme.card, "listening": theme.window, "unknown": theme.line}
        return QColor(color_by_state[label.state])

    def get_line_color(self, label: Label) -> QColor:
        """Return a color for thin lines and text. A guest's own is too faint for those."""
        color = self.get_label_color(label)
        if label.speaker_id or not label.guest:
            return color
        lightness = 0.68 if self.theme is DARK else 0.4
        return QColor.fromHslF(color.hslHueF(), color.hslSaturationF(), lightness)

    def get_text_color(self, label: Label) -> QColor:
        """Return the color for text that is drawn on the label's color."""
        has_speaker_color = label.speaker_id in self._color_index_by_id
        return QColor(self.theme.card if has_speaker_color else self.theme.text)

    def _notify_change(self) -> None:
        self.revision += 1
        self.changed.emit()

    def _apply_style_sheet(self, window: QWidget) -> None:
        window.setStyleSheet(_STYLE_SHEET.format(**vars(self.theme)))

    def _apply_theme(self) -> None:
        is_system_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        is_dark = is_system_dark if self.theme_name == "system" else self.theme_name == "dark"
        self.theme = DARK if is_dark else LIGHT
        QApplication.setPalette(_create_palette(self.theme))
        for window in self._windows:
            self._apply_style_sheet(window)
        self._notify_change()


def _create_palette(theme: Theme) -> QPalette:
    roles = QPalette.ColorRole
    text_roles = (roles.Text, roles.WindowText, roles.ButtonText)
    color_by_role = {
        **dict.fromkeys(text_roles, theme.text),
        roles.ToolTipText: theme.text,
        roles.Base: theme.card,
        roles.ToolTipBase: theme.card,
        roles.PlaceholderText: theme.muted,
        roles.Highlight: theme.accent,
        roles.Accent: theme.accent,
        roles.Link: blend_colors(theme.accent, theme.text, 0.35).name(),
        roles.HighlightedText: "white",
    }
    palette = QPalette(QColor(theme.control), QColor(theme.window))
    for role, color in color_by_role.items():
        palette.setColor(role, QColor(color))
    for role in text_roles:
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(theme.muted))
    return palette


def create_font(size_px: float, *, bold: bool = False) -> QFont:
    font = QGuiApplication.font()
    font.setPixelSize(max(_MIN_FONT_PX, round(size_px)))
    font.setBold(bold)
    return font


def blend_colors(first: QColor | str, second: QColor | str, fraction: float) -> QColor:
    """Interpolate from `first`, at a `fraction` of 0, to `second`, at 1."""
    channels = zip(QColor(first).getRgbF(), QColor(second).getRgbF(), strict=True)  # type: ignore[call-overload]
    return QColor.fromRgbF(*(start + fraction * (end - start) for start, end in channels))
