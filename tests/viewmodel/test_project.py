"""Project files."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from support.audio import CONVERSATION
from support.files import ROOT
from vqlive import AudioFile, StoreError, Turn
from vqlive.diarization.annotation import Annotation, Speech
from vqlive.diarization.labels import Identity
from vqlive.formats.references import Reference
from vqlive.viewmodel.project import Project, read_project, write_project

NAME = 'Zoë "Z" <b>'


@pytest.fixture
def project(tmp_path):
    (tmp_path / "work/audio").mkdir(parents=True)
    audio_path = shutil.copy(CONVERSATION, tmp_path / "work/audio")
    annotation = Annotation([Turn(0.25, 4, None, 1), Turn(3, 9.5, None, 2), Turn(10, 11, None, 3)])
    for guest, scope in ((1, "speaker"), (2, "speaker"), (3, "turn")):
        identity = Identity(guest=guest)
        speech = Speech(identity, annotation.get_ranges(identity), scope)
        annotation = annotation.relabel(speech, Identity(NAME))
    reference = Reference(Path("truth.rttm"), "meeting", [Turn(0, 4, "Ann")], [(5.0, 6.0)])
    return Project(AudioFile(audio_path, start_s=2, channel=1), annotation, reference, 3, True)


@pytest.fixture
def path(project, tmp_path):
    path = tmp_path / "work/meeting.vqproject"
    write_project(path, project)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_project_round_trip_retains_everything(project, path, encoding):
    path.write_text(
        json.dumps(json.loads(path.read_text()), indent=1, ensure_ascii=False), encoding
    )
    actual = read_project(path)
    assert vars(actual.annotation) | {"edit_id": 0} == vars(project.annotation) | {"edit_id": 0}
    assert actual.audio_file == replace(project.audio_file, path=Path(project.audio_file))
    assert (actual.reference, actual.num_speakers, actual.closed_set) == (
        project.reference,
        3,
        True,
    )


def test_format_1_opens_whole(tmp_path):
    audio_path = Path(shutil.copy(CONVERSATION, tmp_path))
    project = read_project(Path(shutil.copy(ROOT / "tests/data/format-1.vqproject", tmp_path)))
    annotation = project.annotation
    assert project.audio_file == AudioFile(audio_path, start_s=2)
    assert (project.num_speakers, project.closed_set) == (3, False)
    assert annotation.turns == [Turn(0.25, 4, "Ann"), Turn(3, 9.5, None, 2)]
    assert annotation.confirmed == {Identity("Ann"): [(0.25, 4)]}
    assert (annotation.merged_times_s, annotation.pinned_ranges) == ([1.5], [(3, 9.5)])
    assert annotation.guest_by_name == {"Ann": 1}
    assert project.reference == Reference(
        Path("truth.rttm"), "conversation", [Turn(0, 4, "Bob")], [(5, 6)]
    )


def test_project_finds_recording_that_was_copied_with_it(path, tmp_path):
    copy = shutil.copytree(path.parent, tmp_path / "copy")
    assert Path(read_project(copy / path.name).audio_file) == copy / "audio" / CONVERSATION.name


def test_project_names_missing_recording_and_finds_it_beside_itself(project, path, tmp_path):
    moved_path = shutil.move(project.audio_file, tmp_path)
    with pytest.raises(StoreError, match=r"conversation\.opus is missing"):
        read_project(path)
    shutil.move(moved_path, path.parent)
    assert Path(read_project(path).audio_file).parent == path.parent


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vqlive_project": 2}, "needs a newer version"),
        ({"turns": [[5, 1, "Ann", None]]}, "from 5 s to 1 s is invalid"),
        ({"turns": [[0, 1, "a\nb", None]]}, "control characters"),
        ({"turns": 3}, "is damaged"),
        ({"num_speakers": 0}, "num_speakers must be between"),
    ],
)
def test_read_project_reports_invalid_content(path, changes, message):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(StoreError, match=message):
        read_project(path)


@pytest.mark.parametrize("content", [b"", b"[]", b'{"a": 1}', b"\xff\x00\x80"])
def test_read_project_reports_other_file(path, content):
    path.write_bytes(content)
    with pytest.raises(StoreError, match="not a vqlive project"):
        read_project(path)


def test_write_project_refuses_recording_from_standard_input(project, path):
    original_bytes = path.read_bytes()
    with pytest.raises(StoreError, match="opened again"):
        write_project(path, replace(project, audio_file=AudioFile("-")))
    assert path.read_bytes() == original_bytes
