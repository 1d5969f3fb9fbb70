"""A case's mask and maps as whole arrays on an overlay's grid. Large ones lie in scratch files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dubio.cases.bands import Band
from dubio.cases.masks import distinct
from dubio.cases.missing import NO_DATA
from dubio.cases.overlay import Overlay
from dubio.cases.resolved import ResolvedCase
from dubio.maps.values import unit_map

MASK, UNCERTAINTY, EPISTEMIC = LAYERS = ("mask", "uncertainty", "epistemic")
#: The most pixels of a layer that are held in memory.
HELD_PIXELS = 2**24


class Layer(NamedTuple):
    values: np.ndarray
    #: The type to store them in, and what stands for a pixel with no data.
    dtype: np.dtype
    nodata: float | None


class WholeLayers(NamedTuple):
    #: Those of `LAYERS` that the case has.
    layers: dict[str, Layer]
    #: The class that each label of the mask stands for. Numbered objects have no entries.
    classes: dict[int, int]


def whole_layers(case: ResolvedCase, overlay: Overlay, scratch: Path, stack: ExitStack) -> WholeLayers:
    """It takes one pass. The arrays last as long as `stack`, and large ones take room in `scratch`."""
    shape = overlay.template.shape
    nearest = [
        np.clip(np.floor((np.arange(full) + 0.5) * step + start), 0, side - 1).astype(np.intp)
        for full, side, (start, step) in zip(shape, case.shape, overlay.stretches, strict=True)
    ]
    arrays: dict[str, np.ndarray] = {}
    labels: set[int] = set()
    for band in case.bands():
        for name, values in _parts(case, band):
            if name not in arrays:
                arrays[name] = _blank(shape, np.int32 if name == MASK else np.float32, scratch, stack)
            if name == MASK:
                labels |= distinct(values)
            if shape == case.shape:
                arrays[name][band.region] = values
            else:
                _enlarge(arrays[name], values, band.region[0], nearest)
    no_value = np.nan if _may_have_holes(case) else None
    layers = {name: Layer(values, values.dtype, no_value) for name, values in arrays.items()}
    if MASK in layers:
        layers[MASK] = _as_mask(arrays[MASK], labels, _void_label(case) if _may_have_holes(case) else None)
    return WholeLayers(layers, _classes(case, labels) if MASK in layers else {})


def _parts(case: ResolvedCase, band: Band) -> Iterator[tuple[str, np.ndarray]]:
    classes = band.labels if band.classes is None else band.classes
    is_left_out = classes == case.ignore if _may_have_holes(case) and classes is not None else None
    if case.has_labels and classes is not None:
        labels = case.mask.read(band.region) if case.mask and case.numbering else classes
        if is_left_out is not None and (void := _void_label(case)) is not None:
            labels = np.where(is_left_out, np.int32(void), labels.astype(np.int32))
        yield MASK, labels
    maps = {UNCERTAINTY: band.values} if case.measure else {}
    if case.epistemic:
        maps[EPISTEMIC] = unit_map(case.epistemic.read(band.region))
    for name, values in maps.items():
        if is_left_out is not None:  # a band has 0 where there are no data
            values = np.where(is_left_out & (band.values == 0), np.float32("nan"), values)
        yield name, values


def _may_have_holes(case: ResolvedCase) -> bool:
    in_mask = case.mask is not None and case.mask.array.stored.nodata == _void_label(case)
    in_map = any(member.layout.nodata for member in case.predictions.members)
    return case.ignore is not None and (in_mask or in_map or _void_label(case) == NO_DATA)


def _void_label(case: ResolvedCase) -> int | None:
    """What the mask itself calls the pixels that are left out."""
    return next(iter(case.numbering.void), None) if case.numbering else case.ignore


def _blank(shape: tuple[int, ...], dtype: type, scratch: Path, stack: ExitStack) -> np.ndarray:
    if prod(shape) <= HELD_PIXELS:
        return np.empty(shape, dtype)
    file = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    if hasattr(os, "posix_fallocate"):  # a full disk under a mapped file would end the process
        os.posix_fallocate(file.fileno(), 0, prod(shape) * np.dtype(dtype).itemsize)
    return np.memmap(file, dtype, "r+", shape=shape)


def _enlarge(whole: np.ndarray, values: np.ndarray, rows: slice, nearest: list[np.ndarray]) -> None:
    """Fill the rows of `whole` that lie on a band. `nearest` has the case's index for each of its own."""
    for row in np.flatnonzero((rows.start <= nearest[0]) & (nearest[0] < rows.stop)):
        whole[row] = values[nearest[0][row] - rows.start][np.ix_(*nearest[1:])]


def _as_mask(values: np.ndarray, labels: set[int], void: int | None) -> Layer:
    """In the narrowest type. Viewers take no negative label, so no data becomes the type's highest."""
    is_renumbered = void == NO_DATA
    kept = labels - {NO_DATA} if is_renumbered else labels | {void or 0}
    highest = max(kept, default=0) + is_renumbered
    if min(kept, default=0) < 0:
        return Layer(values, values.dtype, void)
    dtype = np.dtype(np.int32) if highest >= 2**16 else np.min_scalar_type(highest)
    if not is_renumbered:
        return Layer(values, dtype, void)
    mark = int(np.iinfo(dtype).max)
    for row in values:
        row[row == NO_DATA] = mark
    return Layer(values, dtype, mark)


def _classes(case: ResolvedCase, labels: set[int]) -> dict[int, int]:
    """Classes that have a name are there even if they are not predicted, so that they can be drawn in."""
    numbering, named = case.numbering, dict(case.convention.class_names)
    labels = labels - {NO_DATA, _void_label(case)}
    if numbering and numbering.foreground is not None:
        drawn = labels - {0}
        return dict.fromkeys(drawn, numbering.foreground) if drawn in ({1}, {255}) else {}
    first = 1 if numbering and numbering.counts_to is not None else 0
    return {label: label - first for label in labels | {each + first for each in named}}
