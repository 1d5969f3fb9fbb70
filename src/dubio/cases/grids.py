"""Puts a case's mask, truth and image on the grid of its prediction."""

from contextlib import ExitStack
from math import inf, prod
from pathlib import Path

from dubio.cases.masks import Mask
from dubio.cases.memory import may_hold
from dubio.cases.missing import image_with_gaps
from dubio.cases.oriented import Oriented, in_memory
from dubio.cases.placement import names_its_axes, placements
from dubio.cases.predictions import Predictions
from dubio.cases.stacks import one_layer
from dubio.errors import AmbiguousInputError, InputError, naming
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import AXES, SPARE
from dubio.messages import message
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

_SHAPES_DIFFER = message(
    "Check that they belong together, or name the prediction's axes with ",
    AXES,
    ". Only logits are resized, and only by a whole factor.",
)


def place_mask(
    path: Path, stored: StoredArray, predictions: Predictions, files: CaseFiles, options: ReadOptions
) -> list[Mask]:
    """Each way in which the predicted mask fits. Comparing it with the argmax picks one."""
    first = predictions.first
    with naming(path):
        ways = placements(stored, first.array, named=first.named, reoriented=files.convention.reoriented)
        ways = _fitting(
            ways, predictions, files.convention.own_mask_advice if path == files.own_mask else None
        )
        if predictions.classes is None:  # a finished map has no argmax
            ways = [_only_way(ways, predictions, options)]
    return [Mask(path, way) for way in ways]


def place_truth(
    path: Path,
    stored: StoredArray,
    predictions: Predictions,
    mask: Mask | None,
    files: CaseFiles,
    options: ReadOptions,
) -> Mask:
    """The one way in which the truth fits. Agreement must not decide that, since it would raise Dice."""
    with naming(path):
        ways = _fitting(_placements_like(mask, stored, predictions, files), predictions)
        if mask is not None and ways[0].shape[1:] != mask.shape:
            raise InputError(f"is larger than {mask.path}. Give both masks on one grid.")
        return Mask(path, _only_way(ways, predictions, options))


def open_image(
    files: CaseFiles, options: ReadOptions, predictions: Predictions, mask: Mask | None, stack: ExitStack
) -> Oriented | None:
    """The image as (C, *grid), in the way that fits best. None if it has not as many axes as the grid."""
    if files.image is None:
        return None
    stored = stack.enter_context(open_array(files.image, role="image"))
    stored = image_with_gaps(one_layer(stored, files.layer), options)
    if may_hold(prod(stored.shape) * stored.dtype.itemsize):
        stored = in_memory(stored)
    shape = predictions.shape
    ways = [
        way for way in _placements_like(mask, stored, predictions, files) if len(way.shape[1:]) == len(shape)
    ]
    return min(ways, key=lambda way: zoom_of(way, shape) or inf, default=None)


def zoom_of(image: Oriented, shape: tuple[int, ...]) -> int | None:
    """How many pixels the image has along each axis for one of the grid's, if that is one whole number."""
    zoom, *others = {full / side for full, side in zip(image.shape[1:], shape, strict=True)}
    return int(zoom) if not others and zoom.is_integer() else None


def _placements_like(
    mask: Mask | None, stored: StoredArray, predictions: Predictions, files: CaseFiles
) -> list[Oriented]:
    """Truth or an image lies as the predicted mask does, if both name their axes or neither does."""
    if mask is not None and names_its_axes(stored) == names_its_axes(mask.array.stored):
        return placements(stored, mask.array, named=True)
    first = predictions.first
    return placements(stored, first.array, named=first.named, reoriented=bool(files.convention.reoriented))


def _fitting(ways: list[Oriented], predictions: Predictions, remedy: object = None) -> list[Oriented]:
    """The ways that have the prediction's shape or, failing that, one that its logits can be upsampled to."""
    if exact := [way for way in ways if way.shape[1:] == predictions.shape]:
        return exact
    if larger := [way for way in ways if predictions.can_reach(way.shape[1:])]:
        return [way for way in larger if way.shape[1:] == larger[0].shape[1:]]
    first = predictions.first
    if first.layout.kind == "masks":
        remedy = "Check that they belong together, and save them on one grid."
    raise InputError(
        f"its shape {ways[0].stored.shape} does not match {first.path.name}, whose shape "
        f"{first.array.stored.shape} was read as {first.layout.axes.replace(SPARE, '')}. ",
        remedy or _SHAPES_DIFFER,
    )


def _only_way(ways: list[Oriented], predictions: Predictions, options: ReadOptions) -> Oriented:
    """The one placement of a mask that cannot be checked against the prediction."""
    if len(ways) > 1 and options.axes is None:
        raise AmbiguousInputError(
            f"it fits {predictions.first.path.name} both as stored and transposed, and only one of the two "
            "files names its axes. Name the prediction's with ",
            AXES,
            ": for example CZYX, or CXYZ for an array in nibabel's order. A mask that names none is taken "
            "in the same order.",
        )
    return ways[0]
