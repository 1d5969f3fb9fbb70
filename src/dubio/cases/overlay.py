"""Chooses the file whose geometry makes a case's mask and maps lie on its image in a viewer."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dubio.cases.crops import Reboxed
from dubio.cases.grids import zoom_of
from dubio.cases.headers import disagreement, has_origin, is_a_copy, is_blank, turns
from dubio.cases.interpolation import Stretch, by_headers, edge_to_edge
from dubio.cases.oriented import Oriented
from dubio.cases.overlay_doubts import refuse_a_tie, refuse_against_truth, refuse_two_ways
from dubio.cases.resolved import ResolvedCase
from dubio.cases.templates import Template, template_of
from dubio.errors import InputError
from dubio.formats.nifti_writer import is_sheared
from dubio.sources.case_files import CaseFiles

_UNPLACED = "no header places this volume in space, so it has no origin and no orientation"
_UNUSABLE = "the image cannot be read or does not fit, so the files may not lie on it"
_OTHER_GRID = "the image has another grid, so the files do not lie on it pixel for pixel"
_BARE_IMAGE = "the files have a medical header and the image has none; check the overlay"
_HEADERS_DIFFER = "the headers of the prediction and its mask differ; check the overlay"
_ELSEWHERE = "the image's header puts it elsewhere, and the files keep their own; check the overlay"
_OVERRULED = "the image's header differs from the prediction's, and the files have the image's"
_AS_STORED = "the prediction has no header, and is laid on the image voxel for voxel; check the overlay"
_ENLARGED = "enlarged to the image's grid with nearest neighbours"
_SHEARED = "its axes are not at right angles, which programs that are built on ITK may refuse"


class Overlay(NamedTuple):
    template: Template
    #: How the template's grid lies on the case's.
    stretches: tuple[Stretch, ...]
    #: What whoever opens the files should know.
    notes: list[str]
    #: Whether the case is laid on its image as both are stored, with no headers to confirm that.
    is_by_index: bool = False


def overlay_of(case: ResolvedCase, files: CaseFiles) -> Overlay:
    """In the image's own grid and header if the case covers the same field, and otherwise in the case's.

    ITK-SNAP and napari lay one array on another by index, so an equal place in space would not be enough.
    """
    refuse_a_tie(case, files)
    own, array, notes = _own_template(case, files)
    overlay = Overlay(own, edge_to_edge(case.shape, case.shape), [])
    if files.image:
        try:
            image = case.image()
        except InputError:
            image = None
        if image is None:
            notes.append(_UNUSABLE)
        else:
            theirs = template_of(files.image, image, "image", files, image.shape[1:])
            overlay = _on_image(case, files, overlay, array, theirs, image)
    template, affine = overlay.template, overlay.template.header.affine
    if len(case.shape) == 3 and not (template.has_header and affine is not None):
        notes.append(_UNPLACED)
    if template.is_medical and affine is not None and is_sheared(affine):
        notes.append(_SHEARED)
    return overlay._replace(notes=[*notes, *overlay.notes])


def _own_template(case: ResolvedCase, files: CaseFiles) -> tuple[Template, Oriented, list[str]]:
    """That of the predicted mask, unless the prediction's header says more."""
    first, notes = case.predictions.first, []
    found = [(template_of(first.path, first.array, "prediction", files, case.shape), first.array)]
    if (mask := case.mask) and mask.path != first.path:
        found.insert(0, (template_of(mask.path, mask.array, "mask", files, case.shape), mask.array))
        if disagreement(mask.array.stored, first.array.stored):
            notes.append(_HEADERS_DIFFER)
    template, array = max(found, key=lambda pair: _worth(*pair))
    if case.spacing:
        template = replace(template, spacing=case.spacing, millimetres=case.millimetres)
    return template, array, notes


def _worth(template: Template, array: Oriented) -> tuple[bool, ...]:
    stored = array.stored
    is_whole = not isinstance(stored, Reboxed)
    return template.has_header, has_origin(stored), not is_blank(stored), stored.affine is not None, is_whole


def _on_image(
    case: ResolvedCase, files: CaseFiles, own: Overlay, array: Oriented, theirs: Template, image: Oriented
) -> Overlay:
    """`own` is the overlay that the case has by itself, from the file of `array`."""
    ours = own.template
    if isinstance(image.stored, Reboxed):  # the headers agree that the case covers a part of it
        return own._replace(notes=[] if ours.map_tags else [_OTHER_GRID])
    is_same_grid = theirs.shape == case.shape
    headers_agree = bool(turns(image.stored, array.stored))
    if ours.map_tags:
        return own._replace(notes=[] if is_same_grid or headers_agree else [_OTHER_GRID])
    if ours.is_medical and not theirs.is_medical:
        return own._replace(notes=[_BARE_IMAGE])
    are_both_placed = has_origin(image.stored) and has_origin(array.stored)
    if are_both_placed and not headers_agree and not is_a_copy(image.stored, array.stored):
        return own._replace(notes=[_ELSEWHERE])
    is_finer = bool(np.greater_equal(theirs.shape, case.shape).all())
    is_as_truth = case.truth is not None and case.truth.shape == theirs.shape
    if not (zoom_of(image, case.shape) or is_as_truth or (headers_agree and is_finer)):
        return own._replace(notes=[_OTHER_GRID])

    notes = [] if is_same_grid else [_ENLARGED]
    if not headers_agree:
        refuse_against_truth(case, theirs, image)
    if theirs.is_medical and not ours.has_header:
        refuse_two_ways(case, files, theirs, image)
        notes.append(_AS_STORED)
    elif ours.header.affine is not None and disagreement(image.stored, array.stored):
        notes.append(_OVERRULED)
    if ours.spacing and not theirs.spacing:
        spacing = np.multiply(ours.spacing, case.shape) / theirs.shape
        theirs = replace(theirs, spacing=tuple(spacing.tolist()), millimetres=ours.millimetres)
    stretches = None
    if not is_same_grid and array.shape[-len(case.shape) :] == case.shape:
        stretches = by_headers(replace(array, order=(None, None, *ours.axes)), image)
    return Overlay(
        theirs, stretches or edge_to_edge(case.shape, theirs.shape), notes, is_by_index=not headers_agree
    )
