"""How much of a case is in memory at once."""

from math import prod
from pathlib import Path

from dubio.cases.placement import long_sides
from dubio.errors import InputError
from dubio.formats import open_array
from dubio.maps import blocks
from dubio.maps.blocks import Region
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

#: Predictions are decoded whole up to this size, plus so many bytes a voxel.
HELD_BYTES = 128 * 2**20
HELD_PER_VOXEL = 12
#: Predictions that are held go by blocks so many times smaller, since those cost no read and stay in cache.
HELD_BLOCKS = 4
#: Larger grids are never whole in memory, and go by bands of BAND_PIXELS.
GIANT_PIXELS = 2**27
BAND_PIXELS = 2**25
#: The map, the masks and the kernels' working arrays.
_SCORING_PER_VOXEL = 16
#: A raw image and the sample that is taken of it.
_IMAGE_PER_VOXEL = 16


def is_giant(shape: tuple[int, ...]) -> bool:
    return prod(shape) > GIANT_PIXELS


def may_hold(size: int, grid: tuple[int, ...] | None = None) -> bool:
    """Whether so many bytes of predictions may be decoded whole. A known grid allows more."""
    voxels = 0 if grid is None or is_giant(grid) else prod(grid)
    return size <= HELD_BYTES + HELD_PER_VOXEL * voxels


def may_hold_predictions(size: int, grid: tuple[int, ...] | None = None) -> bool:
    """The same, with the room that their smaller blocks leave. That is too little for a second copy."""
    return may_hold(size - _room_left_by_small_blocks(), grid)


def _room_left_by_small_blocks() -> int:
    """Two blocks are in memory at once: as stored, and as float32."""
    return 2 * (blocks.BLOCK_BYTES - blocks.BLOCK_BYTES // HELD_BLOCKS)


def bands_of(shape: tuple[int, ...], chunks: tuple[int, ...] | None) -> list[Region]:
    """The whole grid or, for a giant, runs of whole rows or slices."""
    whole = blocks.everything(shape)
    if not is_giant(shape):
        return [whole]
    rows = max(1, BAND_PIXELS // prod(shape[1:]))
    if chunks and chunks[0] <= 2 * rows:  # a chunk that two bands share is decoded twice
        rows = max(chunks[0], rows - rows % chunks[0])
    return [(slice(top, min(top + rows, shape[0])), *whole[1:]) for top in range(0, shape[0], rows)]


def memory_needed(files: CaseFiles, options: ReadOptions) -> int:
    """About how many bytes scoring the case takes at most, from its headers."""
    if files.problem:
        return 0
    try:
        with open_array(
            files.organs[0][0][1] if files.organs else files.predictions[0], key=options.key
        ) as stored:
            shape, itemsize, axes = stored.shape, stored.dtype.itemsize, options.axes or stored.axes
    except InputError:
        return 0  # scoring reports it
    values = prod(shape) * len(files.predictions) * (len(files.organs[0]) + 1 if files.has_class_files else 1)
    sides = sorted(long_sides(shape), reverse=True)
    is_volume = len(sides) > 3 or "Z" in axes or options.kind == "uncertainty" or files.has_class_files
    voxels = prod(shape[1:] if files.convention.keys else sides[: 3 if is_volume else 2])
    if files.masks:
        voxels = prod(shape)
    if (finer := _pixels_of(files.labels or files.truth)) > voxels:
        values, voxels = values * finer // max(voxels, 1), finer
    if voxels > GIANT_PIXELS:
        voxels = 2 * BAND_PIXELS
    held = min(values * itemsize, HELD_BYTES + HELD_PER_VOXEL * voxels)
    in_blocks = min(4 * values, 2 * blocks.BLOCK_BYTES)
    image = min(_IMAGE_PER_VOXEL * voxels, 2 * HELD_BYTES) if files.image else 0
    return held + in_blocks + image + _SCORING_PER_VOXEL * voxels


def _pixels_of(mask: Path | None) -> int:
    """The size of a mask's grid, to which a coarser prediction is upsampled."""
    if mask is None:
        return 0
    try:
        with open_array(mask, role="mask") as stored:
            return prod(stored.shape) // stored.length("C")
    except InputError:
        return 0  # scoring reports it
