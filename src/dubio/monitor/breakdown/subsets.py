"""The subsets of a table: the rows with each value of some columns, and with each pair of values."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import listed, option
from dubio.table.categories import Categories
from dubio.table.limits import quoted

#: Each subset takes a test of some milliseconds, and a row in the report.
MOST_VALUES, MOST_SUBSETS = 2_000, 20_000

#: One column with its value, or two.
Key = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Subset:
    """The cases with one value in a column, or with one pair of values in two."""

    #: By column. A date is in ISO form, and "" stands for an empty cell.
    values: dict[str, str]
    #: How many were judged, how many of those are flagged, and how many more could not be scored.
    cases: int
    flagged: int
    invalid: int
    #: Of drift, corrected for the number of subsets.
    p_value: float
    drifted: bool
    #: False if it has too few judged cases ever to show drift, so that it is not known to be clear.
    testable: bool = True
    #: Whether clearly more of its cases are invalid than of the rest, or all are. That counts as drift.
    often_invalid: bool = False


def check_number(columns: Mapping[str, Categories]) -> None:
    """Refuse columns with more values, or pairs of values, than can be tested."""
    for name, column in columns.items():
        if len(column.values) > MOST_VALUES:
            remedy = "Add a column of months, as in 2026-12, and name that"
            if not column.is_dated:
                remedy = "Name a column whose values many cases share, such as a site or a date"
            raise InputError(
                f"The column {quoted(name)} has {len(column.values):,} different values, and the limit for ",
                option("by"),
                f" is {MOST_VALUES:,}. {remedy}.",
            )
    count = sum(len(np.unique(_codes(columns, names))) for names in _choices(columns))
    if count > MOST_SUBSETS:
        raise InputError(
            f"The columns {listed(map(quoted, columns))} have {count:,} different values and pairs of "
            "values, and the limit for ",
            option("by"),
            f" is {MOST_SUBSETS:,}. Name fewer columns, or review a shorter period.",
        )


def rows_of_subsets(columns: Mapping[str, Categories]) -> dict[Key, np.ndarray]:
    """The numbers of each subset's rows. Single values come first, and all in order."""
    subsets = {}
    for names in _choices(columns):
        codes = _codes(columns, names)
        places = pd.Series(codes).groupby(codes).indices
        for code in sorted(places):
            rows = np.asarray(places[code])
            key = tuple((name, columns[name].values[columns[name].codes[rows[0]]]) for name in names)
            subsets[key] = rows
    return subsets


def _choices(columns: Mapping[str, Categories]) -> list[tuple[str, ...]]:
    return [*itertools.combinations(columns, 1), *itertools.combinations(columns, 2)]


def _codes(columns: Mapping[str, Categories], names: tuple[str, ...]) -> np.ndarray:
    """For each row, a number for its value or pair of values, which rises with their order."""
    first, last = columns[names[0]], columns[names[-1]]
    return first.codes * len(last.values) + last.codes
