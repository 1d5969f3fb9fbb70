"""Puts a case's mask, truth and image on the grid of its prediction."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from math import inf, prod
from pathlib import Path

from dubio.cases import mask_boxes, resizing
from dubio.cases.crops import box_for, reboxed
from dubio.cases.headers import are_on_maps, is_blank, turns
from dubio.cases.masks import Mask
from dubio.cases.memory import may_hold
from dubio.cases.missing import image_with_gaps
from dubio.cases.numbering import special_labels
from dubio.cases.oriented import Oriented, in_memory
from dubio.cases.placement import names_its_axes, placements
from dubio.cases.predictions import Predictions
from dubio.cases.stacks import one_layer
from dubio.cases.tally import FEW, are_speckled, tally_of
from dubio.errors import AmbiguousInputError, InputError, naming
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import AXES, SPARE, both_orders
from dubio.messages import Message, message
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

_SHAPES_DIFFER = message(
    "Check that they belong together, or name the prediction's axes with ",
    AXES,
    ". A smaller map is resized only if it evidently covers the mask's whole field, and not if it may be "
    "cropped, padded, flipped or transposed. Save both on one grid: pad what was cropped, cut what was "
    "padded, and resize the rest.",
)


def place_mask(
    path: Path, stored: StoredArray, predictions: Predictions, files: CaseFiles, options: ReadOptions
) -> list[Mask]:
    """Each way in which the predicted mask fits. Comparing it with the argmax picks one."""
    first, (background, _) = predictions.first, special_labels(files.convention, options)
    has_argmax = predictions.classes is not None
    ways_of = partial(
        placements,
        beside=first.array,
        named=first.named,
        reoriented=files.convention.reoriented,
        is_checked=has_argmax,
    )
    with naming(path):
        _refuse_a_raw_image(stored)
        masks = _on_grid(path, stored, ways_of, first.array, predictions.shape, background)
        if masks:
            masks = [mask_boxes.checked_labels(mask, predictions, background) for mask in masks]
        elif _may_resize(predictions, files):
            masks = resizing.for_labels([Mask(path, way) for way in ways_of(stored)], predictions)
        if not masks:
            raise _misfit(
                stored, predictions, files.convention.own_mask_advice if path == files.own_mask else None
            )
        return masks if has_argmax else [_only_way(masks, predictions, options)]


def place_truth(
    path: Path,
    stored: StoredArray,
    predictions: Predictions,
    mask: Mask | None,
    files: CaseFiles,
    options: ReadOptions,
) -> Mask:
    """The one way in which the truth fits. Agreement must not decide that, since it would raise Dice."""
    background, ignore = special_labels(files.convention, options)
    ways_of = partial(_placements_like, mask, predictions=predictions, files=files)
    with naming(path):
        _refuse_a_raw_image(stored)
        beside = guide_of(stored, mask, predictions)
        if masks := _on_grid(path, stored, ways_of, beside, predictions.shape, background):
            truth = _only_way(masks, predictions, options)
            return mask_boxes.checked_truth(truth, predictions, mask, background, ignore)
        if _may_resize(predictions, files):
            masks = [Mask(path, way) for way in ways_of(stored)]
            masks = resizing.for_truth(masks, predictions, first_only=options.axes is not None)
        if not masks:
            raise _misfit(stored, predictions)
        if mask is not None:
            raise InputError(f"is larger than {mask.path}. Give both masks on one grid.")
        return _only_way(masks, predictions, options)


def place_member(
    path: Path, stored: StoredArray, grid: Predictions, first: Mask, files: CaseFiles, options: ReadOptions
) -> Mask:
    """A further mask of an ensemble, on the first one's grid."""
    background, _ = special_labels(files.convention, options)
    ways_of = partial(_placements_like, first, predictions=grid, files=files)
    with naming(path):
        if not (masks := _on_grid(path, stored, ways_of, first.array, grid.shape, background)):
            raise _misfit(stored, grid)
        return mask_boxes.checked_member(_only_way(masks, grid, options))


def open_image(
    files: CaseFiles, options: ReadOptions, predictions: Predictions, mask: Mask | None, stack: ExitStack
) -> Oriented | None:
    """The image as (C, *grid), in the way that fits best. None if it has not as many axes as the grid."""
    if files.image is None:
        return None
    stored = stack.enter_context(open_array(files.image, role="image"))
    stored = image_with_gaps(one_layer(stored, files.layer), options)
    shape = predictions.shape
    stored = _cut_to(stored, guide_of(stored, mask, predictions).stored)
    if may_hold(prod(stored.shape) * stored.dtype.itemsize):
        stored = in_memory(stored)
    ways = [
        way for way in _placements_like(mask, stored, predictions, files) if len(way.shape[1:]) == len(shape)
    ]
    return min(ways, key=lambda way: (zoom_of(way, shape) or inf, _distortion(way, shape)), default=None)


