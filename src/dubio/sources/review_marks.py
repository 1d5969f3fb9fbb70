"""Reviewers' marks from any of their sources, and the cases that they are on."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn, within
from dubio.messages import counted, listed, option
from dubio.sources.mark_store import GIVEN, STORE, is_store, marks_in
from dubio.sources.mark_tables import NEEDS, NO_MARKS, marks_in_table
from dubio.sources.options import Place
from dubio.table.files import read_table
from dubio.table.fingerprints import agree
from dubio.table.limits import quoted
from dubio.table.marks import Mark, is_rejected, mark_fingerprints, standing
from dubio.table.spelling import as_seen
from dubio.table.values import case_names

DOWNLOADED = "marks.csv"

OneTable: TypeAlias = Place | pd.DataFrame | Mapping[str, str]
GivenMarks: TypeAlias = OneTable | Sequence[OneTable]


@dataclass(frozen=True)
class Marks:
    #: With those that later ones replace.
    records: Sequence[Mark]

    def are_on(self, table: pd.DataFrame) -> np.ndarray:
        """Which marks are on cases of this score table, and not on others of the same name."""
        return np.array([bool(rows) for rows in self._rows(table)], bool)

    def only(self, chosen: np.ndarray) -> "Marks":
        return Marks(list(compress(self.records, chosen)))

    def in_force(self) -> "Marks":
        """Those that accept or reject something, and still stand."""
        return Marks([each for each in standing(self.records) if each.mark])

    def rejected_in(self, table: pd.DataFrame) -> np.ndarray:
        """For each row 1 if anyone rejected any of it, else 0 if someone accepted it whole, else NaN."""
        by_row = defaultdict(list)
        for mark, rows in zip(self.records, self._rows(table), strict=True):
            if len(rows) > 1:
                raise InputError(
                    f"Several cases are named {quoted(mark.case)}, so it is unclear which one has the mark. "
                    "Give each its own name."
                )
            for row in rows:  # marks that spell one case in two ways still replace each other
                by_row[row].append(mark._replace(case="", fingerprint=""))
        rejected = np.full(len(table), np.nan)
        rejected[list(by_row)] = np.array([is_rejected(standing(own)) for own in by_row.values()], float)
        return rejected

    def _rows(self, table: pd.DataFrame) -> list[list[int]]:
        """For each mark, the rows of the table that it can be on."""
        if not self.records:
            return []
        own = mark_fingerprints(table)
        return [
            [row for row in rows if agree(mark.fingerprint, own[row])]
            for mark, rows in zip(self.records, self._namesakes(table), strict=True)
        ]

    def _namesakes(self, table: pd.DataFrame) -> list[list[int]]:
        """A mark on 7 is also on the case 007, if there is no case 7: a spreadsheet drops those zeros."""
        exact, seen, short = defaultdict(list), defaultdict(list), defaultdict(list)
        for row, name in enumerate(case_names(table)):
            exact[name].append(row)
            seen[plain := as_seen(name)].append(row)
            if plain.isdecimal():
                short[plain.lstrip("0") or "0"].append(row)
        names = [mark.case for mark in self.records]
        return [exact[name] or seen[as_seen(name)] or short[as_seen(name)] for name in names]

    def strangers(self, *tables: pd.DataFrame) -> tuple[list[str], list[str]]:
        """The cases of marks that apply to none of these: those on other predictions, and unknown ones."""
        marks = self.in_force()
        names = np.array([mark.case for mark in marks.records], object)
        is_left = ~np.any([marks.are_on(table) for table in tables], axis=0)
        is_namesake = np.array([list(map(bool, marks._namesakes(table))) for table in tables], bool).any(
            axis=0
        )
        return list(names[is_left & is_namesake]), list(names[~is_namesake])

    def warn_of_strangers(self, *tables: pd.DataFrame) -> None:
        others, unknown = self.strangers(*tables)
        if others:
            warn(
                f"Left out: {counted(len(others), 'mark')} made on other predictions of the same names, "
                f"such as {others[0]}. Mark these ones. If they are the same, and were only read in "
                "another way, delete the column fingerprint from the marks."
            )
        if unknown:
            warn(
                f"Left out: {counted(len(unknown), 'mark')} on no case here ({listed(unknown, 3)}). "
                "Name cases as review.csv does."
            )


def each_table(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def read_marks(given: GivenMarks | Marks | None) -> Marks | None:
    if isinstance(given, Marks):
        return given
    tables = each_table(given)
    return Marks([mark for each in tables for mark in _marks_of(each)]) if tables else None


def marks_on_reference(table: pd.DataFrame, given: GivenMarks | Marks | None) -> np.ndarray | None:
    """`Marks.rejected_in`, with a warning of any marks that are on other cases."""
    if (marks := read_marks(given)) is None:
        return None
    marks.warn_of_strangers(table)
    return marks.rejected_in(table)


def marks_beside_store(folder: Path) -> list[Mark]:
    """Those that a review's latest run was given, and those that were downloaded into its folder."""
    downloaded = _marks_in_file(folder / DOWNLOADED) if (folder / DOWNLOADED).is_file() else []
    return [*marks_in(folder / GIVEN), *downloaded]


def _marks_of(given: Any) -> list[Mark]:
    if isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        return _marks_in_folder(path) if path.is_dir() else _marks_in_file(path)
    if isinstance(given, Mapping):
        given = pd.DataFrame({"case": list(given), "mark": list(given.values())})
    if not isinstance(given, pd.DataFrame):
        raise InputError(f"marks is a {type(given).__name__}. Give a table, its path, or a dict. {NEEDS}")
    with within("the table of marks"):
        return marks_in_table(given, "the table of marks")


def _marks_in_folder(folder: Path) -> list[Mark]:
    if found := [*marks_in(folder / STORE), *marks_beside_store(folder)]:
        return found
    raise InputError(
        f"{folder}: has no {DOWNLOADED}, and no marks from dubio serve. Press Download marks in the report, "
        "and save the file there or give it with ",
        option("marks"),
        ".",
    )


def _marks_in_file(file: Path) -> list[Mark]:
    if file.is_file() and is_store(file):
        if not (stored := marks_in(file)):
            raise InputError(NO_MARKS, file=file)
        return stored
    table = read_table(file, as_written=lambda _: True)  # a comment such as 007 or NA is text
    with within(file):
        return marks_in_table(table, file)
