"""Matches masks by their classes' names, where a file numbers those in its own way, as Slicer's do.

Truth is matched with the names in the prediction's header or dataset.json, and not with those of the option
`names`. A segment that only the truth has counts as missed. With no name in common, the masks are compared by
number, with a note.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dubio.cases.mask_files import held
from dubio.cases.masks import by_runs
from dubio.cases.missing import NO_DATA
from dubio.cases.numbering import VOID
from dubio.cases.truth import Truth
from dubio.errors import InputError
from dubio.formats.legends import Entry, Legend
from dubio.formats.stored import StoredArray
from dubio.messages import listed

_MEMBERS_BY_NUMBER = "the members do not name their labels alike, and are compared by number"
_TRUTH_BY_NUMBER = (
    "the truth is compared by number, since it and the prediction do not name their labels alike"
)
_CHECK_NUMBERS = (
    "Some truth is compared with its prediction by number, though a header numbers the classes in its own "
    "way. Dice is wrong unless both number them alike. Give both the same names, in their headers or in "
    "nnU-Net's dataset.json, and Slicer's segments are matched by those."
)


class Members(NamedTuple):
    """A case's predicted masks, in one numbering."""

    arrays: list[tuple[Path, StoredArray]]
    legend: Legend
    notes: tuple[str, ...]


class MatchedTruth(NamedTuple):
    array: StoredArray
    #: Whether its labels are the case's classes now. If not, they are the file's own.
    holds_classes: bool
    #: The case's legend. Where only names identify classes, it gains those that the prediction lacks.
    legend: Legend
    notes: tuple[str, ...]

    def noted(self, truth: Truth) -> Truth:
        """The resolved truth, with what has to be said of the match."""
        remarks = (_CHECK_NUMBERS,) if _TRUTH_BY_NUMBER in self.notes else ()
        return replace(truth, notes=(*truth.notes, *self.notes), remarks=(*truth.remarks, *remarks))


def legend_of(stored: StoredArray | None) -> Legend:
    return (stored and stored.legend) or Legend()


def match_members(arrays: list[tuple[Path, StoredArray]], ignore: int | None) -> Members:
    """The masks in the numbering of the first. Segments of one name become one class."""
    legends = [legend_of(stored) for _, stored in arrays]
    notes = [legend.note for legend in legends if legend.note]
    first = next((legend for legend in legends if legend.entries), Legend())
    if not any(legend.by_name and legend.entries for legend in legends):
        is_doubtful = any(legend.by_name or _contradict(first, legend) for legend in legends)
        notes += [_MEMBERS_BY_NUMBER] if is_doubtful and len(arrays) > 1 else []
        return Members(arrays, first, tuple(dict.fromkeys(notes)))
    alike = [legend for legend in legends if legend is first or _share_names(first, legend)]
    classes = _with_others(_without_twins(first), alike, {ignore, *first.names})
    unchanged = {label: label for label in (0, ignore) if label is not None}
    matched = []
    for (path, stored), legend in zip(arrays, legends, strict=True):
        if legend in alike:
            stored = _renumbered(path, stored, unchanged | _numbers(legend, classes), len(arrays))
        matched.append((path, stored))
        notes += _on_twins(legend) if legend in alike else [_MEMBERS_BY_NUMBER]
    everywhere = set.intersection(*(set(_keys(legend)) for legend in alike))
    if uneven := [entry.name for entry in classes.entries if name_key(entry.name) not in everywhere]:
        notes.append(f"not every member has a segment named {listed(uneven, 3)}")
    return Members(matched, replace(classes, by_name=True), tuple(dict.fromkeys(notes)))


