"""The review that a folder holds now. It may be run again while the server is up."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from dubio.errors import InputError
from dubio.serve.stored_verdict import StoredVerdict
from dubio.table.classifier import is_classifier_table
from dubio.table.files import read_table
from dubio.table.fingerprints import digest
from dubio.workflows.reopen import Reopened, reopen
from dubio.workflows.reopen_classifier import ReopenedClassifier, reopen_classifier
from dubio.workflows.review_folder import OBJECTS, STRUCTURES, SUMMARY, TABLE, is_of_a_review
from dubio.workflows.stored_review import read_review, read_summary


@dataclass(kw_only=True)
class Edition:
    """One run of a review. Requests name a case by its row in `table`, from 0."""

    folder: Path
    #: Tells this run from another into the same folder.
    version: str
    table: pd.DataFrame
    said: StoredVerdict
    structures: pd.DataFrame | None
    _reopened: Reopened | None = None
    _classifier: ReopenedClassifier | None = None
    _searching: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def objects(self) -> pd.DataFrame | None:
        return _finer_table(self.folder / OBJECTS)

    @cached_property
    def is_of_a_classifier(self) -> bool:
        return is_classifier_table(self.table)

    def classifier(self, *, afresh: bool = False) -> ReopenedClassifier:
        """Leads to a classifier's images. With `afresh`, what had gone is searched for again."""
        if not self.is_of_a_classifier:
            raise InputError("This is not the review of a classifier.")
        with self._searching:
            if self._classifier is None or (afresh and self._classifier.lacks_files):
                self._classifier = reopen_classifier(self.folder, self.table)
            return self._classifier

    def reopened(self, *, afresh: bool = False) -> Reopened:
        """Leads to the cases' files. A search that was refused is made again, since files can come back."""
        with self._searching:
            if self._reopened is None or afresh:
                self._reopened = reopen(self.folder)
            return self._reopened


class Reviews:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._reading = threading.Lock()
        self._edition = self._read()

    def current(self) -> Edition:
        with self._reading:
            if self._version() != self._edition.version:
                self._edition = self._read()
            return self._edition

    def _read(self) -> Edition:
        while True:
            version = self._version()
            summary, _ = read_summary(self.folder)
            table = read_review(self.folder)
            structures = _finer_table(self.folder / STRUCTURES)
            if version == self._version():  # else these may be of two runs
                return Edition(
                    folder=self.folder,
                    version=version,
                    table=table,
                    said=StoredVerdict.of(summary, self.folder / SUMMARY),
                    structures=structures,
                )

    def _version(self) -> str:
        files = [self.folder / name for name in (SUMMARY, TABLE)]
        return digest([(file.stat().st_mtime_ns, file.stat().st_size) for file in files if file.is_file()])


def _finer_table(file: Path) -> pd.DataFrame | None:
    return read_table(file) if is_of_a_review(file) else None
