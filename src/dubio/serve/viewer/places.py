"""Where to look in a held case: at a structure, at an object, or at the most doubt."""

from dataclasses import dataclass, replace
from math import ceil, prod
from typing import Any

import numpy as np

from dubio.cases import memory
from dubio.cases.held import HeldCase
from dubio.cases.view import STRIDED_PIXELS, CaseView, window_around
from dubio.maps.blocks import Region, everything, extent
from dubio.report.focus import FEWEST_SLICES, Structure, focus_on
from dubio.report.objects import pixels_of
from dubio.report.planes import (
    PATCH_SIDES,
    Box,
    bounds,
    cut_axis,
    foreground_box,
    fullest,
    plane_at,
    uncertain_patch,
)
from dubio.report.structures import centre_of
from dubio.serve.viewer.profiles import Profiles, box_of, mask_with, missed_slices, profiles_of, slices_with

#: With this room around a structure, and planes of this side, a crop gives the focus that the whole would.
_MARGIN, _LEAST_SIDE = PATCH_SIDES[-1] + 2, 5 * PATCH_SIDES[-1]


@dataclass(frozen=True, kw_only=True)
class Place:
    #: On the held case's grid. In a volume it is one slice thick along `axis`.
    box: Region
    axis: int | None
    #: What the box marks, in words. None for a box that only says where to go.
    marks: str | None
    #: A pixel in the box, on what it marks if that is there.
    point: tuple[int, ...]
    profiles: Profiles | None = None
    #: For a structure in a volume: along each axis, the slices in which only the truth has it.
    missed: list[list[int]] | None = None


def place_of_case(case: HeldCase) -> Place:
    """The most uncertain patch of the most uncertain slice or, with no map, the most foreground."""
    axis, region, profiles = _usual_axis(case), list(everything(case.shape)), None
    if axis is not None:
        profiles = profiles_of(case)
        index = fullest(profiles.sums[axis], 0)
        region[axis] = slice(index, index + 1)
    view = _view(case, tuple(region))
    plane = plane_at(view, axis, 0)
    if plane.uncertainty is not None and plane.uncertainty.any() and (patch := uncertain_patch(plane)):
        place = _placed(view, axis, 0, patch, "the most uncertain patch")
    else:
        whole = everything(plane.shape)
        place = _placed(view, axis, 0, whole if plane.labels is None else foreground_box(plane, view), None)
    return replace(place, profiles=profiles)


def place_of_structure(case: HeldCase, structure: Structure) -> Place | None:
    """As in the single file. None if there is nowhere to look."""
    label = case.meaning.label_of(structure.label)
    mask = mask_with(case, label)
    zoom = np.divide(case.shape, case.predicted_shape)
    centre = None if structure.centre is None else (np.array(structure.centre) + 0.5) * zoom - 0.5
    predicted = slices_with(case, "labels", label)
    if mask:
        box = box_of(predicted if mask == "labels" else slices_with(case, mask, label))
    elif centre is not None:
        pixel = np.clip(centre + 0.5, 0, np.subtract(case.shape, 1)).astype(int).tolist()
        box = tuple(slice(index, index + 1) for index in pixel)
    else:
        return None
    view = _view(case, _with_room(case, box))
    if mask and view.step > 1 and not (getattr(view, mask) == label).any():
        view = _view(case, _with_room(case, _first_pixel(case, mask, label, box)))
    view = replace(view, zoom=None)
    within = None if centre is None else tuple((centre - view.origin).tolist())
    if (focus := focus_on(view, replace(structure, centre=within))) is None:
        return None
    labels = focus.plane.truth if mask == "truth" else focus.plane.labels
    own = labels == label if mask and labels is not None else None
    place = _placed(view, focus.plane.axis, focus.plane.index, focus.mark, focus.marks, own)
    if place.axis is None:
        return place
    return replace(
        place, profiles=profiles_of(case, label, box), missed=missed_slices(case, label, predicted)
    )


