"""The evidence beyond the map: a case's shape, image and embedding, as cells of its row."""

from collections.abc import Collection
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
from dubio.sources.case_files import CaseFiles

Cells = dict[str, Any]


def features_of(
    case: ResolvedCase, files: CaseFiles, kinds: Collection[str], encoder: str | None
) -> tuple[Cells, list[str]]:
    """The cells of those kinds that the case allows, and notes on what it does not.

    An image that cannot be used costs the case only its evidence from that image.
    """
    cells: Cells = {}
    notes: list[str] = []
    if "shape" in kinds and case.has_labels:
        if (values := shape.measure(case, with_doubt="map" in kinds)) is None:
            notes.append(shape.too_many_note())
        cells |= values or {}
    if files.image and ("image" in kinds or encoder):
        with stopping_the_run():
            weights = encoder and check_encoder(encoder)
        try:
            cells |= _from_image(case, "image" in kinds, encoder, notes)
        except (MissingExtraError, OutOfMemoryError):
            raise  # the remedy changes no file, so a resumed run would keep the row
        except InputError as error:
            notes.append(f"no evidence from the image: {wording(error).command_line}")
        if "embedding.0" in cells:
            cells |= {"encoder": encoder, "encoder_weights": f"#{weights}"}
    return shortened(cells), notes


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


def shortened(cells: Cells) -> Cells:
    """Six digits are as many as float32 gives, and keep a table of hundreds of features small."""
    return {
        name: cell if isinstance(cell, (str, int)) else float(f"{cell:.6g}") for name, cell in cells.items()
    }
