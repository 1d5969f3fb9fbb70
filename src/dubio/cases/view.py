"""A case's arrays, for pictures."""

from dataclasses import dataclass
from math import ceil, prod

import numpy as np

from dubio.cases import predictions as sizes
from dubio.cases.bands import Sweep, bands_of, sweeping
from dubio.cases.oriented import Oriented
from dubio.cases.resolve import open_case
from dubio.cases.truth import truth_of
from dubio.errors import InputError
from dubio.formats import open_array
from dubio.maps.blocks import Region
from dubio.sources.case_files import Case
from dubio.sources.options import ReadOptions

#: About how many pixels are kept of a giant map.
STRIDED_PIXELS = 2**24


@dataclass(frozen=True, kw_only=True)
class CaseView:
    """Arrays on one grid, (Y, X) or (Z, Y, X). Labels and truth are numbered alike."""

    uncertainty: np.ndarray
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


def view_case(case: Case, options: ReadOptions) -> CaseView:
    with open_case(case, options) as opened:
        return sweeping(opened, _view)


def _view(sweep: Sweep) -> CaseView:
    opened = sweep.opened
    truth = truth_of(sweep)
    predictions = truth.predictions if truth else opened.predictions
    shape = predictions.shape
    step = (
        1 if prod(shape) <= sizes.GIANT_PIXELS else ceil((prod(shape) / STRIDED_PIXELS) ** (1 / len(shape)))
    )
    maps, labels, truths = [], [], []
    for band in sweep.bands(predictions):
        maps.append(_strided(band.values, band.region, step))
        if band.classes is not None:
            labels.append(
                _strided(truth.comparable(band.classes) if truth else band.classes, band.region, step)
            )
        if truth:
            truths.append(_strided(truth.read(band.region), band.region, step))
    convention = opened.case.convention
    return CaseView(
        uncertainty=_joined(maps),
        labels=_joined(labels) if labels else None,
        truth=_joined(truths) if truths else None,
        image=_image(sweep, shape, step),
        spacing=opened.spacing(sweep.mask),
        background=truth.background if truth else sweep.background,
        ignore=truth.numbering.ignore if truth else sweep.ignore,
        class_names=dict(convention.class_names) if convention else {},
        step=step,
    )


def _strided(band: np.ndarray, region: Region, step: int) -> np.ndarray:
    kept = band[tuple(slice(-piece.start % step, None, step) for piece in region)]
    return kept.copy() if step > 1 else np.ascontiguousarray(kept)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _image(sweep: Sweep, shape: tuple[int, ...], step: int) -> np.ndarray | None:
    """A picture is a courtesy, so one that does not fit is left out rather than failing the case."""
    if sweep.opened.case.image is None:
        return None
    try:
        with open_array(sweep.opened.case.image, role="image") as stored:
            ways = sweep.opened.placed_like(stored, sweep.mask)
            for way in sorted(ways, key=lambda way: way.shape[1:] != shape):
                factors = {full / side for full, side in zip(way.shape[1:], shape, strict=False)}
                if len(way.shape) == len(shape) + 1 and len(factors) == 1 and min(factors).is_integer():
                    return _picture(way, step * int(min(factors)))
    except InputError:
        pass
    return None


def _picture(image: Oriented, step: int) -> np.ndarray:
    """In colour if the file has three or four channels of 8 or 16 bits; otherwise its first channel."""
    coloured = image.shape[0] in (3, 4) and image.stored.dtype.kind == "u"
    channels, chunks = slice(0, 3 if coloured else 1), image.chunks
    parts = [
        _strided(np.moveaxis(image.read((channels, *region)), 0, -1), region, step)
        for region in bands_of(image.shape[1:], chunks and chunks[1:])
    ]
    return _joined(parts) if coloured else _joined(parts)[..., 0]
