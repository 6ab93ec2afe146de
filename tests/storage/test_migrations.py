"""Every released format is readable, and an older one is migrated by its first change."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from support.audio import read_enrollment, read_turn
from support.files import ROOT
from vqlive import Database
from vqlive.errors import SpeakerError, StoreError
from vqlive.storage.schema import LATEST_VERSION
from vqlive.units import to_samples


def run_sql_script(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def read_format_version(path):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def format_1_database(tmp_path):
    return Database(shutil.copy(ROOT / "tests/data/format-1.db", tmp_path))


@pytest.mark.os_specific
def test_format_1_is_fully_usable(format_1_database):
    database = format_1_database
    speakers = database.speakers()
    assert {speaker.name: len(speaker.takes) for speaker in speakers} == {"Cori": 1, "José": 2}
    for speaker in speakers:
        for take in speaker.takes:
            assert len(database.take_audio(take.id)) == to_samples(take.duration_s)
    assert database.identify(read_turn("John")).best == "José"
    assert database.identify(read_turn("Cori")).best == "Cori"
    database.enroll("Linda", read_enrollment("Linda"))
    assert [speaker.name for speaker in database.speakers()] == ["Cori", "José", "Linda"]


@pytest.mark.os_specific
def test_format_2_is_fully_usable(tmp_path):
    database = Database(shutil.copy(ROOT / "tests/data/format-2.db", tmp_path))
    (speaker,) = database.speakers()
    assert speaker.name == "Zoë"
    assert [take.kind for take in speaker.takes] == ["speech", "phrase", "phrase"]
    assert database.verify("Zoë", database.take_audio(speaker.takes[1].id), phrase=True).accepted
    assert database.identify(read_turn("Cori", 1)).best == "Zoë"


def test_reading_does_not_migrate(format_1_database):
    database = format_1_database
    original_bytes = database.path.read_bytes()
    speakers = database.speakers()
    assert [speaker.name for speaker in speakers] == ["Cori", "José"]
    assert {take.kind for speaker in speakers for take in speaker.takes} == {"speech"}
    assert database.path.read_bytes() == original_bytes
    assert database.identify(read_turn("Cori")).best == "Cori"
    assert read_format_version(database.path) == 1


@pytest.mark.os_specific
def test_only_successful_change_migrates(format_1_database):
    database = format_1_database
    original_bytes = database.path.read_bytes()
    original_takes = database.speakers()[1].takes
    with pytest.raises(SpeakerError):
        database.rename("Cori", "José")
    assert database.path.read_bytes() == original_bytes
    database.rename("Cori", "Corinne")
    run_sql_script(database.path, "SELECT * FROM word_takes")  # raises if the table is missing
    assert read_format_version(database.path) == LATEST_VERSION
    assert database.speakers()[1].takes == original_takes


def test_import_and_export_write_latest_format(format_1_database, tmp_path):
    original_bytes = format_1_database.path.read_bytes()
    new_database = Database(tmp_path / "new.db")
    assert list(new_database.import_speakers(format_1_database.path)) == ["Cori", "José"]
    format_1_database.export_speakers(tmp_path / "export")
    assert format_1_database.path.read_bytes() == original_bytes
    assert read_format_version(tmp_path / "export") == LATEST_VERSION
    assert read_format_version(new_database.path) == LATEST_VERSION


def test_schema_check_rejects_tables_of_another_version(format_1_database):
    run_sql_script(format_1_database.path, "PRAGMA user_version = 2")
    with pytest.raises(StoreError, match="not those of format 2"):
        format_1_database.speakers()


def test_schema_check_accepts_reformatted_sql_and_maintenance(database):
    script = """
        drop table revision;
        create table revision(number integer not null);
        insert into revision values (1);
        ANALYZE;
        VACUUM;
    """
    run_sql_script(database.path, script)
    assert len(database.speakers()) == 3
