"""A folder for each case with one file of probabilities for each class, which the file's name names."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from dubio.errors import InputError
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import blocks_as_stored
from dubio.messages import listed
from dubio.sources import class_words, names, organs
from dubio.sources.case_files import CaseFiles, ClassSums, Convention, Organs
from dubio.sources.class_sums import check_scale, scale_of, survey
from dubio.sources.options import ReadOptions

_KINDS = ("auto", "probabilities", "logits")
#: A folder of more files than this holds cases.
_MOST_CLASSES = 512
_WITNESSES = 3


def classes_among(folder: Path, held: Organs, *, is_a_case: bool = False) -> Organs:
    """The files by the names of their classes, without those that are named only for their role."""
    named = [(class_words.class_name(stem), file) for stem, file in held]
    prefix = f"{organs.case_name(folder)}_"
    bare = [(name.removeprefix(prefix), file) for name, file in named]
    # NAME/NAME_left and NAME/NAME_right may be two cases, but NAME/NAME_background is none.
    is_evident = any(
        class_words.is_background(name) or organs.NUMBERED_CLASS.fullmatch(name) for name, _ in bare
    )
    if is_a_case or is_evident:
        named = bare
    return tuple((name, file) for name, file in named if not class_words.is_role(name))


def class_folders(files: list[Path], options: ReadOptions, given: Collection[Path]) -> dict[Path, Organs]:
    """The folders of these files that are each one case. `given` are the folders that are SOURCEs."""
    if options.kind not in _KINDS or "N" in (options.axes or ""):
        return {}
    families: dict[Path, dict[Path, Organs]] = defaultdict(dict)
    for folder, held in organs.by_case_folder(files).items():
        if 0 < len(held) <= _MOST_CLASSES and (classes := classes_among(folder, held)):
            families[folder.absolute().parent][folder] = classes
    if options.ensemble and len(families) < 2:  # the folders are its members, and their files are cases
        return {}
    found: dict[Path, Organs] = {}
    for family in families.values():
        usual = _usual_names(family.values())
        alike = {folder: held for folder, held in family.items() if not usual.isdisjoint(dict(held))}
        if _are_cases(alike, usual, options, given):
            found |= alike
    return found


def _usual_names(cases: Collection[Organs]) -> frozenset[str]:
    """The classes that most cases have. Of two sets that are as common, it is the larger."""
    counts = Counter(frozenset(dict(held)) for held in cases)
    return max(counts, key=lambda each: (counts[each], len(each), sorted(each)))


def _are_cases(
    family: dict[Path, Organs], usual: frozenset[str], options: ReadOptions, given: Collection[Path]
) -> bool:
    """Names that recur may also be the cases of several models, and those of a lone folder its cases."""
    whole = [held for held in family.values() if usual == set(dict(held))]
    are_named = 2 * sum(map(class_words.is_usual, usual)) > len(usual)
    has_background = any(map(class_words.is_background, usual))
    is_lone = len(family) == 1
    if is_lone and (len(usual) < 2 or not (are_named or has_background)):
        return False
    may_be_models = len(usual) < 2 or any(organs.NO_CASE.fullmatch(folder.name) for folder in family)
    if may_be_models and not (are_named or has_background):
        return False
    if not hold_shares(whole, options):
        return False
    if are_named and not (is_lone and set(family) <= set(given)):
        return True
    are_words = 2 * sum(map(class_words.may_be_a_case, usual)) <= len(usual)
    if are_words and not is_lone and (has_background or options.kind != "auto"):
        return True
    if options.kind == "logits":
        return are_named and has_background
    sums = survey(whole[:_WITNESSES], options, has_background=has_background)
    return sums is ClassSums.ONE or (sums is ClassSums.LESS and (are_named or (are_words and not is_lone)))


def hold_shares(cases: list[Organs], options: ReadOptions) -> bool:
    """Whether the largest files have one channel each, and some hold more than labels."""
    files = [file for held in cases for _, file in held if options.kind in _KINDS]
    files.sort(key=lambda file: -file.stat().st_size if file.exists() else 0)
    for file in files[: 3 * _WITNESSES]:
        with suppress(InputError), open_array(file, key=options.key) as stored:  # scoring reports a refusal
            if _has_classes(stored, options):
                return False
            if _is_graded(stored, scale_of(stored, options)):
                return True
    return False


def _has_classes(stored: StoredArray, options: ReadOptions) -> bool:
    long = [axis for axis, length in enumerate(stored.shape) if length > 1]
    if len(long) <= 2:
        return False
    if options.axes:
        return "C" in options.axes and len(options.axes) <= len(long)
    if len(long) > 3 or (stored.axes[long[-1]] == "C" and stored.shape[long[-1]] <= 4):
        return True
    # Classes sum to 1 at a corner as at the centre.
    axis = min(long, key=stored.shape.__getitem__)
    for place in ([0] * len(stored.shape), [length // 2 for length in stored.shape]):
        line = [slice(at, at + 1) for at in place]
        line[axis] = slice(0, stored.shape[axis])
        if not abs(stored.read(tuple(line)).sum(dtype=np.float64) / scale_of(stored, options) - 1) < 0.02:
            return False
    return True


def _is_graded(stored: StoredArray, top: float) -> bool:
    """Whether it holds fractions, or integers that reach a quarter of their scale without being binary."""
    is_high = is_between = False
    for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
        values = stored.read(region)
        if values.dtype.kind == "f" and (np.isfinite(values) & (values != np.floor(values))).any():
            return True
        is_high = is_high or (top > 1 and values.max() >= top / 4)
        is_between = is_between or (top > 1 and bool(((values > 1) & (values < top)).any()))
        if is_high and is_between:
            return True
    return False


def class_case(folder: Path, held: Organs, source: str) -> CaseFiles:
    case = CaseFiles(name=organs.case_name(folder), source=source, predictions=(folder,), organs=(held,))
    (name, count), *_ = Counter(name for name, _ in held).most_common(1)
    return replace(case, problem=f"{folder}: holds {count} files of {name}. Keep one.") if count > 1 else case


def numbered(cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
    """The same cases, with one list of classes and one reading for all that have a file for each class."""
    folders = [held for case in cases if case.has_class_files and not case.problem for held in case.organs]
    if not folders:
        return cases
    usual = _usual_names(folders)
    convention = _convention([held for held in folders if usual == set(dict(held))], usual, options)
    return [
        replace(case, convention=convention, problem=case.problem or _unlike(case, usual))
        if case.has_class_files
        else case
        for case in cases
    ]


def _convention(folders: list[Organs], usual: frozenset[str], options: ReadOptions) -> Convention:
    ordered = sorted(usual, key=_natural_order)
    background = next(filter(class_words.is_background, ordered), None)
    zero = next((name for name in ordered if class_words.number_in(name) == 0), None)
    if options.kind == "logits":
        is_softmax = len(usual) > 1 and (background or zero or options.background is None)
        sums = ClassSums.ONE if is_softmax else ClassSums.MORE
    else:
        check_scale(folders[:_WITNESSES], options)
        sums = survey(folders, options, has_background=bool(background)) or ClassSums.LESS
    first = (background or zero) if sums is ClassSums.ONE else "background"
    others = [name for name in ordered if name not in (first, background)]
    return Convention(
        tool="a file for each class",
        class_names=tuple(enumerate([first, *others] if first else others)),
        named_classes=True,
        class_sums=sums,
        background=0 if first else None,
    )


def _natural_order(name: str) -> list[str | int]:
    """So that class_2 comes before class_10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split("([0-9]+)", name))]


def _unlike(case: CaseFiles, usual: frozenset[str]) -> str | None:
    """Why the case cannot be scored, if it has other classes. A class with no file may not be absent."""
    for folder, held in zip(case.predictions, case.organs, strict=True):
        if lacking := sorted(usual.difference(dict(held))):
            return (
                f"{folder}: has no file for {listed(lacking)}, as other cases have. Export every class of "
                "every case, with zeros where the model gives it no probability."
            )
        if extra := [names.cleaned(file.name) for name, file in held if name not in usual]:
            return (
                f"{folder}: holds {listed(extra)}, which most cases lack. If that is a class, export it for "
                "every case, with zeros where the model gives it no probability. If not, move it away."
            )
    return None
