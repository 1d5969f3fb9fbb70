"""Chooses the slice and the box that show what is wrong with one structure."""

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dubio.report.layers import border_of
from dubio.report.planes import (
    Box,
    Plane,
    bounds,
    cut_axis,
    filled_slices,
    fullest,
    patch_side,
    plane_at,
    section_sums,
    square_around,
    uncertain_patch,
)

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: A structure table tells the fault only in words. Doubt counts where no other clause comes before it.
_IN_PIECES = re.compile(r"in \d+ pieces(?:, usually (\d+))?")
_IN_DOUBT = re.compile(r"[^,;]*(uncertain|confidence)")
#: With fewer slices than this, a cut through all of them shows little.
FEWEST_SLICES = 24
#: Doubt lies on both sides of an outline, to about so many pixels.
_RIM = 2


@dataclass(frozen=True, kw_only=True)
class Structure:
    """The row of a structure table that a case opens on."""

    name: str
    label: int | None
    flagged: bool
    #: Its reason, without its name.
    fault: str
    size: float
    #: In the prediction's indices. For a missing structure, where it was expected.
    centre: tuple[float, ...] | None


@dataclass(frozen=True)
class Focus:
    plane: Plane
    mark: Box
    #: What the box marks, in words.
    marks: str
    #: What the close-up should hold, if more than the mark.
    context: Box | None = None


def focus_on(view: "CaseView", structure: Structure) -> Focus | None:
    """None if there is nowhere to look: it is not predicted, not in the truth, and has no expected place."""
    label = view.label_of(structure.label)
    if (predicted := _where(view.labels, label)) is not None:
        in_pieces = _IN_PIECES.search(structure.fault)
        loose = _loose_piece(view, predicted, int(in_pieces[1] or 1)) if in_pieces else None
        doubted = _IN_DOUBT.match(structure.fault) or not structure.flagged
        doubtful = _doubtful_part(view, predicted) if doubted and not loose else None
        return loose or doubtful or _largest_section(view, predicted, "it")
    if not structure.size and (true := _where(view.truth, label)) is not None:
        return _largest_section(view, true, "where the truth has it")
    if structure.centre is None:
        return None
    # A small structure can fall between the pixels that are kept of a giant.
    return _at(view, structure.centre, "its centre" if structure.size else "where it was expected")


def _where(labels: np.ndarray | None, label: int | None) -> np.ndarray | None:
    if labels is None or label is None:
        return None
    found = labels == label
    return found if found.any() else None


def _largest_section(view: "CaseView", mask: np.ndarray, marks: str) -> Focus:
    axis = cut_axis(view)
    plane = plane_at(view, axis, fullest(mask, axis))
    return Focus(plane, bounds(plane.cut(mask)), marks)


def _doubtful_part(view: "CaseView", mask: np.ndarray) -> Focus | None:
    """None if there is no map, or no uncertainty in the structure."""
    if view.uncertainty is None or not view.uncertainty[mask].any():
        return None
    axis = cut_axis(view)
    plane = plane_at(view, axis, fullest(view.uncertainty, axis, where=mask))
    section = plane.cut(mask)
    whole = bounds(section)
    if _longest(whole) <= 2 * patch_side(plane):
        return Focus(plane, whole, "it")
    near = section
    for _ in range(_RIM):
        near = near | border_of(near, 1)
    patch = uncertain_patch(replace(plane, uncertainty=plane.uncertainty * near))
    assert patch is not None
    return Focus(plane, patch, "its most uncertain part", _if_near(patch, whole))


def _loose_piece(view: "CaseView", mask: np.ndarray, usual: int) -> Focus | None:
    """Of the pieces beyond the `usual` number, the one that lies farthest out for its size.

    It is shown beside the largest if one slice can hold both.
    """
    from scipy import ndimage  # slow to import, and most reviews have no loose piece

    kept = _without_gaps(mask)
    box = np.ix_(*kept)
    pieces, count = ndimage.label(mask[box])
    if count < 2:
        return None
    places = np.nonzero(pieces)
    numbers = pieces[places] - 1
    sizes = np.bincount(numbers)
    sums = [np.bincount(numbers, indices[along]) for indices, along in zip(kept, places, strict=True)]
    centres = np.column_stack(sums) / sizes[:, None]
    distances = np.linalg.norm((centres - centres[sizes.argmax()]) * (view.spacing or 1), axis=1)
    weights = np.sqrt(sizes) * (1 + distances)
    weights[np.argsort(-sizes, kind="stable")[: np.clip(usual, 1, count - 1)]] = -1
    main, loose = np.zeros((2, *mask.shape), bool)
    main[box], loose[box] = pieces == sizes.argmax() + 1, pieces == weights.argmax() + 1

    plane = plane_at(view, *_slice_of_both(view, main, loose))
    mark = bounds(plane.cut(loose))
    if not plane.cut(main).any():
        return Focus(plane, mark, "a loose piece, whose main piece lies in other slices")
    return Focus(plane, mark, "a loose piece", _if_near(mark, bounds(plane.cut(main | loose))))


def _without_gaps(mask: np.ndarray) -> list[np.ndarray]:
    """Along each axis, the slices that hold some of the mask, and an empty one to keep each run apart."""
    return [np.flatnonzero(each | np.append(False, each[:-1])) for each in filled_slices(mask)]


def _slice_of_both(view: "CaseView", main: np.ndarray, loose: np.ndarray) -> tuple[int | None, int]:
    """Pieces that lie above each other are seen together only in a cut along another axis."""
    usual = cut_axis(view)
    if usual is None:
        return None, 0
    others = [axis for axis in range(3) if axis != usual and main.shape[usual] >= FEWEST_SLICES]
    for axis in (usual, *others):
        both = np.sqrt(section_sums(main, axis)) * section_sums(loose, axis)
        if both.any():
            return axis, fullest(both, 0)
    return usual, fullest(loose, usual)


def _at(view: "CaseView", centre: tuple[float, ...], marks: str) -> Focus:
    point = [
        int(np.clip((place + 0.5) * zoom / view.step, 0, length - 1))
        for place, zoom, length in zip(centre, view.zoom or [1] * len(centre), view.shape, strict=True)
    ]
    axis = cut_axis(view)
    plane = plane_at(view, axis, 0 if axis is None else point.pop(axis))
    spot = tuple(slice(place, place + 1) for place in point)
    return Focus(plane, square_around(spot, patch_side(plane), plane.shape), marks)


def _if_near(mark: Box, whole: Box) -> Box | None:
    """`whole`, unless the mark would be lost in a close-up of it."""
    return whole if _longest(whole) <= 12 * max(_longest(mark), 8) else None


def _longest(box: Box) -> int:
    return max(part.stop - part.start for part in box)
