"""Opens the masks of a case that has a file for each class. Only names say which class is which."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dubio.cases import mask_files
from dubio.cases.bands import Band, MapSource, Pass
from dubio.cases.masks import distinct
from dubio.cases.missing import NO_DATA, marks_of_mask
from dubio.cases.numbering import VOID, renumbered
from dubio.cases.organ_masks import OrganMasks
from dubio.cases.predictions import Predictions
from dubio.cases.segments import legend_of, match_truth, name_key
from dubio.cases.truth import Truth
from dubio.errors import AmbiguousInputError, InputError
from dubio.formats.legends import Entry, Legend
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import Region, blocks_as_stored
from dubio.messages import listed, option
from dubio.sources import class_words
from dubio.sources.case_files import CaseFiles
from dubio.sources.listing import is_folder
from dubio.sources.options import NO_MARK, ReadOptions
from dubio.sources.truth_map import TruthMap

_NAMES = option("names")
#: A logit whose sigmoid is 0.
_NEVER = -100


def open_labels(
    path: Path, files: CaseFiles, options: ReadOptions, hole: int, stack: ExitStack
) -> StoredArray:
    """Any case's predicted mask. With a file for each class, it comes in the numbers of those."""
    stored = mask_files.open_mask(path, files, options, hole, stack)
    if not files.has_class_files:
        return stored
    ours, ignore = _legend(files), options.ignore
    named = _named(path, stored, files, options)
    matched = match_truth(path, named, ours, taken=ours.names, background=0, void=ignore, ignore=ignore)
    return replace(matched.array, legend=None)


def open_truth(path: Path, files: CaseFiles, options: ReadOptions, stack: ExitStack) -> StoredArray:
    """Any case's truth. With a file for each class, its legend names its labels."""
    if files.has_class_files and is_folder(path):
        return _merged(path, files, options)
    stored = mask_files.open_truth(path, files, options, stack)
    if not files.has_class_files:
        return stored
    if not options.truth_map:
        return _named(path, stored, files, options)
    given = files.given_names.names if files.given_names else {}
    if set(map(name_key, _classes(files).values())).isdisjoint(map(name_key, given.values())):
        return stored  # the map leads to the classes' own numbers
    return _named(path, _renumbered(path, stored, options.truth_map, options.ignore), files, options)


def _renumbered(path: Path, stored: StoredArray, truth_map: TruthMap, ignore: int | None) -> StoredArray:
    """The truth in the numbers of the user's table."""

    def read(region: Region) -> np.ndarray:
        return renumbered(stored.read(region), truth_map, (VOID, ignore))

    nodata = NO_DATA if truth_map.leaves_out or stored.nodata == NO_DATA else None
    return mask_files.held(path, replace(stored, dtype=np.dtype(np.int32), read=read, nodata=nodata), 1)


def _legend(files: CaseFiles) -> Legend:
    return Legend(tuple(Entry(*each) for each in files.convention.class_names), by_name=True)


def _classes(files: CaseFiles) -> dict[int, str]:
    """The predicted classes, but for the background."""
    return {
        label: name for label, name in files.convention.class_names if label != files.convention.background
    }


def _unannotated(files: CaseFiles) -> dict[int, str]:
    """The classes that no case's truth has a file for."""
    annotated = {name_key(class_words.class_name(name)) for name in files.annotated}
    return {label: name for label, name in _classes(files).items() if name_key(name) not in annotated}


def _merged(folder: Path, files: CaseFiles, options: ReadOptions) -> StoredArray:
    """A folder of binary masks as one label map, whose labels count from 1."""
    classes, unannotated = _classes(files), _unannotated(files)
    if not files.true_organs:
        raise InputError("holds no masks of classes. Add them, or leave this case out.", file=folder)
    if len(unannotated) == len(classes) or (unannotated and files.convention.background is None):
        raise AmbiguousInputError(
            f"has no file for {listed(unannotated.values())}. Name each true mask after its predicted class. "
            "If such a class is the background, name its predicted files background.",
            file=folder,
        )
    numbers = {name_key(name): label for label, name in enumerate(classes.values(), 1)}
    keys = {name: name_key(class_words.class_name(name)) for name, _ in files.true_organs}
    shared = {name: numbers[key] for name, key in keys.items() if key in numbers}
    is_tagged = files.true_organs[0][1] not in files.untagged
    reading = replace(options, background=0, nodata=options.nodata if is_tagged else NO_MARK)
    marks = partial(marks_of_mask, options=reading, is_prediction=False)
    stored = mask_files.held(folder, OrganMasks(files.true_organs, marks).merged(shared), 1)
    entries = [Entry(*each) for each in enumerate(classes.values(), 1)]
    if files.convention.background is None and 0 in _labels_in(stored):
        entries.append(Entry(0, "pixels of no class"))
    return replace(stored, legend=Legend(tuple(entries), by_name=True))


