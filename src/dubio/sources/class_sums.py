"""Whether a case's files, one for each class, sum to 1, to less, or to more.

Files that sum to 1 are all the classes, and the background is the one named for it, if any. If they sum to at
most 1, background is the rest. If they sum to more in some case, they are independent sigmoids. Logits are
one softmax if there is a background file or `background` is None, and otherwise sigmoids too.
"""

from contextlib import ExitStack, suppress
from math import prod

import numpy as np

from dubio.errors import AmbiguousInputError, InputError, warn
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.blocks import blocks_as_stored, pixels_in_block
from dubio.maps.nodata import holes_in, is_marked
from dubio.maps.probe import full_scale
from dubio.maps.values import ROUNDING
from dubio.messages import option
from dubio.sources.case_files import ClassSums, Organs
from dubio.sources.nodata import marks_of
from dubio.sources.open_files import naming_the_limit
from dubio.sources.options import ReadOptions
from dubio.sources.organs import require_one_grid

#: Once so many cases have been seen, a survey ends at so many values.
_LEAST_CASES, _MOST_VALUES = 8, 2**28


def open_classes(held: Organs, options: ReadOptions, stack: ExitStack) -> list[StoredArray]:
    """Each class's array. They must share a grid and a scale."""
    with naming_the_limit(held[0][1].parent, len(held)):
        arrays = [stack.enter_context(open_array(path, key=options.key)) for _, path in held]
    first_path, first = held[0][1], arrays[0]
    for (_, path), stored in zip(held, arrays, strict=True):
        require_one_grid(stored, path, first, first_path)
        if full_scale(stored.dtype) != full_scale(first.dtype):
            raise InputError(
                f"holds {stored.dtype} values, and {first_path.name} holds {first.dtype}. "
                "Export a case's classes alike.",
                file=path,
            )
    return arrays


def scale_of(stored: StoredArray, options: ReadOptions) -> float:
    """The stored value that stands for 1."""
    return options.scale or full_scale(stored.dtype)


def slack_of(classes: int, scale: float) -> float:
    """How far rounding can put a sum from 1. Integer exports may be off by a step in every class."""
    return max(0.015, min(0.09, classes / scale) if scale > 1 else 0)


def shares(stored: StoredArray, values: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Values that were read from `stored`, on a scale of 1 and with NaN where there are no data."""
    with np.errstate(over="ignore"):
        scaled = np.divide(values, np.float32(scale_of(stored, options)), dtype=np.float32)
    scaled[is_marked(values, marks_of(stored, options))] = np.nan
    return scaled


def total_of(planes: np.ndarray, first: StoredArray, options: ReadOptions) -> np.ndarray:
    """The sum of the classes' values on a scale of 1, with NaN where there are no data."""
    scale = scale_of(first, options)
    with np.errstate(over="ignore", invalid="ignore"):  # the Reducer reports infinities
        total = planes.sum(axis=0, dtype=np.float32) / np.float32(scale)
    if marks := marks_of(first, options):
        total[holes_in(planes[None], marks, (0, scale))] = np.nan
    return total


def check_scale(cases: list[Organs], options: ReadOptions) -> None:
    """Refuse values that are on no known scale, and warn of integers that look like percentages."""
    low, high, scale = 0.0, 0.0, 1.0
    for _, path in (each for held in cases for each in held):
        with suppress(InputError), open_array(path, key=options.key) as stored:  # scoring reports a refusal
            scale = scale_of(stored, options)
            for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks):
                values = shares(stored, stored.read(region), options)
                is_finite = np.isfinite(values)
                low = float(values.min(initial=low, where=is_finite))
                high = float(values.max(initial=high, where=is_finite))
    folder = cases[0][0][1].parent
    if low >= -ROUNDING and high > 1 + ROUNDING:
        raise AmbiguousInputError(
            f"{folder}: its classes' values run from 0 to {high * scale:.4g}, so they are not probabilities. "
            "Give the value that stands for 1, as in ",
            option("scale", 100),
            " for percentages.",
        )
    if options.scale is None and scale > 100 and 50 < round(high * scale) <= 100:
        warn(
            f"{folder}: its classes' values peak at {high * scale:.0f}, and are divided by {scale:.0f}. "
            "If they are percentages, these scores are wrong: pass ",
            option("scale", 100),
            ".",
        )


def survey(cases: list[Organs], options: ReadOptions, *, has_background: bool) -> ClassSums | None:
    """What holds for all these cases; None if none can be read. A `kind` has it look at every one."""
    stride = max(1, len(cases) // _LEAST_CASES)
    found: list[ClassSums] = []
    values = 0
    for held in (held for start in range(stride) for held in cases[start::stride]):
        try:
            with ExitStack() as stack:
                arrays = open_classes(held, options, stack)
                found.append(_sums_of(arrays, options, has_background))
        except InputError:
            continue  # scoring reports it
        values += len(arrays) * prod(arrays[0].shape)
        is_enough = options.kind == "auto" and len(found) >= _LEAST_CASES and values > _MOST_VALUES
        if is_enough or found[-1] is ClassSums.MORE:
            break
    return max(found, default=None)


def _sums_of(arrays: list[StoredArray], options: ReadOptions, has_background: bool) -> ClassSums:
    first = arrays[0]
    slack = slack_of(len(arrays), scale_of(first, options))
    found = ClassSums.ONE if len(arrays) > 1 else ClassSums.LESS
    for region in blocks_as_stored(first.shape, first.axes, first.chunks, pixels_in_block(len(arrays))):
        planes = np.stack([stored.read(region) for stored in arrays])
        total = total_of(planes, first, options)
        has_data = np.isfinite(total)  # a damaged case must not decide for the others
        is_negative = planes.min(axis=0) < -ROUNDING * scale_of(first, options)
        if (has_data & (is_negative | (total > 1 + slack))).any():
            return ClassSums.MORE
        is_short = has_data & (total < 1 - slack)
        if has_background:  # pixels outside a crop are 0 in every class
            is_short &= total != 0
        if is_short.any():
            found = ClassSums.LESS
    return found
