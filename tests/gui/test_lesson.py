"""The lesson, in the main window and on the stage."""

import math

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QFontMetricsF

from support.audio import CONVERSATION, create_silence, get_enrollment_path, read_turn
from support.window_driver import JOHN_S, LINDA_S, SILENCE_S
from vqlive.gui.common.appearance import create_font
from vqlive.gui.stage.stage_window import LESSON_LAYOUT
from vqlive.units import RATE_HZ

KMEANS_STEP = 10
SCORES_STEP = 12
LINDA_SECOND_TURN_END_S = 32.57


def open_lesson(app, time_s, preset_name="robust"):
    """Return the lesson of a window that is paused at `time_s` in the demo conversation."""
    window = app.open_paused(CONVERSATION, 0)
    select_preset(app, preset_name)
    app.seek(time_s)
    app.press("H")
    app.wait_until(window.lesson_panel.isVisible)
    return window.lesson


def select_preset(app, preset_name):
    app.select_item(app.window.settings.preset, preset_name)
    controller = app.controller
    app.wait_until(
        lambda: controller.enrolled and controller.enrolled.pipeline.preset.name == preset_name
    )


def get_closest_name(lesson):
    matches = lesson.analysis.speaker_matches if lesson.analysis else []
    return matches[0].name if matches else None


def get_distortions(lesson):
    return {match.name: match.distortion for match in lesson.analysis.speaker_matches}


def click(app, widget, point):
    app.qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=point)


def test_lesson_updates_only_while_visible(database, app):
    lesson = app.open_paused(CONVERSATION, LINDA_S).lesson
    app.wait(0.1)
    assert lesson.analysis is None

    app.press("H")
    app.wait_until(lambda: get_closest_name(lesson) == "Linda")
    app.seek(26)
    app.wait_until(lambda: get_closest_name(lesson) == "John")

    app.press("H")
    with app.qtbot.assertNotEmitted(lesson.changed):
        app.seek(LINDA_S)
        app.wait(1)  # longer than one interval of the k-means animation
    app.press("H")
    assert get_closest_name(lesson) == "Linda"


@pytest.mark.parametrize("preset_name", ["robust", "paper-mfcc"])
def test_lesson_holds_last_speech_through_silence(database, app, preset_name):
    lesson = open_lesson(app, SILENCE_S, preset_name)
    assert app.snapshot.result.state == "silence"
    assert get_closest_name(lesson) == "Linda"
    frame = lesson.data.frame
    assert frame.excerpt.end_position / RATE_HZ == pytest.approx(LINDA_SECOND_TURN_END_S, abs=0.35)
    assert 150 < RATE_HZ / frame.pitch_lag < 300

    app.seek(0)
    app.wait_until(lambda: lesson.data is None)


def test_live_lesson_matches_scores_and_holds_speech_until_reset(database, scripted_mic, app):
    window = app.open()
    lesson = window.lesson
    # After an odd number of chunks, the new front end's frames differ from those of a replay.
    scripted_mic.play(create_silence(0.5))
    app.wait_until(lambda: app.transport.history.end_index == 5)
    app.press("R")
    app.wait_until(lambda: app.transport.history.end_index == 0)
    select_preset(app, "paper-mfcc")
    app.press("H")
    app.play_speech(scripted_mic, read_turn("Cori"))
    assert app.transport.session.first_chunk_index == 5
    app.wait(0.7)  # for the throttle
    assert get_closest_name(lesson) == "Cori"
    assert get_distortions(lesson) == pytest.approx(lesson.analysis.recognition.scores, rel=1e-4)

    held_analysis = lesson.analysis
    app.play_speech(scripted_mic, create_silence(3))
    app.wait(0.7)
    assert lesson.analysis is held_analysis
    app.press("R")
    app.wait_until(lambda: lesson.data is None)


def test_frozen_lesson_ignores_position_and_follows_preset(database, app):
    lesson = open_lesson(app, LINDA_S)
    panel = app.window.lesson_panel
    app.press("Z")
    frozen_analysis = lesson.analysis
    app.seek(15)
    app.wait(0.7)
    assert lesson.analysis is frozen_analysis
    assert panel.step_selector.itemText(7) == "7. Logarithm"

    select_preset(app, "paper-lpcc")
    app.wait_until(lambda: "the score in the speaker list" in panel.view.caption.text())
    assert panel.step_selector.itemText(7) == "7. All-pole envelope"
    assert lesson.analysis.excerpt is frozen_analysis.excerpt
    assert get_closest_name(lesson) == "Linda"


def test_frozen_lesson_includes_newly_enrolled_speaker(database, app):
    database.remove("Linda")
    lesson = open_lesson(app, LINDA_S)
    app.press("Z")
    assert len(lesson.analysis.speaker_matches) == 2
    database.enroll("Linda", get_enrollment_path("Linda"))
    app.wait_until(lambda: get_closest_name(lesson) == "Linda")


def test_opening_another_source_unfreezes_lesson(database, app):
    lesson = open_lesson(app, LINDA_S)
    app.press("Z")
    app.controller.open_file(get_enrollment_path("John"))
    app.wait_until(lambda: get_closest_name(lesson) == "John")
    assert not lesson.is_frozen


