"""A resolved case as arrays for pictures: the whole of it, or windows at full resolution."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, prod
from typing import Any

import numpy as np

from dubio.cases.bands import Band
from dubio.cases.grids import zoom_of
from dubio.cases.memory import bands_of, is_giant
from dubio.cases.oriented import Oriented
from dubio.cases.resolved import ResolvedCase
from dubio.errors import InputError
from dubio.maps.blocks import Region, inside

#: About how many pixels are kept of a giant map.
STRIDED_PIXELS = 2**24
#: The most pixels in a window, and in one of a giant, where it may have to wait for the next band.
WINDOW_PIXELS, GIANTS_WINDOW_PIXELS = 2**24, 2**21
#: A window reaches so many times the side of a square or cube of its object's size, and at least so far.
_REACH, _LEAST_REACH = 5, 32
#: The percentiles of each of two stains that are drawn as black and at full brightness.
_STAIN_RANGE = (0.2, 99.8)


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
    class_colours: dict[int, str] = field(default_factory=dict)
    #: The numbers that the masks themselves hold, where those are not the classes.
    objects: np.ndarray | None = None
    true_objects: np.ndarray | None = None
    #: Whether every predicted label but 0 has become 1, as in the truth.
    is_binary: bool = False
    #: For a truth that is finer than the prediction: how many times, along each axis.
    zoom: tuple[float, ...] | None = None
    #: For a window: the place of its first pixel in the whole grid.
    origin: tuple[int, ...] = ()
    #: Which channels `image` shows, in words, where the picture alone would mislead.
    channels: str = ""

    @property
    def shape(self) -> tuple[int, ...]:
        return next(layer.shape for layer in (self.uncertainty, self.labels) if layer is not None)

    def label_of(self, label: int | None) -> int | None:
        """What stands in `labels` for a class of the prediction."""
        return 1 if self.is_binary and label else label


def view_of(case: ResolvedCase) -> CaseView:
    """The case's arrays, on the grid of its truth if that is finer."""
    if case.truth_refusal:
        raise case.truth_refusal
    truth, shape = case.truth, shown_grid(case)
    step = ceil((prod(shape) / STRIDED_PIXELS) ** (1 / len(shape))) if is_giant(shape) else 1
    maps, masks = [], []
    for band in shown_bands(case):
        if case.measure is not None:
            maps.append(_strided(band.values, band.region, step))
        masks.append({name: _strided(mask, band.region, step) for name, mask in masks_in(case, band).items()})
    judged_bands = truth.judged_bands() if truth and truth.judged_bands else ()
    judged = [_strided(band.classes, band.region, step) for band in judged_bands if band.classes is not None]
    image = _image(case)
    return replace(
        _view(case, masks),
        uncertainty=_joined(maps) if maps else None,
        image=_picture(image, shape, step),
        channels=_shown_channels(image) if image else "",
        step=step,
        judged=_joined(judged) if judged else None,
    )


def windows_of(
    case: ResolvedCase, objects: Sequence[tuple[Sequence[float], float]]
) -> Iterator[tuple[int, CaseView]]:
    """The masks and image around each object, given by its centre and size, with its place in `objects`.

    It takes one pass. A window is given as soon as it is whole, so few are in memory at once.
    """
    grids = case.shape, shown_grid(case), shown_spacing(case)
    waiting = {place: window_around(centre, size, *grids) for place, (centre, size) in enumerate(objects)}
    parts: dict[int, list[dict[str, np.ndarray]]] = {place: [] for place in waiting}
    picture_within = _picture_cutter(case)
    for band in shown_bands(case):
        rows = band.region[0]
        reached = {place: window for place, window in waiting.items() if window[0].start < rows.stop}
        masks = masks_in(case, band) if reached else {}
        for place, window in reached.items():
            shared = slice(max(window[0].start, rows.start), min(window[0].stop, rows.stop))
            within = inside((shared, *window[1:]), band.region)
            parts[place].append({name: mask[within].copy() for name, mask in masks.items()})
            if shared.stop == window[0].stop:
                del waiting[place]
                view, origin = _view(case, parts.pop(place)), tuple(piece.start for piece in window)
                yield place, replace(view, image=picture_within(window), origin=origin)
        if not waiting:
            return


def window_around(
    centre: Sequence[float],
    size: float,
    predicted: tuple[int, ...],
    shape: tuple[int, ...],
    spacing: tuple[float, ...] | None,
) -> Region:
    """A box that very likely holds an object, and is about as long in space along each axis.

    The object is measured on the `predicted` grid, and the box on the one of this `shape` and `spacing`.
    """
    zoom = np.divide(shape, predicted)
    sides = np.array(spacing) if spacing else 1 / zoom
    sides /= sides.min()
    length = (size * zoom.prod() * sides.prod()) ** (1 / len(shape))
    reach = np.maximum(_REACH * length, _LEAST_REACH) / sides
    most = GIANTS_WINDOW_PIXELS if is_giant(shape) else WINDOW_PIXELS
    while np.minimum(2 * reach + 1, shape).prod() > most:
        reach *= 0.9
    middle = np.clip((np.array(centre) + 0.5) * zoom, 0, np.subtract(shape, 1))
    return tuple(
        slice(max(0, int(at - far)), min(side, int(at + far) + 1))
        for at, far, side in zip(middle, reach, shape, strict=True)
    )


