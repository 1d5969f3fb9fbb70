"""Refuses to place a case in space where its files allow more than one way."""

from dubio.cases.headers import is_blank, turns
from dubio.cases.oriented import Oriented
from dubio.cases.placement import RAS, names_its_axes, patient_directions, placements
from dubio.cases.resolved import ResolvedCase
from dubio.cases.templates import Template
from dubio.errors import InputError
from dubio.maps.axes import AXES, both_orders
from dubio.messages import Message, message
from dubio.sources.case_files import CaseFiles
from dubio.sources.tools.nnunet import is_of_version_1

_ADD_PLANS = (
    "One of nnU-Net's readers turns volumes to RAS. Put the model's plans.json and dataset.json in this "
    "folder, and run the review again."
)


def refuse_a_tie(case: ResolvedCase, files: CaseFiles) -> None:
    """Only the argmax shows how a prediction lies on its mask, unless both have a header."""
    if case.mask is None or is_of_version_1(files) or not case.is_mask_tied():
        return
    if case.predictions.first.array.stored.affine is None:
        raise InputError(
            f"it has no header, and fits {case.mask.path.name} equally well in several orientations, as it "
            "does any empty mask. ",
            _ADD_PLANS if _may_be_in_ras(files) else _name_the_axes(case, files),
        )
    if case.mask.array.stored.affine is None and len(case.mask.present()) > 1:
        raise InputError(
            f"its mask {case.mask.path.name} has no header, and fits it both as stored and transposed. Save "
            "the mask with the prediction's header, and run the review again."
        )


def refuse_two_ways(case: ResolvedCase, files: CaseFiles, theirs: Template, image: Oriented) -> None:
    """For a case with no header, which is to take its image's.

    An array from SimpleITK has its axes in the reverse order of one from nibabel.
    """
    if _may_be_in_ras(files) and patient_directions(image) not in (None, RAS):
        raise InputError(
            f"it has no header, and nothing says whether it lies as {theirs.path.name} does. {_ADD_PLANS}"
        )
    is_named = case.predictions.first.named or (case.mask and names_its_axes(case.mask.array.stored))
    if not is_named and case.shape == case.shape[::-1]:
        raise InputError(
            f"it has no header, and fits {theirs.path.name} both as stored and transposed. ",
            _name_the_axes(case, files),
        )


def refuse_against_truth(case: ResolvedCase, theirs: Template, image: Oriented) -> None:
    """For a case that no header of its own lays on its image. It cannot lie as two files that differ do."""
    if case.truth and _are_turned(image, case.truth.original.array):
        raise InputError(
            f"no header lays it on its image, and {theirs.path} is stored in another orientation than the "
            f"truth {case.truth.original.path}. Save both in the prediction's orientation (for RAS, with "
            "nibabel.as_closest_canonical), and run the review again."
        )


def _are_turned(image: Oriented, truth: Oriented) -> bool:
    """Whether their headers contradict the way in which both were laid on the case's grid."""
    if turns(image.stored, truth.stored):
        return image not in placements(image.stored, truth, named=True)
    if is_blank(image.stored) or is_blank(truth.stored):
        return False
    return len({patient_directions(image), patient_directions(truth)} - {None}) > 1


def _may_be_in_ras(files: CaseFiles) -> bool:
    return files.convention.reoriented is None and not is_of_version_1(files)


def _name_the_axes(case: ResolvedCase, files: CaseFiles) -> Message:
    axes = case.layout.axes.replace("C", "") if files.organs else case.layout.axes
    return message("Run the review again with ", AXES, f": for example {both_orders(axes)}.")
