"""The windows under a Wayland compositor, and the logic that is specific to macOS."""

import ctypes
import json
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication

from support.audio import CONVERSATION
from support.commands import start_process
from support.compositor import start_compositor
from support.waiting import TIMEOUT_S, wait_until
from vqlive.system import desktop

# Runs the real command. It evaluates each line of standard input on the GUI thread, and prints the
# value as JSON.
REMOTE_CONTROLLED_COMMAND = """
import json, sys
from PySide6.QtCore import QSocketNotifier
from PySide6.QtGui import QFileOpenEvent
from PySide6.QtWidgets import QApplication
from vqlive import cli
from vqlive.gui.main.window import MainWindow

def initialize_with_notifier(window, *arguments, initialize=MainWindow.__init__):
    def evaluate_line():
        value = eval(sys.stdin.readline(), globals(), {"window": window})
        print(json.dumps(value, default=str), flush=True)

    initialize(window, *arguments)
    QSocketNotifier(0, QSocketNotifier.Type.Read, window).activated.connect(evaluate_line)

MainWindow.__init__ = initialize_with_notifier
cli.main()
"""
SLIDES_COLOR = "#ff00ff"
SLIDES_COMMAND = f"""
from PySide6.QtWidgets import QApplication, QLabel

application = QApplication(["slides", "-platform", "wayland"])
slides = QLabel(styleSheet="background: {SLIDES_COLOR}")
slides.showFullScreen()
application.exec()
"""
STATUS_TEXT = "window.status_bar.message.text()"


