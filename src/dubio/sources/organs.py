"""A folder for each case with one binary mask for each organ, as TotalSegmentator writes them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from dubio.errors import InputError
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import blocks_as_stored
from dubio.sources import names
from dubio.sources.case_files import CaseFiles, Convention, MaskReading, Organs
from dubio.sources.listing import entries, is_folder
from dubio.sources.options import ReadOptions

#: A case's masks may lie in a subfolder of this name, beside its scan.
SUBFOLDER = "segmentations"
_WITNESSES = 3

_SCAN = re.compile("ct|mri?|image|img|imaging|raw|scan", re.IGNORECASE)
_NO_ORGAN = re.compile(f"{_SCAN.pattern}|combined_labels|preview.*", re.IGNORECASE)
#: Names that show a folder's files to be organs, with no second folder to compare.
ANATOMY = re.compile(
    "liver|spleen|pancreas|stomach|gallbladder|aorta|heart|brain|colon|esophagus|trachea|prostate|sacrum|skull|"
    r"urinary_bladder|spinal_cord|body|(kidney|lung|femur|hip|heart|liver)_[a-z_]+|vertebrae_[clst]\d+|"
    r"rib_(left|right)_\d+",
    re.IGNORECASE,
)
#: Files that are named for their role, and folders that hold many cases.
ROLE = f"{names.PREDICTION_WORDS}|masks?|labels?|segmentation|gt|truth"
NO_CASE = re.compile(rf"{ROLE}|train|val|test|(fold|seed|member|model|run)[ _-]?\w?\d*", re.IGNORECASE)
NUMBERED_CLASS = re.compile(r"(class|label|organ|structure|segment)[ _-]?\d+", re.IGNORECASE)


def by_case_folder(files: Iterable[Path]) -> dict[Path, Organs]:
    """What these files would be as organs, for each folder that would be a case."""
    listed = defaultdict(list)
    for file in dict.fromkeys(files):
        listed[case_folder(file)].append(file)
    return {folder: _organs_among(folder, held) for folder, held in listed.items()}


def case_folder(file: Path) -> Path:
    return file.parent.parent if file.parent.name == SUBFOLDER else file.parent


def case_name(folder: Path) -> str:
    return names.cleaned(Path(os.path.abspath(folder)).name)  # noqa: PTH100 (resolve would follow links)


def _organs_among(folder: Path, files: list[Path]) -> Organs:
    """Leave out the scan, previews, and whatever is in another format than most."""
    masks = [file for file in files if not _NO_ORGAN.fullmatch(names.stem(file))]
    if not masks and is_folder(folder / SUBFOLDER):
        masks = [file for file in entries(folder / SUBFOLDER)[0] if not _NO_ORGAN.fullmatch(names.stem(file))]
    kinds = Counter(names.suffix(file).removesuffix(".gz") for file in masks)
    usual = max(kinds, key=lambda kind: (kinds[kind], kind != ".npz"), default="")
    return tuple((names.stem(file), file) for file in masks if names.suffix(file).startswith(usual))


def in_folder(folder: Path) -> Organs:
    """The organs of a folder that is known to be one case."""
    return _organs_among(folder, entries(folder)[0])


def scan_among(files: Iterable[Path]) -> dict[str, Path]:
    """For each case's name, a file such as NAME/ct.nii.gz."""
    return {case_name(file.parent): file for file in files if _SCAN.fullmatch(names.stem(file))}


def organ_folders(files: list[Path], options: ReadOptions) -> dict[Path, Organs]:
    """The folders of these files that are each one case. Folders side by side are judged together."""
    if options.kind not in ("auto", "masks"):
        return {}
    families: dict[Path, dict[Path, Organs]] = defaultdict(dict)
    for folder, organs in by_case_folder(files).items():
        families[folder.absolute().parent][folder] = organs
    # With one level of folders, those of an ensemble are its members, and their files are cases.
    may_be_cases = not options.ensemble or len(families) > 1
    found: dict[Path, Organs] = {}
    for family in families.values():
        held = [file for organs in family.values() for _, file in organs]
        stems = Counter(map(names.stem, held))
        if len(held) < 2 or any(re.fullmatch(ROLE, stem, re.IGNORECASE) for stem in stems):
            continue
        is_anatomy = 3 * sum(bool(ANATOMY.fullmatch(stem)) for stem in stems) >= len(stems)
        is_repeated = may_be_cases and _repeat_as_organs(stems, list(family), options)
        if (is_anatomy or is_repeated) and _are_binary(held):
            found |= family
    return found


