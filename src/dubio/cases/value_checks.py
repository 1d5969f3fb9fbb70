"""Warns of a source whose values can be read as they are, but as a whole look like something else.

Each check ends at the first value that speaks against it, which an ordinary source has in its first file.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np

from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.errors import InputError, warn
from dubio.formats import open_array
from dubio.maps.blocks import blocks_as_stored
from dubio.maps.kinds import AS_CONFIDENCE, AS_FINISHED_MAP, FINISHED
from dubio.maps.nodata import is_marked
from dubio.maps.values import ROUNDING, USUAL_SCALES, usual_scale
from dubio.messages import Message, message, option
from dubio.sources.case_files import CaseFiles
from dubio.sources.class_sums import scale_of
from dubio.sources.nodata import marks_of
from dubio.sources.options import ReadOptions

_PIECE = 2**20
#: The winning class's probability is never below the first of these, and its mean is above the second.
_LEAST_CONFIDENCE, _USUAL_CONFIDENCE = 0.005, 0.7
_WITNESSES = 8


def warn_of_values(source: str, cases: list[CaseFiles], options: ReadOptions) -> None:
    if doubt := wrong_scale(cases, options):
        warn(f"{source}: ", doubt)
    if options.kind in ("auto", "uncertainty") and are_confidences(cases, options):
        warn(
            f"{source}: the values are never 0 and mostly near 1, as the winning class's probability is. If "
            "they are that, these scores are wrong: pass ",
            AS_CONFIDENCE,
            ".",
        )
    if options.kind == "confidence" and mean_value(cases, options) < 1 - _USUAL_CONFIDENCE:
        warn(
            f"{source}: the values are mostly low, which the winning class's probability is not. If high "
            "values mean doubt, pass ",
            AS_FINISHED_MAP,
            ". For the foreground's probability, leave out ",
            AS_CONFIDENCE,
            ".",
        )


def are_confidences(cases: list[CaseFiles], options: ReadOptions) -> bool:
    """Whether the values look like the winning class's probability."""
    peak = 0.0
    for values, scale in _pieces(cases, options):
        if values.min() < _LEAST_CONFIDENCE * scale:
            return False
        peak = max(peak, values.max() / scale)
    if not (0.95 < peak <= 1 + ROUNDING and mean_value(cases, options) > _USUAL_CONFIDENCE):
        return False
    return _is_read_so(cases, options, lambda case: case.channels == 1)


def mean_value(cases: list[CaseFiles], options: ReadOptions) -> float:
    """Of the first few cases, on a scale from 0 to 1."""
    total = count = 0.0
    for values, scale in _pieces(cases[:_WITNESSES], options):
        total, count = total + values.sum(dtype=np.float64) / scale, count + values.size
    return total / count if count else np.nan


def wrong_scale(cases: list[CaseFiles], options: ReadOptions) -> Message | None:
    """Why the values seem to be on another scale than they are read on. Each member is judged alone."""
    if options.kind not in ("auto", "probabilities", *FINISHED):
        return None
    members = range(len(cases[0].predictions))
    for member in members:
        own = cases
        if len(members) > 1:
            own = [replace(case, predictions=(case.predictions[member],)) for case in cases]
        if doubt := _scaled_twice(own, options) if options.scale else _short_scale(own, options):
            return doubt
    return None


def _scaled_twice(cases: list[CaseFiles], options: ReadOptions) -> Message | None:
    peak, scale = 0.0, options.scale or 1
    for values, _ in _pieces(cases, options):
        if not (peak := max(float(values.max()), peak)) <= 1 + ROUNDING:
            return None
    if not peak or scale < USUAL_SCALES[0]:
        return None
    return message(
        f"the values in files such as {cases[0].predictions[0]} peak at {peak:.3g}, after any scaling that "
        f"they state, and are divided by {scale:g}. If 1 stands for 1, these scores are wrong: leave out ",
        option("scale"),
        ", with every file on one scale.",
    )


def _short_scale(cases: list[CaseFiles], options: ReadOptions) -> Message | None:
    """For integers that stay far below their type's range, as percentages do. The top may be a mark."""
    peak, full, has_full = 0, 0.0, False
    for values, full in _pieces(cases, options):
        highest = max((scale for scale in USUAL_SCALES if scale < full), default=0)
        if not highest or (peak := max(peak, int(values.max(initial=0, where=values < full)))) > highest:
            return None
        has_full = has_full or values.max() == full
    scale = usual_scale(peak)
    # Classes show their scale by their sum, and are divided by that.
    if scale is None or not _is_read_so(cases, options, lambda case: case.layout.scale == full):
        return None
    mark = message(", and ", option("nodata", int(full)), f" if {full:.0f} marks no data") if has_full else ""
    apart = f" apart from {full:.0f}" if has_full else ""
    return message(
        f"the values peak at {peak}{apart}, and are divided by {full:.0f}. If {scale} stands for 1, that "
        "gives wrong scores: pass ",
        option("scale", scale),
        mark,
        ".",
    )


def _is_read_so(cases: list[CaseFiles], options: ReadOptions, holds: Callable[[ResolvedCase], bool]) -> bool:
    """Whether it holds for the first case that can be read."""
    for files in cases[:_WITNESSES]:
        with suppress(InputError), resolve(files, options) as case:
            return holds(case)
    return False


def _pieces(cases: list[CaseFiles], options: ReadOptions) -> Iterator[tuple[np.ndarray, float]]:
    """The values that are data, a piece at a time, each with the value that stands for 1."""
    for path in dict.fromkeys(path for case in cases for path in case.predictions):
        with suppress(InputError), ExitStack() as stack:  # scoring reports it
            stored = stack.enter_context(open_array(path, key=options.key))
            marks = marks_of(stored, options)
            for region in blocks_as_stored(stored.shape, stored.axes, stored.chunks, _PIECE):
                values = stored.read(region)
                values = values[~is_marked(values, marks)] if marks else values
                if values.size:
                    yield values, scale_of(stored, options)