def _cut_to(image: StoredArray, beside: StoredArray) -> StoredArray:
    """The part of an image that a cropped prediction covers, or else all of it."""
    if turns(image, beside):
        return image
    if (box := box_for(image, beside)) and not (cut := reboxed(image, box, 0)).is_padded:
        return cut
    if are_on_maps(image, beside):
        raise InputError("it does not cover the prediction's ground")
    return image


def _distortion(image: Oriented, shape: tuple[int, ...]) -> float:
    """How much the image's proportions differ from the grid's."""
    ratios = [full / side for full, side in zip(image.shape[1:], shape, strict=True)]
    return round(max(ratios) / min(ratios), 6)


def zoom_of(image: Oriented, shape: tuple[int, ...]) -> int | None:
    """How many pixels the image has along each axis for one of the grid's, if that is one whole number."""
    zoom, *others = {full / side for full, side in zip(image.shape[1:], shape, strict=True)}
    return int(zoom) if not others and zoom.is_integer() else None


def guide_of(stored: StoredArray, mask: Mask | None, predictions: Predictions) -> Oriented:
    """What truth or an image is laid against: the predicted mask, unless only the prediction has a header."""
    first = predictions.first.array
    if mask is None or names_its_axes(stored) != names_its_axes(mask.array.stored):
        return first
    lacks_header = is_blank(mask.array.stored) and not (is_blank(first.stored) or is_blank(stored))
    is_only_header = mask.array.stored.affine is None and first.stored.affine is not None
    return first if lacks_header or (is_only_header and stored.affine is not None) else mask.array


def _placements_like(
    mask: Mask | None, stored: StoredArray, predictions: Predictions, files: CaseFiles
) -> list[Oriented]:
    """Truth or an image lies as the predicted mask does, if both name their axes or neither does."""
    first, guide = predictions.first, guide_of(stored, mask, predictions)
    if guide is not first.array:
        return placements(stored, guide, named=True)
    return placements(stored, guide, named=first.named, reoriented=bool(files.convention.reoriented))


def _on_grid(
    path: Path,
    stored: StoredArray,
    ways_of: Callable[[StoredArray], list[Oriented]],
    beside: Oriented,
    shape: tuple[int, ...],
    background: int | None,
) -> list[Mask]:
    """The ways that have the grid's shape, as the mask is stored or in the box that its header gives it."""
    stored = mask_boxes.on_the_same_ground(stored, beside.stored, background)
    ways = [way for way in ways_of(stored) if way.shape[1:] == shape]
    if not ways and (box := box_for(stored, beside.stored)):
        ways = [way for way in ways_of(reboxed(stored, box, background or 0)) if way.shape[1:] == shape]
    return [Mask(path, way) for way in ways]


def _may_resize(predictions: Predictions, files: CaseFiles) -> bool:
    """Masks never are. Nor is the output of a tool that resizes its own, which is small only if cropped."""
    if predictions.layout.kind == "masks" or predictions.upsampled:
        return False
    is_a_tools = files.convention.own_mask_advice and (files.own_mask or files.convention.sidecars)
    return predictions.layout.kind == "logits" or not is_a_tools


def _refuse_a_raw_image(stored: StoredArray) -> None:
    """An OME-Zarr with no labels may still be a mask that was saved as an image, so its values decide."""
    if stored.is_declared_image:
        tally = tally_of(stored, lambda so_far: len(so_far.labels) > FEW)
        if tally is None or (len(tally.labels) > FEW and are_speckled([tally])):
            raise InputError(
                "is an image with no labels group, and its values are not those of a mask. Add the mask to "
                "the store as a label image, or give the masks' own files."
            )


def _misfit(stored: StoredArray, predictions: Predictions, remedy: str | Message | None = None) -> InputError:
    first = predictions.first
    if first.layout.kind == "masks":
        remedy = "Check that they belong together, and save them on one grid."
    headers = ""
    if stored.affine is not None and first.array.stored.affine is not None:
        headers = " Their headers do not make one a crop of the other, with an origin of its own."
    return InputError(
        f"its shape {stored.shape} does not match {first.path.name}, whose shape "
        f"{first.array.stored.shape} was read as {first.layout.axes.replace(SPARE, '')}.{headers} ",
        remedy or _SHAPES_DIFFER,
    )


def _only_way(ways: list[Mask], predictions: Predictions, options: ReadOptions) -> Mask:
    """The one placement of a mask that cannot be checked against the prediction."""
    if len(ways) > 1 and options.axes is None:
        raise AmbiguousInputError(
            f"it fits {predictions.first.path.name} both as stored and transposed, and only one of the two "
            "files names its axes. Name the prediction's with ",
            AXES,
            f": for example {both_orders(predictions.layout.axes)}. A mask that names none is taken in the "
            "same order.",
        )
    return ways[0]
