"""The second, epistemic map that a container may hold beside its probabilities.

It is the array `epistemic`, in [0, 1] and on the prediction's grid. It is not used in an ensemble, or where
`key` picks one of several predictions.
"""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from dubio.cases.oriented import Oriented, orient
from dubio.cases.placement import long_sides
from dubio.cases.predictions import Predictions
from dubio.cases.stacks import one_layer
from dubio.errors import InputError
from dubio.formats import list_keys, open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPARE, SPATIAL
from dubio.maps.blocks import blocks_as_stored
from dubio.maps.probe import full_scale
from dubio.maps.values import ROUNDING
from dubio.messages import Message, message, option
from dubio.sources.case_files import CaseFiles

_KEY = "epistemic"
#: The names of an array that is the model's one prediction.
_PREDICTION = re.compile("probabilities|probability|probs?|softmax|logits|preds?|predictions?|exported_data")
_UNUSED = f"The array {_KEY} is not used"


class Epistemic(NamedTuple):
    array: Oriented | None = None
    #: For the case's row, and for the run.
    notes: tuple[str, ...] = ()
    remarks: tuple[str | Message, ...] = ()


def open_epistemic(files: CaseFiles, predictions: Predictions, stack: ExitStack) -> Epistemic:
    """The map on the case's grid, or why it is not used. Where a tool vouches for it, a fault is refused."""
    held = [
        (member.path, _key_beside(member.path, member.array.stored.key)) for member in predictions.members
    ]
    path, key = held[0]
    if len(held) > 1 and any(key for _, key in held):
        advice = f"{_UNUSED}, since a member's is not the ensemble's. For their disagreement pass "
        return Epistemic(remarks=(message(advice, option("measure", "mutual_information"), "."),))
    if key is None:
        return Epistemic()
    own = str(predictions.first.array.stored.key)
    if not _PREDICTION.fullmatch(own.rpartition("/")[2].lower()) and len(list_keys(path)) > 2:
        return Epistemic(remarks=(f"{_UNUSED}, since it may belong to another array than {own}.",))
    if files.convention.epistemic_key:
        stored = one_layer(stack.enter_context(open_array(path, key=key)), files.layer)
        if (array := _on_grid(stored, predictions)) is None:
            shapes = f"{stored.shape}, not {predictions.shape}"
            raise InputError(f"its epistemic map has shape {shapes}. Predict it again.")
        return Epistemic(array)
    try:
        stored = one_layer(stack.enter_context(open_array(path, key=key)), files.layer)
        if (array := _on_grid(stored, predictions)) is None:
            return _unused("it has not one value for each pixel", "Save it on the grid of the probabilities")
        if not _is_unit_map(stored):
            return _unused(
                "its values leave [0, 1]", "Bring it into that range by one function for all cases"
            )
    except InputError:
        return _unused("it cannot be read as a map", "Export it again")
    return Epistemic(
        array, remarks=(f"The array {_KEY} is scored as a second map, in the columns {_KEY}_*.",)
    )


def _key_beside(path: Path, own: str | None) -> str | None:
    """The map's name in the container: in the group of the array `own`, or else at the top."""
    if own is None:
        return None
    group = own.lower().rpartition("/")[0]
    keys = {key.lower(): key for key in list_keys(path) if key != own}
    return keys.get(f"{group}/{_KEY}") or keys.get(_KEY)


def _unused(cause: str, remedy: str) -> Epistemic:
    return Epistemic(None, (f"{_KEY} is not used: {cause}",), (f"{_UNUSED} where {cause}. {remedy}.",))


def _on_grid(stored: StoredArray, predictions: Predictions) -> Oriented | None:
    """Its axes are the prediction's spatial ones, in the same order."""
    first = predictions.first.array
    pairs = zip(first.letters, first.stored.shape, strict=True)
    sides = {letter: length for letter, length in pairs if letter in SPATIAL and length > 1}
    if long_sides(stored.shape) != tuple(sides.values()):
        return None
    letters = iter(sides)
    array = orient(stored, "".join(next(letters) if length > 1 else SPARE for length in stored.shape))
    array = predictions.on_grid(array)
    return array if array.shape == predictions.shape else None


def _is_unit_map(stored: StoredArray) -> bool:
    top = full_scale(stored.dtype) + ROUNDING
    blocks = map(stored.read, blocks_as_stored(stored.shape, stored.axes, stored.chunks))
    return all(block.min() >= -ROUNDING and block.max() <= top for block in blocks)
