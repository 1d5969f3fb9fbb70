"""Decodes a mask that shows each class in a colour, by the table that `names` gives."""

from dataclasses import replace

import numpy as np

from dubio.cases.masks import by_runs, distinct
from dubio.errors import InputError
from dubio.formats.legends import Legend
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import Region, blocks_as_stored, with_side
from dubio.messages import listed, option

_BLACK = 0
_PIECE = 2**22


class StrayColourError(InputError):
    """A colour picture has colours that the table lacks."""


def by_colour(stored: StoredArray, table: Legend) -> StoredArray | None:
    """The labels of a mask in the table's colours, whose axis keeps a length of 1. Otherwise None."""
    if (axis := _colour_axis(stored)) is None:
        return None
    across = with_side(stored.shape, axis, 1)

    def codes(region: Region) -> np.ndarray:
        planes = stored.read(with_side(region, axis, slice(0, 3)))
        red, green, blue = np.split(planes.astype(np.int32), 3, axis)
        return red << 16 | green << 8 | blue

    found: set[int] = set()
    for region in blocks_as_stored(across, stored.axes, stored.chunks, _PIECE):
        found |= distinct(codes(region))
    labels = _labels(table, found)
    is_picture = axis == len(across) - 1 and (stored.axes[axis] == "C" or any(found & set(labels)))
    if strays := sorted(found - set(labels)):
        if is_picture and not all(map(_may_be_labels, found)):
            shown = listed((f"#{code:06x}" for code in strays), 4)
            raise StrayColourError(
                f"has colours that stand for no class: {shown}. Give each a row in ",
                option("names"),
                ", with the label 255 for void. Further void colours take free labels, and then as in ",
                option("truth_map", "254=ignore"),
                ". If the picture was resized, do so with nearest neighbours.",
            )
        return None
    if found == {_BLACK} and not is_picture:
        return None
    known = np.array(sorted(labels))
    classes = np.array([labels[code] for code in known.tolist()], np.int32)

    def read(region: Region) -> np.ndarray:
        return by_runs(codes(region), lambda each: classes[np.searchsorted(known, each)])

    return replace(stored, shape=across, dtype=classes.dtype, read=read, nodata=None)


def _colour_axis(stored: StoredArray) -> int | None:
    long = [axis for axis, length in enumerate(stored.shape) if length > 1]
    if stored.dtype != np.uint8 or len(long) < 3:
        return None
    ends = (long[-1], long[0])
    return next((axis for axis in ends if stored.shape[axis] in (3, 4) and stored.axes[axis] in "C?"), None)


def _labels(table: Legend, found: set[int]) -> dict[int, int]:
    """The label of each colour that is found and listed. Black is label 0, if the table has neither."""
    labels: dict[int, int] = {}
    for label, colour in table.colours.items():
        code = int(colour[1:], 16)
        if code in found and labels.setdefault(code, label) != label:
            raise InputError(
                f"has the colour {colour}, which ",
                option("names"),
                f" gives to both label {labels[code]} and label {label}. Give each class its own.",
            )
    return labels if 0 in table.colours else {_BLACK: 0} | labels


def _may_be_labels(code: int) -> bool:
    """Whether the colour is a label saved as grey, or channels of 0 and 1."""
    channels = set(code.to_bytes(3))
    return len(channels) == 1 or channels == {0, 1}
