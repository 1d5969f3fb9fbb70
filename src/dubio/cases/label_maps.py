"""Opens masks that stand in place of predictions, and puts them on one grid."""

from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from dubio.cases import grids
from dubio.cases.crops import in_one_box
from dubio.cases.mask_files import held, open_stored_mask
from dubio.cases.masks import Mask
from dubio.cases.members import Decoded, Member
from dubio.cases.numbering import special_labels
from dubio.cases.oriented import letters_of, orient
from dubio.cases.placement import names_its_axes
from dubio.cases.predictions import Predictions
from dubio.cases.regions import RegionMask, as_regions
from dubio.cases.stacks import slice_of
from dubio.errors import AmbiguousInputError, InputError, naming
from dubio.formats.stored import StoredArray
from dubio.maps.axes import AXES, SPATIAL, fit_axes
from dubio.maps.blocks import blocks, everything, with_side
from dubio.maps.layout import Layout
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

_PIECE = 2**24


def on_one_grid(
    arrays: list[tuple[Path, StoredArray]], files: CaseFiles, options: ReadOptions
) -> tuple[Predictions, list[Mask]]:
    """The grid of the first array, and every mask on it: one for each array, or for each of its samples."""
    (path, stored), *others = [(path, each) for path, array in arrays for each in _samples(array, options)]
    background, _ = special_labels(files.convention, options)
    stored = in_one_box(stored, [other for _, other in others], background or 0)
    letters = (
        fit_axes(options.axes, stored.shape) if options.axes else letters_of(stored, _class_axis(stored))
    )
    layout = Layout(axes=letters, kind="masks")
    named = names_its_axes(stored) or options.axes is not None
    first = Member(path, orient(stored, letters, lead="SC"), layout, named, Decoded(stored))
    grid = Predictions((first,), first.array.shape[2:])
    masks = [Mask(path, orient(stored, letters, lead="C"))]
    # A member lies as truth does: by its header, and never by its agreement.
    masks += [grids.place_member(path, other, grid, masks[0], files, options) for path, other in others]
    return grid, [as_regions(mask, grid) or mask for mask in masks]


def _samples(stored: StoredArray, options: ReadOptions) -> list[StoredArray]:
    """The array cut along its sample axis, which keeps a length of 1."""
    letters = fit_axes(options.axes, stored.shape) if options.axes else stored.axes
    if "S" not in letters:
        return [stored]
    axis = letters.index("S")
    return [slice_of(stored, axis, place) for place in range(stored.shape[axis])]


def _class_axis(stored: StoredArray) -> int | None:
    """The axis of a mask's one-hot classes or equal colours, if it has one."""
    long = [axis for axis, length in enumerate(stored.shape) if length > 1]
    if len(long) <= 2:
        return None
    unnamed = [axis for axis in long if stored.axes[axis] not in SPATIAL]
    for axis in sorted({long[0], long[-1], *unnamed}, key=stored.shape.__getitem__):
        if stored.axes[axis] not in "YX" and _is_one_hot(stored, axis):
            return axis
    named = [axis for axis in long if stored.axes[axis] == "C"]
    # TIFF writers take three or four slices for colours, so only a last axis is believed to be that.
    if named and (len(long) > 3 or named[0] == long[-1]):
        return named[0]
    if len(long) > 3 or any(stored.axes[axis] == "T" for axis in long):
        raise AmbiguousInputError(
            f"shape {stored.shape} is not that of one mask. Name the axes with ",
            AXES,
            ", with S for several masks of one case, C for a channel for each class, and N for several "
            "cases. Score a time series as one file a frame.",
        )
    return None


def _is_one_hot(stored: StoredArray, axis: int) -> bool:
    """Whether every line along `axis` has one value that is not 0, and that is always the same."""
    lines = with_side(stored.shape, axis, 1)
    corner = tuple(slice(0, 1) for _ in lines)
    for region in (corner, *blocks(everything(lines), max(1, _PIECE // stored.shape[axis]))):
        values = stored.read(with_side(region, axis, slice(0, stored.shape[axis])))
        if (np.count_nonzero(values, axis=axis) != 1).any() or values.max(axis=axis).min() != values.max():
            return False
    return True


def has_class_channels(files: CaseFiles, options: ReadOptions) -> bool:
    """Whether the case's 0 and 1 are the channels of several classes besides background."""
    with suppress(InputError), ExitStack() as stack:
        stored = _samples(open_stored_mask(files.predictions[0], files, options, 0, stack), options)[0]
        if isinstance(on_one_grid([(files.predictions[0], stored)], files, options)[1][0], RegionMask):
            return True
        axis = fit_axes(options.axes, stored.shape).find("C") if options.axes else _class_axis(stored)
        return axis is not None and axis >= 0 and stored.shape[axis] > 2 and _is_one_hot(stored, axis)
    return False  # scoring reports it


def open_label_maps(
    files: CaseFiles, options: ReadOptions, hole: int, stack: ExitStack
) -> list[tuple[Path, StoredArray]]:
    """The array of each of the case's files. Pixels with no data get the label `hole`."""
    arrays = []
    for path in files.predictions:
        with naming(path):
            stored = open_stored_mask(path, files, options, hole, stack)
            arrays.append((path, held(path, stored, len(files.predictions))))
    return arrays
