"""Opens the file of a mask as whole numbers: one case of a stack, with colours decoded and holes labelled."""

from contextlib import ExitStack, suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from dubio.cases.colours import StrayColourError, by_colour
from dubio.cases.masks import whole_numbers
from dubio.cases.memory import is_giant, may_hold
from dubio.cases.missing import NO_DATA, marks_of_mask
from dubio.cases.oriented import in_memory
from dubio.cases.stacks import one_layer
from dubio.errors import InputError, naming
from dubio.formats import list_keys, open_array
from dubio.formats.stored import Role, StoredArray
from dubio.maps.blocks import Region
from dubio.maps.nodata import is_marked
from dubio.sources import names
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import NO_MARK, ReadOptions

PICTURES = (".png", ".bmp")


def open_mask(path: Path, files: CaseFiles, options: ReadOptions, hole: int, stack: ExitStack) -> StoredArray:
    """A mask beside a prediction, decoded once unless it is a giant. No data gets the label `hole`."""
    stored = _opened(path, files, None, None, "mask", stack)
    if path == files.truth and options.truth_map and stored.nodata in dict(options.truth_map.pairs):
        stored = replace(stored, nodata=None)  # the user has said what that label is
    stored = _as_integers(path, _with_holes(path, stored, options, hole, is_prediction=False))
    return stored if is_giant(stored.shape) else in_memory(stored)


def open_truth(path: Path, files: CaseFiles, options: ReadOptions, stack: ExitStack) -> StoredArray:
    """The same for a truth. One that the user renumbers goes by number, and not by its header's names."""
    stored = open_mask(path, files, options, NO_DATA, stack)
    return replace(stored, legend=None) if options.truth_map else stored


def open_stored_mask(
    path: Path, files: CaseFiles, options: ReadOptions, hole: int, stack: ExitStack
) -> StoredArray:
    """A mask in place of a prediction. Of several arrays it is that one, since `labels` may be truth."""
    role: Role = "prediction" if len(list_keys(path)) > 1 else "mask"
    stored = _opened(path, files, options.key, options.axes, role, stack)
    return _with_holes(path, stored, options, hole, is_prediction=True)


def held(path: Path, file: StoredArray, among: int) -> StoredArray:
    """The array as integers, decoded once if so many of its size fit in memory."""
    stored = _as_integers(path, file)
    size = among * prod(file.shape) * min(file.dtype.itemsize, 4)
    return in_memory(stored) if not is_giant(file.shape) and may_hold(size, file.shape) else stored


def open_coloured(
    path: Path, files: CaseFiles, key: str | None, axes: str | None, stack: ExitStack
) -> StoredArray | None:
    """The labels of a file that is all in the colours that the user has named."""
    if not (files.given_names and files.given_names.colours):
        return None
    role: Role = "image" if names.suffix(path) in PICTURES else "mask"  # which leaves greys and palettes RGB
    stored = stack.enter_context(open_array(path, key=key, role=role))
    return by_colour(one_layer(stored, files.layer, axes), files.given_names)


def _opened(
    path: Path, files: CaseFiles, key: str | None, axes: str | None, role: Role, stack: ExitStack
) -> StoredArray:
    def plain() -> StoredArray:
        stored = one_layer(stack.enter_context(open_array(path, key=key, role=role)), files.layer, axes)
        return replace(stored, nodata=None) if path in files.untagged else stored

    with naming(path):
        try:
            return (role == "mask" and open_coloured(path, files, key, axes, stack)) or plain()
        except StrayColourError:
            if names.suffix(path) in PICTURES:
                with suppress(InputError):
                    return plain()  # a palette's colours need not be the table's
            raise


def _as_integers(path: Path, file: StoredArray) -> StoredArray:
    return replace(file, read=lambda region: whole_numbers(file.read(region), path))


def _with_holes(
    path: Path, file: StoredArray, options: ReadOptions, hole: int, *, is_prediction: bool
) -> StoredArray:
    """The mask with `hole` as its mark for no data. A tag that is not heeded stays as it is."""
    if not (marks := marks_of_mask(file, options, is_prediction=is_prediction)):
        return replace(file, nodata=None) if options.nodata == NO_MARK else file

    def read(region: Region) -> np.ndarray:
        values = file.read(region)
        marked = is_marked(values, marks)
        labels = whole_numbers(np.where(marked, values.dtype.type(0), values), path)
        return np.where(marked, np.min_scalar_type(hole).type(hole), labels)

    return replace(file, read=read, nodata=hole)
