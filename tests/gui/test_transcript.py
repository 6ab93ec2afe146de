"""A transcript beside the turns of a replay."""

import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QMessageBox

from support.audio import CONVERSATION, TRANSCRIPT
from support.commands import run_vqlive
from support.window_driver import LINDA_S


def list_rows(window):
    model = window.transcript_list.model()
    return [model.index(row).data() for row in range(model.rowCount())]


def open_with_transcript(app, path=TRANSCRIPT):
    window = app.open_zoomed_out(CONVERSATION)
    app.drop(window, path)
    app.wait_until(lambda: list_rows(window))
    return window


@pytest.mark.parametrize(("title", "output_format"), [("SRT", "srt"), ("WebVTT", "vtt")])
def test_export_equals_track_command(database, app, tmp_path, title, output_format):
    open_with_transcript(app)
    path = tmp_path / f"named.{output_format}"
    app.export(f"Subtitles as {title}…", path)
    arguments = ["--transcript", TRANSCRIPT, "--format", output_format]
    assert path.read_text("utf-8") == run_vqlive("track", CONVERSATION, *arguments).stdout


def test_correction_reaches_list_export_and_project(app, tmp_path):
    window = open_with_transcript(app)
    assert list_rows(window)[0].startswith("0:00  Guest 1\nWelcome to the demo.")
    app.double_click_at("Offline", LINDA_S)
    app.type_line("Ann")
    app.wait_for_edits()
    rows = list_rows(window)
    assert rows[0].startswith("0:00  Ann\n")
    app.export("Subtitles as SRT…", tmp_path / "named.srt")
    assert "\nAnn: When nobody speaks" in (tmp_path / "named.srt").read_text("utf-8")

    cues = app.timeline.transcript.cues
    app.export("Save project", tmp_path / "demo.vqproject")
    app.trigger_action("Close the transcript")
    assert not window.transcript_list.isVisible()
    app.drop(window, tmp_path / "demo.vqproject")
    app.wait_until(lambda: app.timeline.transcript)
    assert app.timeline.transcript.cues == cues
    window.side_tabs.setCurrentWidget(window.transcript_list)
    app.wait_until(lambda: list_rows(window) == rows)


def test_list_follows_and_moves_the_playhead(database, app, qtbot):
    view = open_with_transcript(app).transcript_list
    app.seek(13)
    app.wait_until(lambda: "Cori\nThe picture" in view.currentIndex().data())
    previous_index = view.model().index(view.currentIndex().row() - 1)
    center = view.visualRect(previous_index).center()
    qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=center)
    app.wait_until(lambda: 5.5 < app.get_position_s() < 12)
    assert view.currentIndex() == previous_index


def test_export_does_not_replace_the_transcript(database, app, tmp_path):
    path = tmp_path / "conversation.srt"
    shutil.copy(TRANSCRIPT, path)
    open_with_transcript(app, path)
    app.trigger_action("Subtitles as SRT…")
    dialog = app.wait_for_dialog(QFileDialog)
    assert dialog.selectedFiles()[0].endswith("conversation-named.srt")
    dialog.setOption(QFileDialog.Option.DontConfirmOverwrite)
    app.select_file(path)
    assert "the open transcript" in app.wait_for_dialog(QMessageBox).text()
    assert path.read_bytes() == TRANSCRIPT.read_bytes()


def test_invalid_transcript_shows_its_error(app, tmp_path):
    path = tmp_path / "cut.srt"
    path.write_text("1\n00:00:01,000 --> 00:0")
    app.drop(app.open_zoomed_out(CONVERSATION), path)
    assert "line 2 is not a timing" in app.wait_for_dialog(QMessageBox).text()
    assert app.timeline.transcript is None
