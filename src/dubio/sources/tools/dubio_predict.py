"""The folder that `dubio predict` and `predict_folder` write: CASE.npz for each image, and dubio.json."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dubio.atomic import write_text
from dubio.errors import InputError
from dubio.sources import names
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.options import parse_label, parse_spacing
from dubio.sources.tools.folders import ArchiveFolder, Folder, has_archives
from dubio.sources.tools.sidecars import sidecar
from dubio.sources.tools.tool import Tool

NOTES = "dubio.json"
FORMAT, KIND = 1, "segmentation"


def write_notes(
    folder: Path,
    images: Path | None,
    background: int | None,
    ignore: int | None,
    *,
    spacings: Mapping[str, Sequence[float] | None],
    invalid: Mapping[str, str],
    samples: int = 1,
    sigmoids: bool = False,
    draft: Path | None = None,
) -> None:
    """Write dubio.json in the folder or its `draft`. `spacings` and the causes in `invalid` are by case."""
    notes = {
        "format": FORMAT,
        "kind": KIND,
        "images": images and _relative_path(images, folder),
        "background": background,
        "ignore": ignore,
        "samples": samples,
        "spacing": spacings,
        "invalid": invalid,
    }
    if sigmoids:
        notes["sigmoids"] = True
    write_text((draft or folder) / NOTES, json.dumps(notes, indent=1) + "\n")


def noted_cases(folder: Path) -> set[str]:
    """The cases that the folder's dubio.json lists, if it has one."""
    if not (folder / NOTES).is_file():
        return set()
    with sidecar(folder / NOTES) as notes:
        return {names.cleaned(case) for key in ("spacing", "invalid") for case in notes.get(key) or ()}


def _relative_path(images: Path, folder: Path) -> str:
    try:
        return Path(os.path.relpath(images.resolve(), folder.resolve())).as_posix()
    except ValueError:  # on another drive
        return images.resolve().as_posix()


class DubioPredict(Tool):
    sidecars = (NOTES,)

    def folder(self, path: Path, files: list[Path]) -> Folder | None:
        if not (has_archives(files) and (path / NOTES).is_file()):
            return None
        with sidecar(path / NOTES) as notes:
            return _Export(files, path / NOTES, notes)


class _Export(ArchiveFolder):
    def __init__(self, files: list[Path], path: Path, notes: dict[str, Any]) -> None:
        super().__init__(files)
        if notes["format"] != FORMAT:
            raise InputError(
                f"{path}: has format {notes['format']}, and this dubio reads {FORMAT}. Update dubio."
            )
        if notes["kind"] != KIND:
            raise InputError(f"{path}: this folder holds no segmentations. Pass what `dubio predict` wrote.")
        background, ignore = notes.get("background", 0), notes.get("ignore")
        self._convention = Convention(
            tool="dubio predict",
            sidecars=(path,),
            keys=("probabilities", "softmax"),
            epistemic_key="epistemic",
            background=parse_label(background, f"{path}: background {background}"),
            ignore=parse_label(ignore, f"{path}: ignore {ignore}"),
            class_names=tuple((int(label), str(name)) for label, name in (notes.get("names") or {}).items()),
            holds_sigmoids=notes.get("sigmoids") is True,
            samples=int(notes.get("samples") or 1),
        )
        self._spacings = {
            names.cleaned(case): parse_spacing(steps, f"{path}: spacing {steps}")
            for case, steps in (notes.get("spacing") or {}).items()
            if steps is not None
        }
        self._problems = {names.cleaned(case): str(why) for case, why in (notes.get("invalid") or {}).items()}
        self.images = path.parent / notes["images"] if notes.get("images") else None

    def case(self, file: Path, source: str) -> CaseFiles:
        plain = super().case(file, source)
        if (archive := self.archive_of(file)) is None:
            return plain
        return replace(
            plain,
            predictions=(archive,),
            convention=self._convention,
            spacing=self._spacings.get(plain.name),
            problem=self._problems.get(plain.name),
        )
