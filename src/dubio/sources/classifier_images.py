"""Finds the image of each of a classifier's cases, and of each reference case."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn, wording
from dubio.messages import counted, option
from dubio.progress import log
from dubio.sources import names
from dubio.sources.classifiers.image_rows import contradicts, rows_of
from dubio.sources.classifiers.members import can_hold_outputs
from dubio.sources.classifiers.named_files import NameIndex, files_under, place_for
from dubio.sources.classifiers.pictures import Stack, is_stack, picture_in
from dubio.table.classifier import PREDICTION
from dubio.table.geometry import texts_in

#: For each case that has an image, a function that reads it: uint8, (H, W) or (H, W, 3). If the file turns
#: out to be unusable, that warns and gives None. Threads may call these.
Readers: TypeAlias = dict[str, Callable[[], np.ndarray | None]]
_Read: TypeAlias = Callable[[], np.ndarray]
#: The share of a source's images that may go to another source, as duplicates do.
_MOST_LOST = 0.1


class ClassifierImages(NamedTuple):
    """The two may use one name for different images."""

    cases: Readers
    reference: Readers


class _Group(NamedTuple):
    """The cases of one source."""

    is_reference: bool
    source: str
    cases: list[str]
    predictions: list[str] | None

    @property
    def stem(self) -> str:
        return names.stem(Path(self.source))


def classifier_images(
    place: str | None, table: pd.DataFrame, reference: pd.DataFrame | None = None
) -> ClassifierImages:
    """The images at `place`, which is the option `images`. It says how many are missing.

    The tables need only `case` and `source`, and their rows may be in any order. `prediction` helps to tell
    whose images an array holds.
    """
    found = ClassifierImages({}, {})
    if not place:
        return found
    by_place = defaultdict(list)
    for group in (*_groups(table, is_reference=False), *_groups(reference, is_reference=True)):
        has_its_own = is_stack(Path(group.source))
        by_place[group.source if has_its_own else place_for(place, group.source)].append(group)
    for each, groups in by_place.items():
        for group, case, read in _at(each, groups, is_shared="{source}" not in place):
            (found.reference if group.is_reference else found.cases)[case] = partial(_read_or_warn, read)
    _say_what_is_missing(place, found, table, reference)
    return found


def _groups(table: pd.DataFrame | None, *, is_reference: bool) -> Iterator[_Group]:
    if table is None:
        return
    cases, predictions = texts_in(table, "case"), texts_in(table, PREDICTION)
    for source, rows in pd.Series(cases).groupby(texts_in(table, "source"), sort=False).indices.items():
        of_source = predictions[rows].tolist() if PREDICTION in table else None
        yield _Group(is_reference, str(source), cases[rows].tolist(), of_source)


def _at(place: str, groups: list[_Group], *, is_shared: bool) -> Iterator[tuple[_Group, str, _Read]]:
    """Each case that has an image at one place."""
    files = files_under(place)
    if not files and is_shared:
        raise InputError(option("images", place), ": no such folder, or no files that dubio reads in it.")
    if files == [Path(place).expanduser()] and can_hold_outputs(files[0]):
        yield from _in_stack(Stack(files[0]), groups)
        return
    # A folder may have an array of images for each source, named as that is.
    namesakes = {group.stem for group in groups}
    stacks = [file for file in files if names.stem(file) in namesakes and is_stack(file)]
    if not stacks and len(files) <= len(groups) + 1:
        for file in filter(is_stack, files):
            yield from _in_stack(Stack(file), groups)
    for file in stacks:
        yield from _in_stack(Stack(file), [group for group in groups if group.stem == names.stem(file)])
    for group, case, place_of_file in _by_name(files, groups):
        yield group, case, partial(picture_in, files[place_of_file])


def _by_name(known: Sequence[object], groups: list[_Group]) -> Iterator[tuple[_Group, str, int]]:
    """An image serves one source: that which fits best, or else has the most images here, or else is new.

    A source whose names often lead to another's images has its own elsewhere, and gets none.
    """
    index = NameIndex(known, [case for group in groups for case in group.cases])
    claims = []
    for group in groups:
        pairs = zip(group.cases, index.each(group.cases, group.stem), strict=True)
        if places := {case: place for case, place in pairs if place is not None}:
            fit = max(index.fit(case, place, group.stem) for case, place in places.items())
            claims.append(((fit, len(places), not group.is_reference), group, places))
    owners: dict[int, str] = {}
    for _, group, places in sorted(claims, key=lambda claim: claim[0], reverse=True):
        lost = {place for place in places.values() if owners.get(place, group.source) != group.source}
        if len(lost) > _MOST_LOST * len(places):
            continue
        for case, place in places.items():
            if place not in lost:
                owners[place] = group.source
                yield group, case, place


def _in_stack(stack: Stack, groups: list[_Group]) -> Iterator[tuple[_Group, str, _Read]]:
    if stack.cases is not None:
        for group, case, row in _by_name(stack.cases, groups):
            yield group, case, partial(stack.picture, row)
        return
    fitting = []
    for group in groups:
        rows = rows_of(group.cases, group.source, stack.count)
        is_its_own = Path(group.source) == stack.path
        if rows is not None and (is_its_own or not contradicts(stack.labels, rows, group.predictions)):
            fitting.append((group, rows))
    sources = {group.source for group, _ in fitting if not group.is_reference}
    sources = sources or {group.source for group, _ in fitting}
    if len(sources) != 1:
        why = "as many as several sources have cases" if sources else "which match the rows of no source"
        warn(f"{stack.path}: has {counted(stack.count, 'image')}, {why}. Save their names in it, as `cases`.")
        return
    log.info(f"{stack.path}: its images are paired by row with the cases of {min(sources)}.")
    for group, rows in fitting:
        for case, row in zip(group.cases, rows, strict=True) if group.source in sources else ():
            yield group, case, partial(stack.picture, row)


def _read_or_warn(read: _Read) -> np.ndarray | None:
    try:
        return read()
    except InputError as error:
        warn(wording(error), " Its case goes without a picture.")
        return None


def _say_what_is_missing(
    place: str, found: ClassifierImages, table: pd.DataFrame, reference: pd.DataFrame | None
) -> None:
    for readers, cases, noun in (
        (found.cases, table, "case"),
        (found.reference, reference, "reference case"),
    ):
        missing = [] if cases is None else [case for case in cases["case"] if case not in readers]
        if cases is None or not missing:
            continue
        said = f"no image is evidently that of {len(missing):,} of {counted(len(cases), noun)}"
        said += f", such as {missing[0]}. Name each image as its case. If names repeat, name each source "
        said += "as its images' folder (new.csv for new/), name the cases with their folders, "
        said += "or give each source its own place, as in {source}/images."
        if found.cases:
            log.info(f"{place}: {said}")
        elif cases is table:
            warn(option("images", place), f": {said}")
