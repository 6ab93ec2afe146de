"""The database file: contents, privacy, validation, concurrency, export and import."""

import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.audio import NAMES, get_enrollment_path, read_enrollment, read_turn
from support.commands import run_vqlive
from support.files import is_private
from vqlive import Database
from vqlive.errors import NameClashError, SpeakerError, StoreError
from vqlive.storage.store import Store
from vqlive.storage.transaction import Take
from vqlive.units import RATE_HZ

NAME_STRATEGY = st.sampled_from("abc")
# Each step is an operation, a name, the new name for "rename", and the audio data for "add".
STEP_STRATEGY = st.tuples(
    st.sampled_from(["add", "rename", "remove"]), NAME_STRATEGY, NAME_STRATEGY, st.binary()
)
NOBODY_UID = 65534


def run_sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def get_names(database):
    return [speaker.name for speaker in database.speakers()]


def overwrite_bytes(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def test_takes_are_lossless_and_retrain_to_identical_scores(database):
    (john_take,) = database.speakers()[1].takes
    stored_audio = database.take_audio(john_take.id)
    np.testing.assert_allclose(stored_audio, read_enrollment("John"), atol=1e-7)
    expected_scores = database.identify(read_turn("John")).scores
    run_sql(database.path, "UPDATE codebooks SET data = x'00'")
    assert Database(database.path).identify(read_turn("John")).scores == expected_scores


@given(st.lists(STEP_STRATEGY, max_size=12))
def test_store_behaves_like_dictionary(tmp_path_factory, steps):
    store = Store(tmp_path_factory.mktemp("store") / "a.db")
    take = Take(id=0, label="", added="", duration_s=1, speech_s=1)
    expected = {}
    for operation, name, new_name, data in steps:
        if operation == "add":
            is_valid = name not in expected
        elif operation == "rename":
            is_valid = name in expected and (new_name == name or new_name not in expected)
        else:
            is_valid = name in expected
        try:
            with store.begin_write(create=True) as transaction:
                if operation == "add":
                    transaction.add_takes(transaction.add_speaker(name), [(take, data)])
                    expected[name] = data
                elif operation == "rename":
                    transaction.rename_speaker(transaction.get_speaker_id(name), new_name)
                    expected[new_name] = expected.pop(name)
                else:
                    transaction.remove_speaker(transaction.get_speaker_id(name))
                    del expected[name]
        except SpeakerError:
            assert not is_valid
        else:
            assert is_valid
        with store.begin_read() as transaction:
            actual = {
                speaker.name: transaction.read_flac(speaker.takes[0].id)
                for speaker in transaction.get_speakers()
            }
        assert actual == expected


def test_names_are_normalized_and_validated(database):
    database.rename("John", "José")
    with pytest.raises(SpeakerError, match="already enrolled"):
        database.enroll(unicodedata.normalize("NFD", " José "), read_enrollment("Cori"))
    for invalid_name in ("", "  ", "x" * 201, "two\nlines"):
        with pytest.raises(SpeakerError, match="a name"):
            database.rename("José", invalid_name)


@pytest.mark.os_specific
def test_remove_erases_audio_from_disk(database):
    query = "SELECT flac FROM takes JOIN speakers ON speaker = speakers.id WHERE name = 'John'"
    ((flac,),) = run_sql(database.path, query)
    fragments = [flac[start : start + 32] for start in range(20_000, len(flac) - 20_000, 5000)]
    original_bytes = database.path.read_bytes()
    assert sum(fragment in original_bytes for fragment in fragments) > len(fragments) / 2
    database.remove("John")
    remaining_bytes = b"".join(path.read_bytes() for path in database.path.parent.iterdir())
    assert not any(fragment in remaining_bytes for fragment in [*fragments, b"John"])


@pytest.mark.os_specific
def test_database_and_export_are_private_to_owner(tmp_path):
    database = Database(tmp_path / "new.db")
    database.enroll("John", read_enrollment("John"))
    database.export_speakers(tmp_path / "export")
    assert [is_private(path) for path in tmp_path.iterdir()] == [True, True]


# Each case is a function that corrupts the file, and the expected error message.
CORRUPTIONS = {
    "newer format": (lambda path: run_sql(path, "PRAGMA user_version = 99"), "newer vqlive"),
    "other application": (
        lambda path: run_sql(path, "PRAGMA application_id = 0"),
        "not a vqlive database",
    ),
    "text file": (lambda path: path.write_text("shopping list"), "not a vqlive database"),
    "truncated": (lambda path: path.write_bytes(path.read_bytes()[:200_000]), "damaged"),
    "overwritten pages": (lambda path: overwrite_bytes(path, 4096, b"\xff" * 40_000), "damaged"),
    "extra trigger": (
        lambda path: run_sql(path, "CREATE TRIGGER t AFTER INSERT ON takes BEGIN SELECT 1; END"),
        "damaged",
    ),
}


@pytest.mark.parametrize("case", CORRUPTIONS)
@pytest.mark.os_specific
def test_invalid_file_is_rejected_and_left_unchanged(database, tmp_path, case):
    corrupt_file, expected_message = CORRUPTIONS[case]
    corrupt_file(database.path)
    corrupted_bytes = database.path.read_bytes()
    other_database = Database(tmp_path / "other.db")
    for run_operation in (
        database.speakers,
        lambda: database.enroll("Al", read_enrollment("John")),
        lambda: other_database.import_speakers(database.path),
    ):
        with pytest.raises(StoreError, match=rf"speakers\.db: .*{expected_message}"):
            run_operation()
    assert database.path.read_bytes() == corrupted_bytes
    assert not other_database.path.exists()


def test_non_utf8_byte_in_schema_is_reported_as_damage(database):
    original_bytes = database.path.read_bytes()
    start = original_bytes.index(b"CREATE TABLE speakers")
    messages = []
    for offset in range(start - 20, start + 80):
        database.path.write_bytes(original_bytes[:offset] + b"\xff" + original_bytes[offset + 1 :])
        try:
            assert get_names(Database()) == list(NAMES)
        except StoreError as error:
            messages.append(str(error))
    assert all("damaged" in message for message in messages)
    assert any("not UTF-8" in message for message in messages)


def test_export_and_import_preserve_speakers_and_scores(database, tmp_path):
    database.export_speakers(tmp_path / "export")
    other_database = Database(tmp_path / "other.db")
    other_database.import_speakers(tmp_path / "export")
    assert other_database.speakers() == database.speakers()
    clip = read_turn("John")
    assert other_database.identify(clip).scores == database.identify(clip).scores


@pytest.mark.parametrize(
    ("on_clash", "expected_names", "expected_voice"),
    [
        ("skip", [*NAMES], "Cori"),
        ("replace", [*NAMES], "John"),
        ("rename", ["Cori", "John", "John (2)", "Linda"], "Cori"),
    ],
)
def test_import_resolves_name_conflict_only_as_requested(
    database, tmp_path, on_clash, expected_names, expected_voice
):
    other_database = Database(tmp_path / "other.db")
    other_database.enroll("John", read_enrollment("Cori"))
    with pytest.raises(NameClashError, match="John"):
        other_database.import_speakers(database.path)
    assert get_names(other_database) == ["John"]
    other_database.import_speakers(database.path, on_clash=on_clash)
    assert get_names(other_database) == expected_names
    (john_take,) = other_database.speakers()[1].takes
    assert john_take.duration_s == len(read_enrollment(expected_voice)) / RATE_HZ


def test_import_with_damaged_take_adds_no_speaker(database, tmp_path):
    run_sql(database.path, "UPDATE takes SET flac = x'00' WHERE id = 3")
    with pytest.raises(StoreError, match="damaged"):
        Database(tmp_path / "other.db").import_speakers(database.path)
    assert not list(tmp_path.iterdir())


@pytest.mark.os_specific
def test_processes_can_enroll_concurrently():
    with ThreadPoolExecutor(len(NAMES)) as pool:
        list(pool.map(lambda name: run_vqlive("enroll", name, get_enrollment_path(name)), NAMES))
    assert get_names(Database()) == list(NAMES)


@pytest.mark.posix("file ownership")
def test_writable_database_of_another_user_can_be_changed(database):
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
    program = f"""
import os, sys, vqlive

database = vqlive.Database(sys.argv[1])
os.setuid({NOBODY_UID})
database.remove("John")
"""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(shutil.copy(database.path, directory))
        path.parent.chmod(0o777)
        path.chmod(0o666)
        subprocess.run([sys.executable, "-c", program, path], check=True, timeout=60)
        assert get_names(Database(path)) == ["Cori", "Linda"]
