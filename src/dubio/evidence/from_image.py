"""The cells that a case has from its raw image: of the image itself, of the mask's fit, and of an encoder."""

from typing import Any

from dubio.cases.grid_notes import on_image
from dubio.cases.grids import zoom_of
from dubio.cases.oriented import Oriented
from dubio.cases.resolved import ResolvedCase
from dubio.errors import InputError, stopping_the_run, wording
from dubio.evidence import fit, image, shape
from dubio.evidence.embedding import check_encoder, embed
from dubio.evidence.windows import windows_of
from dubio.extras import MissingExtraError
from dubio.out_of_memory import OutOfMemoryError

Cells = dict[str, Any]


def cells_from_image(case: ResolvedCase, is_measured: bool, encoder: str | None, notes: list[str]) -> Cells:
    """An image that cannot be used gives none, and adds to the `notes`."""
    with stopping_the_run():
        weights = encoder and check_encoder(encoder)
    try:
        cells = _from_image(case, is_measured, encoder, notes)
    except (MissingExtraError, OutOfMemoryError):
        raise  # the remedy changes no file, so a resumed run would keep the row
    except InputError as error:
        notes.append(f"no evidence from the image: {wording(error).command_line}")
        return {}
    if encoder:
        cells |= {"encoder": encoder, "encoder_weights": f"#{weights}"}
    return cells


def _from_image(case: ResolvedCase, is_measured: bool, encoder: str | None, notes: list[str]) -> Cells:
    if (array := case.image()) is None:
        raise InputError(f"it is not {len(case.shape)}-D, as the prediction is")
    cells: Cells = {"image_stored_as": array.stored.dtype.name}
    if is_measured:
        cells |= _image_features(case, array, notes)
    if encoder:
        vector = embed(array, case.spacing, encoder)
        cells |= {f"embedding.{place}": value for place, value in enumerate(vector.tolist())}
    return cells


def _image_features(case: ResolvedCase, array: Oriented, notes: list[str]) -> Cells:
    windows = windows_of(array, case.spacing)
    scale = image.scale_of(windows)
    cells = image.measure(windows, scale)
    del windows  # the image is read again below
    if not case.has_labels:
        return cells
    if (zoom := zoom_of(array, case.shape)) is None:
        notes.append("the image is not on the prediction's grid, so the mask is not held against it")
        return cells
    notes += on_image(array, case.predictions, case.mask)
    if (values := fit.measure(case, array, zoom, scale)) is None:
        notes.append(
            f"the mask has more than {shape.MOST_CLASSES} classes, so it is not held against the image"
        )
    return cells | (values or {})
