"""No option or dialog replaces a file by accident."""

import os

import pytest
from PySide6.QtWidgets import QFileDialog

from support.audio import CONVERSATION, read_cached_audio, write_audio
from support.commands import run_for_error
from vqlive import StoreError
from vqlive.gui.controller import Controller
from vqlive.units import to_samples


@pytest.fixture
def controller(qapp, database):
    controller = Controller()
    controller.start(file=CONVERSATION)
    yield controller
    controller.close()


@pytest.mark.parametrize(
    "content",
    [b"Buy milk", b"Linda\nJohn\n", b"\xff\xfe\x00", bytes(5000)],
    ids=["note", "list", "binary", "large"],
)
def test_name_file_refuses_other_file(controller, tmp_path, content):
    path = tmp_path / "notes.txt"
    path.write_bytes(content)
    with pytest.raises(StoreError, match="not a name file"):
        controller.create_name_file(path)
    assert path.read_bytes() == content


@pytest.mark.parametrize("content", ["", "\n", "Kay", "Guest 12", "Sam"])
def test_name_file_replaces_stale_name_file(controller, database, tmp_path, content):
    database.rename("Cori", "Kay")
    path = tmp_path / "speaker.txt"
    path.write_text(content)
    controller.create_name_file(path).close()
    assert path.read_text() == ""


@pytest.mark.posix("a named pipe")
def test_name_file_refuses_special_file(controller, tmp_path):
    path = tmp_path / "pipe"
    os.mkfifo(path)
    with pytest.raises(StoreError, match="not a regular file"):
        controller.create_name_file(path)


@pytest.mark.os_specific
def test_name_file_option_refuses_recording_and_database(screen, database, tmp_path):
    recording_path = write_audio(tmp_path / "talk.wav", read_cached_audio(CONVERSATION))
    for path in (recording_path, database.path):
        original_bytes = path.read_bytes()
        assert str(path) in run_for_error("replay", recording_path, "--name-file", path)
        assert path.read_bytes() == original_bytes
    new_path = tmp_path / "new.db"
    assert "is the speaker database" in run_for_error("--db", new_path, "--name-file", new_path)


@pytest.mark.parametrize("action_text", ["Subtitles as SRT…", "Save the last 30 seconds…"])
@pytest.mark.parametrize("description", ["the open recording", "the speaker database"])
def test_export_dialog_refuses_file_in_use(database, app, tmp_path, action_text, description):
    samples = read_cached_audio(CONVERSATION)[: to_samples(3)]
    recording_path = write_audio(tmp_path / "talk.wav", samples)
    path = recording_path if description == "the open recording" else database.path
    app.open_paused(recording_path, 2)
    original_bytes = path.read_bytes()
    app.trigger_action(action_text)
    app.wait_for_dialog(QFileDialog).setOption(QFileDialog.Option.DontConfirmOverwrite)
    app.select_file(path)
    assert f"is {description}" in app.answer_question("OK")
    assert path.read_bytes() == original_bytes


@pytest.mark.os_specific
def test_export_dialog_confirms_replacement_after_adding_suffix(database, app, tmp_path):
    path = tmp_path / "talk.srt"
    path.write_text("edited subtitles")
    app.open_paused(CONVERSATION, 0)
    for button_text in ("Cancel", "Replace"):
        assert path.read_text() == "edited subtitles"
        app.trigger_action("Subtitles as SRT…")
        app.select_file(tmp_path / "talk")
        assert "already exists" in app.answer_question(button_text)
    app.wait_until(lambda: app.message.startswith("Saved"))
    assert "Linda" in path.read_text()
