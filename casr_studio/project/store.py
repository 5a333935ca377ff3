"""The SQLite file of a project: its transactions and backups."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from shutil import copyfile
from typing import Any

from casr_studio.core.errors import DamagedError, StoreError
from casr_studio.core.files import replacing
from casr_studio.project.schema import FORMAT_VERSION, STATEMENTS

FILE_NAME = "project.sqlite"
_BACKUPS_KEPT = 10
_SECONDS_BETWEEN_BACKUPS = 240
_LOCK_WAIT_SECONDS = 20
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

_PRAGMAS = (
    # A rollback journal, unlike WAL, is safe on network drives. Keeping its file between edits
    # spares each one a flush of the file system's own journal.
    "journal_mode = PERSIST",
    "journal_size_limit = 1048576",
    "synchronous = FULL",
    "fullfsync = ON",  # A plain fsync on macOS stops at the drive's cache.
    "temp_store = MEMORY",
    "foreign_keys = ON",
    "trusted_schema = OFF",
)


def _sound_version(path: Path) -> int:
    """Return a file's format version, or 0 if it is missing, empty or corrupt."""
    if not path.is_file():
        return 0
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS)) as connection:
            connection.execute("PRAGMA trusted_schema = OFF")
            if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                return 0
            return int(connection.execute("PRAGMA user_version").fetchone()[0])
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in _SIGNS_OF_DAMAGE:
            return 0
        raise StoreError(f"{path} could not be read: {error}.") from error


def _backups(folder: Path) -> list[Path]:
    """List the backups, newest first."""
    return sorted((folder / "backups").glob("[0-9]*.sqlite"), reverse=True)


def _stamp() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H-%M-%S-%fZ")


def is_project(path: Path) -> bool:
    return (path / FILE_NAME).is_file() or bool(_backups(path))


def create_store(folder: Path) -> None:
    with replacing(folder / FILE_NAME) as draft:
        try:
            with closing(sqlite3.connect(draft)) as connection:
                connection.executescript(";".join(["BEGIN", *STATEMENTS, "COMMIT"]))
        except sqlite3.Error as error:
            raise StoreError(f"{folder} could not be created: {error}.") from error


def check_store(folder: Path) -> None:
    """Refuse a folder that is no project, a damaged one, or one in a newer format."""
    if not is_project(folder):
        raise StoreError(f"{folder} is not a CASR Studio project: it has no {FILE_NAME}.")
    version = _sound_version(folder / FILE_NAME)
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{folder} was saved by a newer CASR Studio (format {version}; this one reads "
            f"{FORMAT_VERSION}). Upgrade to open it."
        )
    if not version:
        backup = next((path for path in _backups(folder) if _sound_version(path)), None)
        remedy = "It has no sound backup."
        if backup:
            saved = datetime.fromtimestamp(backup.stat().st_mtime)
            remedy = f"The window or Project.restore can go back to {saved:%d %B %Y, %H:%M}."
        raise DamagedError(f"{folder / FILE_NAME} is damaged. {remedy}", backup)


def restore_store(folder: Path, backup: Path) -> None:
    """Put a backup in place. The damaged file and its journal are kept beside it."""
    stamp = _stamp()
    with replacing(folder / FILE_NAME) as draft:
        copyfile(backup, draft)
        for path in folder.glob(f"{FILE_NAME}*"):
            path.rename(folder / f"damaged-{stamp}-{path.name}")


class Store:
    """One connection, for one thread. Any number may be open on a project."""

    def __init__(self, folder: Path, *, in_memory: bool = False) -> None:
        """`in_memory` works on a copy, and leaves the file as it is."""
        self.folder, self._in_memory = folder, in_memory
        self._depth = 0
        with self._translated("opened"):
            self._connection = sqlite3.connect(
                folder / FILE_NAME, isolation_level=None, timeout=_LOCK_WAIT_SECONDS
            )
            if in_memory:
                with closing(self._connection) as original:
                    self._connection = sqlite3.connect(":memory:", isolation_level=None)
                    original.backup(self._connection)
        self._connection.row_factory = sqlite3.Row
        for pragma in _PRAGMAS:
            self.rows(f"PRAGMA {pragma}")

    @contextmanager
    def _translated(self, verb: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise self._failure(verb, error) from error

    def _failure(self, verb: str, error: sqlite3.Error) -> StoreError:
        return StoreError(
            f"{self.folder} could not be {verb}: {error}. Nothing was changed. "
            "Check that the folder is there and writable, and that the disk has room."
        )

    # These two run so often that a context manager would cost as much as their SQL.
    def rows(self, sql: str, *values: object) -> list[sqlite3.Row]:
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.Error as error:
            raise self._failure("read", error) from error

    def write(self, sql: str, *values: object) -> int:
        """Run one statement, and return the id of the last inserted row."""
        try:
            return self._connection.execute(sql, values).lastrowid or 0
        except sqlite3.Error as error:
            raise self._failure("saved", error) from error

    def value(self, sql: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def write_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        with self._translated("saved"):
            self._connection.executemany(sql, rows)

    def transaction(self, *, reading: bool = False) -> AbstractContextManager[None]:
        """Apply the block whole or not at all. Blocks nest; only the outermost reaches the disk.

        The write lock is taken before anything is read, so that two programs editing one
        project each build on the other's latest edit.
        """
        return nullcontext() if reading and self._depth else self._transaction(reading)

    @contextmanager
    def _transaction(self, reading: bool) -> Iterator[None]:
        outermost = not self._depth
        begin = "BEGIN" if reading else "BEGIN IMMEDIATE"
        self.write(begin if outermost else "SAVEPOINT part")
        self._depth += 1
        try:
            yield
            self.write("COMMIT" if outermost else "RELEASE part")
        except BaseException:
            if self._connection.in_transaction:
                for sql in ["ROLLBACK"] if outermost else ["ROLLBACK TO part", "RELEASE part"]:
                    self.write(sql)
            raise
        finally:
            self._depth -= 1

    @property
    def format_version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    @property
    def outside_version(self) -> int:
        """A number that changes whenever another connection writes."""
        return int(self.value("PRAGMA data_version"))

    @property
    def has_written(self) -> bool:
        return self._connection.total_changes > 0 and not self._in_memory

    def copy_to(self, path: Path) -> None:
        with replacing(path) as draft:
            with self._translated("copied"), closing(sqlite3.connect(draft)) as copy:
                self._connection.backup(copy)
            if not _sound_version(draft):
                raise StoreError(f"{self.folder} is damaged. Open it again to go back to a backup.")

    def back_up(self, *, now: bool = False) -> None:
        """Copy the file into `backups/`, and rotate the copies.

        Unless `now`, a recent copy will do, so that a burst of jobs does not rotate out the past.
        """
        older = _backups(self.folder)
        if older:
            copied, changed = (path.stat().st_mtime for path in (older[0], self.folder / FILE_NAME))
            if not now and (copied > changed or time.time() - copied < _SECONDS_BETWEEN_BACKUPS):
                return
        self.copy_to(self.folder / "backups" / f"{_stamp()}.sqlite")
        for path in older[_BACKUPS_KEPT - 1 :]:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        self._connection.close()
