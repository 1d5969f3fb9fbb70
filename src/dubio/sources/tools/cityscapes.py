"""Cityscapes: X_leftImg8bit and X_gtFine_labelTrainIds, with 19 classes and no background."""

from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from dubio.messages import message, option
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.tools.tool import Tool

_CLASSES, _UNLABELLED = 19, 255
_IMAGE = "leftImg8bit"
_MASK = f"gtFine_labelTrainIds|gtCoarse_labelTrainIds|labelTrainIds|{_IMAGE}"


class Cityscapes(Tool):
    endings: ClassVar = {"prediction": _IMAGE, "labels": _MASK, "truth": _MASK, "images": _IMAGE}

    def recognise(self, files: CaseFiles, key: str | None, classes: int | None) -> Convention:
        convention = files.convention
        if (classes == _CLASSES and f"_{_IMAGE}" in files.predictions[0].name) or _is_mask(files.labels):
            remark = f"These are Cityscapes classes: no background, and {_UNLABELLED} is ignored."
            convention = replace(convention, background=None, ignore=_UNLABELLED, labels_remark=remark)
        if _is_mask(files.truth):
            said = "Cityscapes has no background, so Dice includes class 0. For the scores: "
            convention = replace(
                convention, no_background_remark=message(said, option("background", None), ".")
            )
        return convention


def _is_mask(path: Path | None) -> bool:
    return path is not None and "_labeltrainids." in path.name.lower()
