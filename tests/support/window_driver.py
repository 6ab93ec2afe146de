"""Operates the real main window through simulated keyboard and mouse input."""

import threading

import numpy as np
from PySide6.QtCore import QEvent, QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import (
    QAction,
    QContextMenuEvent,
    QDragEnterEvent,
    QDropEvent,
    QKeySequence,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
    QMessageBox,
)

from support.audio import create_silence
from support.waiting import run_event_loop, run_event_loop_until
from vqlive import Database
from vqlive.gui.controller import Controller
from vqlive.gui.main.window import MainWindow
from vqlive.units import RATE_HZ, UPDATE_S

# Times in the demo conversation: late in the first turn of a speaker, and late in a long pause.
LINDA_S = 4
JOHN_S = 11
UNENROLLED_S = 22
SILENCE_S = 34.5

_LEFT_BUTTON = Qt.MouseButton.LeftButton
_NO_MODIFIER = Qt.KeyboardModifier.NoModifier
_ANGLE_PER_WHEEL_STEP = 120
_DROP_POSITION = QPoint(9, 9)


class WindowDriver:
    """Opens one window at a time. Every wait runs Qt's event loop."""

    wait = staticmethod(run_event_loop)
    wait_until = staticmethod(run_event_loop_until)

    def __init__(self, qtbot):
        self.qtbot = qtbot
        self.controller = None
        self.window = None

    def open(self, file=None, *, demo=False):
        """Return a new window on `file`, the demo or the microphone, with its speakers loaded."""
        self.close()
        self.controller = Controller()
        self.controller.start(demo=demo, file=str(file) if file else None)
        self.window = MainWindow(self.controller)
        with self.qtbot.waitExposed(self.window):
            self.window.show()
        self.activate(self.window)
        self.wait_until(lambda: self.controller.enrolled is not None)
        return self.window

    def open_paused(self, file, time_s):
        self.open(file)
        self.transport.set_running(False)
        self.seek(time_s)
        return self.window

    def open_zoomed_out(self, file):
        """Return a window that is paused at 0 s, with all of `file` visible in the timeline."""
        self.open_paused(file, 0)
        self.press("A")
        return self.window

    def close(self):
        if self.window:
            self.window.close_without_asking()
            self.controller.close()
            self.window.deleteLater()
            self.controller.deleteLater()  # or the garbage collector might, on a worker thread
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        self.window = None

    @property
    def transport(self):
        return self.controller.transport

    @property
    def snapshot(self):
        return self.controller.snapshot

    @property
    def headline(self):
        return self.window.banner.headline

    @property
    def timeline(self):
        return self.controller.timeline

    @property
    def message(self):
        """The text in the status bar."""
        return self.window.status_bar.message.text()

    def get_offline_turns(self):
        return list(self.timeline.tracks["Offline"].get_turns())

    def get_position_s(self):
        return self.transport.get_position() / RATE_HZ

    def get_guest_talk_times(self):
        """Return each listed guest's talk time in seconds, by title."""
        return {guest.name: guest.talk_s for guest in self.snapshot.guests}

    def get_talk_s(self, name):
        """Return an enrolled speaker's talk time, or 0 if the window does not list them yet."""
        return sum(row.talk_s for row in self.snapshot.speakers if row.name == name)

    def get_take_counts(self):
        """Return the number of takes that the default database has for each name."""
        return {speaker.name: len(speaker.takes) for speaker in Database().speakers()}

    def activate(self, widget):
        def try_activating():
            widget.activateWindow()
            # `widget.isActiveWindow` would also be true for a dialog of the active window.
            return QApplication.activeWindow() is widget

        self.wait_until(try_activating)

    def seek(self, time_s):
        """Wait until the replay has been analyzed under the current settings, and then seek."""
        self.wait_until(
            lambda: self.controller.enrolled is not None and self.transport.history.end_index
        )
        self.transport.session.wait_until_finished()
        self.transport.seek(time_s)
        self.transport.poll()

    def play_speech(self, scripted_mic, *segments):
        """Play `segments` and then 1 s of silence, and wait until the window shows the end."""
        samples = np.concatenate((*segments, create_silence(1)))
        end_s = self.get_position_s() + len(samples) / RATE_HZ
        scripted_mic.play(samples)
        self.wait_until(lambda: self.snapshot.result.time_s > end_s - 1.5 * UPDATE_S)
        self.wait_until(lambda: self.snapshot.result.state == "silence")

    def wait_for_database(self):
        """Wait until all edits so far have reached the database."""
        is_done = threading.Event()
        self.controller.call_after_modifications(is_done.set)
        self.wait_until(is_done.is_set)

    def wait_for_edits(self):
        """Wait until all edits so far have reached the database and a replay's results."""
        self.wait_for_database()
        self.seek(self.get_position_s())

    def wait_for_dialog(self, dialog_type):
        self.wait_until(lambda: isinstance(QApplication.activeModalWidget(), dialog_type))
        return QApplication.activeModalWidget()

    def wait_until_closed(self, dialog_type=QDialog):
        self.wait_until(
            lambda: not any(dialog.isVisible() for dialog in self.window.findChildren(dialog_type))
        )

    def click(self, parent, text):
        """Click the button in `parent` that has `text`, once it is visible and enabled."""

        def find_buttons():
            return [
                button
                for button in parent.findChildren(QAbstractButton)
                if button.text().replace("&", "") == text
                and button.isVisible()
                and button.isEnabled()
            ]

        self.wait_until(find_buttons)
        self.qtbot.mouseClick(find_buttons()[0], _LEFT_BUTTON)

    def answer_question(self, button_text):
        """Click a button of the open message box, and return the box's text."""
        box = self.wait_for_dialog(QMessageBox)
        message = box.text()
        assert box.textFormat() == Qt.TextFormat.PlainText
        self.activate(box)  # a click on a box that is not yet active is sometimes lost
        self.click(box, button_text)
        return message

    def trigger_action(self, text):
        (action,) = {
            action for action in self.window.findChildren(QAction) if action.text() == text
        }
        action.trigger()

    def select_file(self, path):
        """Enter `path` in the open file dialog, and accept it."""
        dialog = self.wait_for_dialog(QFileDialog)
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def select_item(self, combo_box, text):
        combo_box.setCurrentText(text)
        combo_box.activated.emit(combo_box.currentIndex())

    def press(self, *keys):
        """Send key combinations such as "Ctrl+Z" through Qt's handling of shortcuts."""
        for key in keys:
            self.transport.poll()
            combination = QKeySequence(key)[0]
            target = QApplication.focusWidget() or self.window
            self.qtbot.keyClick(target, combination.key(), combination.keyboardModifiers())

    def type_line(self, text):
        """Type `text` into the focused widget, and press Return."""
        self.qtbot.keyClicks(QApplication.focusWidget(), text)
        if popup := QApplication.activePopupWidget():  # of a completer, which gets the keys
            self.qtbot.keyClick(popup, Qt.Key.Key_Return)
        else:
            self.press("Return")

    def click_row(self, name, *, double=False, button=_LEFT_BUTTON):
        viewport = self.window.speaker_list.viewport()
        position = self._find_row_center(name)
        self.qtbot.mouseClick(viewport, button, pos=position)
        if double:
            self.qtbot.mouseDClick(viewport, button, pos=position)

    def drag_row(self, source_name, destination_name):
        viewport = self.window.speaker_list.viewport()
        destination = self._find_row_center(destination_name)
        self.qtbot.mousePress(viewport, _LEFT_BUTTON, pos=self._find_row_center(source_name))
        self.qtbot.mouseMove(viewport, destination)
        self.qtbot.mouseRelease(viewport, _LEFT_BUTTON, pos=destination)

    def _find_row_center(self, name):
        """Return the center of a row of the speaker list, once it exists."""
        speaker_list = self.window.speaker_list
        model = speaker_list.model()

        def find_rows():
            return model.match(model.index(0, 0), Qt.ItemDataRole.DisplayRole, name)

        self.wait_until(find_rows)
        speaker_list.scrollTo(find_rows()[0])
        return speaker_list.visualRect(find_rows()[0]).center()

    def get_point(self, area, time_s):
        """Return the point of `time_s` in the timeline view.

        `area` is "spectrogram", "curves" or the title of a track.
        """
        self.transport.poll()
        view = self.window.timeline_view
        layout = view.get_layout()
        rect = layout.tracks.get(area) or getattr(layout, area)
        return QPoint(round(view.time_to_x(time_s)), rect.center().y())

    def click_at(self, area, time_s):
        position = self.get_point(area, time_s)
        self.qtbot.mouseClick(self.window.timeline_view, _LEFT_BUTTON, pos=position)

    def double_click_at(self, area, time_s):
        self.click_at(area, time_s)
        position = self.get_point(area, time_s)
        self.qtbot.mouseDClick(self.window.timeline_view, _LEFT_BUTTON, pos=position)

    def drag(self, area, *times_s):
        """Press at the first of `times_s`, move through the others, and release at the last."""
        view = self.window.timeline_view
        start, *waypoints = [self.get_point(area, time_s) for time_s in times_s]
        self.qtbot.mousePress(view, _LEFT_BUTTON, pos=start)
        for waypoint in waypoints:
            self.qtbot.mouseMove(view, waypoint)
        self.qtbot.mouseRelease(view, _LEFT_BUTTON, pos=waypoints[-1])

    def scroll_wheel(self, widget, position, step_count):
        """Turn the mouse wheel over `widget`. A positive `step_count` scrolls up."""
        event = QWheelEvent(
            QPointF(position),
            QPointF(widget.mapToGlobal(position)),
            QPoint(),
            QPoint(0, step_count * _ANGLE_PER_WHEEL_STEP),
            Qt.MouseButton.NoButton,
            _NO_MODIFIER,
            Qt.ScrollPhase.NoScrollPhase,
            False,  # not inverted
        )
        QApplication.sendEvent(widget, event)

    def open_context_menu(self, area, time_s):
        """Return the timeline's context menu at a point."""
        view = self.window.timeline_view
        position = self.get_point(area, time_s)
        reason = QContextMenuEvent.Reason.Mouse
        QApplication.sendEvent(
            view, QContextMenuEvent(reason, position, view.mapToGlobal(position))
        )
        self.wait_until(lambda: isinstance(QApplication.activePopupWidget(), QMenu))
        return QApplication.activePopupWidget()

    def click_menu_item(self, menu, text):
        (action,) = [action for action in menu.actions() if action.text() == text]
        self.qtbot.mouseClick(menu, _LEFT_BUTTON, pos=menu.actionGeometry(action).center())

    def export(self, action_text, path):
        """Export to `path`, and wait until the status bar reports success."""
        self.transport.poll()
        self.trigger_action(action_text)
        self.select_file(path)
        self.wait_until(lambda: self.message.startswith(f"Saved {path}"))

    def drop(self, widget, *files):
        """Drag `files` onto `widget`."""
        mime_data = QMimeData()
        mime_data.setUrls([QUrl.fromLocalFile(str(file)) for file in files])
        arguments = (Qt.DropAction.CopyAction, mime_data, _LEFT_BUTTON, _NO_MODIFIER)
        QApplication.sendEvent(widget, QDragEnterEvent(_DROP_POSITION, *arguments))
        QApplication.sendEvent(widget, QDropEvent(QPointF(_DROP_POSITION), *arguments))
