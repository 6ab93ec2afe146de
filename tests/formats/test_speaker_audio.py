"""Export of each speaker's audio, through the `split` command."""

import pytest

from support.audio import CONVERSATION, read_cached_audio, write_audio
from support.commands import run_for_error, run_for_json
from vqlive import read_audio
from vqlive.units import RATE_HZ

pytestmark = pytest.mark.os_specific


def test_split_sanitizes_filenames_and_requires_overwrite_option(database, tmp_path):
    database.rename("Linda", "../CON")
    database.rename("John", "Al?")
    database.rename("Cori", "al*")
    output_directory = tmp_path / "speakers"

    records = run_for_json("split", CONVERSATION, "--out", output_directory)

    assert len(records) == 4
    assert len({path.name.casefold() for path in output_directory.iterdir()}) == 4
    for record in records:
        assert len(read_audio(record["file"])) == pytest.approx(RATE_HZ * record["talk_s"], abs=9)
        assert (database.identify(record["file"]).speaker or "guest-1") == record["voice"]
    assert "--overwrite" in run_for_error("split", CONVERSATION, "--out", output_directory)


def test_split_refuses_to_overwrite_input_recording(database, tmp_path):
    input_path = write_audio(tmp_path / "Linda.wav", read_cached_audio(CONVERSATION))
    original_bytes = input_path.read_bytes()

    message = run_for_error("split", input_path, "--out", tmp_path, "--overwrite")

    assert "is the input recording" in message
    assert list(tmp_path.iterdir()) == [input_path]
    assert input_path.read_bytes() == original_bytes
