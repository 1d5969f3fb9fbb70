"""A case's true mask, on its grid and in the numbering of its classes. It changes Dice and nothing else."""

from dataclasses import dataclass

import numpy as np

from dubio.cases.bands import Sweep
from dubio.cases.masks import Mask
from dubio.cases.numbering import Numbering, truth_numbering
from dubio.cases.placement import headers_disagree
from dubio.cases.predictions import Predictions
from dubio.maps.blocks import Region
from dubio.sources import names


@dataclass(frozen=True)
class Truth:
    mask: Mask
    numbering: Numbering
    #: On the grid of the truth, which for logits may be finer than the one that is scored.
    predictions: Predictions
    background: int | None

    def read(self, region: Region) -> np.ndarray:
        return self.numbering.apply(self.mask.read(region))

    def comparable(self, classes: np.ndarray) -> np.ndarray:
        """Predicted classes in the truth's numbering."""
        return self.numbering.apply(classes) if self.numbering.for_both else classes


def truth_of(sweep: Sweep) -> Truth | None:
    opened = sweep.opened
    if (placed := opened.truth(sweep.mask)) is None:
        return None
    mask, predictions = placed
    numbering = truth_numbering(
        mask,
        max(opened.paint) + 1 if opened.paint else opened.classes,
        labels=sweep.mask,
        from_one=(sweep.given.numbering.counts_to is not None) if sweep.given else opened.from_ilastik,
        background=sweep.background,
        void=opened.ignore,
        ignore=sweep.ignore,
    )
    sweep.inferred += filter(None, [numbering.remark])
    if headers_disagree(mask.array, sweep.mask.array if sweep.mask else predictions.first.array):
        sweep.notes.append("the truth's header has another orientation; compared voxel by voxel")
    background = sweep.background
    if names.has_cityscapes_labels(mask.path) and background == 0:
        background = None
        sweep.inferred.append(
            "Cityscapes has no background, so Dice includes class 0. For the scores: --background none."
        )
    return Truth(mask, numbering, predictions, background)
