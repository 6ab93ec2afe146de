"""Enrollment checks who speaks in each take."""

import numpy as np
import pytest

from support.audio import CONVERSATION, read_cached_audio, read_enrollment, read_turn, write_audio
from support.commands import run_for_error, run_for_json, run_vqlive
from vqlive import Database, SpeakerWarning, TakeError
from vqlive.enrollment.checks import check_take
from vqlive.units import RATE_HZ

pytestmark = pytest.mark.filterwarnings("error::vqlive.errors.SpeakerWarning")


def create_interrupted_take():
    """Return John's enrollment recording with a turn of Linda's in its middle."""
    first_half, second_half = np.array_split(read_enrollment("John"), 2)
    return np.concatenate((first_half, read_turn("Linda"), second_half))


@pytest.mark.parametrize("preset", ["robust", "paper-mfcc"])
@pytest.mark.parametrize("other_name", ["Linda", "Unenrolled"])
def test_enroll_rejects_wrong_speaker_unless_forced(database, preset, other_name):
    database = Database(database.path, preset=preset)
    with pytest.raises(TakeError, match="not"):
        database.enroll("Cori", read_turn(other_name), add=True)
    assert len(database.speakers()[0].takes) == 1
    assert len(database.enroll("Cori", read_turn(other_name), add=True, force=True).takes) == 2


def test_enroll_rejects_takes_of_different_speakers():
    with pytest.raises(TakeError, match='not the voice of "John"'):
        Database().enroll("John", read_turn("Linda"), read_enrollment("John"))


def test_enroll_rejects_take_without_main_speaker_unless_forced():
    message = run_for_error("enroll", "Everyone", CONVERSATION)
    assert "contains several speakers" in message
    assert "--force" in message
    assert run_for_json("enroll", "Everyone", CONVERSATION, "--force")


def test_enroll_removes_second_speaker_with_warning():
    database = Database()
    with pytest.warns(SpeakerWarning, match=r"left out [45]\.\d s of a second speaker"):
        (take,) = database.enroll("John", create_interrupted_take()).takes
    assert {turn.voice for turn in database.turns(database.take_audio(take.id))} == {"John"}
    assert take.duration_s == pytest.approx(len(read_enrollment("John")) / RATE_HZ, abs=1)


def test_duplicate_speaker_is_reported_at_enrollment_and_recognition(database, tmp_path):
    duplicate = write_audio(tmp_path / "duplicate.wav", read_enrollment("John")[RATE_HZ:])
    assert '"Johnny" sounds like "John"' in run_vqlive("enroll", "Johnny", duplicate).stderr
    clip = write_audio(tmp_path / "clip.wav", read_turn("John", 1))
    assert 'fits both "John" and "Johnny"' in run_vqlive("identify", clip).stdout
    assert "fits both" in run_for_json("track", clip)[-10]["note"]


def test_enroll_warns_of_duplicate_speakers_in_one_directory(tmp_path):
    for name in ("John", "Johnny"):
        write_audio(tmp_path / f"{name}.wav", read_enrollment("John"))
    assert "sounds like" in run_vqlive("enroll", "--from-folder", tmp_path).stderr


@pytest.mark.parametrize(
    ("read_samples", "target_name", "expected_fault", "expected_other_name"),
    [
        (lambda: read_cached_audio(CONVERSATION), "John", "no_main_speaker", None),
        (create_interrupted_take, "Cori", "second_speaker", None),
        (lambda: read_turn("Linda"), "Cori", "wrong_speaker", "Linda"),
        (lambda: read_turn("Unenrolled"), "Cori", "wrong_speaker", None),
        (lambda: read_turn("Linda"), None, "duplicate_speaker", "Linda"),
        (lambda: read_turn("Linda"), "Linda", None, None),
        (lambda: read_turn("Unenrolled"), None, None, None),
    ],
)
def test_check_take_reports_first_fault(
    database, read_samples, target_name, expected_fault, expected_other_name
):
    checker, models = database.load_checking_models()
    target_model = models.pop(target_name, None)
    result = check_take(checker, checker.analyze(read_samples()), target_model, models)
    assert result.fault == expected_fault
    assert result.other_name == expected_other_name
