"""The database's records, and the queries that read and write them.

Names and takes (enrollment recordings) are the source of truth. Speaker models are a cache, which
is stored in the `codebooks` table.
"""

import sqlite3
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vqlive.errors import SpeakerError, StoreError
from vqlive.results import TakeKind
from vqlive.units import Floats

MAX_TAKE_S = 3600
_MODEL_DTYPE = "<f4"


@dataclass(frozen=True)
class Take:
    """One enrollment recording of a speaker.

    Attributes:
        id: Identifies the take in its database.
        label: The name that it is listed under, which is usually its file's name.
        added: When it was stored, as an ISO 8601 time in UTC.
        duration_s: Its duration, including pauses.
        speech_s: The duration of its speech.
        kind: "speech", "digits" for one repetition of 0 to 9, or "phrase".
    """

    id: int
    label: str
    added: str
    duration_s: float
    speech_s: float
    kind: TakeKind = "speech"


@dataclass(frozen=True)
class Speaker:
    """An enrolled speaker. Renaming the speaker or changing their takes does not change `id`."""

    id: int
    name: str
    takes: tuple[Take, ...]

    @property
    def speech_s(self) -> float:
        """The total duration of speech in the takes, in seconds."""
        return sum(take.speech_s for take in self.takes)

    @property
    def word_kinds(self) -> list[str]:
        """Which of "digits" and "phrase" the speaker has enrolled."""
        return sorted({take.kind for take in self.takes} - {"speech"})


class EncodedTake(NamedTuple):
    take: Take
    flac: bytes


class TakeChecksum(NamedTuple):
    speaker_id: int
    take_id: int
    crc32: int


