"""Opens transactions on the SQLite file, after validating that it is an intact vqlive database."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path

from vqlive.errors import StoreError
from vqlive.storage import schema
from vqlive.storage.transaction import Transaction
from vqlive.system.atomic_write import create_private_file

_BUSY_TIMEOUT_S = 30
# A larger file is checked row by row as it is read, so that opening it stays fast.
_MAX_INTEGRITY_CHECK_BYTES = 100_000_000
_GROUP_AND_OTHER_PERMISSIONS = 0o077
_PRIMARY_ERROR_CODE_MASK = 0xFF
_MESSAGES_BY_ERROR_CODE = {
    sqlite3.SQLITE_NOTADB: "not a vqlive database",
    sqlite3.SQLITE_CORRUPT: "damaged (SQLite cannot read it)",
    sqlite3.SQLITE_FULL: "the disk is full; nothing was changed",
    sqlite3.SQLITE_READONLY: "the file or its directory is read-only; nothing was changed",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened; check that it and its directory are not read-only",
    sqlite3.SQLITE_IOERR: "the disk failed or is full; nothing was changed",
    sqlite3.SQLITE_BUSY: "locked by another program; try again",
}


class Store:
    """A database file. Each transaction has its own connection, so any thread may begin one.

    SQLite and file system errors are raised as `StoreError`. Their messages name `display_path`,
    if it is given, in place of `path`.
    """

    def __init__(self, path: Path, display_path: Path | None = None) -> None:
        self.path = path
        self._display_path = display_path or path
        self._is_integrity_checked = False

    def begin_read(self) -> AbstractContextManager[Transaction]:
        """Begin a read transaction. A missing file reads as empty, and is not created."""
        return self._begin_transaction(write=False)

    def begin_write(self, *, create: bool = False) -> AbstractContextManager[Transaction]:
        """Begin a write transaction, which also migrates an older file to the latest format."""
        return self._begin_transaction(write=True, create=create, migrate=True)

    def begin_cache_write(self) -> AbstractContextManager[Transaction]:
        """Begin a write transaction for cached models, which does not migrate the file."""
        return self._begin_transaction(write=True)

    @contextmanager
    def _begin_transaction(
        self, *, write: bool, create: bool = False, migrate: bool = False
    ) -> Iterator[Transaction]:
        with self._translate_errors():
            if create and not self.path.exists():
                self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                create_private_file(self.path)
            is_on_disk = self.path.exists() and (create or self.path.stat().st_size > 0)
            if self.path.is_dir():
                raise StoreError(f"{self.path}: is a directory, not a vqlive database")
            with closing(self._open_connection(is_on_disk)) as connection:
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                version = self._validate_format(connection)
                if migrate or version == 0:
                    schema.migrate_to_latest(connection, version)
                else:
                    schema.emulate_latest(connection, version)
                if write and is_on_disk:
                    self._restrict_permissions()
                yield Transaction(connection, self.path)
                connection.execute("COMMIT" if write else "ROLLBACK")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_ERROR_CODE_MASK
            message = _MESSAGES_BY_ERROR_CODE.get(code, f"damaged ({error})")
            raise StoreError(f"{self._display_path}: {message}") from error
        except UnicodeDecodeError as error:  # SQLite's own message quotes the damaged schema
            raise StoreError(f"{self._display_path}: damaged (its schema is not UTF-8)") from error
        except OSError as error:
            raise StoreError(f"{self._display_path}: {error.strerror}") from error

    def _open_connection(self, is_on_disk: bool) -> sqlite3.Connection:
        # SQLite requires the server of a network share in the path of the URI, not as its host.
        file_uri = re.sub("^file://(?!/)", "file:////", self.path.absolute().as_uri())
        uri = f"{file_uri}?mode=rw" if is_on_disk else "file::memory:"
        connection = sqlite3.connect(uri, _BUSY_TIMEOUT_S, isolation_level=None, uri=True)
        # The default rollback journal is deleted at each commit, and secure_delete zeroes freed
        # pages, so no audio of a removed speaker remains. A write-ahead log would retain it.
        for pragma in ("secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _validate_format(self, connection: sqlite3.Connection) -> int:
        """Return the file's format version, or 0 if the file is empty.

        Raises:
            StoreError: If the file is not a vqlive database, has a newer format, or is damaged.
        """
        application_id, version, object_count = connection.execute(
            "SELECT *, (SELECT count() FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        # The size is tested too, because SQLite treats a file of one byte as empty.
        if not (object_count or application_id or version or self._get_size_bytes()):
            return 0
        if application_id != schema.APPLICATION_ID:
            raise StoreError(f"{self.path}: not a vqlive database")
        if version > schema.LATEST_VERSION:
            raise StoreError(
                f"{self.path}: created by a newer vqlive (format {version}, and this release "
                f"reads up to {schema.LATEST_VERSION}); upgrade to open it"
            )
        if not schema.has_schema(connection, version):
            raise StoreError(f"{self.path}: damaged (its tables are not those of format {version})")
        if not self._is_integrity_checked and self._get_size_bytes() <= _MAX_INTEGRITY_CHECK_BYTES:
            if connection.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise StoreError(f"{self.path}: damaged (it fails SQLite's integrity check)")
            self._is_integrity_checked = True
        return int(version)

    def _restrict_permissions(self) -> None:
        if self.path.stat().st_mode & _GROUP_AND_OTHER_PERMISSIONS:
            with suppress(PermissionError):  # only the file's owner may change its mode
                self.path.chmod(0o600)

    def _get_size_bytes(self) -> int:
        return self.path.stat().st_size if self.path.exists() else 0
