"""nnU-Net, versions 1 and 2: CASE.npz with a mask beside it, and dataset.json. Its pickles are not opened.

The conventions are those of the exporter of nnunetv2 2.8.1. Version 1's are tested on imitated files only.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from dubio.errors import InputError, wording
from dubio.formats import list_keys
from dubio.maps.kinds import AS_MASKS
from dubio.maps.values import ClassSumError
from dubio.messages import message
from dubio.sources.case_files import CaseFiles, Convention, MaskReading
from dubio.sources.options import parse_label, parse_spacing
from dubio.sources.tools.folders import ArchiveFolder, Folder, has_archives
from dubio.sources.tools.nnunet_labels import read_labels
from dubio.sources.tools.sidecars import sidecar
from dubio.sources.tools.tool import Tool
from dubio.sources.tools.totalsegmentator import OWN_GRID

_CROPPED = "Old versions of nnU-Net leave probabilities cropped, and they are never resized. Predict again."
#: What holds for an npz with a mask beside it, before any JSON is read.
BARE = Convention(
    tool="nnU-Net",
    keys=("probabilities", "softmax"),
    reoriented=None,
    own_mask_advice=message(OWN_GRID, " Old versions of nnU-Net leave probabilities cropped: predict again."),
)
#: Only nnU-Net writes files of these names.
_MARKS = ("plans.json", "plans.pkl", "predict_from_raw_data_args.json")

VALIDATION_IS_NO_ENSEMBLE = "nnU-Net's validation folders do not"


class NnUNet(Tool):
    endings: ClassVar = {"prediction": "0000", "images": "0000"}
    sidecars = ("dataset.json", "plans.json")
    export_advice = "in nnU-Net with --save_probabilities"

    def folder(self, path: Path, files: list[Path]) -> Folder | None:
        marked = any((path / name).exists() for name in _MARKS)
        if not (marked or has_archives(files)):
            return None
        folder = _Export(files, _recorded_convention(path), marked)
        return folder if folder.convention or folder.mask_suffixes else None

    def as_mask(self, case: CaseFiles) -> CaseFiles:
        convention = _recorded_convention(case.predictions[0].parent)
        return _mask_alone(case, convention) if convention else case

    def advice(self, error: InputError, convention: Convention) -> str | None:
        if convention == BARE and isinstance(error, ClassSumError):
            return "A model of regions needs its dataset.json in this folder."
        return None


def is_of_version_1(case: CaseFiles) -> bool:
    """That version has one reader, which leaves every volume as it is stored."""
    return case.convention.tool == BARE.tool and case.predictions[0].with_name("plans.pkl").is_file()


def cross_validation_glob(file: Path) -> str | None:
    """The glob for all folds' validation cases, if `file` lies directly in a fold's training folder."""
    fold = file.parent
    is_fold = fold.name.startswith("fold_") and (fold / "validation").is_dir()
    return f"{fold.parent}/fold_*/validation" if is_fold else None


class _Export(ArchiveFolder):
    """With no `convention`, only an npz that has a mask and nnU-Net's key is taken for nnU-Net's."""

    def __init__(self, files: list[Path], convention: Convention | None, marked: bool) -> None:
        super().__init__(files)
        self.convention, self._marked = convention, marked

    def is_bystander(self, file: Path) -> bool:
        return self.convention is not None and super().is_bystander(file)

    def case(self, file: Path, source: str) -> CaseFiles:
        plain, archive = super().case(file, source), self.archive_of(file)
        if archive and (self.convention or (self.masks[plain.name] and _has_usual_key(archive))):
            return self._with_its_mask(
                replace(plain, predictions=(archive,), convention=self.convention or BARE)
            )
        if self.convention and self.is_mask(file) and (self.mask_suffixes or self._marked):
            if not self.archives:
                return _mask_alone(plain, self.convention)
            problem = message(
                f"{file}: this mask has no {plain.name}.npz beside it, as others have. Predict again with "
                "--save_probabilities (version 1: --save_npz; validation: --npz), or judge masks alone with ",
                AS_MASKS,
                ".",
            )
            return replace(plain, problem=problem)
        return plain

    def _with_its_mask(self, case: CaseFiles) -> CaseFiles:
        masks = self.masks[case.name]
        if len(masks) > 1:
            raise InputError(f"{masks[0]} and {masks[1]} are both masks of case {case.name}. Remove one.")
        if masks:
            return _with_tiff_spacing(replace(case, labels=masks[0], own_mask=masks[0]), masks[0])
        if self.mask_suffixes:
            missing = "its mask is missing, and with it the voxel size. Predict it again."
            return replace(case, problem=f"{case.predictions[0]}: {missing}")
        return case


def _mask_alone(case: CaseFiles, convention: Convention) -> CaseFiles:
    """A mask without its npz. Its labels are the classes that dataset.json names."""
    highest = max((label for label, _ in convention.class_names), default=0)
    reading = MaskReading.MANY_CLASSES if highest >= 255 else MaskReading.CLASSES
    return _with_tiff_spacing(replace(case, convention=convention, masks=reading), case.predictions[0])


def _with_tiff_spacing(case: CaseFiles, mask: Path) -> CaseFiles:
    """nnU-Net keeps the spacing of a 3-D TIFF in CASE.json."""
    path = mask.with_suffix(".json")
    if mask.suffix.lower() not in (".tif", ".tiff") or not path.is_file():
        return case
    try:
        with sidecar(path) as entries:
            steps = entries.get("spacing")
            return replace(case, spacing=parse_spacing(steps, f"{path}: spacing {steps}"), spacing_file=path)
    except InputError as error:
        return replace(case, problem=wording(error))


def _has_usual_key(archive: Path) -> bool:
    try:
        return not set(list_keys(archive)).isdisjoint(BARE.keys)
    except InputError:
        return True  # one damaged case, rather than two of the same name


def _recorded_convention(folder: Path) -> Convention | None:
    """What nnU-Net's JSON files say of this folder."""
    # Training leaves MODEL/fold_0/validation, with the JSON files in MODEL.
    full = folder.resolve()
    above = {"validation": full.parent.parent, "postprocessed": full.parent}.get(full.name)
    for home in (folder, above):
        if home is not None and (path := home / "dataset.json").is_file():
            with sidecar(path) as dataset:
                is_nnunets = isinstance(dataset.get("labels"), dict)  # other tools use this name too
                return _with_plans(_described(path, dataset), home / "plans.json") if is_nnunets else None
    return BARE if (folder / "plans.pkl").is_file() else None


def _described(path: Path, dataset: dict[str, Any]) -> Convention:
    """What a dataset.json says of the channels and labels."""
    names, paint, ignore = read_labels(dataset)
    return replace(
        BARE,
        sidecars=(path,),
        own_mask_advice=_CROPPED,
        ignore=parse_label(ignore, f"{path}: ignore {ignore}"),
        channels=len(paint or dict(names)),
        paint=paint,
        class_names=names,
    )


def _with_plans(convention: Convention, path: Path) -> Convention:
    """plans.json names the reader, and one of those turns each volume to RAS."""
    if path.is_file():
        with sidecar(path) as plans:
            if reader := plans.get("image_reader_writer"):
                sidecars = (*convention.sidecars, path)
                return replace(convention, sidecars=sidecars, reoriented="WithReorient" in reader)
    return convention
