"""Chooses what to show of a case: the slice of a volume, and the patch within it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from dubio.scores.locate import worst_patch

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

Box = tuple[slice, ...]

#: A volume is cut across its coarsest axis when that is this much coarser than its finest.
COARSER = 1.2
#: The sides of the `plm` scores' patches.
PATCH_SIDES = (10, 20, 50)
_LAYERS = ("uncertainty", "labels", "truth", "image", "objects", "true_objects")


@dataclass(frozen=True, kw_only=True)
class Plane:
    """The 2-D layers of a case, on one grid. Ignored pixels have no uncertainty."""

    uncertainty: np.ndarray | None
    labels: np.ndarray | None
    truth: np.ndarray | None
    image: np.ndarray | None
    objects: np.ndarray | None
    true_objects: np.ndarray | None
    #: A pixel's height over its width.
    stretch: float = 1.0
    #: For a volume: the axis that was cut, the slice shown, and every slice's summed uncertainty, if any.
    axis: int | None = None
    index: int = 0
    profile: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return next(layer.shape for layer in (self.uncertainty, self.labels) if layer is not None)

    def crop(self, box: Box) -> "Plane":
        layers = {name: getattr(self, name) for name in _LAYERS}
        return replace(self, **{name: layer[box] for name, layer in layers.items() if layer is not None})

    def cut(self, layer: np.ndarray) -> np.ndarray:
        """This plane of an array on the case's grid."""
        return layer if self.axis is None else layer.take(self.index, self.axis)


def cut_axis(view: "CaseView") -> int | None:
    """The axis across which a volume is usually looked at. None in 2-D."""
    if len(view.shape) == 2:
        return None
    spacing = view.spacing or (1.0,)
    return int(np.argmax(spacing)) if max(spacing) > COARSER * min(spacing) else 0


def plane_at(view: "CaseView", axis: int | None, index: int) -> Plane:
    """One slice of a volume, with the profile of them all or, with no axis, the case itself."""
    layers = {name: getattr(view, name) for name in _LAYERS}
    layers["uncertainty"] = values = _judged_uncertainty(view.uncertainty, view.labels, view.ignore)
    spacing, profile = list(view.spacing or [1.0] * len(view.shape)), None
    if axis is not None:
        del spacing[axis]
        layers = {name: None if layer is None else layer.take(index, axis) for name, layer in layers.items()}
        profile = None if values is None else section_sums(values, axis)
    return Plane(**layers, stretch=spacing[-2] / spacing[-1], axis=axis, index=index, profile=profile)


def stacks_at(view: "CaseView", axis: int, indices: Sequence[int]) -> dict[str, np.ndarray]:
    """The layers that a volume has, each as a stack of these slices."""
    layers = {name: getattr(view, name) for name in _LAYERS}
    stacks = {
        name: None if layer is None else np.moveaxis(layer, axis, 0)[list(indices)]
        for name, layer in layers.items()
    }
    stacks["uncertainty"] = _judged_uncertainty(stacks["uncertainty"], stacks["labels"], view.ignore)
    return {name: stack for name, stack in stacks.items() if stack is not None}


def telling_plane(view: "CaseView") -> Plane:
    """The case itself in 2-D; in 3-D, the slice with the most uncertainty or, with no map, foreground."""
    if (axis := cut_axis(view)) is None:
        return plane_at(view, None, 0)
    values = _judged_uncertainty(view.uncertainty, view.labels, view.ignore)
    return plane_at(view, axis, fullest(foreground(view.labels, view) if values is None else values, axis))


def _judged_uncertainty(
    uncertainty: np.ndarray | None, labels: np.ndarray | None, ignore: int | None
) -> np.ndarray | None:
    if uncertainty is None or labels is None or ignore is None:
        return uncertainty
    return np.where(labels == ignore, np.float32(0), uncertainty)


def section_sums(weights: np.ndarray, axis: int, where: np.ndarray | bool = True) -> np.ndarray:
    """The sum in each slice across an axis."""
    others = tuple(other for other in range(weights.ndim) if other != axis)
    return weights.sum(axis=others, dtype=np.float64, where=where)


def fullest(weights: np.ndarray, axis: int | None, where: np.ndarray | bool = True) -> int:
    """The slice with the highest sum. Of equal ones the middle, which is likely to have most to show."""
    if axis is None:
        return 0
    sums = section_sums(weights, axis, where)
    best = np.flatnonzero(sums == sums.max())
    return int(best[len(best) // 2])


def filled_slices(mask: np.ndarray) -> list[np.ndarray]:
    """For each axis, whether each slice across it holds some of the mask."""
    axes = range(mask.ndim)
    return [np.asarray(mask.any(axis=tuple(other for other in axes if other != axis))) for axis in axes]


def bounds(mask: np.ndarray) -> Box:
    """The smallest box around a mask that is not empty."""
    filled = map(np.flatnonzero, filled_slices(mask))
    return tuple(slice(int(places[0]), int(places[-1]) + 1) for places in filled)


def foreground(labels: np.ndarray | None, view: "CaseView") -> np.ndarray:
    """Where a case with no map, which always has labels, predicts something."""
    assert labels is not None
    return (labels != view.background) & (labels != view.ignore)


def foreground_box(plane: Plane, view: "CaseView") -> Box:
    """The predicted foreground with a margin, or the whole plane if there is none."""
    predicted = foreground(plane.labels, view)
    box = []
    for axis, length in enumerate(plane.shape):
        filled = np.flatnonzero(predicted.any(axis=1 - axis))
        first, last = (int(filled[0]), int(filled[-1])) if filled.size else (0, length)
        margin = max(8, (last - first) // 4)
        box.append(slice(max(0, first - margin), min(length, last + 1 + margin)))
    return tuple(box)


def patch_side(plane: Plane) -> int:
    """The largest `plm` side that is small beside the plane."""
    return max((side for side in PATCH_SIDES if 5 * side <= max(plane.shape)), default=PATCH_SIDES[0])


def uncertain_patch(plane: Plane) -> Box | None:
    """The square with the highest mean."""
    if plane.uncertainty is None:
        return None
    return worst_patch(np.ascontiguousarray(plane.uncertainty), patch_side(plane))


def surroundings(patch: Box, shape: tuple[int, ...]) -> Box:
    """A square of a few patch sides around the patch."""
    side = max(part.stop - part.start for part in patch)
    return square_around(patch, max(5 * side // 2, min(max(shape) // 4, 8 * side)), shape)


def square_around(middle: Box, side: int, shape: tuple[int, ...]) -> Box:
    """A square with the centre of `middle`, moved and cut to lie inside the plane."""
    box = []
    for part, length in zip(middle, shape, strict=True):
        start = max(0, min((part.start + part.stop - side) // 2, length - side))
        box.append(slice(start, min(start + side, length)))
    return tuple(box)
