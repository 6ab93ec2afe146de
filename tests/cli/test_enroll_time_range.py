"""The `--from` and `--to` options of `enroll`."""

import numpy as np
import pytest

from support.audio import read_turn, write_audio
from support.commands import run_for_error, run_vqlive


@pytest.fixture
def recording_path(tmp_path):
    """A recording of 15.8 s, in which Linda speaks from 5.3 s to 10.5 s."""
    samples = np.concatenate((read_turn("Cori"), read_turn("Linda"), read_turn("Cori")))
    return write_audio(tmp_path / "recording.wav", samples)


def test_enroll_reads_only_time_range(database, recording_path):
    run_vqlive("enroll", "Linda", recording_path, "--add", "--from", "5.3", "--to", "0:10.5")
    (linda,) = (speaker for speaker in database.speakers() if speaker.name == "Linda")
    assert linda.takes[1].duration_s == pytest.approx(5.2)


def test_enroll_rejects_start_after_end_of_audio(database, recording_path):
    assert "ends at 15.8 s" in run_for_error("enroll", "Al", recording_path, "--from", 99)


def test_enroll_rejects_reversed_time_range(database, recording_path):
    assert "must end after" in run_for_error("enroll", "Al", recording_path, "--from", 9, "--to", 2)
