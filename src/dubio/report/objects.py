"""The tiles of the sheet of objects: what each says, and its close-up."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dubio.report import layers
from dubio.report.packing import shortened, size_in_page
from dubio.report.planes import Plane, bounds, cut_axis, fullest, plane_at, square_around
from dubio.report.structures import centre_of

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: Longest sides to try, until a close-up fits its share of the page.
SIDES = (288, 192, 128, 64)
#: The close-up is so many times as wide as the object, and at least so many pixels.
SURROUNDINGS, FEWEST_PIXELS = 2, 32
OWN, NEIGHBOUR, TRUE = "#f0e442", "#56b4e9", "#2fd6a0"


def tile_words(row: dict[Any, Any]) -> dict[str, Any]:
    """What a tile says of one row of an object table."""
    centre = centre_of(row) or ()
    axes = "zyx"[3 - len(centre) :]
    return {
        "rank": int(row["rank"]),
        "case": row["case"],
        "number": None if pd.isna(row.get("object")) else int(row["object"]),
        "structure": str(row["structure"]),
        "reason": shortened(row["reason"]) if isinstance(row["reason"], str) else "",
        "size": int(row["size"]),
        "iou": None if pd.isna(row.get("iou")) else float(row["iou"]),
        "place": ", ".join(f"{axis} {place:.0f}" for axis, place in zip(axes, centre, strict=True)),
    }


def close_up(window: "CaseView", row: dict[Any, Any], allowance: int) -> dict[str, Any] | None:
    """The object in `row` among its neighbours, and the truth there. None if `window` does not hold it."""
    own = pixels_of(window, row)
    if own is None:
        return None
    axis = cut_axis(window)
    plane = plane_at(window, axis, fullest(own, axis))
    section = plane.cut(own)
    box = bounds(section)
    longest = max(part.stop - part.start for part in box)
    box = square_around(box, max(SURROUNDINGS * longest, FEWEST_PIXELS), plane.shape)
    hidden = [label for label in (window.background, window.ignore) if label is not None]
    for side in SIDES:
        frame = _frame(plane.crop(box), section[box], hidden, side)
        if size_in_page(frame) <= allowance:
            break
    return frame | {"slice": None if axis is None else f"{'zyx'[axis]} {window.origin[axis] + plane.index}"}


def pixels_of(window: "CaseView", row: dict[Any, Any]) -> np.ndarray | None:
    """A numbered object, or else the piece of its class that is most like the row in size and centre."""
    assert window.labels is not None
    if pd.notna(row.get("object")):
        own = (window.labels if window.objects is None else window.objects) == int(row["object"])
        return own if own.any() else None
    from scipy import ndimage  # slow to import, and only a review of objects comes here

    pieces, count = ndimage.label(window.labels == window.label_of(int(row["label"])))
    if not count:
        return None
    places = np.nonzero(pieces)
    numbers = pieces[places] - 1
    sizes = np.bincount(numbers)
    centres = np.column_stack([np.bincount(numbers, along) / sizes for along in places]) + window.origin
    zoom = np.array(window.zoom or [1] * pieces.ndim)
    size, centre = row["size"] * zoom.prod(), (np.array(centre_of(row)) + 0.5) * zoom - 0.5
    distances = np.linalg.norm(centres - centre, axis=1) / size ** (1 / pieces.ndim)
    return pieces == 1 + np.argmin(distances + np.abs(np.log(sizes / size)))


def _frame(plane: Plane, own: np.ndarray, hidden: list[int], side: int) -> dict[str, Any]:
    assert plane.labels is not None
    height, width = plane.shape
    shown = layers.Shown() if plane.image is None else layers.image_layer(plane.image, side)
    # Two classes stand for all: 1 for the neighbours and 2 for the object itself.
    roles = np.where(own, 2, ~np.isin(plane.labels, hidden))
    regions = plane.labels if plane.objects is None else plane.objects
    truth = None
    if plane.truth is not None:
        true_regions = plane.truth if plane.true_objects is None else plane.true_objects
        filled = (~np.isin(plane.truth, hidden)).view(np.uint8)
        truth = layers.outline_layer(filled, [0], side, colours={1: TRUE}, objects=true_regions, width=3)
    colours = {1: NEIGHBOUR, 2: OWN}
    return {
        "aspect": width / (height * plane.stretch),
        "image": shown.image,
        "gain": shown.gain,
        "outline": layers.outline_layer(
            roles, [0], side, colours=colours, objects=regions, chosen=2, width=3
        ),
        "truth": truth,
    }
