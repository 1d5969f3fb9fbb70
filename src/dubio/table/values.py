"""Reads arrays from a score table: its scores, its Dice, and which of its rows can be used."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import listed, option

#: Beyond this, squares overflow.
LARGEST = 1e40


def case_names(table: pd.DataFrame) -> np.ndarray:
    """The `case` column as text, or else the index."""
    return np.array([str(name) for name in table.get("case", table.index)], dtype=object)


def is_ok(table: pd.DataFrame) -> np.ndarray:
    """Which rows are not marked invalid."""
    if "status" not in table:
        return np.ones(len(table), bool)
    return table["status"].to_numpy(dtype=object, na_value="ok") != "invalid"


def read_scores(table: pd.DataFrame, scores: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The scores as float64, one row a case, and which rows are valid and complete."""
    require_columns(table, scores)
    if any(name not in table for name in scores):  # so every row is invalid
        return np.full((len(table), len(scores)), np.nan), is_ok(table)
    values = numbers_in(table, scores)
    return values, is_ok(table) & (np.abs(values) < LARGEST).all(axis=1)


def require_columns(table: pd.DataFrame, scores: Sequence[str]) -> None:
    """Refuse a table that lacks one of these, unless all its rows are invalid."""
    missing = [name for name in scores if name not in table]
    if missing and is_ok(table).any():
        raise InputError(
            f"The table lacks the scores {listed(missing)}. Score the cases with the same options as the "
            "reference, or fit with ",
            option("scores"),
            " naming only columns that every table has.",
        )


def numbers_in(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """These columns side by side as float64. One that the table lacks is NaN."""
    values = np.full((len(table), len(columns)), np.nan)
    places = [place for place, name in enumerate(columns) if name in table]
    present = table[[columns[place] for place in places]]
    if (present.dtypes == np.float64).all():  # far quicker than hundreds of columns, one at a time
        values[:, places] = present.to_numpy()
    else:
        for place in places:
            values[:, place] = numbers(table, columns[place])
    return values


def numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column as float64, NaN where it is empty."""
    try:
        return table[column].to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The column {column} holds something that is not a number ({error}). Correct or empty that cell."
        ) from error


def read_dice(table: pd.DataFrame) -> np.ndarray:
    """The `dice` column, NaN for cases without truth."""
    dice = numbers(table, "dice") if "dice" in table else np.full(len(table), np.nan)
    if ((dice < 0) | (dice > 1 + 1e-6)).any():
        raise InputError(
            f"The column dice runs from {np.nanmin(dice):g} to {np.nanmax(dice):g}. "
            "Give Dice between 0 and 1, not as a percentage."
        )
    return np.minimum(dice, 1)


def why_unusable(
    table: pd.DataFrame, scores: Sequence[str], values: np.ndarray, rows: np.ndarray
) -> list[str]:
    """The cause for each of these rows, which `read_scores` found unusable."""
    ok = is_ok(table)
    notes = table["note"].to_numpy(dtype=object, na_value="") if "note" in table else [""] * len(table)
    causes = []
    for row in rows:
        lacking = [name for name, value in zip(scores, values[row], strict=True) if not abs(value) < LARGEST]
        causes.append(f"no usable value for {listed(lacking)}" if ok[row] else str(notes[row] or "invalid"))
    return causes
