"""A bar that offers to install the models of the `neural` preset, in the background."""

import threading
from collections.abc import Callable, Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QProgressBar, QWidget

from vqlive.errors import ModelError
from vqlive.gui.common.dialogs import select_files
from vqlive.gui.common.link_label import LinkLabel
from vqlive.gui.common.messages import format_error, format_sentence
from vqlive.gui.common.widgets import (
    create_button,
    create_column,
    create_label,
    create_row,
    set_accessible_name,
    set_role,
)
from vqlive.gui.controller import Controller
from vqlive.models.download import CAM_PLUS_PLUS, DOWNLOAD_BYTES, download_encoder, use_encoder
from vqlive.models.hub import get_hub_name
from vqlive.scoring.pipeline import get_default_preset
from vqlive.system.paths import get_segmentation_path

_OFFER_TEXT = (
    "Recommended: download the neural preset for much better accuracy "
    f"({DOWNLOAD_BYTES / 10**6:.0f} MB, from {get_hub_name()}). Your audio stays on this computer."
)
_LINK_TEXT = "download the model file"
_MANUAL_DOWNLOAD_TEXT = (
    f"Try again, or {_LINK_TEXT} in your browser, then click “Use a file…” and choose it."
)
_DECLINED_KEY = "encoder_declined"
_SEGMENTATION_HINT = (
    "Its optional segmentation model is missing, so a file's turns are less accurate. "
    "“vqlive model download” adds it"
)


class EncoderOffer(QWidget):
    """It is shown at every start, until the user accepts or declines it."""

    _progress_changed = Signal(int)  # in bytes, from the download's thread

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self._cancel_event = threading.Event()
        self._is_installing = False

        self.label = create_label(_OFFER_TEXT, "info", wrap=True)
        self.label.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 8)
        self.link_label = LinkLabel()
        self._progress_bar = QProgressBar(textVisible=False, maximum=DOWNLOAD_BYTES)
        set_accessible_name(self._progress_bar, "Download progress")
        self._download_button = create_button("Download", self._download, primary=True)
        self._file_button = create_button("Use a file…", self._select_file)
        self._cancel_button = create_button("Not now", self._cancel_or_decline)
        buttons = (self._download_button, self._file_button, self._cancel_button)
        layout = create_row(self.label, self._progress_bar, *buttons)
        layout.setStretch(0, 1)
        self.setLayout(create_column(layout, self.link_label))
        self.link_label.hide()

        self._progress_changed.connect(self._progress_bar.setValue)
        controller.closing.connect(self._cancel)
        self._set_state(is_installing=False)
        if get_default_preset() == "neural" or controller.preferences.get(_DECLINED_KEY, False):
            self.hide()

    def show_and_focus(self) -> None:
        self.show()
        self._download_button.setFocus()

    def _cancel(self) -> None:
        self._cancel_event.set()

    def _cancel_or_decline(self) -> None:
        if self._is_installing:
            self._cancel()
        else:
            self._controller.preferences.set(_DECLINED_KEY, True)
            self.hide()
        self._set_state(is_installing=False)

    def _download(self) -> None:
        def download(cancel_event: threading.Event) -> None:
            download_encoder(CAM_PLUS_PLUS, self._progress_changed.emit, cancel_event)

        self.link_label.hide()
        self._install(download, self._show_download_error)

    def _select_file(self) -> None:
        def install_file(files: Sequence[str]) -> None:
            self._install(
                lambda cancel_event: use_encoder(files[0], cancel_event), self._show_error
            )

        select_files(self, "Open a speaker model", install_file, name_filter="ONNX models (*.onnx)")

    def _install(
        self, install: Callable[[threading.Event], None], on_error: Callable[[Exception], None]
    ) -> None:
        def handle_success(_result: None) -> None:
            self._set_state(is_installing=False)
            self.hide()
            self._controller.select_preset("neural")
            message = "The neural preset is installed and selected"
            if get_segmentation_path().exists():
                self._controller.message_posted.emit(message, "success")
            else:
                self._controller.message_posted.emit(f"{message}. {_SEGMENTATION_HINT}", "warning")

        def handle_error(error: Exception) -> None:
            if not cancel_event.is_set():
                on_error(error)

        cancel_event = self._cancel_event = threading.Event()
        self._progress_bar.setValue(0)
        self._set_state(is_installing=True)
        self._controller.tasks.run(
            self, lambda: install(cancel_event), handle_success, handle_error, queue="detached"
        )

    def _show_error(self, error: Exception) -> None:
        self._set_state(is_installing=False, error_message=format_error(error))

    def _show_download_error(self, error: Exception) -> None:
        if not isinstance(error, ModelError):  # such as a full disk, which the link would not solve
            self._show_error(error)
            return
        # Without a cause, the transfer succeeded and the file failed validation.
        cause = error.__cause__ or "the file is damaged"
        reason = getattr(cause, "reason", cause)  # urllib's errors wrap the reason
        message = f"Could not download the model from {get_hub_name()} ({reason})"
        self._set_state(is_installing=False, error_message=message)
        self.link_label.set_link(_MANUAL_DOWNLOAD_TEXT, _LINK_TEXT, CAM_PLUS_PLUS.url)
        self.link_label.show()

    def _set_state(self, *, is_installing: bool, error_message: str = "") -> None:
        self._is_installing = is_installing
        self._progress_bar.setVisible(is_installing)
        self._download_button.setVisible(not is_installing)
        self._file_button.setVisible(not is_installing)
        self._cancel_button.setText("Cancel" if is_installing else "Not now")
        self._cancel_button.setAccessibleName(self._cancel_button.text())
        self.label.setText(format_sentence(error_message) or _OFFER_TEXT)
        set_role(self.label, "warning" if error_message else "info")
