"""Reads a score table's structures as arrays, with a row for each case and a column for each class."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dubio.table.geometry import sides_in
from dubio.table.structure_rows import has_structures
from dubio.table.structures import structure_column
from dubio.table.values import LARGEST, numbers_in

#: What a structure looks like, whatever its size and place.
FORM = ("compactness", "sprawl", "elongation", "exposure")
#: What the image shows in it and along its outline.
FIT = ("inside", "variation", "grain", "edge", "step")
#: The measures that are columns of the case's own evidence. `parting` is the entropy of the pieces' sizes.
_FEATURES = {"compactness": "shape.compactness", "parting": "shape.pieces"} | {
    name: f"image.{name}" for name in FIT
}
_OTHERS = ("parting", "pixels", "pieces", "scatter", "border")
_DOUBT = ("soft_dice_loss", "mass", "uncertainty")


@dataclass(frozen=True)
class Measured:
    """Along a last axis of three come z, y and x. An image is a volume of one slice."""

    keys: list[str]
    #: Which cases have their structures in the table.
    has: np.ndarray
    #: By measure. NaN where the class is absent, or the case lacks that kind of evidence.
    values: dict[str, np.ndarray]
    #: Each structure's centre as a share of the grid's sides.
    places: np.ndarray
    #: For each case, the grid's sides in pixels, and a pixel's in the files' unit and in millimetres, or NaN.
    grid: np.ndarray
    steps: np.ndarray
    millimetres: np.ndarray

    def __getitem__(self, measure: str) -> np.ndarray:
        return self.values[measure]

    @property
    def present(self) -> np.ndarray:
        return self["pixels"] > 0

    @property
    def absent(self) -> np.ndarray:
        return self.has[:, None] & ~self.present

    @property
    def is_cut(self) -> np.ndarray:
        """A loose fragment that touches the border does not count."""
        return self["border"] > 0.25

    @property
    def doubt(self) -> np.ndarray:
        """Of each structure that is present: its soft Dice loss or, for a finished map, its uncertainty."""
        return np.where(np.isnan(self["soft_dice_loss"]), self["uncertainty"], self["soft_dice_loss"])

    @property
    def has_doubt(self) -> np.ndarray:
        """Which cases have it for all that they predict."""
        return ~(self.present & np.isnan(self.doubt)).any(axis=1)

    def of(self, rows: np.ndarray) -> "Measured":
        values = {measure: each[rows] for measure, each in self.values.items()}
        arrays = {
            name: getattr(self, name)[rows] for name in ("has", "places", "grid", "steps", "millimetres")
        }
        return replace(self, values=values, **arrays)


def column_of(measure: str, key: str) -> str:
    return f"{_FEATURES[measure]}.{key}" if measure in _FEATURES else structure_column(measure, key)


def read_measured(table: pd.DataFrame, keys: Sequence[str], aspects: Collection[str]) -> Measured:
    """Doubt is left out unless `aspects` has the map, and the image unless it has the fit."""
    values = {
        measure: _finite(numbers_in(table, [column_of(measure, key) for key in keys]))
        for measure in (*FORM, *FIT, *_OTHERS, *_DOUBT)
    }
    places = np.stack(
        [numbers_in(table, [f"shape.place_{axis}.{key}" for key in keys]) for axis in "zyx"], -1
    )
    grid, has = sides_in(table, "grid_size"), has_structures(table)
    places[grid[:, 0] == 1, :, 0] = 0.5
    unused = (*(() if "map" in aspects else _DOUBT), *(() if "fit" in aspects else FIT))
    for measure, each in values.items():
        each[~has | (measure in unused)] = np.nan
    places[~(values["pixels"] > 0)] = np.nan
    steps, millimetres = sides_in(table, "voxel_size"), sides_in(table, "voxel_mm")
    return Measured(list(keys), has, values, _finite(places), grid, steps, millimetres)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.abs(values) < LARGEST, values, np.nan)
