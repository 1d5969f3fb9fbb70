"""Reviewers' marks, as the report's page downloads them or a spreadsheet saves them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn, within
from dubio.messages import counted, listed
from dubio.sources.options import Place
from dubio.table.files import read_table, tidy
from dubio.table.geometry import texts_in
from dubio.table.limits import quoted
from dubio.table.spelling import as_seen
from dubio.table.values import case_names

OneTable: TypeAlias = Place | pd.DataFrame | Mapping[str, str]
GivenMarks: TypeAlias = OneTable | Sequence[OneTable]

#: Whether each word rejects its case.
_REJECTS = {"accepted": False, "accept": False, "rejected": True, "reject": True}
_NEEDS = "It needs the columns `case` and `mark`, as the report's button Download marks writes them."


@dataclass(frozen=True)
class Marks:
    #: A row for each mark: `case`, `rejected`, and the `source` of the case or "".
    rows: pd.DataFrame

    def are_on(self, table: pd.DataFrame) -> np.ndarray:
        """Which marks are on cases of this score table, and not on others of the same name."""
        return np.isin(np.arange(len(self.rows)), self._pairs(table)["mark"])

    def only(self, chosen: np.ndarray) -> "Marks":
        return Marks(self.rows[chosen])

    def rejected_in(self, table: pd.DataFrame) -> np.ndarray:
        """For each row 1 if anyone rejected it, 0 if all accepted it, and NaN without a mark."""
        pairs = self._pairs(table)
        if (twice := pairs["case"][pairs["mark"].duplicated()]).size:
            raise InputError(
                f"Several cases are named {quoted(twice.iloc[0])}, so it is unclear which one has the mark. "
                "Give each its own name."
            )
        return pairs.groupby("row")["rejected"].max().astype(float).reindex(range(len(table))).to_numpy()

    def _pairs(self, table: pd.DataFrame) -> pd.DataFrame:
        """Each mark with each `row` of the table that it can be on."""
        names = pd.Series([as_seen(name) for name in case_names(table)], dtype=object)
        cases = pd.DataFrame({"case": names, "row": names.index, "own_source": texts_in(table, "source")})
        pairs = self.rows.astype({"case": object}).assign(mark=range(len(self.rows))).merge(cases, on="case")
        is_own = pairs["source"] == pairs["own_source"]
        is_other = np.array(list(map(_is_another, pairs["source"], pairs["own_source"])), bool)
        return pairs[is_own | ~(is_other | pairs["mark"].isin(pairs["mark"][is_own]))]

    def warn_of_strangers(self, *tables: pd.DataFrame) -> None:
        """Name the marks that are on no case of these tables."""
        left = self.rows[~np.any([self.are_on(table) for table in tables], axis=0)]
        is_namesake = left["case"].isin([as_seen(name) for table in tables for name in case_names(table)])
        if (others := left[is_namesake]).size:
            warn(
                f"Left out: {counted(len(others), 'mark')} made on cases from {others['source'].iloc[0]}, "
                f"such as {others['case'].iloc[0]}. If those are the same cases, delete the column source "
                "from the marks."
            )
        if (unknown := left[~is_namesake]).size:
            warn(
                f"Left out: {counted(len(unknown), 'mark')} on no case here ({listed(unknown['case'], 3)}). "
                "Name cases as review.csv does."
            )


def each_table(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [] if given is None else [given]


def read_marks(given: GivenMarks | Marks | None) -> Marks | None:
    if isinstance(given, Marks):
        return given
    tables = [_marks_in(each) for each in each_table(given)]
    return Marks(pd.concat(tables, ignore_index=True)) if tables else None


def marks_on_reference(table: pd.DataFrame, given: GivenMarks | Marks | None) -> np.ndarray | None:
    """`Marks.rejected_in`, with a warning of any marks that are on other cases."""
    if (marks := read_marks(given)) is None:
        return None
    marks.warn_of_strangers(table)
    return marks.rejected_in(table)


def _marks_in(given: Any) -> pd.DataFrame:
    if isinstance(given, str | os.PathLike):
        table = read_table(Path(given).expanduser())
        with within(given):
            return _checked(table)
    if isinstance(given, Mapping):
        given = pd.DataFrame({"case": list(given), "mark": list(given.values())})
    if not isinstance(given, pd.DataFrame):
        raise InputError(f"marks is a {type(given).__name__}. Give a table, its path, or a dict. {_NEEDS}")
    with within("the table of marks"):
        return _checked(tidy(given))


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    columns = [name for name in table if as_seen(name).lower() == "mark"]
    if len(columns) != 1:
        raise InputError(f"has the columns {listed(table.columns)}. {_NEEDS}")
    words = np.array(
        ["" if pd.isna(cell) else as_seen(str(cell)).lower() for cell in table[columns[0]]], object
    )
    for case, word in zip(table["case"], words, strict=True):
        if word and word not in _REJECTS:
            raise InputError(
                f"gives case {quoted(case)} the mark {quoted(word)}. "
                "Write accepted or rejected, or leave it empty."
            )
    marked = table[words != ""]
    if marked.empty:
        raise InputError("holds no marks. Mark cases in the report, and download them again.")
    return pd.DataFrame(
        {
            "case": [as_seen(name) for name in marked["case"]],
            "rejected": [_REJECTS[word] for word in words if word],
            "source": marked["source"].tolist() if "source" in marked else "",
        }
    )


def _is_another(of_mark: str, of_case: str) -> bool:
    """A path that does not exist here may be the same source, seen from another folder or machine."""
    if not of_mark or of_case in ("", of_mark):
        return False
    return os.path.exists(of_mark) and os.path.realpath(of_mark) != os.path.realpath(of_case)  # noqa: PTH110 (never raises)
