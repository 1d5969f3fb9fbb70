"""The evidence beyond the map: a case's shape, image and embedding, as cells of its row."""

from collections.abc import Collection
from typing import Any

from dubio.cases.resolved import ResolvedCase
from dubio.evidence import shape
from dubio.sources.case_files import CaseFiles

Cells = dict[str, Any]


def features_of(
    case: ResolvedCase, files: CaseFiles, kinds: Collection[str], encoder: str | None
) -> tuple[Cells, list[str]]:
    """The cells of those kinds that the case allows, and notes on what it does not."""
    cells: Cells = {}
    notes: list[str] = []
    if "shape" in kinds and case.has_labels:
        if (values := shape.measure(case, with_doubt="map" in kinds)) is None:
            notes.append(shape.too_many_note())
        cells |= values or {}
    if files.image and ("image" in kinds or encoder):
        from dubio.evidence.from_image import cells_from_image

        cells |= cells_from_image(case, "image" in kinds, encoder, notes)
    return shortened(cells), notes


def shortened(cells: Cells) -> Cells:
    """Six digits are as many as float32 gives, and keep a table of hundreds of features small."""
    return {
        name: cell if isinstance(cell, (str, int)) else float(f"{cell:.6g}") for name, cell in cells.items()
    }
