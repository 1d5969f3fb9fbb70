"""Window weights and the uncertainty mass that they hold.

A few rows at a time are copied, with a mirrored rim, into a tile that stays in cache. Each weight is then
one vectorised loop along the flat tile. It runs over the rim too, whose results count for nothing.
"""

from functools import cache

import numpy as np

from dubio.jit import at, frozen, inline, kernel, larger, loop, put
from dubio.scores.cpu import stencils
from dubio.scores.cpu.stencils import GAIN, ONE, ZERO, centred, cube, f32, square, total
from dubio.scores.statistics import WEIGHTS

MOR, EDS, ENT, GEA = range(len(WEIGHTS))

_TILE_PIXELS = 4096
_BASE = 28  # above any count of pixels in a window


@cache
def _entropies(size: int) -> np.ndarray:
    """Entropy of a window of `size` pixels, indexed by its upper three bins' counts as digits."""
    upper = np.indices((_BASE,) * 3).reshape(3, -1)
    shares = np.vstack([upper, size - upper.sum(axis=0)]).clip(0) / size
    return frozen(
        np.abs((shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=0) / np.log(4)).astype(f32)
    )


@inline
def _digit(value: f32) -> f32:
    """One count in the value's bin. Summed over a window, these index the table of entropies."""
    upper = f32(_BASE**2) if value >= f32(0.75 * GAIN) else f32(_BASE)
    lower = ONE if value >= f32(0.25 * GAIN) else ZERO if value >= 0 else -ONE
    return upper if value >= f32(0.5 * GAIN) else lower


@inline
def _mirror(index: int, length: int) -> int:
    return max(0, min(abs(index), 2 * length - 2 - abs(index)))


@loop
def _copy_rows(values: np.ndarray, z: int, top: int, rows: int, tile: np.ndarray, first: int) -> None:
    """Copy `rows` rows of plane z and the rim around them to the tile, from flat index `first`."""
    _, height, width = values.shape
    for row in range(rows + 2):
        source, target = (z * height + _mirror(top + row - 1, height)) * width, first + row * (width + 2)
        for x in range(width):
            put(tile, target + 1 + x, at(values, source + x) * f32(GAIN))
        put(tile, target, at(tile, target + 1 + _mirror(-1, width)))
        put(tile, target + width + 1, at(tile, target + 1 + _mirror(width, width)))


@loop
def _digits(tile: np.ndarray, size: int, digits: np.ndarray) -> None:
    for i in range(size):
        put(digits, i, _digit(at(tile, i)))


@loop
def _weigh_squares(
    weight: int,
    tile: np.ndarray,
    first: int,
    n: int,
    row: int,
    holes: bool | None,
    gea: bool | None,
    out: np.ndarray,
) -> None:
    if weight == MOR:
        for i in range(n):
            put(out, i, stencils.moran_square(centred(tile, first + i, row, holes), at(tile, first + i)))
    elif weight == EDS:
        for i in range(n):
            put(out, i, stencils.edges_square(centred(tile, first + i, row, holes)))
    elif weight == ENT:
        for i in range(n):
            centre = at(tile, first + i)
            put(out, i, larger(total(square(tile, first + i, row, centre, holes)) + f32(9) * centre, ZERO))
    elif gea is not None:
        for i in range(n):
            centre = at(tile, first + i)
            put(out, i, stencils.geary_square(square(tile, first + i, row, centre, holes), centre))


@loop
def _weigh_cubes(
    weight: int,
    tile: np.ndarray,
    first: int,
    n: int,
    row: int,
    plane: int,
    holes: bool | None,
    gea: bool | None,
    out: np.ndarray,
) -> None:
    if weight == MOR:
        for i in range(n):
            centre = at(tile, first + i)
            put(out, i, stencils.moran_cube(cube(tile, first + i, row, plane, centre, holes), centre))
    elif weight == EDS:
        # A loop for each plane of the cube, since one for all three would not fit in registers.
        for i in range(n):
            put(out, i, stencils.middle_edges(cube(tile, first + i, row, plane, at(tile, first + i), holes)))
        for side in (first - plane, first + plane):
            for i in range(n):
                centre = at(tile, first + i)
                outer, middle = (
                    square(tile, side + i, row, centre, holes),
                    square(tile, first + i, row, centre, holes),
                )
                put(out, i, at(out, i) + stencils.outer_edges(outer, middle))
    elif weight == ENT:
        for i in range(n):
            centre = at(tile, first + i)
            near, middle, far = cube(tile, first + i, row, plane, centre, holes)
            put(out, i, larger(total(near) + total(middle) + total(far) + f32(27) * centre, ZERO))
    elif gea is not None:
        for i in range(n):
            centre = at(tile, first + i)
            put(out, i, stencils.geary_cube(cube(tile, first + i, row, plane, centre, holes), centre))


