"""MONAI's SaveImage: a folder for each case, as in NAME/NAME_trans.nii.gz."""

import re
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from dubio.sources import names
from dubio.sources.case_files import CaseFiles
from dubio.sources.tools.folders import Folder
from dubio.sources.tools.tool import Tool

_USUAL_POSTFIX = re.compile(f"trans|{names.PREDICTION_WORDS}", re.IGNORECASE)


class Monai(Tool):
    endings: ClassVar = {"prediction": "trans", "labels": "trans"}

    def folder(self, path: Path, files: list[Path]) -> Folder | None:
        return _CaseFolder() if any(map(_case_name, files)) else None


class _CaseFolder(Folder):
    def case(self, file: Path, source: str) -> CaseFiles:
        plain = super().case(file, source)
        return replace(plain, name=_case_name(file) or plain.name)

    def home(self, file: Path) -> Path:
        return file.parent.parent if _case_name(file) else file.parent


def folder_name(file: Path) -> str | None:
    """NAME, for NAME/NAME_postfix.nii.gz with any word as MONAI's `output_postfix`."""
    name, _, postfix = names.stem(file).rpartition("_")
    return name if postfix.isalpha() and name == names.cleaned(file.parent.name) else None


def _case_name(file: Path) -> str | None:
    """NAME, but only if the postfix is a word that cannot be part of a case's name."""
    postfix = names.stem(file).rpartition("_")[2]
    return folder_name(file) if _USUAL_POSTFIX.fullmatch(postfix) else None