def _repeat_as_organs(stems: Counter[str], folders: list[Path], options: ReadOptions) -> bool:
    """Whether the folders hold files of the same names, and are not rather several models' outputs."""
    if max(stems.values()) < 2 or any(NO_CASE.fullmatch(folder.name) for folder in folders):
        return False
    like_cases = [stem for stem in stems if re.search(r"\d", stem) and not NUMBERED_CLASS.fullmatch(stem)]
    return options.kind == "masks" or (len(stems) > 1 and 2 * len(like_cases) <= len(stems))


def _are_binary(files: list[Path]) -> bool:
    """Whether most of the first few files that are not empty hold one value besides 0."""
    largest_first = sorted(files, key=lambda file: -file.stat().st_size if file.exists() else 0)
    seen = list(islice(filter(None, map(_foreground_values, largest_first)), _WITNESSES))
    return 2 * sum(values in ({1}, {255}) for values in seen) > len(seen) or not seen


def _foreground_values(file: Path) -> set[float]:
    """The least and the greatest value other than 0, in the first block that has any."""
    try:
        with open_array(file, role="mask") as stored:
            for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
                values = stored.read(region).ravel(order="K")
                if (found := values[values != 0]).size:
                    return {float(found.min()), float(found.max())}
    except InputError:
        pass  # scoring reports it
    return set()


def organ_case(folder: Path, organs: Organs, source: str) -> CaseFiles:
    case = CaseFiles(
        name=case_name(folder),
        source=source,
        predictions=(folder,),
        masks=MaskReading.MANY_CLASSES,
        organs=(organs,),
    )
    if not organs:
        return replace(case, problem=f"{folder}: holds no masks of organs. Predict this case again.")
    (name, count), *_ = Counter(name for name, _ in organs).most_common(1)
    if count > 1:
        return replace(case, problem=f"{folder}: holds {count} masks of {name}. Keep one.")
    return case


def require_one_grid(stored: StoredArray, path: Path, first: StoredArray, first_path: Path) -> None:
    """Refuse a file of a case's folder that does not lie as the first one does."""
    if stored.shape != first.shape:
        cause = f"has shape {stored.shape}, and {first_path.name} has {first.shape}"
    elif (
        stored.affine is None
        or first.affine is None
        or np.allclose(stored.affine, first.affine, rtol=0, atol=0.01, equal_nan=True)
    ):
        return
    else:
        cause = f"its header places it differently from {first_path.name}"
    raise InputError(
        f"{cause}. Save a case's files on one grid. If they are separate cases, list them in a manifest.",
        file=path,
    )


def numbered(cases: list[CaseFiles]) -> list[CaseFiles]:
    """The same cases, with the organs of them all numbered from 1 in the order of their names."""
    known = organ_names(organs for case in cases if case.masks for organs in case.organs)
    convention = Convention(class_names=((0, "background"), *enumerate(known, 1)), named_classes=True)
    return [replace(case, convention=convention) if case.organs and case.masks else case for case in cases]


def organ_names(folders: Iterable[Organs]) -> tuple[str, ...]:
    return tuple(sorted({name for organs in folders for name, _ in organs}))


def with_listed_truth(cases: list[CaseFiles]) -> list[CaseFiles]:
    """The same cases, with the organs in the folders that a manifest names as their truth."""
    folders = {case.truth for case in cases if case.organs and case.truth and is_folder(case.truth)}
    listed = {folder: in_folder(folder) for folder in folders}
    annotated = organ_names(listed.values())
    return [
        replace(case, true_organs=listed[case.truth], annotated=annotated) if case.truth in listed else case
        for case in cases
    ]


def with_truth(cases: list[CaseFiles], files: list[Path]) -> tuple[list[CaseFiles], list[Path | None]]:
    """The cases with their true organs from among `files`, and the folder of each that has one."""
    listed = by_case_folder(files)
    folders: dict[str, Path] = {}
    for folder in listed:
        if (first := folders.setdefault(case_name(folder), folder)) != folder:
            raise InputError(f"{first} and {folder} both hold the truth of one case. Give only one of them.")
    annotated = organ_names(listed.values())
    predicted = organ_names(held for case in cases for held in case.organs)
    if len(cases) == len(listed) == 1 and set(annotated) & set(predicted):  # whatever the folders' names
        folders = {cases[0].name: next(iter(listed))}
    homes = [folders.get(case.name) for case in cases]
    paired = [
        replace(case, true_organs=listed[home], annotated=annotated) if home else case
        for case, home in zip(cases, homes, strict=True)
    ]
    return paired, homes
