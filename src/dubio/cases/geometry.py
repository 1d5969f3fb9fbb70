"""The size of a grid's voxels, and how it lies in the patient. Never from truth, which changes no score."""

from contextlib import suppress
from math import isclose
from typing import NamedTuple

from dubio.cases.headers import is_blank, turns
from dubio.cases.masks import Mask
from dubio.cases.placement import patient_directions
from dubio.cases.predictions import Predictions
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPATIAL
from dubio.messages import option
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions


class Geometry(NamedTuple):
    """The first three are as in `ResolvedCase`."""

    spacing: tuple[float, ...] | None
    millimetres: float | None
    orientation: str | None
    #: Whether the spacing comes from the files, and not from the option.
    is_recorded: bool


def geometry_of(
    files: CaseFiles, predictions: Predictions, mask: Mask | None, options: ReadOptions
) -> Geometry:
    steps, unit = _recorded_spacing(files, predictions, mask, is_given=bool(options.spacing))
    is_recorded = steps is not None
    if not is_recorded and options.spacing:
        steps, unit = options.spacing, 1.0
    orientation = patient_directions(predictions.first.array)
    if orientation is None and mask is not None:
        orientation = patient_directions(mask.array)
    return Geometry(_on_grid(steps, predictions), unit, orientation, is_recorded)


def _recorded_spacing(
    files: CaseFiles, predictions: Predictions, mask: Mask | None, *, is_given: bool
) -> tuple[tuple[float, ...] | None, float | None]:
    """The steps and their unit: from a sidecar, else the prediction, else its mask.

    A format's default step comes last, and yields to steps that are given.
    """
    if files.spacing:
        steps = _resized(_on_grid(files.spacing, predictions), predictions)
        return steps, _sidecars_unit(files, files.spacing)
    own = predictions.first.array
    found = [(own.stored, _resized(own.spacing, predictions))]
    if mask is not None:
        found.append((mask.array.stored, mask.array.spacing))
    if predictions.upsampled and (is_given or _may_be_careless(own.stored, mask)):
        del found[0]
    for stored, steps in sorted(found, key=lambda pair: pair[0].has_default_step):
        if steps and not (is_given and stored.has_default_step):
            return steps, stored.millimetres
    return None, None


def _may_be_careless(coarse: StoredArray, mask: Mask | None) -> bool:
    """Whether an upsampled prediction's steps are worth less than its mask's, which is on the grid itself."""
    if coarse.affine is not None and is_blank(coarse):
        return True
    if mask is None or not mask.array.spacing:
        return False
    return (
        mask.array.stored.affine is None
        or not is_blank(mask.array.stored)
        or bool(turns(mask.array.stored, coarse))
    )


def _resized(steps: tuple[float, ...] | None, predictions: Predictions) -> tuple[float, ...] | None:
    """Steps of the stored grid as those of the case's."""
    if steps is None or not predictions.upsampled or len(steps) != len(predictions.shape):
        return steps
    sides = zip(steps, predictions.first.array.shape[2:], predictions.shape, strict=True)
    return tuple(step * side / full for step, side, full in sides)


def _sidecars_unit(files: CaseFiles, steps: tuple[float, ...]) -> float | None:
    """A sidecar names no unit. It has the image's, if the image's header gives the same steps."""
    if files.image is None:
        return None
    with suppress(InputError), open_array(files.image, role="image") as image:
        stated = [step for step in image.spacing if step]
        if all(any(isclose(step, other, rel_tol=1e-4) for other in stated) for step in steps):
            return image.millimetres
    return None


def _on_grid(steps: tuple[float, ...] | None, predictions: Predictions) -> tuple[float, ...] | None:
    """One step for each axis of the grid, which may be a single slice of a volume."""
    shape = predictions.shape
    if steps is None or len(steps) == len(shape):
        return steps
    if len(steps) < len(shape):
        raise AmbiguousInputError(
            f"it is a volume of shape {shape}. Give ", option("spacing"), " three numbers, Z,Y,X."
        )
    lengths = [predictions.layout.length(letter, predictions.first.array.stored.shape) for letter in SPATIAL]
    kept = tuple(step for step, length in zip(steps, lengths, strict=True) if length > 1)
    return kept if len(kept) == len(shape) else steps[1:]