@contextmanager
def start_demo(environment=None):
    """Yield a function that evaluates an expression in the process, and check its exit status."""

    def evaluate(expression):
        print(expression, file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    command = [sys.executable, "-c", REMOTE_CONTROLLED_COMMAND, "--demo"]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with start_process(command, env=environment, text=True, **pipes) as process:
        yield evaluate
        evaluate("window.close_without_asking()")
        assert process.wait(TIMEOUT_S) == 0


def check_stage_fills_screen_twice(compositor, evaluate):
    def get_stage_size():
        node = compositor.find_window("vqlive stage")
        return node and node["fullscreen_mode"] and (node["rect"]["width"], node["rect"]["height"])

    for _ in range(2):
        evaluate("window.presentation.toggle_stage()")
        wait_until(lambda: get_stage_size() == (1280, 800))
        evaluate("window.presentation.toggle_stage()")
        wait_until(lambda: not compositor.find_window("vqlive stage"))


@pytest.mark.slow
@pytest.mark.linux("Wayland")
def test_badge_stays_above_full_screen_wayland_window_under_xwayland():
    def is_badge_above_slides():
        screenshot = compositor.take_screenshot()
        slides_color = screenshot.pixelColor(640, 400).name()
        badge_color = screenshot.pixelColor(badge_x + 15, badge_y + 15).name()
        return slides_color == SLIDES_COLOR != badge_color

    with (
        start_compositor(has_xwayland=True) as compositor,
        start_demo(compositor.environment) as evaluate,
    ):
        assert evaluate("QApplication.platformName()") == "xcb"
        check_stage_fills_screen_twice(compositor, evaluate)
        evaluate("window.presentation.toggle_badge()")
        assert "Wayland" not in evaluate(STATUS_TEXT)
        badge_x, badge_y = evaluate("window.presentation.badge.pos().toTuple()")
        assert badge_x > 900
        with start_process([sys.executable, "-c", SLIDES_COMMAND], env=compositor.environment):
            wait_until(is_badge_above_slides)


@pytest.mark.slow
@pytest.mark.linux("Wayland")
def test_badge_is_not_tiled_and_explains_its_limit_without_xwayland():
    with (
        start_compositor(has_xwayland=False) as compositor,
        start_demo(compositor.environment) as evaluate,
    ):
        assert evaluate("QApplication.platformName()") == "wayland"
        check_stage_fills_screen_twice(compositor, evaluate)
        evaluate("window.presentation.toggle_badge()")
        assert "Wayland does not let the badge" in evaluate(STATUS_TEXT)
        wait_until(lambda: compositor.find_window("vqlive badge"))
        assert compositor.find_window("vqlive badge")["type"] == "floating_con"


@pytest.mark.linux("X11")
def test_unmanaged_badge_is_dragged_and_remembers_its_geometry(app, monkeypatch):
    monkeypatch.setattr("vqlive.gui.stage.badge.is_wayland_session", lambda: True)
    badge = app.open(CONVERSATION).presentation.badge
    app.press("B")
    press_position = QPoint(20, 20)
    offset = QPoint(-400, -300)
    expected_geometry = badge.geometry().translated(offset)
    app.qtbot.mousePress(badge, Qt.MouseButton.LeftButton, pos=press_position)
    app.qtbot.mouseMove(badge, press_position + offset)
    app.qtbot.mouseRelease(badge, Qt.MouseButton.LeftButton, pos=press_position)
    assert badge.geometry() == expected_geometry
    assert app.open(CONVERSATION).presentation.badge.geometry() == expected_geometry


@pytest.mark.posix("a notifier on standard input")
def test_file_open_event_opens_file_unless_dialog_is_open(screen):
    drop_file = f"QApplication.postEvent(qApp, QFileOpenEvent({str(CONVERSATION)!r}))"
    with start_demo() as evaluate:
        evaluate("window.open_enrollment_dialog()")
        evaluate(drop_file)
        wait_until(lambda: "Close the dialog" in evaluate(STATUS_TEXT))
        evaluate("QApplication.activeModalWidget().close()")
        evaluate(drop_file)
        wait_until(lambda: CONVERSATION.name in evaluate("window.windowTitle()"))


def test_hiding_stage_destroys_native_window(app):
    """On macOS, the full-screen Space lasts as long as the native window."""
    stage = app.open(CONVERSATION).presentation.stage
    app.press("F")
    assert stage.internalWinId()
    app.window.presentation.hide_stage()
    assert not stage.internalWinId()


def test_badge_is_panel_that_joins_all_spaces_whenever_shown_on_macos(app, monkeypatch):
    view_addresses = []
    monkeypatch.setattr(QGuiApplication, "platformName", lambda: "cocoa")
    monkeypatch.setattr("vqlive.gui.stage.badge.join_all_spaces", view_addresses.append)
    presentation = app.open(CONVERSATION).presentation
    badge = presentation.badge
    assert badge.windowType() == Qt.WindowType.Tool
    assert badge.testAttribute(Qt.WidgetAttribute.WA_MacAlwaysShowToolWindow)
    for _ in range(2):
        presentation.toggle_badge()
        assert view_addresses == [badge.winId()]
        badge.close()
        view_addresses.clear()


def test_join_all_spaces_sends_full_width_pointers_to_objective_c(monkeypatch):
    view_address = 0x6000_0000_1000
    panel_address = 0x6000_0000_2000
    results = {b"window": panel_address, b"styleMask": 0x10}
    selector_names = []
    messages = []

    def register_selector(name):
        selector_names.append(name)
        return len(selector_names) - 1

    def receive_message(receiver_address, selector, argument):
        name = selector_names[selector]
        messages.append((receiver_address, name, argument if name.endswith(b":") else None))
        return results.get(name, 0)

    def load_runtime(_path):
        return SimpleNamespace(
            sel_registerName=ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_char_p)(register_selector),
            objc_msgSend=ctypes.CFUNCTYPE(*[ctypes.c_size_t] * 4)(receive_message),
        )

    monkeypatch.setattr(ctypes, "CDLL", load_runtime)
    desktop.join_all_spaces(view_address)
    assert messages == [
        (view_address, b"window", None),
        (panel_address, b"styleMask", None),
        (panel_address, b"setStyleMask:", 0x90),
        (panel_address, b"setCollectionBehavior:", 0x101),
    ]


@pytest.mark.parametrize(
    ("platform", "selected_plugin", "expected_arguments"),
    [
        ("linux", "", ["-platform", "xcb;wayland"]),
        ("linux", "wayland", []),
        ("darwin", "", ["bin/vqlive", "replay", "talk.wav"]),
    ],
)
def test_build_qt_arguments(monkeypatch, platform, selected_plugin, expected_arguments):
    command = ["python", "bin/vqlive", "replay", "talk.wav"]
    monkeypatch.setattr(desktop, "sys", SimpleNamespace(platform=platform, orig_argv=command))
    monkeypatch.setenv("WAYLAND_DISPLAY", "wayland-0")
    monkeypatch.setenv("QT_QPA_PLATFORM", selected_plugin)
    assert desktop.build_qt_arguments() == ["vqlive", *expected_arguments]
