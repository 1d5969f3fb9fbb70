"""Each finished case's result, kept so that the same command need not score it again."""

import hashlib
import json
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

import dubio
from dubio.atomic import replacing
from dubio.errors import InputError
from dubio.formats import data_files, split_suffix
from dubio.messages import Message
from dubio.run.one_case import CaseResult
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection

#: Entries of another layout, or with other evidence, are scored again.
_LAYOUT = 4


class Stamp(NamedTuple):
    #: Which case this is. A later entry for it supersedes an earlier one.
    identity: str
    #: Everything that its result depends on.
    state: str


class Journal:
    """Lines of JSON, each behind its checksum, so that a kill or a full disk costs at most the last one."""

    def __init__(self, path: Path, options: ReadOptions, scores: Selection, weights: str = "") -> None:
        """`weights` is the fingerprint of the encoder, if there is one."""
        self._path = path
        self._settings = repr((dubio.__version__, _LAYOUT, options, scores, weights))
        self._lines: dict[str, bytes] = {}
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()
        with self._saying_why():
            self._load()

    def stamp(self, case: CaseFiles) -> Stamp | None:
        """The state of the case's files. Take it before they are read, so that a change meanwhile shows."""
        try:
            times = [_size_and_times(part) for path in case.paths for part in _parts(path)]
        except (OSError, InputError):
            return None
        return Stamp(_digest(case.name, case.predictions), _digest(self._settings, case, times))

    def recall(self, stamp: Stamp | None) -> CaseResult | None:
        """The kept result, unless the case's files or the options have changed."""
        if stamp is None or stamp.identity not in self._lines:
            return None
        _, state, *kept = json.loads(self._lines.pop(stamp.identity)[9:])
        if state != stamp.state:
            return None
        row, read_as, remarks, hard, objects = kept
        return CaseResult(
            row,
            None,
            read_as and Message(**read_as),
            tuple(Message(**each) for each in remarks),
            hard,
            objects and {name: np.array(values) for name, values in objects.items()},
        )

    def record(self, stamp: Stamp | None, result: CaseResult) -> None:
        """Keep a result, unless it is invalid: its cause may lie outside the case's files."""
        if stamp is None or result.refusal:
            return
        entry = json.dumps(
            [*stamp, result.row, result.read_as, result.remarks, result.hard, result.objects], default=_plain
        ).encode()
        with self._lock, self._saying_why():
            if self._file is None:
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._file = self._path.open("ab", buffering=0)
            line = b"%08x %s\n" % (zlib.crc32(entry), entry)
            while line:  # a filling disk takes part of a line before it refuses the rest
                line = line[self._file.write(line) :]

    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def _load(self) -> None:
        """Read the last whole line of each case, and rewrite the file without any others."""
        if not self._path.exists():
            return
        count = 0
        with self._path.open("rb") as file:
            for line in file:
                count += 1
                if line.endswith(b"\n") and line[:8] == b"%08x" % zlib.crc32(line[9:-1]):
                    self._lines[line.split(b'"', 2)[1].decode()] = line
        if count > len(self._lines):  # some lines are torn or superseded
            with replacing(self._path) as draft, draft.open("wb") as file:
                file.writelines(self._lines.values())

    @contextmanager
    def _saying_why(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(
                f"{self._path}: cannot be written ({error.strerror or error}). Earlier outputs are "
                "unchanged. Free some space and run the same command again; it goes on from here."
            ) from error


def _digest(*parts: object) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def _parts(path: Path) -> list[Path]:
    """A sidecar itself, or all the files that hold an array."""
    return data_files(path) if split_suffix(path.name) else [path]


def _size_and_times(path: Path) -> tuple[str, int, int, int]:
    # A copy can keep a file's size and modification time, but not the time of its last change.
    status = path.stat()
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _plain(value: Any) -> object:
    """A message or a NumPy value as JSON takes it."""
    return vars(value) if isinstance(value, Message) else value.tolist()
