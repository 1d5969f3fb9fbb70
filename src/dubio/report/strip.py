"""More slices of a volume than the one that it opens on: all on one grey scale."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import TYPE_CHECKING, Any

import numpy as np

from dubio.report import layers
from dubio.report.packing import size_in_page
from dubio.report.planes import Box, Plane, stacks_at
from dubio.report.strip_choice import slices_that_matter
from dubio.report.strip_masks import mask_runs

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: A strip holds about so many pixels, within these numbers of slices. That bounds the time to draw it.
STRIP_PIXELS = 24 * 512 * 512
FEWEST_SLICES, MOST_SLICES = 8, 64
#: The grey scale is chosen from up to so many pixels along each side of each slice.
_SAMPLED = 64
#: Small slices are drawn together, up to so many pixels, since each call of NumPy has threads take turns.
_TOGETHER = 2**17


@dataclass(frozen=True, kw_only=True)
class Opening:
    """How a case's main pictures were drawn. Its other slices are drawn alike."""

    plane: Plane
    #: The whole plane, and the close-up.
    boxes: Sequence[Box]
    #: The label that is outlined in white.
    chosen: int | None
    side: int


@dataclass(frozen=True)
class _Greys:
    """One grey scale for all slices. Eight-bit images have no `window`, and keep their brightness."""

    window: tuple[float, float] | None = None
    gain: float = 1

    def words(self) -> str | None:
        return "{:.5g} to {:.5g}".format(*self.window) if self.window else None

    def applied(self, image: np.ndarray) -> np.ndarray:
        if self.window is None:
            return image
        low, high = self.window
        return layers.eight_bit((image.astype(np.float64) - low) / (high - low))


def strip_of(view: "CaseView", opening: Opening, allowance: int) -> dict[str, Any] | None:
    """The slices that matter most, in about `allowance` bytes. None unless there is one beside the opening.

    Masks go as runs and the page outlines them, since drawing outlines here would take most of the time.
    """
    axis = opening.plane.axis
    if axis is None or allowance <= 0:
        return None
    most = int(np.clip(STRIP_PIXELS // prod(opening.plane.shape), FEWEST_SLICES, MOST_SLICES))
    wanted = slices_that_matter(view, opening.plane, opening.chosen, most)
    greys = [_greys(view.image, axis, wanted, box) for box in opening.boxes]
    slices, present = [], set()
    for index, frames in zip(wanted, _drawn(view, axis, wanted, opening, greys), strict=True):
        allowance -= size_in_page(frames)
        if allowance < 0:
            break
        slices.append({"index": index, "frames": frames})
        present |= _labels_in(frames)
    if len(slices) < 2:
        return None
    outlined = sorted(present - {view.background, view.ignore})
    return {
        "slices": sorted(slices, key=lambda each: each["index"]),
        "greys": [{"window": scale.words(), "gain": scale.gain} for scale in greys],
        "colours": {label: layers.class_colour(label, view.class_colours) for label in outlined},
        "opacities": {"fill": layers.FILL_OPACITY, "faded": layers.FADED_OPACITY},
        "chosen": opening.chosen,
        "side": opening.side,
    }


def _greys(image: np.ndarray | None, axis: int, indices: Sequence[int], box: Box) -> _Greys:
    if image is None:
        return _Greys()
    sparse = tuple(slice(part.start, part.stop, ceil((part.stop - part.start) / _SAMPLED)) for part in box)
    values = np.moveaxis(image, axis, 0)[:, sparse[0], sparse[1]][list(indices)]
    if image.dtype == np.uint8:
        return _Greys(gain=layers.gain_of(values))
    return _Greys(window=layers.grey_window(values[np.isfinite(values)].astype(np.float64)))


def _drawn(
    view: "CaseView", axis: int, indices: Sequence[int], opening: Opening, greys: Sequence[_Greys]
) -> Iterator[list[dict[str, Any]]]:
    """For each slice in turn, a frame of each box."""
    count = max(1, _TOGETHER // prod(opening.plane.shape))
    for start in range(0, len(indices), count):
        stacks = stacks_at(view, axis, indices[start : start + count])
        by_box = [
            _frames({name: stack[:, *box] for name, stack in stacks.items()}, scale, opening.side)
            for box, scale in zip(opening.boxes, greys, strict=True)
        ]
        yield from map(list, zip(*by_box, strict=True))


def _frames(stacks: Mapping[str, np.ndarray], greys: _Greys, side: int) -> list[dict[str, Any]]:
    drawn: dict[str, Sequence[Any]] = {}
    if "image" in stacks:
        drawn["image"] = layers.image_addresses(greys.applied(stacks["image"]), side)
    if "uncertainty" in stacks:
        drawn["heat"] = layers.heat_layers(stacks["uncertainty"], side)
    if "labels" in stacks:
        drawn["outline"] = mask_runs(stacks["labels"], stacks.get("objects"), side)
    if "truth" in stacks:
        drawn["truth"] = mask_runs(stacks["truth"], stacks.get("true_objects"), side)
    empty = dict.fromkeys(("image", "heat", "outline", "truth"))
    return [empty | dict(zip(drawn, each, strict=True)) for each in zip(*drawn.values(), strict=True)]


def _labels_in(frames: list[dict[str, Any]]) -> set[int]:
    masks = [frame[name] for frame in frames for name in ("outline", "truth") if frame[name]]
    return {label for mask in masks for label in mask["labels"]["values"]}
