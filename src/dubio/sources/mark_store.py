"""Marks in an SQLite file. Rows are only ever added, so any number of processes can share it."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dubio.errors import InputError
from dubio.table.marks import Mark

#: In a review's folder, and written by `dubio serve` alone.
STORE = "marks.sqlite"
#: A copy of what --marks gave the latest run. It is apart so that correcting that table takes effect.
GIVEN = ".dubio-given-marks.sqlite"
FORMAT = 1
_APPLICATION = int.from_bytes(b"dubi")
#: In seconds, for another process to finish its write.
_PATIENCE = 10
_COLUMNS = ", ".join(f'"{name}"' for name in Mark._fields)
_TYPED = ", ".join(f'"{name}" TEXT NOT NULL' for name in Mark._fields)
_CREATE = f"CREATE TABLE marks (id INTEGER PRIMARY KEY, {_TYPED}, UNIQUE ({_COLUMNS}))"
_INSERT = f"INSERT OR IGNORE INTO marks ({_COLUMNS}) VALUES ({', '.join('?' * len(Mark._fields))})"
_SELECT = f"SELECT id, {_COLUMNS} FROM marks WHERE id >= ? ORDER BY id"
_MARKS = TypeAdapter(dict[int, Mark])
_DAMAGED = "is damaged, or is not dubio's file of marks. Put back a copy, or move it away to start anew."


def is_store(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as stream:
        return file.suffix.lower() == ".sqlite" or stream.read(16) == b"SQLite format 3\0"
    return False


def marks_in(file: Path) -> list[Mark]:
    return list(stored_marks(file).values())


def stored_marks(file: Path, start: int = 0) -> dict[int, Mark]:
    """By their rising numbers, from `start` on. A file that is not there holds none, and is not made."""
    # Not read-only, since a reader may have to roll back what a killed writer left half done.
    with _refusing(file, "read"):
        if not file.exists():
            return {}
        with closing(_connect(file, "rw")) as store:
            store.execute("BEGIN")
            if not _is_set_up(store, file, thorough=start == 0):
                return {}
            return _MARKS.validate_python({row[0]: row[1:] for row in store.execute(_SELECT, [start])})


def store_marks(file: Path, marks: Iterable[Mark]) -> None:
    """All of them are on the disk when this returns, or else none. One that is there already adds no row."""
    with _refusing(file, "written"), closing(_connect(file, "rwc")) as store:
        # A commit is the removal of the journal, which only EXTRA makes last through a power cut.
        store.execute("PRAGMA synchronous = EXTRA")
        store.execute("BEGIN IMMEDIATE")
        if not _is_set_up(store, file, thorough=True):
            store.execute(f"PRAGMA application_id = {_APPLICATION}")
            store.execute(f"PRAGMA user_version = {FORMAT}")
            store.execute(_CREATE)
        store.executemany(_INSERT, marks)
        store.execute("COMMIT")


def _connect(file: Path, mode: str) -> sqlite3.Connection:
    address = f"{file.absolute().as_uri()}?mode={mode}"
    # SQLite takes a Windows share only as a path, and not as a host.
    if not address.startswith("file:///"):
        address = address.replace("file://", "file:////", 1)
    return sqlite3.connect(address, uri=True, timeout=_PATIENCE, isolation_level=None)


def _is_set_up(store: sqlite3.Connection, file: Path, *, thorough: bool) -> bool:
    """False for an empty file, which a kill during the first write leaves."""
    application, version, tables = (
        store.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    # SQLite takes a file of one byte for an empty one.
    if not (application or version or tables) and file.stat().st_size != 1:
        return False
    if application == _APPLICATION and version > FORMAT:
        raise InputError(f"has format {version}, and not {FORMAT}. Upgrade dubio.", file=file)
    if application != _APPLICATION or (
        thorough and store.execute("PRAGMA quick_check").fetchone() != ("ok",)
    ):
        raise InputError(_DAMAGED, file=file)
    return True


@contextmanager
def _refusing(file: Path, done: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError, ValidationError, UnicodeError) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise InputError("is locked by another program. Close it there.", file=file) from error
        of_system = (
            sqlite3.SQLITE_FULL,
            sqlite3.SQLITE_IOERR,
            sqlite3.SQLITE_READONLY,
            sqlite3.SQLITE_CANTOPEN,
        )
        if code in of_system or isinstance(error, OSError):
            remedy = "Check the free space, and the permissions of the file and its folder."
            raise InputError(f"cannot be {done} ({error}). {remedy}", file=file) from error
        raise InputError(_DAMAGED, file=file) from error
