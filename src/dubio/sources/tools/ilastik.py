"""ilastik: exports that lie beside their inputs, with labels that count from 1 and no set background."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from dubio.errors import InputError
from dubio.maps.probe import BlankError
from dubio.messages import Message, message, option
from dubio.sources import names
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.tools.tool import Tool

_KEY = "exported_data"
_EXPORTS = {
    "prediction": re.compile(r".+_Probabilities( Stage \d)?"),
    "labels": re.compile(r".+_Simple Segmentation( Stage \d)?"),
}


class Ilastik(Tool):
    endings: ClassVar = {
        "prediction": r"probabilities stage \d",
        "labels": r"simple segmentation(?: stage \d)?",
    }
    export_advice = "in ilastik as Probabilities"

    def is_export(self, file: Path, role: str) -> bool:
        return role in _EXPORTS and bool(_EXPORTS[role].fullmatch(names.stem(file)))

    def recognise(self, files: CaseFiles, key: str | None, classes: int | None) -> Convention:
        if key == _KEY or self.is_export(files.predictions[0], "prediction"):
            return replace(files.convention, tool=files.convention.tool or "ilastik", counts_from_one=True)
        return files.convention

    def advice(self, error: InputError, convention: Convention) -> str | None:
        if not isinstance(error, BlankError):
            return None
        return (
            'ilastik writes such files when it converts to integers without "Renormalize": export as '
            'float32, or tick "Renormalize" from 0-1 to the full range of the type.'
        )

    def remark(self, row: Mapping[str, Any], convention: Convention) -> Message | None:
        if convention.tool == "ilastik" and row["background"] == 0 and row.get("foreground", 0) > 0.5:
            return message(
                "ilastik's first label is taken as background, which leaves some cases mostly foreground. "
                "If another label is the background, pass ",
                option("background"),
                ".",
            )
        return None
