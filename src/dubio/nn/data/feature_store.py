"""A frozen backbone's features of each image, kept on disk between runs."""

import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from dubio.errors import warn
from dubio.nn.data.home import torch_home

#: Seconds to wait while another run writes.
PATIENCE = 60


def features_folder() -> Path:
    return torch_home() / "dubio-features"


def _with_checksum(key: bytes, row: bytes) -> bytes:
    """It covers the key too, or a damaged index could give another image's row."""
    return row + zlib.crc32(key + row).to_bytes(4)


class FeatureStore:
    """Rows of float32 by key, in one SQLite file. A store that fails says so once, and is then empty.

    SQLite does not notice a changed value, so each row has a checksum, and a damaged one counts as absent.
    """

    def __init__(self, name: str) -> None:
        self.path, self.failed = features_folder() / f"{name}.sqlite", False

    def read(self, keys: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        """The rows of those keys that it has."""
        found: dict[bytes, np.ndarray] = {}
        if not self.failed and os.path.exists(self.path):  # noqa: PTH110 (never raises)
            with self._tolerating_failure(), self._connected() as database:
                for key in keys:
                    for (stored,) in database.execute("SELECT row FROM vectors WHERE key = ?", (key,)):
                        if isinstance(stored, bytes) and stored == _with_checksum(key, stored[:-4]):
                            found[key] = np.frombuffer(stored[:-4], "<f4")
        return found

    def write(self, rows: Mapping[bytes, np.ndarray]) -> None:
        if not self.failed:
            entries = [(key, _with_checksum(key, row.astype("<f4").tobytes())) for key, row in rows.items()]
            with self._tolerating_failure(), self._connected() as database:
                database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", entries)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=PATIENCE)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, row BLOB)")
            yield database

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            self.failed = True
            warn(
                f"{self.path}: features cannot be kept here ({error}), so later runs will compute them "
                "again. Delete the file, or set TORCH_HOME to a folder that can be written."
            )
