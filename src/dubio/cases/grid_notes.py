"""What a user is told of how a case's files were brought onto one grid."""

from typing import NamedTuple

from dubio.cases.crops import Reboxed
from dubio.cases.grids import guide_of
from dubio.cases.headers import ELSEWHERE, disagreement, is_a_copy, is_blank
from dubio.cases.masks import Mask
from dubio.cases.oriented import Oriented
from dubio.cases.predictions import Predictions
from dubio.formats.stored import World

_RESIZED = {"logits": "logits", "probabilities": "probabilities", "uncertainty": "maps"}


class Said(NamedTuple):
    #: For the case's own row.
    notes: list[str]
    #: Each is said once for all cases.
    remarks: list[str]


def on_placing(role: str, placed: Mask, predictions: Predictions, mask: Mask | None) -> Said:
    """For the predicted "mask", or for the "truth", which may be laid against that."""
    stored, said = placed.array.stored, Said([], [])
    fault = disagreement(stored, guide_of(stored, mask, predictions).stored)
    # The argmax shows how a predicted mask is turned, but would let a small shift pass.
    if fault and (role == "truth" or predictions.classes is None or fault == ELSEWHERE):
        said.notes.append(f"the {role}'s header {fault}")
    if isinstance(stored, Reboxed):
        if stored.is_padded:
            said.remarks.append(f"A cropped {role} is placed by its header, with background around it.")
        if stored.missed is not None:
            said.notes.append("the truth has labels beyond the mask's box, which Dice counts as missed")
        if stored.is_cut:
            beyond = "and cut to its ground" if stored.world is World.MAP else "with background around that"
            said.remarks.append(
                f"A {role} that is larger than the prediction is placed by its header, {beyond}."
            )
    if stored.is_declared_image:
        said.remarks.append(f"An OME-Zarr has no labels group, so its image is taken as the {role}.")
    what = _RESIZED.get(predictions.layout.kind)
    if role == "truth" and placed.shape != predictions.shape:
        said.remarks.append(
            f"For Dice, the {what} are upsampled bilinearly to the size of the truth, as covering its field."
        )
    elif role == "mask" and predictions.upsampled:
        said.remarks.append(f"The {what} are upsampled bilinearly to the size of the masks.")
    return said


def on_image(image: Oriented, predictions: Predictions, mask: Mask | None) -> list[str]:
    """The notes on an image that has the grid's shape, or a whole multiple of it."""
    guide = guide_of(image.stored, mask, predictions)
    if fault := disagreement(image.stored, guide.stored):
        return [f"the image's header {fault}"]
    is_larger = image.shape[1:] != guide.shape[-len(predictions.shape) :]
    if is_larger and not is_blank(image.stored) and is_a_copy(image.stored, guide.stored):
        return ["the image has more voxels of the same size by its header; taken as finer, on the same field"]
    return []


def on_members(arrays: list[Oriented]) -> Said:
    """For the members of an ensemble, which lie on the grid of the first."""
    first, *others = (array.stored for array in arrays)
    faults = dict.fromkeys(fault for other in others if (fault := disagreement(other, first)))
    is_padded = any(isinstance(stored, Reboxed) for stored in (first, *others))
    return Said(
        [f"a member's header {fault}" for fault in faults],
        ["Cropped members are placed by their headers, in a box that holds them all."] if is_padded else [],
    )
