"""Chooses what to show of a case: the slice of a volume, and the patch within it."""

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


@dataclass(frozen=True, kw_only=True)
class Plane:
    """The 2-D layers of a case, on one grid. Ignored pixels have no uncertainty."""

    uncertainty: np.ndarray | None
    labels: np.ndarray | None
    truth: np.ndarray | None
    image: np.ndarray | None
    #: A pixel's height over its width.
    stretch: float = 1.0
    #: For a volume: the axis that was cut, the slice shown, and every slice's summed uncertainty, if any.
    axis: int | None = None
    index: int = 0
    profile: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return _grid_of(self.uncertainty, self.labels)

    def crop(self, box: Box) -> "Plane":
        layers = {name: getattr(self, name) for name in ("uncertainty", "labels", "truth", "image")}
        return replace(self, **{name: layer[box] for name, layer in layers.items() if layer is not None})


def _grid_of(*layers: np.ndarray | None) -> tuple[int, ...]:
    return next(layer.shape for layer in layers if layer is not None)


def telling_plane(view: "CaseView") -> Plane:
    """The case itself in 2-D; in 3-D, the slice with the most uncertainty or, with no map, foreground."""
    values = view.uncertainty
    dimensions = len(_grid_of(values, view.labels))
    if values is not None and view.labels is not None and view.ignore is not None:
        values = np.where(view.labels == view.ignore, np.float32(0), values)
    spacing = list(view.spacing or [1.0] * dimensions)
    if dimensions == 2:
        stretch = spacing[-2] / spacing[-1]
        return Plane(
            uncertainty=values, labels=view.labels, truth=view.truth, image=view.image, stretch=stretch
        )

    axis = int(np.argmax(spacing)) if max(spacing) > COARSER * min(spacing) else 0
    weights = foreground(view.labels, view) if values is None else values
    profile = weights.sum(axis=tuple(other for other in range(3) if other != axis), dtype=np.float64)
    # Of equal slices take the middle one, where a volume with no uncertainty has most to show.
    best = np.flatnonzero(profile == profile.max())
    index = int(best[len(best) // 2])
    del spacing[axis]

    def cut(layer: np.ndarray | None) -> np.ndarray | None:
        return None if layer is None else layer.take(index, axis)

    return Plane(
        uncertainty=cut(values),
        labels=cut(view.labels),
        truth=cut(view.truth),
        image=cut(view.image),
        stretch=spacing[0] / spacing[1],
        axis=axis,
        index=index,
        profile=None if values is None else profile,
    )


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


def uncertain_patch(plane: Plane) -> Box | None:
    """The square with the highest mean, of the largest `plm` side that is small beside the plane."""
    if plane.uncertainty is None:
        return None
    longest = max(plane.uncertainty.shape)
    side = max((side for side in PATCH_SIDES if 5 * side <= longest), default=PATCH_SIDES[0])
    return worst_patch(np.ascontiguousarray(plane.uncertainty), side)


def surroundings(patch: Box, shape: tuple[int, ...]) -> Box:
    """A square of a few patch sides around the patch, moved to lie inside the plane."""
    side = max(part.stop - part.start for part in patch)
    wanted = max(5 * side // 2, min(max(shape) // 4, 8 * side))
    box = []
    for part, length in zip(patch, shape, strict=True):
        start = max(0, min((part.start + part.stop - wanted) // 2, length - wanted))
        box.append(slice(start, min(start + wanted, length)))
    return tuple(box)
