"""Message boxes and file dialogs. They return at once, and report through callbacks."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QDialog,
    QFileDialog,
    QHeaderView,
    QMessageBox,
    QWidget,
)

from vqlive.errors import StoreError
from vqlive.gui.common.messages import format_error, format_sentence
from vqlive.system.atomic_write import validate_replaceable

AUDIO_FILTER = (
    "Audio and video (*.wav *.mp3 *.m4a *.flac *.ogg *.oga *.opus *.aac *.aif *.aiff *.amr *.caf "
    "*.wma *.3gp *.avi *.m4v *.mka *.mkv *.mov *.mp4 *.webm *.wmv)"
)
_ALL_FILES_FILTER = "All files (*)"
_FILE_TYPE_BY_SUFFIX = {
    ".jsonl": "JSON lines",
    ".srt": "SRT subtitles",
    ".txt": "Text files",
    ".vqlive": "vqlive files",
    ".vtt": "WebVTT subtitles",
}
_FILE_DIALOG_SIZE = QSize(760, 480)


def open_dialog(dialog: QDialog) -> None:
    """Open a modal dialog without a nested event loop, so that the plots behind it keep moving."""
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.open()


def ask_question(
    parent: QWidget,
    text: str,
    callbacks: Mapping[str, Callable[[], object]],
    default: str = "",
    *,
    destructive: str = "",
) -> None:
    """Show Cancel and a button for each key of `callbacks`; or only OK, if there are none.

    `default` is the text of the default button, which is otherwise Cancel. `destructive` is the
    text of a button such as "Don't save", which each platform sets apart from the others.
    """

    def run_callback(button: QAbstractButton) -> None:
        if button.objectName() in callbacks:
            callbacks[button.objectName()]()

    box = QMessageBox(parent, textFormat=Qt.TextFormat.PlainText)
    box.setWindowTitle("vqlive")
    box.setText(text)
    standard_buttons = QMessageBox.StandardButton
    box.setDefaultButton(
        box.addButton(standard_buttons.Cancel if callbacks else standard_buttons.Ok)
    )
    roles = QMessageBox.ButtonRole
    for button_text in callbacks:
        role = roles.DestructiveRole if button_text == destructive else roles.AcceptRole
        button = box.addButton(button_text, role)
        button.setObjectName(button_text)
        if button_text == default:
            box.setDefaultButton(button)
    box.buttonClicked.connect(run_callback)
    open_dialog(box)


def show_error(parent: QWidget, error: Exception) -> None:
    ask_question(parent, format_sentence(format_error(error)), {})


def select_files(
    parent: QWidget,
    title: str,
    on_selected: Callable[[Sequence[str]], object],
    *,
    multiple: bool = False,
    name_filter: str = AUDIO_FILTER,
) -> None:
    """Ask for existing files. `name_filter` is in Qt's format, such as "Labels (*.rttm *.txt)"."""
    dialog = _create_file_dialog(parent, title)
    dialog.setNameFilters([name_filter, _ALL_FILES_FILTER])
    # The patterns of `AUDIO_FILTER` are wider than the dialog.
    dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
    modes = QFileDialog.FileMode
    dialog.setFileMode(modes.ExistingFiles if multiple else modes.ExistingFile)
    dialog.filesSelected.connect(on_selected)
    open_dialog(dialog)


def select_output_path(
    parent: QWidget,
    title: str,
    suggested_name: str,
    protected_paths: Mapping[str, Path],
    on_selected: Callable[[Path], object],
) -> None:
    """Ask for a path to write to. Replacing a file needs confirmation, or is refused."""
    default_suffix = "." + suggested_name.rpartition(".")[2]

    def validate_selection(file: str) -> None:
        # Not `setDefaultSuffix`: a native dialog would confirm the name without the suffix.
        path = Path(file if Path(file).suffix else file + default_suffix)
        try:
            validate_replaceable(path, protected_paths)
        except StoreError as error:
            show_error(parent, error)
            return
        if path != Path(file) and path.exists():
            question = f"{path} already exists. Do you want to replace it?"
            ask_question(parent, question, {"Replace": lambda: on_selected(path)})
        else:
            on_selected(path)

    file_type = _FILE_TYPE_BY_SUFFIX.get(default_suffix, f"{default_suffix[1:].upper()} files")
    dialog = _create_file_dialog(parent, title)
    dialog.setNameFilters([f"{file_type} (*{default_suffix})", _ALL_FILES_FILTER])
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.selectFile(suggested_name)
    dialog.fileSelected.connect(validate_selection)
    open_dialog(dialog)


def select_directory(parent: QWidget, title: str, on_selected: Callable[[Path], object]) -> None:
    dialog = _create_file_dialog(parent, title)
    dialog.setFileMode(QFileDialog.FileMode.Directory)
    dialog.setOption(QFileDialog.Option.ShowDirsOnly)
    dialog.fileSelected.connect(lambda directory: on_selected(Path(directory)))
    open_dialog(dialog)


def get_dropped_files(event: QDropEvent) -> list[str]:
    return [url.toLocalFile() for url in event.mimeData().urls() if url.isLocalFile()]


def _create_file_dialog(parent: QWidget, title: str) -> QFileDialog:
    dialog = QFileDialog(parent, title)
    dialog.resize(_FILE_DIALOG_SIZE)
    for header in dialog.findChildren(QHeaderView):  # a native dialog has none
        header.setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    return dialog
