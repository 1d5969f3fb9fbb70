"""A case's true mask, on its grid and in the numbering of its classes. It changes Dice and nothing else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dubio.cases.bands import Band, MapSource, Pass
from dubio.cases.grid_notes import on_placing
from dubio.cases.mask_boxes import missed_labels
from dubio.cases.masks import Mask, whole_numbers
from dubio.cases.missing import NO_DATA, hole_label
from dubio.cases.numbering import VOID, NumberedMask, Numbering, renumbered, truth_numbering
from dubio.cases.regions import as_regions
from dubio.maps.blocks import Region
from dubio.messages import Message, message, option
from dubio.sources.case_files import Convention
from dubio.sources.truth_map import TruthMap


@dataclass(frozen=True, kw_only=True)
class Truth:
    mask: NumberedMask
    #: With the labels of its file, before any renumbering.
    original: Mask
    #: The classes that Dice leaves out.
    background: int | None
    ignore: int | None
    #: For a prediction that is smaller than the truth: a pass over the case on the truth's grid.
    finer_bands: Callable[[], Iterator[Band]] | None
    #: For truth that lacks some organs: a pass over the case with only the others.
    judged_bands: Callable[[], Iterator[Band]] | None = None
    #: For truth with a channel for each sigmoid: the predicted and true mask of each, in pieces.
    region_pairs: Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]] | None = None
    #: For truth that reaches beyond a cropped mask: the class of each of its voxels there, but background.
    missed: np.ndarray | None = None
    notes: tuple[str, ...]
    remarks: tuple[str | Message, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.stored.shape

    def comparable(self, classes: np.ndarray) -> np.ndarray:
        """Predicted classes in the truth's numbering."""
        numbering = self.mask.numbering
        return numbering.apply(classes) if numbering.for_both else classes


@dataclass(frozen=True)
class _Renumbered(Mask):
    original: Mask
    convert: Callable[[np.ndarray], np.ndarray]

    def read(self, region: Region) -> np.ndarray:
        return whole_numbers(self.convert(self.original.read(region)), self.path)


def resolve_truth(
    truth: Mask,
    source: MapSource,
    mask: Mask | None,
    convention: Convention,
    truth_map: TruthMap | None,
    *,
    background: int | None,
    void: int | None,
    classes: int | None = None,
    holds_classes: bool = False,
) -> Truth:
    """Number a truth that is already placed. `void` is the label to leave out, as the masks number it.

    `classes` is for masks alone, which do not say how many the model has. `holds_classes` is for a truth
    that has been matched by name, and needs no more numbering.
    """
    predictions = source.predictions
    from_one = source.labels.numbering.counts_to is not None if source.labels else convention.counts_from_one
    classes = max(source.paint) + 1 if source.paint else predictions.classes or classes
    regions = as_regions(truth, predictions, source.paint)
    truth = original = regions or truth
    tag, ignore = truth.array.stored.nodata, source.ignore
    left_out: tuple[int, ...] = () if void is None else (void,)
    missed = missed_labels(truth)
    if truth_map:
        convert = partial(
            renumbered, truth_map=truth_map, kept=(void, VOID if (classes or 0) < VOID else None)
        )
        truth = _Renumbered(truth.path, truth.array, truth, convert)
        missed = None if missed is None else convert(missed)
        from_one = from_one and not truth_map.counts_from_zero
    if tag == NO_DATA or (truth_map and truth_map.leaves_out):
        left_out, ignore = tuple({*left_out, NO_DATA}), hole_label(ignore)
    if holds_classes:
        marks = {source.ignore, NO_DATA if tag == NO_DATA else None}
        numbering = Numbering(void=tuple(mark for mark in marks if mark is not None), ignore=ignore)
    else:
        numbering = truth_numbering(
            truth,
            classes,
            labels=mask,
            from_one=from_one and not regions,
            background=background,
            left_out=left_out,
            ignore=ignore,
        )
    notes, on_grid = on_placing("truth", truth, predictions, mask)
    remarks = [numbering.remark, *on_grid]
    if tag == NO_DATA and NO_DATA in original.present():
        remarks.append("Dice leaves out the pixels for which the truth has no data.")
    elif tag not in (None, NO_DATA) and not truth_map:
        said = f"The truth's files mark {tag:g} as no data, which is background here. To leave it out, pass "
        remarks.append(message(said, option("truth_map", f"{tag:g}=ignore"), "."))
    if convention.no_background_remark and background == 0:
        background = None
        remarks.append(convention.no_background_remark)
    finer = None
    if truth.shape != predictions.shape:
        finer = replace(source, predictions=predictions.resized_to(truth.array))
    pairs = None
    if regions and predictions.layout.independent and not (source.labels or truth_map):
        pairs = partial(regions.pairs, (finer or source).predictions, source.ignore)
        remarks.append("The truth has a channel for each sigmoid, and Dice compares each with its own.")
    elif regions:
        remarks.append("The truth has a channel for each class but background. The innermost has a pixel.")
    return Truth(
        mask=NumberedMask(truth, numbering),
        original=original,
        background=background,
        ignore=numbering.ignore,
        finer_bands=(lambda: iter(Pass(finer))) if finer else None,
        region_pairs=pairs,
        missed=None if missed is None else numbering.apply(missed),
        notes=tuple(notes),
        remarks=tuple(remark for remark in remarks if remark),
    )