def shown_grid(case: ResolvedCase) -> tuple[int, ...]:
    return case.truth.shape if case.truth else case.shape


def shown_spacing(case: ResolvedCase) -> tuple[float, ...] | None:
    """The steps of the grid that is shown, which a finer truth may divide differently along each axis."""
    if case.spacing is None or shown_grid(case) == case.shape:
        return case.spacing
    return tuple((np.multiply(case.spacing, case.shape) / shown_grid(case)).tolist())


def shown_bands(case: ResolvedCase) -> Iterator[Band]:
    return case.truth.finer_bands() if case.truth and case.truth.finer_bands else case.bands()


def masks_in(case: ResolvedCase, band: Band) -> dict[str, np.ndarray]:
    """The masks that the case has in a band, by their names in a view."""
    truth, masks = case.truth, {}
    if band.classes is not None:
        masks["labels"] = truth.comparable(band.classes) if truth else band.classes
        if band.labels is not None and not np.may_share_memory(band.labels, band.classes):
            masks["objects"] = band.labels
    if truth:
        stored = truth.mask.stored.read(band.region)
        masks["truth"] = truth.mask.numbering.apply(stored)
        if truth.mask.numbering.foreground == 1:
            masks["true_objects"] = stored
    return masks


def _view(case: ResolvedCase, parts: list[dict[str, np.ndarray]]) -> CaseView:
    """A view of the masks alone, from their parts in each band."""
    names = [name for name in parts[0] if all(name in part for part in parts)]
    masks: dict[str, Any] = {name: _joined([part[name] for part in parts]) for name in names}
    return replace(empty_view(case), **masks)


def empty_view(case: ResolvedCase) -> CaseView:
    """A view with no arrays yet."""
    truth = case.truth
    return CaseView(
        uncertainty=None,
        labels=None,
        truth=None,
        image=None,
        spacing=shown_spacing(case),
        background=(truth or case).background,
        ignore=(truth or case).ignore,
        class_names=dict(case.convention.class_names),
        class_colours=dict(case.convention.class_colours),
        step=1,
        is_binary=bool(truth and truth.mask.numbering.for_both),
        zoom=tuple(np.divide(truth.shape, case.shape).tolist()) if truth and truth.finer_bands else None,
    )


def _image(case: ResolvedCase) -> Oriented | None:
    try:
        return case.image()
    except InputError:
        return None  # the other pictures are worth having without it


def _picture(image: Oriented | None, shape: tuple[int, ...], step: int) -> np.ndarray | None:
    if image is None or (zoom := zoom_of(image, shape)) is None:
        return None
    chunks = image.chunks
    return _pixels(image, bands_of(image.shape[1:], chunks and chunks[1:]), step * zoom)


def _picture_cutter(case: ResolvedCase) -> Callable[[Region], np.ndarray | None]:
    """What gives the image in a window. Only a giant's is read anew for each."""
    image, shape = _image(case), shown_grid(case)
    if image is None or (zoom := zoom_of(image, shape)) is None:
        return lambda _: None
    if not is_giant(shape):
        whole = _picture(image, shape, 1)
        return lambda window: None if whole is None else whole[window]
    return lambda window: _pixels(image, [tuple(slice(a.start * zoom, a.stop * zoom) for a in window)], zoom)


def is_coloured(image: Oriented) -> bool:
    """Whether it has three or four channels of 8 or 16 bits."""
    return image.shape[0] in (3, 4) and image.stored.dtype.kind == "u"


def _has_two_stains(image: Oriented) -> bool:
    """Whether it is flat and has two channels of a camera's counts. Either may be the segmented one."""
    return image.shape[0] == 2 and len(image.shape) == 3 and image.stored.dtype.kind == "u"


def _shown_channels(image: Oriented) -> str:
    if _has_two_stains(image):
        return "The first channel is magenta, and the second green."
    if image.shape[0] == 1 or is_coloured(image):
        return ""
    return f"This is the first of the image's {image.shape[0]} channels; dubio serve shows the others."


def _magenta_and_green(stains: np.ndarray) -> np.ndarray:
    """Each is stretched on its own, since one stain is often far brighter than the other."""
    low, high = np.percentile(stains, _STAIN_RANGE, axis=(0, 1)).astype(np.float32)
    levels = np.clip((stains - low) * (255 / np.maximum(high - low, 1)), 0, 255)
    return levels.round().astype(np.uint8)[..., [0, 1, 0]]


def _pixels(image: Oriented, regions: list[Region], step: int) -> np.ndarray | None:
    """The image in colour, or else its first channel."""
    coloured, stained = is_coloured(image), _has_two_stains(image)
    channels = slice(0, 3 if coloured else 2 if stained else 1)
    try:
        parts = [_strided(np.moveaxis(image.read((channels, *each)), 0, -1), each, step) for each in regions]
    except InputError:
        return None
    if stained:
        return _magenta_and_green(_joined(parts))
    return _joined(parts) if coloured else _joined(parts)[..., 0]


def _strided(band: np.ndarray, region: Region, step: int) -> np.ndarray:
    """The pixels of a band whose place in the whole grid is a multiple of `step`."""
    kept = band[tuple(slice(-piece.start % step, None, step) for piece in region)]
    return kept.copy() if step > 1 else np.ascontiguousarray(kept)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
