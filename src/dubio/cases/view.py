"""A resolved case as whole arrays, for pictures."""

from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from dubio.cases.grids import zoom_of
from dubio.cases.memory import bands_of, is_giant
from dubio.cases.resolved import ResolvedCase
from dubio.errors import InputError
from dubio.maps.blocks import Region

#: About how many pixels are kept of a giant map.
STRIDED_PIXELS = 2**24


@dataclass(frozen=True, kw_only=True)
class CaseView:
    """Arrays on one grid, (Y, X) or (Z, Y, X). Labels and truth are numbered alike."""

    #: None for a single mask.
    uncertainty: np.ndarray | None
    labels: np.ndarray | None
    truth: np.ndarray | None
    #: May end in an axis of three colours. None also if the image cannot be read or does not fit.
    image: np.ndarray | None
    spacing: tuple[float, ...] | None
    background: int | None
    ignore: int | None
    class_names: dict[int, str]
    #: Of a giant map, every so many pixels along each axis are kept.
    step: int
    #: The labels that the truth is compared with, if it lacks some organs.
    judged: np.ndarray | None = None


def view_of(case: ResolvedCase) -> CaseView:
    """The case's arrays, on the grid of its truth if that is finer."""
    if case.truth_refusal:
        raise case.truth_refusal
    truth = case.truth
    shape = truth.shape if truth else case.shape
    bands = truth.finer_bands if truth and truth.finer_bands else case.bands
    step = ceil((prod(shape) / STRIDED_PIXELS) ** (1 / len(shape))) if is_giant(shape) else 1
    maps, labels, truths = [], [], []
    for band in bands():
        if case.measure is not None:
            maps.append(_strided(band.values, band.region, step))
        if band.classes is not None:
            classes = truth.comparable(band.classes) if truth else band.classes
            labels.append(_strided(classes, band.region, step))
        if truth:
            truths.append(_strided(truth.mask.read(band.region), band.region, step))
    judged_bands = truth.judged_bands() if truth and truth.judged_bands else ()
    judged = [_strided(band.classes, band.region, step) for band in judged_bands if band.classes is not None]
    return CaseView(
        uncertainty=_joined(maps) if maps else None,
        labels=_joined(labels) if labels else None,
        truth=_joined(truths) if truths else None,
        image=_picture(case, shape, step),
        spacing=case.spacing,
        background=(truth or case).background,
        ignore=(truth or case).ignore,
        class_names=dict(case.convention.class_names),
        step=step,
        judged=_joined(judged) if judged else None,
    )


def _picture(case: ResolvedCase, shape: tuple[int, ...], step: int) -> np.ndarray | None:
    """The image in colour if it has three or four channels of 8 or 16 bits; otherwise its first channel."""
    try:
        if (array := case.image()) is None or (zoom := zoom_of(array, shape)) is None:
            return None
        chunks = array.chunks
        coloured = array.shape[0] in (3, 4) and array.stored.dtype.kind == "u"
        channels = slice(0, 3 if coloured else 1)
        parts = [
            _strided(np.moveaxis(array.read((channels, *region)), 0, -1), region, step * zoom)
            for region in bands_of(array.shape[1:], chunks and chunks[1:])
        ]
    except InputError:
        return None  # the other pictures are worth having without it
    return _joined(parts) if coloured else _joined(parts)[..., 0]


def _strided(band: np.ndarray, region: Region, step: int) -> np.ndarray:
    """The pixels of a band whose place in the whole grid is a multiple of `step`."""
    kept = band[tuple(slice(-piece.start % step, None, step) for piece in region)]
    return kept.copy() if step > 1 else np.ascontiguousarray(kept)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
