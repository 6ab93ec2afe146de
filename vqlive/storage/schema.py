"""The schema of each database format version, and the migrations between versions.

An export file uses the same formats.
"""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from functools import cache

APPLICATION_ID = int.from_bytes(b"VQLV")


@dataclass(frozen=True)
class Migration:
    """The upgrade from one format version to the next. A released migration never changes.

    Attributes:
        statements: The SQL that upgrades the file.
        compatibility_statements: SQL that creates temporary tables and views, through which the
            previous version reads as this one. Reading a file then never has to modify it.
    """

    statements: tuple[str, ...]
    compatibility_statements: tuple[str, ...] = ()


# Format version N is the result of the first N migrations.
MIGRATIONS = (
    Migration(
        statements=(
            "CREATE TABLE speakers (id INTEGER PRIMARY KEY AUTOINCREMENT,"
            " name TEXT NOT NULL UNIQUE)",
            "CREATE TABLE takes (id INTEGER PRIMARY KEY AUTOINCREMENT,"
            " speaker INTEGER NOT NULL REFERENCES speakers ON DELETE CASCADE,"
            " label TEXT NOT NULL, added TEXT NOT NULL, duration_s REAL NOT NULL,"
            " speech_s REAL NOT NULL, crc32 INTEGER NOT NULL, flac BLOB NOT NULL)",
            "CREATE INDEX takes_by_speaker ON takes (speaker)",
            "CREATE TABLE codebooks (speaker INTEGER NOT NULL REFERENCES speakers"
            " ON DELETE CASCADE, fingerprint TEXT NOT NULL, crc32 INTEGER NOT NULL,"
            " data BLOB NOT NULL, PRIMARY KEY (speaker, fingerprint))",
            "CREATE TABLE revision (number INTEGER NOT NULL)",
            "INSERT INTO revision VALUES (0)",
        )
    ),
    Migration(
        statements=(
            "CREATE TABLE word_takes (take INTEGER PRIMARY KEY REFERENCES takes ON DELETE CASCADE,"
            " kind TEXT NOT NULL)",
        ),
        compatibility_statements=(
            "CREATE TEMP TABLE word_takes (take INTEGER PRIMARY KEY, kind TEXT)",
        ),
    ),
)
LATEST_VERSION = len(MIGRATIONS)


def migrate_to_latest(connection: sqlite3.Connection, version: int) -> None:
    """Upgrade a file from `version`, which is 0 if it is empty, in the caller's transaction."""
    for new_version, migration in enumerate(MIGRATIONS[version:], version + 1):
        for statement in migration.statements:
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {new_version}")


def emulate_latest(connection: sqlite3.Connection, version: int) -> None:
    """Make a file of `version` readable as the latest version, without modifying it."""
    for migration in MIGRATIONS[version:]:
        for statement in migration.compatibility_statements:
            connection.execute(statement)


def has_schema(connection: sqlite3.Connection, version: int) -> bool:
    """Return whether the file has the tables of `version` and nothing else, such as a trigger."""
    return version > 0 and _describe_schema(connection) == _describe_expected_schema(version)


def _describe_schema(connection: sqlite3.Connection) -> set[tuple[object, ...]]:
    """Return a row for each object, column and foreign key, however its SQL was formatted."""
    source = "FROM main.sqlite_master AS object"
    condition = "WHERE object.name NOT LIKE 'sqlite_stat_'"  # ANALYZE creates those tables
    queries = (
        f"SELECT object.type, object.name, object.tbl_name, object.rootpage > 0 {source}",
        f"SELECT object.name, info.* {source}, pragma_table_xinfo(object.name) AS info",
        f"SELECT object.name, info.* {source}, pragma_foreign_key_list(object.name) AS info",
    )
    return {row for query in queries for row in connection.execute(f"{query} {condition}")}


@cache
def _describe_expected_schema(version: int) -> set[tuple[object, ...]]:
    with closing(sqlite3.connect(":memory:")) as connection:
        for migration in MIGRATIONS[:version]:
            for statement in migration.statements:
                connection.execute(statement)
        return _describe_schema(connection)
