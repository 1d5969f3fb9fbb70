"""Turns a score table's places into the patient axes of a reference, however each scan was stored."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from dubio.table.geometry import texts_in
from dubio.table.values import is_ok, numbers_in

_COLUMN = "patient_axes"
_ALONG_AN_AXIS = re.compile(r"(shape\.place|shape\.offset)_[zyx](\..+)")
_AXIS_OF = {"R": 0, "L": 0, "A": 1, "P": 1, "S": 2, "I": 2}

#: For each of z, y and x in the wanted axes: the stored axis, and whether it runs the other way.
Turn = tuple[tuple[int, bool], ...]


def are_axes(text: str) -> bool:
    return sorted(_AXIS_OF.get(letter, -1) for letter in text) == [0, 1, 2]


def usual_axes(table: pd.DataFrame) -> str | None:
    """Those of most cases, if any case has some."""
    counts = Counter(sorted(filter(are_axes, texts_in(table, _COLUMN)[is_ok(table)])))
    return counts.most_common(1)[0][0] if counts else None


def turns(table: pd.DataFrame, wanted: str | None) -> Iterator[tuple[np.ndarray, Turn]]:
    """The rows of each other way to be stored. A case that does not say is taken to lie as wanted."""
    stored = texts_in(table, _COLUMN)
    for axes in sorted(set(stored) - {wanted}):
        if wanted and are_axes(axes):
            places = [[_AXIS_OF[letter] for letter in axes].index(_AXIS_OF[letter]) for letter in wanted]
            yield (
                stored == axes,
                tuple((at, axes[at] != letter) for at, letter in zip(places, wanted, strict=True)),
            )


def turned(table: pd.DataFrame, wanted: str | None) -> pd.DataFrame:
    """The table that its cases would have had if they had been stored so."""
    if not (found := list(turns(table, wanted))):
        return table
    changed: dict[str, Any] = {
        _COLUMN: [wanted if are_axes(axes) else axes for axes in texts_in(table, _COLUMN)]
    }
    # The order of columns sways rounding, so it must not be a set's, which differs from run to run.
    matches = (_ALONG_AN_AXIS.fullmatch(str(name)) for name in table)
    for start, end in dict.fromkeys(match.groups() for match in matches if match):
        columns = [f"{start}_{axis}{end}" for axis in "zyx"]
        values = numbers_in(table, columns)
        for rows, turn in found:
            values[rows] = _turned(values[rows], turn, 1 if start == "shape.place" else 0)
        changed |= dict(zip(columns, values.T, strict=True))
    for column in table.columns.intersection(["grid_size", "voxel_size", "voxel_mm"]):
        cells = texts_in(table, column)
        for rows, turn in found:
            cells[rows] = [_in_order(cell, turn) for cell in cells[rows]]
        changed[column] = cells
    changed |= _tilts(table, found)
    return pd.concat(
        [table.drop(columns=list(changed), errors="ignore"), pd.DataFrame(changed, table.index)], axis=1
    )


def turned_back(places: np.ndarray, table: pd.DataFrame, wanted: str | None) -> np.ndarray:
    """Places (cases, ..., 3) in the wanted axes, as shares of each case's own sides."""
    own = places.copy()
    for rows, turn in turns(table, wanted):
        back = sorted((at, place, backwards) for place, (at, backwards) in enumerate(turn))
        own[rows] = _turned(places[rows], tuple(each[1:] for each in back), 1)
    return own


def _turned(values: np.ndarray, turn: Turn, mirror: int) -> np.ndarray:
    return np.stack(
        [mirror - values[..., at] if backwards else values[..., at] for at, backwards in turn], axis=-1
    )


def _in_order(cell: str, turn: Turn) -> str:
    sides = cell.split("x")
    return "x".join(sides[at] for at, _ in turn) if len(sides) == 3 else cell


def _tilts(table: pd.DataFrame, found: list[tuple[np.ndarray, Turn]]) -> dict[str, np.ndarray]:
    """An image's slopes within its slices, where those stay slices."""
    columns = ["image.tilt_z", "image.tilt_y", "image.tilt_x"]
    values = numbers_in(table, columns)
    for rows, turn in found:
        if turn[0][0] == 0:
            values[rows] = _turned(values[rows], turn, 0)
    return {name: column for name, column in zip(columns, values.T, strict=True) if name in table}
