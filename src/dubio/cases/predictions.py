"""A case's predictions as one array of (samples, channels, *grid), read a block at a time."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from dubio.cases.oriented import Oriented, orient
from dubio.cases.placement import aligned_frame, long_sides, names_its_axes
from dubio.errors import InputError, within
from dubio.formats import open_array
from dubio.formats.stored import Region, StoredArray
from dubio.maps import blocks
from dubio.maps.axes import fit_axes, runs_x_first, spatial_letters
from dubio.maps.layout import Layout, MaskSize, decide_layout
from dubio.maps.probe import ValueProbe, full_scale
from dubio.sources.case_files import Case
from dubio.sources.conventions import NNUNET_KEYS, PREDICT, Convention
from dubio.sources.options import ReadOptions

#: Predictions are decoded whole up to this size, plus so many bytes a voxel.
HELD_BYTES = 128 * 2**20
HELD_PER_VOXEL = 12
#: Larger grids are never whole in memory, and go by bands of BAND_PIXELS.
GIANT_PIXELS = 2**27
BAND_PIXELS = 2**25


@contextmanager
def naming(path: Path | str, known: tuple[Path, ...] = ()) -> Iterator[None]:
    """Put `path` in front of a refusal that names no file."""
    try:
        yield
    except InputError as error:
        message = str(error)
        if not any(str(file) in message for file in (path, *known)):
            with within(path):
                raise
        raise


class _Cache:
    """Reads from the decoded array while that is held, and otherwise from the file."""

    def __init__(self, file: StoredArray) -> None:
        self.file = file
        self.values: np.ndarray | None = None

    def read(self, region: Region) -> np.ndarray:
        return self.file.read(region) if self.values is None else self.values[region]


@dataclass(frozen=True)
class Member:
    path: Path
    #: Shaped (S, C, *grid).
    array: Oriented
    layout: Layout
    #: Whether the spatial axes are known by name, rather than by position.
    named: bool
    cache: _Cache


@dataclass(frozen=True)
class Predictions:
    members: tuple[Member, ...]
    #: The grid, which is a whole multiple of the stored one for logits that are upsampled.
    shape: tuple[int, ...]

    @property
    def first(self) -> Member:
        return self.members[0]

    @property
    def samples(self) -> int:
        return sum(member.array.shape[0] for member in self.members)

    @property
    def channels(self) -> int:
        return self.first.array.shape[1]

    @property
    def upsampled(self) -> bool:
        return self.shape != self.first.array.shape[2:]

    def can_reach(self, shape: tuple[int, ...]) -> bool:
        """Whether these are logits that a whole factor brings to `shape`."""
        if self.first.layout.kind != "logits" or len(shape) != len(self.shape) or self.upsampled:
            return False
        factors = [full / side for full, side in zip(shape, self.shape, strict=True)]
        return all(factor.is_integer() for factor in factors) and len(set(factors) - {1.0}) == 1

    def blocks(self, band: Region) -> Iterator[Region]:
        """In the order in which the file holds them."""
        array = self.first.array
        pixels = max(
            1, blocks.BLOCK_BYTES // (4 * self.samples * self.channels * (4 if self.upsampled else 1))
        )
        chunks = array.chunks[2:] if array.chunks and not self.upsampled else None
        step = -1 if runs_x_first(array.letters) and not runs_x_first(array.stored.axes) else 1
        return (region[::step] for region in blocks.blocks(band[::step], pixels, chunks and chunks[::step]))

    def make_room(self) -> None:
        """Let go of large decoded arrays once the map is made, since scoring needs memory of its own."""
        caches = [member.cache for member in self.members]
        if sum(cache.values.nbytes for cache in caches if cache.values is not None) > HELD_BYTES:
            for cache in caches:
                cache.values = None

    def read(self, region: Region) -> np.ndarray:
        return self._interpolated(region) if self.upsampled else self._stored(region)

    def _stored(self, region: Region) -> np.ndarray:
        def part(member: Member) -> np.ndarray:
            return member.layout.as_float(
                member.array.read(blocks.everything(member.array.shape[:2]) + region)
            )

        if len(self.members) == 1:
            return part(self.first)
        block, start = np.empty((self.samples, self.channels, *blocks.extent(region)), np.float32), 0
        for member in self.members:
            block[start : (start := start + member.array.shape[0])] = part(member)
        return block

    def _interpolated(self, region: Region) -> np.ndarray:
        """Linear along each axis, with pixel centres and not corners aligned."""
        places = [
            np.clip((np.arange(piece.start, piece.stop) + 0.5) * side / full - 0.5, 0, side - 1)
            for piece, side, full in zip(region, self.first.array.shape[2:], self.shape, strict=True)
        ]
        block = self._stored(tuple(slice(int(at[0]), int(np.ceil(at[-1])) + 1) for at in places))
        for axis, at in reversed(list(enumerate(places, 2))):
            at = at - int(at[0])
            weight = (at % 1).astype(np.float32).reshape(-1, *[1] * (block.ndim - axis - 1))
            below, above = (block.take(index.astype(np.intp), axis) for index in (at, np.ceil(at)))
            with np.errstate(invalid="ignore", over="ignore"):  # the Reducer reports infinities
                above -= below
                above *= weight
                block = np.add(below, above, out=below)
        return block


def open_predictions(
    case: Case, options: ReadOptions, files: ExitStack, mask: MaskSize | None
) -> Predictions:
    members: list[Member] = []
    for path in case.predictions:
        with naming(path):
            stored = files.enter_context(open_array(path, key=options.key))
            member = _member(path, stored, case, options, mask)
        members.append(_beside(member, members[0]) if members else member)
    return Predictions(tuple(members), members[0].array.shape[2:])


def may_hold_epistemic(case: Case, options: ReadOptions) -> bool:
    written_by_us = case.convention is not None and case.convention.tool == PREDICT
    return written_by_us and len(case.predictions) == 1 and options.key in (None, "probabilities")


def _member(
    path: Path, stored: StoredArray, case: Case, options: ReadOptions, mask: MaskSize | None
) -> Member:
    size = prod(stored.shape) * stored.dtype.itemsize * len(case.predictions)
    is_grid = options.kind == "uncertainty" or len(long_sides(stored.shape)) <= 2
    cache = _Cache(stored)
    if held := _fits(size, prod(stored.shape) if is_grid else 0):
        cache.values = stored.whole()
    stored = replace(stored, read=cache.read, chunks=None if held else stored.chunks)
    named = names_its_axes(stored) or options.axes is not None
    if case.convention and (layout := _conventional(stored, case.convention, options, mask)):
        named = named or bool(case.convention.sidecars)
    else:
        probe = ValueProbe(stored.shape, stored.read, at_hand=held)
        asked: dict[str, Any] = {"axes": options.axes, "kind": options.kind}
        layout = decide_layout(stored.shape, stored.dtype, probe, own_axes=stored.axes, mask=mask, **asked)
    array = orient(stored, layout.axes, lead="SC")
    # Slabs of a compressed file cost a second pass, to find where each channel begins.
    if not held and _fits(size, prod(array.shape[2:])):
        cache.values = stored.whole()
    return Member(path, array, layout, named, cache)


def _fits(size: int, voxels: int) -> bool:
    return size <= HELD_BYTES + HELD_PER_VOXEL * (voxels if voxels <= GIANT_PIXELS else 0)


def _conventional(
    stored: StoredArray, convention: Convention, options: ReadOptions, mask: MaskSize | None
) -> Layout | None:
    """The layout that the writing tool is known to use, which needs no look at the values."""
    if options.kind not in ("auto", "probabilities") or len(stored.shape) not in (3, 4):
        return None
    if stored.key not in NNUNET_KEYS or stored.dtype.kind not in "fu":
        return None
    confirmed = (
        mask is not None and mask.fits(stored.shape[1:]) and not options.axes and options.kind == "auto"
    )
    if not (convention.sidecars or confirmed):
        return None
    axes = fit_axes(options.axes or "C" + spatial_letters(len(stored.shape) - 1), stored.shape)
    layout = Layout(axes=axes, kind="probabilities", scale=full_scale(stored.dtype))
    channels = layout.length("C", stored.shape)
    if convention.channels not in (None, channels):
        raise InputError(
            f"it has {channels} channels, but {convention.sidecars[0].name} describes {convention.channels}. "
            "Keep each model's predictions in a folder of their own."
        )
    what = f"{channels} {'regions, each a sigmoid' if convention.paint else 'classes'}"
    inferred = (f"{convention.tool} probabilities of {what}", f"axes {axes}")
    return replace(layout, independent=bool(convention.paint), inferred=inferred)


def _beside(member: Member, first: Member) -> Member:
    """A further member of an ensemble, on the first one's grid."""
    stored = member.array.stored
    array = orient(stored, member.layout.axes, aligned_frame(stored, first.array), lead="SC")
    if array.shape[1:] != first.array.shape[1:]:
        raise InputError(
            f"{member.path} has shape {stored.shape} and {first.path} has {first.array.stored.shape}. "
            "Members of an ensemble need the same classes and the same grid."
        )
    if (member.layout.kind, member.layout.independent) != (first.layout.kind, first.layout.independent):
        raise InputError(
            f"{member.path} and {first.path} hold different kinds of values. Export all members alike."
        )
    return replace(member, array=array)
