"""Reads a score table as one part for each aspect of the evidence. A case may lack any of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dubio.table.evidence import KIND_OF, aspect_of, is_optional, is_zero_when_empty
from dubio.table.values import LARGEST, is_ok, numbers, numbers_in, require_columns, why_unusable


@dataclass(frozen=True)
class Part:
    """One aspect of some cases."""

    scores: list[str]
    #: One row a case. NaN for the features of a class that is absent.
    values: np.ndarray
    #: Which cases have this aspect.
    has: np.ndarray

    def of(self, rows: np.ndarray) -> "Part":
        return replace(self, values=self.values[rows], has=self.has[rows])


#: By the name of the aspect.
Parts = dict[str, Part]


def by_aspect(scores: Sequence[str]) -> dict[str, list[str]]:
    found = {aspect: [score for score in scores if aspect_of(score) == aspect] for aspect in KIND_OF}
    return {aspect: names for aspect, names in found.items() if names}


def rows_of(parts: Parts, rows: np.ndarray) -> Parts:
    return {aspect: part.of(rows) for aspect, part in parts.items()}


def read_parts(table: pd.DataFrame, scores: Mapping[str, list[str]]) -> tuple[Parts, np.ndarray]:
    """The parts, and for each row why it cannot be used, or "".

    A row may lack a whole aspect. One with a gap in an aspect, or with no aspect at all, is unusable.
    """
    held = [aspect for aspect, names in scores.items() if table.columns.isin(names).any()]
    parts, causes, ok = {}, np.full(len(table), "", object), is_ok(table)
    for aspect, names in scores.items():
        needed = [name for name in names if not is_optional(name)]
        values = numbers_in(table, names)
        is_touched = ok & ~np.isnan(values).all(axis=1)
        if is_touched.any() or not held:
            require_columns(table, needed)
        may_be_empty = np.array([is_optional(name) for name in names])
        has = is_touched & ((np.abs(values) < LARGEST) | (np.isnan(values) & may_be_empty)).all(axis=1)
        gaps = np.flatnonzero(is_touched & ~has)
        causes[gaps] = why_unusable(table, names, np.where(np.isnan(values) & may_be_empty, 0, values), gaps)
        values[np.isnan(values) & np.array([is_zero_when_empty(name) for name in names])] = 0
        parts[aspect] = Part(names, values, has)
    first = next(iter(parts.values()))
    blank = np.flatnonzero((causes == "") & ~np.any([part.has for part in parts.values()], axis=0))
    causes[blank] = why_unusable(table, first.scores, np.full(first.values.shape, np.nan), blank)
    return {aspect: replace(part, has=part.has & (causes == "")) for aspect, part in parts.items()}, causes


def empty_predictions(table: pd.DataFrame) -> np.ndarray:
    """Which cases have no predicted foreground, as far as the table says."""
    counts = [numbers(table, name) == 0 for name in ("foreground", "shape.classes") if name in table]
    return np.any([np.zeros(len(table), bool), *counts], axis=0)


def perhaps_empty(table: pd.DataFrame) -> np.ndarray:
    """The same for a table that may not say: then, the cases with no uncertainty in any class."""
    blank = [
        numbers(table, name) == 0 for name in ("bca", "avg") if name in table and "foreground" not in table
    ]
    return np.any([empty_predictions(table), *blank], axis=0)