def place_of_object(case: HeldCase, row: dict[Any, Any]) -> Place | None:
    """Its largest section. None if the mask has nothing there."""
    if "labels" not in case.layers or len(centre := centre_of(row) or ()) != len(case.shape):
        return None
    window = window_around(centre, row["size"], case.predicted_shape, case.shape, case.meaning.spacing)
    view = case.view(window)
    own = pixels_of(view, row if "objects" in case.layers else row | {"object": None})
    if own is None:
        return None
    axis = cut_axis(view)
    index = fullest(own, axis)
    section = own if axis is None else own.take(index, axis)
    place = _placed(view, axis, index, bounds(section), "it", section)
    return place if axis is None else _with_bar(case, place, case.meaning.label_of(int(row["label"])))


def _with_bar(case: HeldCase, place: Place, label: int | None) -> Place:
    predicted = slices_with(case, "labels", label)
    profiles = profiles_of(case, label, box_of(predicted))
    return replace(place, profiles=profiles, missed=missed_slices(case, label, predicted))


def _first_pixel(case: HeldCase, mask: str, label: int | None, box: Region) -> Region:
    """Scattered specks can all fall between the pixels that are kept of a giant."""
    top = (slice(box[0].start, box[0].start + 1), *box[1:])
    found = np.argwhere(case.layers[mask].read(top) == label)[0] + [piece.start for piece in top]
    return tuple(slice(index, index + 1) for index in found.tolist())


def _usual_axis(case: HeldCase) -> int | None:
    return cut_axis(case.view(tuple(slice(0, 1) for _ in case.shape)))


def _with_room(case: HeldCase, box: Region) -> Region:
    usual, region = _usual_axis(case), []
    for axis, (piece, length) in enumerate(zip(box, case.shape, strict=True)):
        own = piece.stop - piece.start
        side = min(length, max(own, FEWEST_SLICES) if axis == usual else max(own + 2 * _MARGIN, _LEAST_SIDE))
        start = max(0, min(piece.start - (side - own) // 2, length - side))
        region.append(slice(start, start + side))
    return tuple(region)


def _view(case: HeldCase, region: Region) -> CaseView:
    """Of a giant, only every so many pixels of a large region."""
    long = [side for side in extent(region) if side > 1]
    step = (
        ceil((prod(long) / STRIDED_PIXELS) ** (1 / max(len(long), 1))) if memory.is_giant(case.shape) else 1
    )
    view = case.view(tuple(slice(piece.start, piece.stop, step) for piece in region))
    # Pixels that are ignored have no doubt already, and clearing them again would copy the map.
    return replace(view, step=step, ignore=view.ignore if view.uncertainty is None else None)


def _placed(
    view: CaseView, axis: int | None, index: int, mark: Box, marks: str | None, own: np.ndarray | None = None
) -> Place:
    """From a box in one slice of a view. `own` is where that slice has what is looked at."""
    box, point = list(mark), _middle(mark, own)
    if axis is not None:
        box.insert(axis, slice(index, index + 1))
        point.insert(axis, index)
    return Place(
        box=tuple(
            slice(start + piece.start * view.step, start + (piece.stop - 1) * view.step + 1)
            for start, piece in zip(view.origin, box, strict=True)
        ),
        axis=axis,
        marks=marks,
        point=tuple(start + at * view.step for start, at in zip(view.origin, point, strict=True)),
    )


def _middle(mark: Box, own: np.ndarray | None) -> list[int]:
    """The other planes go through it, and the middle of a ring's box would miss the ring."""
    middle = np.array([(piece.start + piece.stop - 1) // 2 for piece in mark])
    if own is not None and not own[tuple(middle)] and own[mark].any():
        pixels = np.argwhere(own[mark]) + [piece.start for piece in mark]
        middle = pixels[np.square(pixels - middle).sum(axis=1).argmin()]
    return middle.tolist()
