"""A case's files, one for each class, as one array with a class axis."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Literal

import numpy as np

from dubio.errors import InputError
from dubio.formats.stored import StoredArray
from dubio.maps.axes import runs_x_first
from dubio.maps.blocks import Region, blocks_as_stored, extent
from dubio.maps.kinds import AS_PROBABILITIES
from dubio.maps.probe import full_scale
from dubio.messages import Message, listed, message, option
from dubio.sources.case_files import CaseFiles, ClassSums, Convention, Organs
from dubio.sources.class_sums import open_classes, scale_of, shares, slack_of, total_of
from dubio.sources.class_words import is_usual
from dubio.sources.options import ReadOptions


def with_painting_order(files: CaseFiles, options: ReadOptions) -> CaseFiles:
    """Have sigmoids painted from the largest to the smallest, so that a lesion shows inside its organ."""
    if files.convention.class_sums is not ClassSums.MORE:
        return files
    names = dict(files.convention.class_names[1:])
    sizes = dict.fromkeys(names, 0)
    threshold = 0 if options.kind == "logits" else 0.5
    for held in files.organs:
        with ExitStack() as stack:
            arrays = open_classes(_in_order(held, list(names.values())), options, stack)
            for label, stored in zip(names, arrays, strict=True):
                for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
                    sizes[label] += int((shares(stored, stored.read(region), options) > threshold).sum())
    paint = sorted(names, key=lambda label: (sizes[label], names[label]), reverse=True)
    return replace(files, convention=replace(files.convention, paint=tuple(paint)))


def _in_order(held: Organs, names: list[str]) -> Organs:
    return tuple((name, dict(held)[name]) for name in names)


def open_stack(held: Organs, convention: Convention, options: ReadOptions, stack: ExitStack) -> StoredArray:
    """The class axis is the slowest: the last of a file that lists X first, and otherwise the first."""
    names, sums = dict(convention.class_names), convention.class_sums
    labels = convention.paint or [label for label in names if label or sums is ClassSums.ONE]
    arrays = open_classes(_in_order(held, [names[label] for label in labels]), options, stack)
    first = arrays[0]
    is_last = runs_x_first(first.axes)
    order: Literal["C", "F"] = "F" if is_last else "C"
    dtype = first.dtype if full_scale(first.dtype) > 1 else np.dtype(np.float32)
    channels = len(arrays) + (sums is ClassSums.LESS)

    def read(region: Region) -> np.ndarray:
        wanted, place = (region[-1], region[:-1]) if is_last else (region[0], region[1:])
        block = np.empty((*extent(place), channels) if is_last else (channels, *extent(place)), dtype, order)
        planes = np.moveaxis(block, -1, 0) if is_last else block
        for plane, stored in zip(planes[-len(arrays) :], arrays, strict=True):
            with np.errstate(over="ignore"):
                plane[...] = stored.read(place)
        if sums is not ClassSums.MORE and options.kind != "logits":
            _complete(planes, first, convention, options)
        return block[..., wanted] if is_last else block[wanted]

    def with_class(values: tuple, own: object) -> tuple:
        return (*values, own) if is_last else (own, *values)

    return replace(
        first,
        shape=with_class(first.shape, channels),
        dtype=dtype,
        read=read,
        axes="".join(with_class(tuple(first.axes.replace("C", "?")), "C")),
        spacing=with_class(first.spacing, None),
        chunks=first.chunks and with_class(first.chunks, channels),
        key=None,
        legend=None,
    )


def _complete(planes: np.ndarray, first: StoredArray, convention: Convention, options: ReadOptions) -> None:
    """Fill in the background if it is the rest, and refuse sums that do not fit the source's reading."""
    has_rest = convention.class_sums is ClassSums.LESS
    given = planes[1:] if has_rest else planes
    scale = scale_of(first, options)
    total = total_of(given, first, options)
    slack = slack_of(len(given), scale)
    is_off = np.isfinite(total) & (total > 1 + slack)
    if not has_rest:
        is_off |= (total < 1 - slack) & (total > 0)
    if is_off.any():
        raise InputError(
            f"its classes sum to {total[is_off][0]:.3g} in places, unlike those of the cases that decided "
            "how to read the source. To have all cases decide, pass ",
            AS_PROBABILITIES,
            ".",
        )
    if has_rest:
        # Where there are no data it holds the same mark as the first class.
        rest = np.where(np.isnan(total), given[0], scale * np.clip(1 - total, 0, 1))
        planes[0] = np.rint(rest) if planes.dtype.kind == "u" else rest


def stack_axes(axes: str | None, stored: StoredArray) -> str | None:
    """The axes that a user gave for each file, with the class axis added."""
    if axes is None:
        return None
    own = axes.replace("C", "")
    return f"C{own}" if stored.axes.startswith("C") else f"{own}C"


def reading_of(convention: Convention, options: ReadOptions) -> tuple[str | Message, ...]:
    """What was decided for the source, in words."""
    names = [
        name for label, name in convention.class_names if label or convention.class_sums is ClassSums.ONE
    ]
    layout: str | Message = f"a folder for each case, with a file for each class ({listed(names)})"
    if not options.ensemble and not any(map(is_usual, names)):
        layout = message(layout, ", unless the folders are members for ", option("ensemble", True))
    if convention.class_sums is ClassSums.LESS:
        return layout, "they sum to at most 1, and background is the rest"
    if convention.class_sums is ClassSums.MORE:
        cause = "none is named background" if options.kind == "logits" else "they overlap"
        return layout, f"{cause}, so they are independent sigmoids, of which the smaller has a pixel"
    together = "the logits of one softmax" if options.kind == "logits" else "they sum to 1"
    if convention.background is not None:
        return layout, f"{together}, with {names[0]} as class 0"
    if options.background != 0:
        return layout, together
    choice = option("background")
    return layout, message(together, ", and none is the background (give its place from 0 with ", choice, ")")
