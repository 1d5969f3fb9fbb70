"""The tables with a row for each structure or object: their columns, and their order."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import option
from dubio.table.class_names import called, each_cell
from dubio.table.columns import EXPECTED_DICE
from dubio.table.values import case_names, numbers

LEVELS = ("case", "structure", "object")
#: The columns of objects that hold whole numbers. A connected piece has no number of its own.
_WHOLE = {"object": "Int64", "label": "int64", "size": "int64"}
#: The scores follow these.
FIRST = {
    "structure": (
        *("rank", "case", "decision", "label", "structure", "priority", "flagged", "reason", "size"),
        *("volume", "unit", "pieces", "touches_border", "dice", *EXPECTED_DICE, "z", "y", "x"),
    ),
    "object": (
        "rank",
        "case",
        "object",
        "label",
        "structure",
        "priority",
        "reason",
        "size",
        "z",
        "y",
        "x",
        "iou",
    ),
}


def check_level(level: object) -> None:
    if level not in LEVELS:
        raise InputError(option("level", level), f": choose one of {', '.join(LEVELS)}.")


def is_of_a_finer_level(table: pd.DataFrame) -> bool:
    return {"label", "structure", "size"} <= set(table)


def checked_objects(table: pd.DataFrame) -> pd.DataFrame:
    """A user's table of objects, with whole numbers where those belong."""
    if not {"case", *_WHOLE} <= set(table):
        raise InputError(
            "This is no table of objects. Make one with dubio.score and ", option("level", "object"), "."
        )
    whole = {name: numbers(table, name) for name in _WHOLE}
    for name, values in whole.items():
        if not (
            (np.abs(values) < 2**53) & (values == np.round(values)) | (np.isnan(values) & (name == "object"))
        ).all():
            raise InputError(f"The column {name} must hold whole numbers. Score the objects again.")
    return table.assign(**whole).astype(_WHOLE)


def in_order(rows: pd.DataFrame, level: str) -> pd.DataFrame:
    first = [name for name in FIRST[level] if name in rows]
    return rows[first + [name for name in rows if name not in first]]


def ranked(rows: pd.DataFrame, level: str) -> pd.DataFrame:
    """By falling priority. The cases' names settle ties, and then the order within a case."""
    rows = rows.sort_values(["priority", "case"], ascending=[False, True], kind="stable", ignore_index=True)
    return in_order(rows.assign(rank=rows.index + 1), level)


def object_rows(cases: Iterable[tuple[str, Mapping[str, np.ndarray]]]) -> pd.DataFrame:
    """From each case's name and the columns of its objects."""
    parts = [
        pd.DataFrame({"case": name, **columns}) for name, columns in cases if len(columns.get("size", ()))
    ]
    rows = (
        pd.concat(parts, ignore_index=True)
        if parts
        else pd.DataFrame(columns=["case", "object", "label", "size", "y", "x"])
    )
    return in_order(rows.astype({"case": str, **_WHOLE}), "object")


def with_class_names(objects: pd.DataFrame, table: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """Add the column `structure`, from the score table of the objects' cases or else from `names`."""
    cells = dict(zip(case_names(table), each_cell(table, names), strict=True))
    codes, pairs = (
        pd.factorize(pd.MultiIndex.from_frame(objects[["case", "label"]])) if len(objects) else ([], [])
    )
    found = [
        next(
            (key for key, value in cells[case].items() if value == label),
            called(str(label), cells[case]).name,
        )
        for case, label in pairs
    ]
    return in_order(
        objects.assign(structure=pd.Series(np.array(found, object)[codes], objects.index, str)), "object"
    )