@loop
def _look_up(entropies: np.ndarray, n: int, out: np.ndarray) -> None:
    for i in range(n):
        put(out, i, at(entropies, np.int32(at(out, i))))


@inline
def _product(values: np.ndarray, source: int, out: np.ndarray, weights: int, x: int) -> f32:
    return larger(at(values, source + x), ZERO) * at(out, weights + x)


@loop
def _mass(values: np.ndarray, first: int, rows: int, out: np.ndarray, kept: np.ndarray) -> float:
    """Σ u·w over rows of the map that begin at flat index `first`. Keeps w too, if there is room for it."""
    width, quarter, mass = values.shape[2], values.shape[2] // 4, 0.0
    for row in range(rows):
        source, weights = first + row * width, row * (width + 2)
        for x in range(quarter):  # widening is the dear step, so four products share one
            front = _product(values, source, out, weights, x) + _product(
                values, source, out, weights, x + quarter
            )
            back = _product(values, source, out, weights, x + 2 * quarter)
            mass += front + (back + _product(values, source, out, weights, x + 3 * quarter))
        for x in range(4 * quarter, width):
            mass += _product(values, source, out, weights, x)
        if kept.size:
            for x in range(width):
                put(kept, source + x, at(out, weights + x))
    return mass


@kernel
def _sweep(
    values: np.ndarray,
    start: int,
    stop: int,
    band: int,
    weights: np.ndarray,
    cubes: bool | None,
    holes: bool | None,
    gea: bool | None,
    entropies: np.ndarray,
    scratch: np.ndarray,
    kept: np.ndarray,
    mass: np.ndarray,
) -> None:
    """Add to `mass` for planes `start:stop` of a volume, or for those rows of a single plane.

    `cubes`, `holes` and `gea` are True or None, and Numba compiles only the code that they call for.
    """
    depth, height, width = values.shape
    tile, digits, out = scratch[0], scratch[1], scratch[2]
    row = width + 2
    front, back, top, bottom = (0, 1, start, stop) if cubes is None else (start, stop, 0, height)
    reach = 0 if cubes is None else 1
    for y in range(top, bottom, band):
        rows = min(band, bottom - y)
        plane, n = (rows + 2) * row, rows * row - 2
        first = reach * plane + row + 1
        for z in range(front, back):
            for step in range(2 * reach + 1):
                _copy_rows(values, _mirror(z + step - reach, depth), y, rows, tile, step * plane)
            for weight in weights:
                source = tile
                if weight == ENT:
                    _digits(tile, (2 * reach + 1) * plane, digits)
                    source = digits
                if cubes is None:
                    _weigh_squares(weight, source, first, n, row, holes, gea, out)
                if cubes is not None:
                    _weigh_cubes(weight, source, first, n, row, plane, holes, gea, out)
                if weight == ENT:
                    _look_up(entropies, n, out)
                mass[weight] += _mass(values, (z * height + y) * width, rows, out, kept)


def window_mass(
    values: np.ndarray,
    start: int,
    stop: int,
    names: frozenset[str],
    holes: bool,
    kept: np.ndarray | None = None,
) -> np.ndarray:
    """Σ u·w over `values[start:stop]` for each of WEIGHTS, or 0 if it is not named. `kept` receives w."""
    cubes, width = values.ndim == 3, values.shape[-1]
    band = max(8, _TILE_PIXELS // (width + 2))
    scratch = np.empty((3, (3 if cubes else 1) * (band + 2) * (width + 2)), f32)
    mass = np.zeros(len(WEIGHTS))
    _sweep(
        *(frozen(values).reshape(-1, *values.shape[-2:]), start, stop, band),
        np.array([WEIGHTS.index(name) for name in names]),
        *(cubes or None, holes or None, "gea" in names or None),
        *(
            _entropies(27 if cubes else 9),
            scratch,
            np.empty(0, f32) if kept is None else kept.reshape(-1),
            mass,
        ),
    )
    return mass
