"""The columns of a score table that describe one structure: a class of the mask, other than background.

They are named `structure.measure.class`. No aspect of a monitor is fitted on them.
"""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # a helper process makes rows, and starts sooner without it
    import pandas as pd

#: Each measure, and the kind of evidence that it comes from. Dice is no evidence.
MEASURES = {
    **dict.fromkeys(("pixels", "pieces", "border", "exposure", "scatter", "sprawl", "elongation"), "shape"),
    **dict.fromkeys(("soft_dice_loss", "mass", "uncertainty"), "map"),
    "dice": None,
}
#: The scores of a structure, each with the column of the score table that has it, but for the class.
SCORES = {
    **{name: f"structure.{name}" for name in ("soft_dice_loss", "uncertainty", "mass")},
    **{name: f"shape.{name}" for name in ("thickness", "compactness")},
    **{name: f"structure.{name}" for name in ("sprawl", "elongation", "exposure", "scatter", "border")},
    **{name: f"image.{name}" for name in ("inside", "variation", "grain", "edge", "step")},
}
_PREFIX = "structure"


class StructureColumn(NamedTuple):
    measure: str
    #: The number or the name of its class.
    key: str


def structure_column(measure: str, key: str) -> str:
    return f"{_PREFIX}.{measure}.{key}"


@lru_cache(maxsize=8192)
def of_structure(column: object) -> StructureColumn | None:
    """None for any other column."""
    prefix, _, rest = str(column).partition(".")
    measure, _, key = rest.partition(".")
    return StructureColumn(measure, key) if prefix == _PREFIX and measure in MEASURES and key else None


def structure_columns(table: "pd.DataFrame") -> list[str]:
    """By class and measure, whatever case first had each."""
    found = {name: column for name in table.columns if (column := of_structure(name))}
    order = list(MEASURES)
    return sorted(found, key=lambda name: (key_order(found[name].key), order.index(found[name].measure)))


def key_order(key: str) -> str:
    """Makes numbers sort as numbers."""
    return key.zfill(10) if key.isdigit() else key