@pytest.mark.parametrize(
    ("preset_name", "measure", "window_s"),
    [
        ("paper-mfcc", "euclidean", 2.0),
        ("paper-mfcc", "weighted", 10.0),
        ("paper-lpcc", "squared", 0.5),
    ],
)
def test_totals_become_listed_scores_under_paper_presets(
    database, app, preset_name, measure, window_s
):
    lesson = open_lesson(app, 0, preset_name)
    app.controller.set_tuning(measure=measure, window_s=window_s)
    lesson.show_step(SCORES_STEP)
    view = app.window.lesson_panel.view
    for time_s in np.arange(0.9, 40, 1.3):
        app.seek(time_s)
        scores = app.snapshot.result.scores
        if app.snapshot.result.state != "identified":
            continue
        lesson.set_frozen(False)  # which updates at once
        assert get_distortions(lesson) == pytest.approx(scores, rel=1e-4), time_s
        frame_count = len(lesson.analysis.frames)
        (table,) = view.enlarged_view.figure.panels
        assert [row.name for row in table.rows] == list(scores)
        for row in table.rows:
            total, quotient, listed_score = map(float, row.cells)
            expected = frame_count / total if measure == "weighted" else total / frame_count
            assert quotient == pytest.approx(expected, abs=0.01)
            assert listed_score == round(scores[row.name], 2)
    assert "the score in the speaker list" in view.caption.text()


def test_caption_explains_score_of_unlimited_window(database, app):
    open_lesson(app, 26, "paper-mfcc")
    app.controller.set_tuning(window_s=math.inf)
    caption = app.window.lesson_panel.view.caption
    app.wait_until(lambda: "the same calculation over more audio" in caption.text())


@pytest.mark.parametrize("preset_name", ["robust", "neural"])
def test_scores_step_shows_both_scales_under_calibrated_presets(
    request, database, app, preset_name
):
    if preset_name == "neural":
        request.getfixturevalue("encoder")
    lesson = open_lesson(app, LINDA_S, preset_name)
    lesson.show_step(SCORES_STEP)
    view = app.window.lesson_panel.view
    (table,) = view.enlarged_view.figure.panels
    scores = app.snapshot.result.scores
    assert table.rows[0].name == "Linda"
    assert {row.name: row.cells[-1] for row in table.rows} == {
        name: f"{score:.2f}" for name, score in scores.items()
    }
    assert f"list's {scores['Linda']:.2f} is on another scale" in view.caption.text()


def test_explained_moment_has_that_moments_scores_and_a_voiced_frame(database, app):
    window = app.open_paused(CONVERSATION, 0)
    window.explain_frame(JOHN_S)
    data = window.lesson.data
    app.seek(JOHN_S)
    expected = app.snapshot.result.scores
    assert data.match.recognition.scores == expected
    assert 70 < RATE_HZ / data.frame.pitch_lag < 150


def test_clicks_select_frame_and_enlarge_kmeans_animation(database, app):
    lesson = open_lesson(app, LINDA_S)
    panel = app.window.lesson_panel
    app.wait(0.1)  # for the layout
    speech_view = panel.view.overview_views[0]
    (layout,) = speech_view.create_plot_layouts()
    click(app, speech_view, layout.data_rect.center().toPoint())
    assert lesson.is_frozen
    frame_center = lesson.data.frame.frame_center
    assert frame_center / RATE_HZ == pytest.approx(LINDA_S - 1, abs=0.03)
    app.click(panel, "Later frame")
    assert lesson.data.frame.frame_center == frame_center + 200

    click(app, panel.view.overview_views[KMEANS_STEP - 1], QPoint(20, 20))
    enlarged_view = panel.view.enlarged_view
    assert enlarged_view.isVisible()
    app.wait_until(lambda: enlarged_view.figure.panels[0].heading.startswith("Round 2"))
    iterations = lesson.analysis.kmeans_iterations
    assert iterations[-1].mean_distance < 0.9 * iterations[0].mean_distance

    app.click(panel, "Next")
    assert enlarged_view.title == "11. Nearest codewords"
    click(app, enlarged_view, QPoint(20, 20))
    assert speech_view.isVisible()


def assert_labels_fit(step_view):
    for layout in step_view.create_plot_layouts():
        area = layout.data_rect
        assert area.height() > 2.5 * layout.text_height, step_view.title
        for rect in (layout.heading_rect, *(rect for _, rect in layout.legend)):
            assert rect.isNull() or layout.rect.contains(rect), step_view.title
            assert not rect.intersects(area), step_view.title
        if layout.has_axis_labels:
            assert layout.measure_text(layout.plot.x_axis.label) <= area.width(), step_view.title
            assert layout.measure_text(layout.plot.y_axis.label) <= layout.y_label_length


@pytest.mark.parametrize("preset_name", ["robust", "paper-lpcc"])
def test_labels_fit_and_grow_with_stage(database, app, preset_name):
    lesson = open_lesson(app, LINDA_S, preset_name)
    window = app.window
    window.resize(1024, 768)
    app.wait(0.2)
    assert window.size().toTuple() == (1024, 768)
    for step_view in window.lesson_panel.view.overview_views:
        assert_labels_fit(step_view)

    stage = window.presentation.stage
    stage.set_layout(LESSON_LAYOUT)
    stage.show()
    view = stage.lesson_view
    for width, height, min_font_px in ((1024, 768, 18), (1920, 1080, 28)):
        stage.resize(width, height)
        app.wait(0.2)
        min_text_height = QFontMetricsF(create_font(min_font_px)).height()
        for step_number in range(1, len(lesson.steps) + 1):
            lesson.show_step(step_number)
            app.wait(0.02)
            assert view.enlarged_view.title.startswith(f"{step_number}. ")
            assert_labels_fit(view.enlarged_view)
            for layout in view.enlarged_view.create_plot_layouts():
                assert layout.text_height >= min_text_height
            assert view.caption.font().pixelSize() >= min_font_px
