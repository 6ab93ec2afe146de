"""A sentence with one link, which opens in the browser."""

from html import escape

from PySide6.QtCore import QEvent, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QKeyEvent
from PySide6.QtWidgets import QLabel


class LinkLabel(QLabel):
    """A click opens the link, and so does Enter while the label has the focus."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText, wordWrap=True)
        self._url = QUrl()
        self.linkActivated.connect(self._open_url)

    def set_link(self, text: str, link_text: str, url: str) -> None:
        """`link_text` is the part of the plain `text` that links to `url`."""
        self._url = QUrl(url)
        before, _, after = map(escape, text.partition(link_text))
        self.setText(f'{before}<a href="{escape(url)}">{escape(link_text)}</a>{after}')
        self.setAccessibleName(text)
        self.setToolTip(url)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.PaletteChange:
            # Qt takes the link's color from the palette only as it parses the text.
            html = self.text()
            self.clear()
            self.setText(html)
        elif isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            if event.type() == QEvent.Type.KeyPress:
                self._open_url()
            event.accept()  # for a `ShortcutOverride`, this suppresses the window's shortcut
            return True
        return super().event(event)

    def _open_url(self) -> None:
        QDesktopServices.openUrl(self._url)
