"""When a mask may have another box than its prediction, and what a voxel that only one has stands for."""

from dataclasses import replace

import numpy as np

from dubio.cases.crops import Reboxed, box_for, is_slicers, reboxed
from dubio.cases.headers import are_on_maps, turns
from dubio.cases.masks import Mask, whole_numbers
from dubio.cases.missing import NO_DATA
from dubio.cases.predictions import Predictions
from dubio.errors import InputError
from dubio.formats.stored import StoredArray, World
from dubio.maps.blocks import everything


def on_the_same_ground(stored: StoredArray, beside: StoredArray, background: int | None) -> StoredArray:
    """The array in the box of `beside`, where headers count for more than shapes: GeoTIFF's, Slicer's."""
    is_on_a_map = are_on_maps(stored, beside)
    if not (is_on_a_map or (is_slicers(stored) and is_slicers(beside))) or turns(stored, beside):
        return stored
    if box := box_for(stored, beside):
        return reboxed(stored, box, background or 0)
    if not is_on_a_map:
        return stored
    systems = [each.map_system for each in (stored, beside)]
    cause = "covers other ground than the prediction, or has its pixels in other places"
    if None not in systems and systems[0] != systems[1]:
        cause = f"is in {systems[0]}, and the prediction in {systems[1]}"
    raise InputError(
        f"{cause}. Check that they belong together, and warp it to the prediction's grid with nearest "
        "neighbours."
    )


def checked_labels(mask: Mask, predictions: Predictions, background: int | None) -> Mask:
    """A predicted mask may be cropped to its extent. One that is larger than its map shows a cropped map."""
    stored = mask.array.stored
    if isinstance(stored, Reboxed) and stored.world is World.MAP:
        _refuse_uncovered(mask, stored, predictions, None, background)
    elif isinstance(stored, Reboxed) and stored.is_cut:
        raise _cropped_map(predictions)
    return mask


def checked_truth(
    truth: Mask, predictions: Predictions, mask: Mask | None, background: int | None, ignore: int | None
) -> Mask:
    """The truth, with the labels that it has outside the prediction's box, where masks alone missed them.

    A tile is judged on its own ground, however far the truth goes on.
    """
    stored = truth.array.stored
    if not isinstance(stored, Reboxed):
        return truth
    if stored.world is World.MAP:
        _refuse_uncovered(truth, stored, predictions, mask, background)
        return truth
    missed = stored.labels_outside(background or 0) if stored.is_cut else np.empty(0)
    if ignore is not None:
        missed = missed[missed != ignore]
    if not missed.size:
        return truth
    if predictions.layout.kind != "masks" or truth.array.shape[0] > 1:
        raise _cropped_map(predictions)
    counted = replace(stored, missed=whole_numbers(missed, truth.path))
    return replace(truth, array=replace(truth.array, stored=counted))


def checked_member(mask: Mask) -> Mask:
    """A further mask of an ensemble, which must have a vote wherever the first has, and nowhere else."""
    stored = mask.array.stored
    if isinstance(stored, Reboxed) and (stored.is_cut or stored.world is World.MAP):
        raise InputError("covers another box than the first member. Save all members on one grid.")
    return mask


def missed_labels(truth: Mask) -> np.ndarray | None:
    """One label for each of the truth's voxels that lies outside the grid and is not background."""
    stored = truth.array.stored
    return stored.missed if isinstance(stored, Reboxed) else None


def _cropped_map(predictions: Predictions) -> InputError:
    return InputError(
        f"reaches beyond {predictions.first.path.name}, which their headers show to be cropped. Pad the "
        "prediction to the whole grid, with certain background."
    )


def _refuse_uncovered(
    tile: Mask, stored: Reboxed, predictions: Predictions, mask: Mask | None, background: int | None
) -> None:
    """Ground that a tile leaves out may be empty or unlabelled, which matters if something is found on it."""
    if not stored.is_padded or (mask is None and predictions.classes is None):
        return
    padding = replace(tile.array, stored=stored.padding())
    for region in predictions.blocks(everything(predictions.shape)):
        predicted = mask.read(region) if mask else predictions.likeliest(region)
        uncovered = predicted[padding.read((slice(0, 1), *region))[0]]
        if background is None or ((uncovered != background) & (uncovered != NO_DATA)).any():
            raise InputError(
                f"covers only a part of {predictions.first.path.name}, which finds something on the rest. "
                "Clip the prediction to this tile or, if the rest is background, pad this tile with that."
            )
