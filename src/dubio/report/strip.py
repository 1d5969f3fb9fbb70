"""More slices of a volume than the one that it opens on: which of them matter, and their layers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from dubio.report import layers
from dubio.report.packing import size_in_page
from dubio.report.planes import Box, Plane, foreground, section_sums, slice_at

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: A strip holds about so many pixels, within these numbers of slices. That bounds the time to draw it.
STRIP_PIXELS = 24 * 512 * 512
FEWEST_SLICES, MOST_SLICES = 8, 64
#: A slice's doubt matters from this part of the way between the least and the most of any slice.
_MATTERS = 0.05
#: The grey scale is chosen from about so many pixels along each side of each slice.
_SAMPLED = 128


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
        shares = (image.astype(np.float64) - low) / (high - low)
        return np.round(255 * np.nan_to_num(shares).clip(0, 1)).astype(np.uint8)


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
    for index in wanted:
        plane = slice_at(view, axis, index)
        frames = [
            _frame(plane.crop(box), scale, opening.side)
            for box, scale in zip(opening.boxes, greys, strict=True)
        ]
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


def slices_that_matter(view: "CaseView", opening: Plane, chosen: int | None, most: int) -> list[int]:
    """Up to `most` slices, the most wanted first: the opening, its neighbours, then each measure in turn.

    Where more slices matter than can be had, each measure's are spread out and not all taken at its peak.
    """
    assert opening.axis is not None
    places = np.arange(view.shape[opening.axis])
    picked = [index for index in (opening.index, opening.index + 1, opening.index - 1) if index in places]
    measures = _measures(view, opening, chosen)
    mattering = np.union1d(picked, np.flatnonzero(np.any(measures, axis=0)))
    reach = 2 * len(mattering) / most
    turns = cycle(measures)
    while len(picked) < min(most, len(mattering)):
        distances = np.abs(places[:, None] - picked).min(axis=1)
        claims = next(turns) * np.minimum(distances / reach, 1)
        if claims.any():
            picked.append(int(claims.argmax()))
    return picked


def _measures(view: "CaseView", opening: Plane, chosen: int | None) -> list[np.ndarray]:
    """For each slice, how much there is to see by each measure, and 0 where that does not matter."""
    axis = opening.axis
    assert axis is not None
    own = None if view.labels is None or chosen is None else view.labels == chosen
    measures = []
    if view.uncertainty is None or opening.profile is None:
        measures.append(_counts(foreground(view.labels, view) if own is None else own, axis))
    else:
        if own is not None:
            measures.append(_above_the_rest(section_sums(view.uncertainty, axis, where=own)))
        measures.append(_above_the_rest(opening.profile))
    if view.labels is not None and view.truth is not None:
        judged = view.labels if view.judged is None else view.judged
        differs = judged != view.truth
        if view.ignore is not None:
            differs &= (view.truth != view.ignore) & (judged != view.ignore)
        if own is not None:
            measures.append(_counts(differs & (own | (view.truth == chosen)), axis))
        measures.append(_counts(differs, axis))
    return measures


def _counts(mask: np.ndarray, axis: int) -> np.ndarray:
    return np.array([np.count_nonzero(section) for section in np.moveaxis(mask, axis, 0)])


def _above_the_rest(doubt: np.ndarray) -> np.ndarray:
    """Every slice has some doubt, even of plain background. If all have about as much, all matter."""
    excess = doubt - min(doubt.min(), doubt.max() / 2)
    return np.where(excess >= _MATTERS * excess.max(), excess, 0)


def _greys(image: np.ndarray | None, axis: int, indices: Sequence[int], box: Box) -> _Greys:
    if image is None:
        return _Greys()
    sparse = tuple(slice(part.start, part.stop, (part.stop - part.start) // _SAMPLED or 1) for part in box)
    values = np.moveaxis(image, axis, 0)[:, sparse[0], sparse[1]][list(indices)]
    if image.dtype == np.uint8:
        brightest = float(np.percentile(values, 100 - layers.CLIPPED))
        return _Greys(gain=min(255 / max(brightest, 1), 20))
    return _Greys(window=layers._window(values[np.isfinite(values)].astype(np.float64)))


def _frame(plane: Plane, greys: _Greys, side: int) -> dict[str, Any]:
    return {
        "image": None if plane.image is None else _image(greys.applied(plane.image), side),
        "heat": None if plane.uncertainty is None else layers.heat_layer(plane.uncertainty, side),
        "outline": _mask(plane.labels, plane.objects, side),
        "truth": _mask(plane.truth, plane.true_objects, side),
    }


def _image(eight_bit: np.ndarray, side: int) -> str:
    return layers._encode(layers._shrink(Image.fromarray(eight_bit), side))


def _mask(labels: np.ndarray | None, objects: np.ndarray | None, side: int) -> dict[str, Any] | None:
    """A mask and its numbered objects, at no more than `side` pixels."""
    if labels is None:
        return None
    if (scale := side / max(labels.shape)) < 1:
        kept = np.ix_(*(layers._samples(length, scale) for length in labels.shape))
        labels, objects = labels[kept], None if objects is None else objects[kept]
    return {
        "shape": labels.shape,
        "labels": _runs(labels),
        "objects": None if objects is None else _runs(objects),
    }


def _runs(mask: np.ndarray) -> dict[str, list[int]]:
    """Row after row, each run of equal pixels."""
    flat = mask.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return {"starts": starts.tolist(), "values": flat[starts].astype(np.int64).tolist()}


def _labels_in(frames: list[dict[str, Any]]) -> set[int]:
    masks = [frame[name] for frame in frames for name in ("outline", "truth") if frame[name]]
    return {label for mask in masks for label in mask["labels"]["values"]}
