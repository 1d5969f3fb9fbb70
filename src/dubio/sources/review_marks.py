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
from dubio.table.fingerprints import agree, fingerprints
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
    #: A row for each mark: `case`, `rejected`, and the `fingerprint` of the prediction or "".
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
        pairs = self._namesakes(table)
        own = np.array(fingerprints(table), object)[pairs["row"].to_numpy(int)]
        return pairs[np.array([agree(*both) for both in zip(pairs["fingerprint"], own, strict=True)], bool)]

    def _namesakes(self, table: pd.DataFrame) -> pd.DataFrame:
        """A mark on 7 is also on the case 007, if there is no case 7: a spreadsheet drops those zeros."""
        names = [as_seen(name) for name in case_names(table)]
        stripped = [(name.lstrip("0") or "0") if name.isdecimal() else name for name in names]
        cases = pd.DataFrame({"case": names, "row": range(len(names))})
        short = cases.assign(case=stripped)
        cases = pd.concat([cases, short[~short["case"].isin(names)]]).astype({"case": object})
        return self.rows.astype({"case": object}).assign(mark=range(len(self.rows))).merge(cases, on="case")

    def warn_of_strangers(self, *tables: pd.DataFrame) -> None:
        """Name the marks that are on no case of these tables."""
        is_left = ~np.any([self.are_on(table) for table in tables], axis=0)
        named = pd.concat([self._namesakes(table)["mark"] for table in tables])
        is_namesake = np.isin(np.arange(len(self.rows)), named)
        if (others := self.rows["case"][is_left & is_namesake]).size:
            warn(
                f"Left out: {counted(len(others), 'mark')} made on other predictions of the same names, "
                f"such as {others.iloc[0]}. Mark these ones. If they are the same, and were only read in "
                "another way, delete the column fingerprint from the marks."
            )
        if (unknown := self.rows["case"][~is_namesake]).size:
            warn(
                f"Left out: {counted(len(unknown), 'mark')} on no case here ({listed(unknown, 3)}). "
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
            "fingerprint": list(texts_in(marked, "fingerprint")),
        }
    )
