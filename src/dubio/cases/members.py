"""Opens a prediction's file, and decides its axes and what its values are."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path

import numpy as np

from dubio.cases.headers import are_on_maps, turns
from dubio.cases.known_layouts import known_layout, open_prediction
from dubio.cases.memory import may_hold, may_hold_predictions
from dubio.cases.missing import NOTHING_LEFT
from dubio.cases.oriented import Oriented, orient
from dubio.cases.placement import aligned_frame, long_sides, names_its_axes
from dubio.cases.stacks import one_layer
from dubio.errors import InputError, naming
from dubio.formats import format_of
from dubio.formats.stored import StoredArray
from dubio.maps.advice import Reading, mark_advice
from dubio.maps.axes import fit_axes, spatial_letters
from dubio.maps.axes_guess import MaskSize
from dubio.maps.blocks import Region
from dubio.maps.kinds import FINISHED
from dubio.maps.layout import Layout, decide_layout, out_of_range
from dubio.maps.nodata import Marks
from dubio.maps.probe import BlankError, ValueProbe
from dubio.sources.case_files import CaseFiles, Convention
from dubio.sources.class_sums import scale_of
from dubio.sources.nodata import marks_of
from dubio.sources.options import ReadOptions


class Decoded:
    """Reads from the decoded array while that is held, and otherwise from the file."""

    def __init__(self, file: StoredArray) -> None:
        self._file = file
        self.values: np.ndarray | None = None

    def read(self, region: Region) -> np.ndarray:
        return self._file.read(region) if self.values is None else self.values[region]


@dataclass(frozen=True)
class Member:
    """One file of predictions: a case's only one, or that of one member of an ensemble."""

    path: Path
    #: Shaped (S, C, *grid).
    array: Oriented
    layout: Layout
    #: Whether the spatial axes are known by name, rather than by position.
    named: bool
    decoded: Decoded


def open_members(
    files: CaseFiles, options: ReadOptions, mask: MaskSize | None, stack: ExitStack
) -> tuple[Member, ...]:
    """Each of the case's prediction files, on the grid of the first."""
    members: list[Member] = []
    for path in files.predictions:
        with naming(path):
            stored, reading = open_prediction(path, files, options, stack)
            member = _member(path, one_layer(stored, files.layer, options.axes), files, reading, mask)
            if (layout := known_layout(member.layout, files, options)) is not member.layout:
                member = replace(member, layout=layout)
        members.append(_aligned(member, members[0]) if members else member)
    return tuple(members)


def _member(
    path: Path, file: StoredArray, files: CaseFiles, options: ReadOptions, mask: MaskSize | None
) -> Member:
    """Decide the file's layout, and decode it now if it is small enough to hold."""
    size = prod(file.shape) * file.dtype.itemsize * len(files.predictions)
    is_all_grid = options.kind in FINISHED or len(long_sides(file.shape)) <= 2
    grid = file.shape if is_all_grid else None
    decoded = Decoded(file)
    # Other readers may hold the values twice for a while: as chunks, or before a slope, a mark or a cast.
    fits = may_hold_predictions if format_of(path) == "npy" else may_hold
    if held := fits(size, grid):
        decoded.values = file.whole()
    stored = replace(file, read=decoded.read, chunks=None if held else file.chunks)
    named = names_its_axes(stored) or options.axes is not None
    marks = marks_of(stored, options)
    if layout := _conventional_layout(stored, files.convention, options, mask):
        named = named or bool(files.convention.sidecars)
    else:
        try:
            layout = decide_layout(
                stored.shape,
                stored.dtype,
                _probe(stored, marks, at_hand=may_hold(size, grid)),  # it may copy all that is at hand
                axes=options.axes,
                kind=options.kind,
                scale=options.scale,
                own_axes=stored.axes,
                mask=mask,
            )
        except BlankError:
            if marks:
                raise InputError(NOTHING_LEFT) from None
            raise
    array = orient(stored, layout.axes, lead="SC")
    # Slabs of a compressed file cost a second pass, to find where each channel begins.
    if not held and fits(size, array.shape[2:]):
        decoded.values = file.whole()
    return Member(path, array, replace(layout, nodata=marks), named, decoded)


def _probe(stored: StoredArray, marks: Marks, *, at_hand: bool) -> ValueProbe:
    probe = ValueProbe(stored.shape, stored.read, at_hand=at_hand, axes=stored.axes, chunks=stored.chunks)
    return probe.without(marks)


def refuse_values(member: Member) -> None:
    """Refuse a member in which the Reducer may have found a fault, with advice from all its values."""
    layout = member.layout
    probe = _probe(member.array.stored, layout.nodata, at_hand=False)
    with naming(member.path):
        if probe.range[0] < 0 if layout.unnormalised else not probe.within(layout.scale):
            kind = "scores" if layout.unnormalised else "confidence" if layout.inverted else layout.kind
            raise InputError(out_of_range(probe, Reading(kind, layout.scale, member.array.shape[1], True)))
        if "C" in layout.axes and (advice := mark_advice(probe, layout.axes.index("C"), layout.scale)):
            raise InputError(advice)


def _conventional_layout(
    stored: StoredArray, convention: Convention, options: ReadOptions, mask: MaskSize | None
) -> Layout | None:
    """The layout that the writing tool is known to use, which needs no look at the values."""
    if stored.key not in convention.keys or stored.dtype.kind not in "fu":
        return None
    if options.kind not in ("auto", "probabilities") or len(stored.shape) not in (3, 4):
        return None
    left_open = not options.axes and options.kind == "auto"
    confirmed_by_mask = left_open and mask is not None and mask.fits(stored.shape[1:])
    if not (convention.sidecars or confirmed_by_mask):
        return None
    axes = fit_axes(options.axes or "C" + spatial_letters(len(stored.shape) - 1), stored.shape)
    layout = Layout(axes=axes, kind="probabilities", scale=scale_of(stored, options))
    channels = layout.length("C", stored.shape)
    if convention.channels not in (None, channels):
        raise InputError(
            f"it has {channels} channels, but {convention.sidecars[0].name} describes {convention.channels}. "
            "Keep each model's predictions in a folder of their own."
        )
    independent = bool(convention.paint) or convention.holds_sigmoids
    what = f"{channels} {'regions, each a sigmoid' if independent else 'classes'}"
    inferred = (f"{convention.tool} probabilities of {what}", f"axes {axes}")
    return replace(layout, independent=independent, inferred=inferred)


def _aligned(member: Member, first: Member) -> Member:
    """A further member of an ensemble, on the first one's grid."""
    stored = member.array.stored
    array = orient(stored, member.layout.axes, aligned_frame(stored, first.array), lead="SC")
    if array.shape[1:] != first.array.shape[1:]:
        raise InputError(
            f"has shape {stored.shape} and {first.path} has {first.array.stored.shape}. "
            "Members of an ensemble need the same classes and the same grid.",
            file=member.path,
        )
    if are_on_maps(stored, first.array.stored) and not turns(stored, first.array.stored):
        raise InputError(
            f"covers other ground than {first.path}. Give members of one tile.", file=member.path
        )
    if (member.layout.kind, member.layout.independent) != (first.layout.kind, first.layout.independent):
        raise InputError(
            f"it and {first.path} hold different kinds of values. Export all members alike.", file=member.path
        )
    return replace(member, array=array)
