"""Turns a score table into one with a row for each case and each class but background."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import message, option
from dubio.table.class_names import called, each_cell, names_in
from dubio.table.evidence import feature_of
from dubio.table.geometry import sides_in, texts_in
from dubio.table.kept import kept_cells, with_kept
from dubio.table.levels import is_of_a_finer_level
from dubio.table.structures import SCORES, key_order, of_structure, structure_column
from dubio.table.values import case_names, is_ok, numbers_in

NEEDS_STRUCTURES = message(
    "predictions with labels, of at most 500 classes, and shape among the kinds of ", option("evidence")
)


def keys_in(table: pd.DataFrame) -> list[str]:
    """The classes that the table has a name for, or a cell of in some valid case. Truth adds none."""
    ok = table[is_ok(table)]
    columns = {name: each for name in table if (each := of_structure(name)) and each.measure != "dice"}
    is_filled = ok[list(columns)].notna().any()
    return sorted({each.key for name, each in columns.items() if is_filled[name]}, key=key_order)


def listed_keys(table: pd.DataFrame, first: Sequence[str] = ()) -> list[str]:
    """`first`, then the other classes that the table measures, names or has a Dice for."""
    others = {each.key for name in table if (each := of_structure(name))} | set(names_in(table))
    return [*first, *sorted(others - set(first), key=key_order)]


def has_structures(table: pd.DataFrame) -> np.ndarray:
    """Which cases have all the cells of their structures. One with nothing predicted needs none."""
    keys = [each.structure for name in table if (each := feature_of(name)) and each.name == "present"]
    claimed = numbers_in(table, [f"shape.present.{key}" for key in keys]) > 0
    measured = numbers_in(table, [structure_column("pixels", key) for key in keys]) > 0
    is_whole = (claimed == measured).all(axis=1) & (
        claimed.sum(axis=1) == numbers_in(table, ["shape.classes"])[:, 0]
    )
    return is_ok(table) & is_whole & ~np.isnan(sides_in(table, "grid_size")).any(axis=1)


def require_structures(table: pd.DataFrame) -> None:
    if is_of_a_finer_level(table):
        raise InputError("This table has a row for each structure or object. Give the table of their cases.")
    if is_ok(table).any() and not has_structures(table).any():
        raise InputError("These cases have no structures. That takes ", NEEDS_STRUCTURES, ".")


def dice_of_structures(table: pd.DataFrame, keys: Sequence[str]) -> np.ndarray:
    """1 for a numbered class that is in neither mask. NaN without truth, or for an organ that it lacks."""
    dice = numbers_in(table, [structure_column("dice", key) for key in keys])
    is_absent = np.isnan(numbers_in(table, [structure_column("pixels", key) for key in keys]))
    of_case = numbers_in(table, ["dice"])
    dice[np.isnan(of_case[:, 0])] = np.nan  # so that dropping that one column takes all truth away
    has_truth = ~np.isnan(dice).all(axis=1, keepdims=True) | (of_case == 1)
    is_numbered = np.array([key.lstrip("-").isdigit() for key in keys], bool)
    return np.where(np.isnan(dice) & is_absent & has_truth & is_numbered, 1.0, dice)


def structure_rows(table: pd.DataFrame, keys: list[str], names: Mapping[str, str]) -> pd.DataFrame:
    """Case by case, for cases that all have their structures. `names` fills the gaps in their own."""

    def by_class(prefix: str) -> np.ndarray:
        return numbers_in(table, [f"{prefix}.{key}" for key in keys]).ravel()

    def by_case(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, len(keys), axis=0)

    classes = [called(key, cell) for cell in each_cell(table, names) for key in keys]
    size = np.nan_to_num(by_class("structure.pixels")).astype(np.int64)
    is_volume = by_case(np.array([cell.count("x") == 2 for cell in texts_in(table, "grid_size")], bool))
    volume = size * by_case(sides_in(table, "voxel_mm").prod(axis=1)) / np.where(is_volume, 1000, 1)
    grid = by_case(sides_in(table, "grid_size"))
    columns = {
        "case": pd.Series(by_case(case_names(table)), dtype=str),
        "label": pd.array([each.label for each in classes], "Int64"),
        "structure": pd.Series([each.name for each in classes], dtype=str),
        "size": size,
        "volume": np.array([float(f"{each:.6g}") for each in volume.tolist()]),
        "unit": pd.Series(np.where(is_volume, "mL", "mm²")).mask(np.isnan(volume)),
        "pieces": np.nan_to_num(by_class("structure.pieces")).astype(np.int64),
        "touches_border": by_class("structure.border") > 0,
        "dice": dice_of_structures(table, keys).ravel(),
        **{
            axis: as_index(by_class(f"shape.place_{axis}"), side)
            for axis, side in zip("zyx", grid.T, strict=True)
        },
        **{name: by_class(prefix) for name, prefix in SCORES.items()},
    }
    rows = pd.DataFrame(columns)
    optional = ["volume", "unit", "dice", *SCORES]
    empty = [name for name in optional if rows[name].isna().all()]
    rows = rows.drop(columns=empty + ([] if is_volume.any() else ["z"]))
    return with_kept(rows, kept_cells(table).iloc[by_case(np.arange(len(table)))])


def as_index(place: np.ndarray, side: np.ndarray) -> np.ndarray:
    """From a share of the grid's side to the index of a pixel."""
    return np.round(place * side - 0.5, 1) + 0.0