def _labels_in(stored: StoredArray) -> set[int]:
    found: set[int] = set()
    for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
        found |= distinct(stored.read(region))
    return found


def _named(path: Path, stored: StoredArray, files: CaseFiles, options: ReadOptions) -> StoredArray:
    """A label map with the legend of its header, of the user's table, or of the files' own numbers."""
    classes, ours = _classes(files), _legend(files)
    wanted = set(map(name_key, classes.values()))
    if not wanted.isdisjoint(map(name_key, legend_of(stored).names.values())):
        return stored
    given = files.given_names.names if files.given_names else {}
    if len(classes) == 1 and not wanted.intersection(map(name_key, given.values())):
        return stored
    if not given and all(class_words.number_in(name) == label for label, name in classes.items()):
        given = ours.names
    if lacking := [name for name in classes.values() if name_key(name) not in map(name_key, given.values())]:
        raise AmbiguousInputError(
            f"is a label map, and nothing says which of its numbers stand for {listed(lacking)}. Give ",
            _NAMES,
            " a table with the columns label and name, and a row for each class under its files' name.",
            file=path,
        )
    if options.ignore in ours.names and name_key(ours.names[options.ignore]) != name_key(
        given.get(options.ignore, "")
    ):
        raise AmbiguousInputError(
            option("ignore", options.ignore),
            f" is also the number of {ours.names[options.ignore]} among the predicted files. Give the pixels "
            "to leave out label 255, and pass ",
            option("ignore", 255),
            ".",
            file=path,
        )
    if strays := sorted(_labels_in(stored) - {0, options.ignore, stored.nodata, *given}):
        raise AmbiguousInputError(
            f"holds label {strays[0]}, which is no named class. To leave those pixels out, pass ",
            option("ignore", strays[0]),
            ". To count them as missed, list every label in ",
            _NAMES,
            ".",
            file=path,
        )
    # Label 0 is the background, whatever the table calls it, unless a predicted class has its name.
    entries = [Entry(label, name) for label, name in given.items() if label or name_key(name) in wanted]
    return replace(stored, legend=Legend(tuple(entries), by_name=True))


@dataclass(frozen=True)
class _Silenced(Predictions):
    """The same sigmoids, of which some channels never fire."""

    silent: tuple[int, ...] = ()

    def read(self, region: Region) -> np.ndarray:
        block = super().read(region).copy()
        block[:, list(self.silent)] = _NEVER if self.layout.kind == "logits" else 0
        return block


def on_shared_classes(truth: Truth, source: MapSource, files: CaseFiles) -> Truth:
    """Truth in folders is held against only the classes that both it and the predictions have files for."""
    if not (files.has_class_files and files.true_organs):
        return truth
    unannotated = _unannotated(files)
    predicted = {name_key(name) for _, name in files.convention.class_names}
    true = map(class_words.class_name, files.annotated)
    unpredicted = [
        name for name in true if name_key(name) not in predicted and not class_words.is_background(name)
    ]
    if one_sided := sorted([*unannotated.values(), *unpredicted]):
        remark = (
            f"Dice leaves out the classes that only truth or only the predictions have: {listed(one_sided)}."
        )
        truth = replace(truth, remarks=(*truth.remarks, remark))
    if not unannotated:
        return truth
    predictions = replace(source.predictions, shape=truth.shape)
    if source.paint:  # a class that is left out may have painted over one that is not
        silent = tuple(channel for channel, label in enumerate(source.paint) if label in unannotated)
        predictions = _Silenced(**vars(predictions), silent=silent)

    def bands() -> Iterator[Band]:
        for band in Pass(replace(source, predictions=predictions)):
            assert band.classes is not None
            yield band._replace(classes=np.where(np.isin(band.classes, list(unannotated)), 0, band.classes))

    return replace(truth, finer_bands=None, judged_bands=bands)
