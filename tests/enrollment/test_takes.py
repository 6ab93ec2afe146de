"""Deleting, trimming and moving stored takes."""

import pytest

from support.audio import read_turn
from vqlive import SpeakerError
from vqlive.units import to_samples

pytestmark = pytest.mark.filterwarnings("error::vqlive.errors.SpeakerWarning")


def test_delete_take_rejects_last_take(database):
    first_take, second_take = database.enroll("John", read_turn("John"), add=True).takes
    database.delete_take("John", second_take.id)
    with pytest.raises(SpeakerError, match="remove the speaker"):
        database.delete_take("John", first_take.id)


def test_trim_take_rejects_range_with_too_little_speech(database):
    (take,) = database.speakers()[0].takes
    with pytest.raises(SpeakerError, match="would leave"):
        database.trim_take("Cori", take.id, 0, 2)
    assert database.speakers()[0].takes == (take,)


def test_move_take_removes_speaker_without_takes(database):
    (take,) = database.speakers()[0].takes
    database.move_take("Cori", take.id, "Kay")
    assert [speaker.name for speaker in database.speakers()] == ["John", "Kay", "Linda"]
    assert database.identify(read_turn("Cori")).speaker == "Kay"


def test_trim_take_and_move_take_return_new_id(database):
    (original_take,) = database.speakers()[0].takes
    trimmed_id = database.trim_take("Cori", original_take.id, 1, 11)
    assert len(database.take_audio(trimmed_id)) == to_samples(10)
    moved_id = database.move_take("Cori", trimmed_id, "Kay")
    assert [take.id for take in database.speakers()[1].takes] == [moved_id]
