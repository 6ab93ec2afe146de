"""The stage and the badge."""

import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from support.audio import CONVERSATION, read_turn


@pytest.mark.os_specific
def test_stage_is_separate_window_with_three_layouts(database, mic, app):
    window = app.open()
    stage = window.presentation.stage
    mic.play(np.tile(read_turn("Linda"), 8))
    app.press("F")
    app.activate(stage)
    app.wait_until(lambda: stage.banner.headline.title == "Linda")
    assert stage.isFullScreen()
    assert window.timeline_view.isVisible()
    app.wait_until(lambda: stage.banner.height() > 0.9 * stage.height())

    app.press("V")
    app.wait_until(
        lambda: stage.timeline_view.isVisible() and stage.speaker_list.model().rowCount()
    )
    assert stage.speaker_list.scale > 1.5

    app.press("V", "PgDown", "PgDown")
    app.wait_until(lambda: stage.lesson_view.isVisible() and window.lesson.step_number == 2)

    app.press("E", "Return")
    assert not QApplication.activeModalWidget()
    assert stage.name_field.isVisible()
    app.press("Esc")
    assert stage.isVisible()
    app.press("Esc")
    assert not stage.isVisible()


@pytest.mark.os_specific
def test_badge_stays_on_top_and_updates_while_window_is_minimized(database, mic, app):
    window = app.open()
    app.press("B")
    badge = window.presentation.badge
    window.showMinimized()
    mic.play(np.tile(read_turn("Linda"), 3))
    app.wait_until(lambda: badge.headline.title == "Linda")
    expected_flags = Qt.WindowType.FramelessWindowHint | Qt.WindowType.WindowStaysOnTopHint
    assert badge.isVisible()
    assert badge.windowFlags() & expected_flags == expected_flags


def test_badge_key_works_while_badge_has_focus(app):
    badge = app.open(CONVERSATION).presentation.badge
    app.press("B")
    app.activate(badge)
    app.press("B")
    assert not badge.isVisible()
