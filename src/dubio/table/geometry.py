"""Reads the columns that say how large a case's grid and voxels are, such as 10x96x96."""

import re
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # a helper process makes rows, and starts sooner without it
    import pandas as pd

SIZES = re.compile(r"\d+(\.\d+)?(e[-+]\d+)?(x\d+(\.\d+)?(e[-+]\d+)?){1,2}")


def texts_in(table: "pd.DataFrame", column: str) -> np.ndarray:
    """A column's cells as text. They are "" where it is empty or absent."""
    cells = table[column].to_numpy(dtype=object, na_value="") if column in table else [""] * len(table)
    return np.array([str(cell) for cell in cells], object)


def sides_in(table: "pd.DataFrame", column: str) -> np.ndarray:
    """For each case the sides along z, y and x, where an image's z is 1. NaN where the table does not say."""
    cells, codes = np.unique(texts_in(table, column), return_inverse=True)
    sides = np.full((len(cells), 3), np.nan)
    for place, cell in enumerate(cells):
        if SIZES.fullmatch(cell):
            sides[place] = [1.0, *map(float, cell.split("x"))][-3:]
    return np.where((sides > 0) & np.isfinite(sides), sides, np.nan)[codes]
