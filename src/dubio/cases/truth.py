"""A case's true mask, on its grid and in the numbering of its classes. It changes Dice and nothing else."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from dubio.cases.bands import Band, MapSource, Pass
from dubio.cases.grid_notes import on_placing
from dubio.cases.masks import Mask
from dubio.cases.numbering import NumberedMask, Numbering, truth_numbering
from dubio.messages import Message
from dubio.sources.case_files import Convention


@dataclass(frozen=True, kw_only=True)
class Truth:
    mask: NumberedMask
    #: The classes that Dice leaves out.
    background: int | None
    ignore: int | None
    #: For a prediction that is smaller than the truth: a pass over the case on the truth's grid.
    finer_bands: Callable[[], Iterator[Band]] | None
    #: For truth that lacks some organs: a pass over the case with only the others.
    judged_bands: Callable[[], Iterator[Band]] | None = None
    notes: tuple[str, ...]
    remarks: tuple[str | Message, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.mask.stored.shape

    def comparable(self, classes: np.ndarray) -> np.ndarray:
        """Predicted classes in the truth's numbering."""
        numbering = self.mask.numbering
        return numbering.apply(classes) if numbering.for_both else classes


def resolve_truth(
    truth: Mask,
    source: MapSource,
    mask: Mask | None,
    convention: Convention,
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
    if holds_classes:
        numbering = Numbering(void=() if source.ignore is None else (source.ignore,), ignore=source.ignore)
    else:
        numbering = truth_numbering(
            truth,
            max(source.paint) + 1 if source.paint else predictions.classes or classes,
            labels=mask,
            from_one=from_one,
            background=background,
            void=void,
            ignore=source.ignore,
        )
    notes, on_grid = on_placing("truth", truth, predictions, mask)
    remarks = [numbering.remark, *on_grid]
    if convention.no_background_remark and background == 0:
        background = None
        remarks.append(convention.no_background_remark)
    finer = None
    if truth.shape != predictions.shape:
        finer = replace(source, predictions=predictions.resized_to(truth.array))
    return Truth(
        mask=NumberedMask(truth, numbering),
        background=background,
        ignore=numbering.ignore,
        finer_bands=(lambda: iter(Pass(finer))) if finer else None,
        notes=tuple(notes),
        remarks=tuple(remark for remark in remarks if remark),
    )
