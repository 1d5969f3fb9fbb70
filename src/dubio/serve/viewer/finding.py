"""From a row of a review to its case's files as they are now, and a stamp that changes when they do."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dubio.errors import InputError
from dubio.formats import data_files, format_of
from dubio.serve.reviews import Edition
from dubio.sources.case_files import CaseFiles
from dubio.table.fingerprints import digest
from dubio.workflows.reopen import Reopened
from dubio.workflows.review_folder import SUMMARY


@dataclass(frozen=True, kw_only=True)
class FoundCase:
    edition: Edition
    review: Reopened
    row: pd.Series
    files: CaseFiles
    stamp: str
    #: Whether it has likely changed, as when a file was written after the review. Only its content can tell.
    is_suspect: bool


def find_case(edition: Edition, position: int, *, afresh: bool = False) -> FoundCase:
    """The sources are searched again if a file is not where the last search left it."""
    row = edition.table.iloc[position]
    if row["status"] != "ok":
        raise InputError("This case is invalid, so it has no pictures.")
    review = edition.reopened(afresh=afresh)
    files = review.cases.get(row["case"])
    if not afresh and not (files and all(path.exists() for path in files.paths)):
        review = edition.reopened(afresh=True)
    if row["case"] not in review.cases and row["case"] not in review.lost:
        raise InputError("The review has been run again. Reload this page.")
    files = review.files_of(row["case"])
    states = [_state(file) for path in files.paths for file in _parts(path)]
    return FoundCase(
        edition=edition,
        review=review,
        row=row,
        files=files,
        stamp=digest([edition.version, position, repr(files), states]),
        is_suspect=max(states)[0] > _state(edition.folder / SUMMARY)[0],
    )


def _parts(path: Path) -> list[Path]:
    with suppress(InputError):  # reading it will say what is wrong
        return [path, *data_files(path)] if format_of(path) else [path]
    return [path]


def _state(file: Path) -> tuple[int, ...]:
    """A copy may keep a file's time of writing and its size, but not the time of its last change."""
    try:
        status = file.stat()
    except OSError:
        return (0,)
    return status.st_mtime_ns, status.st_size, status.st_ctime_ns