def match_truth(
    path: Path,
    stored: StoredArray,
    ours: Legend,
    *,
    taken: Iterable[int],
    background: int | None,
    void: int | None,
    ignore: int | None,
) -> MatchedTruth:
    """The truth in the classes that `ours` names, if either side's numbers mean nothing outside its file.

    `taken` are the classes that the prediction may hold. `void` is the label to leave out, and `ignore` the
    same in the numbering of classes.
    """
    theirs, taken = legend_of(stored), set(taken)
    notes = [f"in the truth, {theirs.note}"] if theirs.note else []
    if not (ours.by_name or theirs.by_name):
        notes += [_TRUTH_BY_NUMBER] if _contradict(ours, theirs) else []
        return MatchedTruth(stored, False, ours, tuple(notes))
    named = [entry for entry in ours.entries if entry.label not in (background, ignore)]
    if not _share_names(ours, theirs) or _on_twins(ours):
        # With one class on each side, and one number for it, nothing can be mistaken.
        labels = {*(entry.label for entry in named), *theirs.names, *taken} - {background, ignore, void}
        notes += [_TRUTH_BY_NUMBER] if len(labels) > 1 else []
        return MatchedTruth(stored, False, ours, tuple(notes))
    known = _keys(ours)
    unmatched = [entry for entry in theirs.entries if name_key(entry.name) not in known]
    left_out = {entry.label for entry in unmatched if entry.label == void or name_key(entry.name) == "ignore"}
    missed = Legend(tuple(entry for entry in unmatched if ignore is None or entry.label not in left_out))
    classes = _with_others(ours, [missed], {ignore, *taken})
    numbers = {0: background or 0} | ({NO_DATA: NO_DATA} if stored.nodata == NO_DATA else {})
    if void is not None and ignore is not None:
        numbers |= dict.fromkeys((void, *left_out), ignore)
    numbers |= _numbers(theirs, classes)
    notes += [f"in the truth, {note}" for note in _on_twins(theirs)]
    if missed.entries:
        names = dict.fromkeys(missed.names.values())
        notes.append(f"only the truth has {listed(names, 3)}, which Dice counts as missed")
    return MatchedTruth(
        _renumbered(path, stored, numbers, 1), True, classes if ours.by_name else ours, tuple(notes)
    )


def name_key(name: str) -> str:
    """Names that differ only in letter case, or in spaces and underscores, are one name."""
    return re.sub(r"[\s_]+", " ", name.casefold())


def _keys(legend: Legend) -> dict[str, int]:
    """The first label of each name."""
    return {name_key(entry.name): entry.label for entry in reversed(legend.entries)}


def _share_names(one: Legend, other: Legend) -> bool:
    return bool((_keys(one).keys() & _keys(other).keys()) - {"background"})


def _contradict(one: Legend, other: Legend) -> bool:
    """Whether they give some name different numbers."""
    theirs = _keys(other)
    return any(theirs.get(key, label) != label for key, label in _keys(one).items())


def _without_twins(legend: Legend) -> Legend:
    firsts = set(_keys(legend).values())
    return replace(legend, entries=tuple(entry for entry in legend.entries if entry.label in firsts))


def _on_twins(legend: Legend) -> list[str]:
    counts = Counter(name_key(entry.name) for entry in legend.entries)
    twins = [entry.name for entry in _without_twins(legend).entries if counts[name_key(entry.name)] > 1]
    return [f"segments of one name count as one class: {listed(twins, 3)}"] if twins else []


def _with_others(classes: Legend, others: list[Legend], taken: set[int | None]) -> Legend:
    """`classes`, and a new number for each name that only the others have."""
    known = _keys(classes)
    new: dict[str, Entry] = {}
    for entry in (entry for legend in others for entry in legend.entries):
        if name_key(entry.name) not in known:
            new.setdefault(name_key(entry.name), entry)
    free = (label for label in count(max(classes.names) + 1) if label not in taken and label != VOID)
    return replace(
        classes, entries=(*classes.entries, *(each._replace(label=next(free)) for each in new.values()))
    )


def _numbers(legend: Legend, classes: Legend) -> dict[int, int]:
    """The class of each label whose name is known."""
    known = _keys(classes)
    return {
        entry.label: known[name_key(entry.name)] for entry in legend.entries if name_key(entry.name) in known
    }


def _renumbered(path: Path, stored: StoredArray, numbers: Mapping[int, int], among: int) -> StoredArray:
    """The mask with each label replaced by its class."""
    if all(label == number for label, number in numbers.items()):
        return stored
    labels = np.array(sorted(numbers))
    classes = np.array([numbers[label] for label in labels.tolist()])
    is_small = classes.min() >= 0 and classes.max() <= VOID
    classes = classes.astype(np.uint8 if is_small else np.int32)

    def convert(found: np.ndarray) -> np.ndarray:
        places = np.searchsorted(labels, found).clip(max=len(labels) - 1)
        if (strays := found[labels[places] != found]).size:
            raise InputError(
                f"holds label {strays[0]}, which its header does not name, so it cannot be matched by name. "
                "Save it again with a name for each label.",
                file=path,
            )
        return classes[places]

    renumbered = replace(
        stored, dtype=classes.dtype, read=lambda region: by_runs(stored.read(region), convert)
    )
    return held(path, renumbered, among)