class Transaction:
    """A consistent view of the database. Its changes are committed atomically."""

    def __init__(self, connection: sqlite3.Connection, path: Path) -> None:
        self._connection = connection
        self._path = path

    def get_revision(self) -> int:
        """Return a number that changes whenever a name or a take does."""
        return int(self._execute("SELECT number FROM revision").fetchone()[0])

    def get_ids_by_name(self) -> dict[str, int]:
        """Return the speaker ids, sorted by name."""
        return dict(self._execute("SELECT name, id FROM speakers ORDER BY name"))

    def get_names_by_id(self) -> dict[int, str]:
        return {speaker_id: name for name, speaker_id in self.get_ids_by_name().items()}

    def find_speaker_id(self, name: str) -> int | None:
        row = self._execute("SELECT id FROM speakers WHERE name = ?", name).fetchone()
        return int(row[0]) if row else None

    def get_speaker_id(self, name: str) -> int:
        """Return the id of an enrolled speaker, or raise `SpeakerError`."""
        speaker_id = self.find_speaker_id(name)
        if speaker_id is None:
            raise SpeakerError(f'nobody named "{name}" is enrolled in {self._path}')
        return speaker_id

    def get_speakers(self) -> list[Speaker]:
        """Return the speakers, sorted by name."""
        return [
            Speaker(speaker_id, name, self.get_takes(speaker_id))
            for name, speaker_id in self.get_ids_by_name().items()
        ]

    def get_takes(self, speaker_id: int) -> tuple[Take, ...]:
        """Return a speaker's takes in the order in which they were stored."""
        query = (
            "SELECT id, label, added, duration_s, speech_s, coalesce(kind, 'speech')"
            " FROM takes LEFT JOIN word_takes ON take = id WHERE speaker = ? ORDER BY id"
        )
        return tuple(Take(*row) for row in self._execute(query, speaker_id))

    def get_take_checksums(self) -> list[TakeChecksum]:
        """Return a summary of the takes that changes whenever the speaker models would."""
        rows = self._execute("SELECT speaker, id, crc32 FROM takes ORDER BY id")
        return [TakeChecksum(*row) for row in rows]

    def read_flac(self, take_id: int) -> bytes:
        """Return a take's audio.

        Raises:
            SpeakerError: If there is no such take.
            StoreError: If the audio does not match its checksum.
        """
        row = self._execute("SELECT crc32, flac FROM takes WHERE id = ?", take_id).fetchone()
        if row is None:
            raise SpeakerError(f"{self._path} has no take {take_id}")
        crc32, flac = row
        if not isinstance(flac, bytes) or zlib.crc32(flac) != crc32:
            raise StoreError(f"{self._path}: damaged (take {take_id} fails its checksum)")
        return flac

    def read_cached_models(self, fingerprint: str) -> dict[int, Floats]:
        """Return the models by speaker id. A damaged one is omitted, so that it is retrained."""
        query = "SELECT speaker, crc32, data FROM codebooks WHERE fingerprint = ?"
        return {
            speaker_id: np.frombuffer(data, _MODEL_DTYPE)
            for speaker_id, crc32, data in self._execute(query, fingerprint)
            if zlib.crc32(data) == crc32
        }

    def cache_model(self, speaker_id: int, fingerprint: str, model: Floats) -> None:
        data = model.astype(_MODEL_DTYPE).tobytes()
        statement = "INSERT OR REPLACE INTO codebooks VALUES (?, ?, ?, ?)"
        self._execute(statement, speaker_id, fingerprint, zlib.crc32(data), data)

    def add_speaker(self, name: str) -> int:
        """Return the new speaker's id. Raises `SpeakerError` if `name` is already enrolled."""
        self._validate_name_unused(name)
        return self._execute_change("INSERT INTO speakers (name) VALUES (?)", name)

    def rename_speaker(self, speaker_id: int, new_name: str) -> None:
        """Change a name. Raises `SpeakerError` if another speaker has `new_name`."""
        if self.find_speaker_id(new_name) != speaker_id:
            self._validate_name_unused(new_name)
            self._execute_change("UPDATE speakers SET name = ? WHERE id = ?", new_name, speaker_id)

    def remove_speaker(self, speaker_id: int) -> None:
        """Delete a speaker with their takes and cached models."""
        self._execute_change("DELETE FROM speakers WHERE id = ?", speaker_id)

    def add_takes(self, speaker_id: int, takes: Iterable[tuple[Take, bytes]]) -> list[int]:
        """Store takes with their FLAC audio, and return their new ids."""
        self._invalidate_models(speaker_id)
        take_ids = []
        for take, flac in takes:
            # The audio is written through a blob handle. As a bound parameter, a long take would
            # be in memory three times.
            take_id = self._execute_change(
                "INSERT INTO takes VALUES (NULL, ?, ?, ?, ?, ?, ?, zeroblob(?))",
                speaker_id,
                take.label,
                take.added,
                take.duration_s,
                take.speech_s,
                zlib.crc32(flac),
                len(flac),
            )
            with self._connection.blobopen("takes", "flac", take_id) as blob:
                blob.write(flac)
            if take.kind != "speech":
                self._execute("INSERT INTO word_takes VALUES (?, ?)", take_id, take.kind)
            take_ids.append(take_id)
        return take_ids

    def delete_takes(self, speaker_id: int, take_ids: Iterable[int]) -> None:
        self._invalidate_models(speaker_id)
        statement = "DELETE FROM takes WHERE speaker = ? AND id = ?"
        for take_id in take_ids:
            self._execute_change(statement, speaker_id, take_id)

    def _invalidate_models(self, speaker_id: int) -> None:
        self._execute("DELETE FROM codebooks WHERE speaker = ?", speaker_id)

    def _validate_name_unused(self, name: str) -> None:
        if self.find_speaker_id(name) is not None:
            raise SpeakerError(f'"{name}" is already enrolled')

    def _execute(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        return self._connection.execute(statement, parameters)

    def _execute_change(self, statement: str, *parameters: object) -> int:
        """Execute a statement, update the revision, and return the last inserted row id."""
        row_id = self._execute(statement, *parameters).lastrowid
        # The revision is random, not a counter, so that replacing the file also changes it.
        self._execute("UPDATE revision SET number = random()")
        return row_id or 0
