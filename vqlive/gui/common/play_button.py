"""A button that plays audio."""

from collections.abc import Callable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QPushButton

from vqlive.audio.playback import Player, Playhead
from vqlive.gui.common.widgets import set_accessible_name
from vqlive.units import RATE_HZ, Floats

_OUTPUT_LATENCY_MS = 200


class PlayButton(QPushButton):
    """A click calls `request_audio`, which should then call `play`. A second click stops."""

    def __init__(self, text: str, request_audio: Callable[[], object]) -> None:
        super().__init__(text, autoDefault=False)
        set_accessible_name(self, text)
        self._request_audio = request_audio
        self._player: Player | None = None
        self._stop_timer = QTimer(self, singleShot=True)
        self._stop_timer.timeout.connect(self.stop)
        self.clicked.connect(self._toggle)

    def play(self, samples: Floats) -> None:
        self.stop()
        if self.isVisible():
            self._player = Player(lambda start, stop: samples[start:stop], Playhead())
            self._stop_timer.start(round(1000 * len(samples) / RATE_HZ) + _OUTPUT_LATENCY_MS)
            self.setText("Stop playing")

    def stop(self) -> None:
        if self._player:
            self._player.close(timeout_s=0)
        self._player = None
        self._stop_timer.stop()
        self.setText(self.accessibleName())

    def hideEvent(self, _event: QHideEvent) -> None:
        self.stop()

    def _toggle(self) -> None:
        if self._player:
            self.stop()
        else:
            self._request_audio()
