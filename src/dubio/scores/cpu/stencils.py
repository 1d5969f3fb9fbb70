"""The weight that a pixel gets from its window, as straight-line float32 code.

A line is three values, a square is three lines, and a cube is three squares. The values are differences
from the window's centre: no weight changes with a shift, and nearly flat windows keep their precision.
"""

from typing import Any

import numpy as np

from dubio.jit import at, finite, larger, smaller
from dubio.scores.statistics import EDGE, FLATNESS

f32 = np.float32
ZERO, ONE = f32(0), f32(1)

Line = tuple[Any, Any, Any]
Square = tuple[Line, Line, Line]
Cube = tuple[Square, Square, Square]

#: Values are multiplied by this power of two, so that the squares of tiny differences do not underflow.
GAIN = 2.0**56


@finite
def _line(tile: np.ndarray, i: int, centre: f32, holes: bool | None) -> Line:
    a, b, c = at(tile, i - 1), at(tile, i), at(tile, i + 1)
    if holes is None:
        return a - centre, b - centre, c - centre
    return a - centre if a >= 0 else ZERO, b - centre if b >= 0 else ZERO, c - centre if c >= 0 else ZERO


@finite
def square(tile: np.ndarray, i: int, row: int, centre: f32, holes: bool | None) -> Square:
    """The differences around flat index i, where `row` steps one row down."""
    return (
        _line(tile, i - row, centre, holes),
        _line(tile, i, centre, holes),
        _line(tile, i + row, centre, holes),
    )


@finite
def centred(tile: np.ndarray, i: int, row: int, holes: bool | None) -> Square:
    """A square around its own centre. Spelling out that difference of 0 lets the compiler drop its terms."""
    above, (left, _, right), below = square(tile, i, row, at(tile, i), holes)
    return above, (left, ZERO, right), below


@finite
def cube(tile: np.ndarray, i: int, row: int, plane: int, centre: f32, holes: bool | None) -> Cube:
    return (
        square(tile, i - plane, row, centre, holes),
        centred(tile, i, row, holes),
        square(tile, i + plane, row, centre, holes),
    )


@finite
def total(s: Square) -> f32:
    (a, b, c), (d, e, f), (g, h, i) = s
    return (a + b + c) + (d + e + f) + (g + h + i)


@finite
def _less(s: Square, m: f32) -> Square:
    (a, b, c), (d, e, f), (g, h, i) = s
    return (a - m, b - m, c - m), (d - m, e - m, f - m), (g - m, h - m, i - m)


@finite
def _dot(s: Square, t: Square) -> f32:
    (a, b, c), (d, e, f), (g, h, i) = s
    (j, k, m), (n, o, p), (q, r, u) = t
    return a * j + b * k + c * m + d * n + e * o + f * p + g * q + h * r + i * u


@finite
def _products(s: Square) -> f32:
    """Σ a·b over the 12 pairs of neighbours. Each pair has exactly one of b, d, f and h."""
    (a, b, c), (d, e, f), (g, h, i) = s
    return b * (a + c + e) + d * (a + g + e) + f * (c + i + e) + h * (g + i + e)


@finite
def _paired_squares(s: Square) -> f32:
    """Σ (a² + b²) over the 12 pairs: a corner is in two, a side in three, and the middle in four."""
    (a, b, c), (d, e, f), (g, h, i) = s
    corners, sides = a * a + c * c + g * g + i * i, b * b + d * d + f * f + h * h
    return f32(2) * corners + f32(3) * sides + f32(4) * e * e


@finite
def _unless_flat(above: f32, spread: f32, centre: f32) -> f32:
    flat = f32(FLATNESS) * centre
    return ONE if spread <= flat * flat else smaller(larger(above / larger(spread, f32(1e-37)), ZERO), ONE)


@finite
def moran_square(s: Square, centre: f32) -> f32:
    d = _less(s, total(s) * f32(1 / 9))
    return _unless_flat(f32(3 / 4) * _products(d), _dot(d, d), centre)


@finite
def geary_square(s: Square, centre: f32) -> f32:
    """1 − C, where C = (8 / 24) · Σ (a − b)² / Σ d²."""
    d = _less(s, total(s) * f32(1 / 9))
    spread = _dot(d, d)
    return _unless_flat(spread - f32(8 / 24) * (_paired_squares(d) - f32(2) * _products(d)), spread, centre)


@finite
def _deviations(c: Cube) -> Cube:
    mean = (total(c[0]) + total(c[1]) + total(c[2])) * f32(1 / 27)
    return _less(c[0], mean), _less(c[1], mean), _less(c[2], mean)


@finite
def _cube_products(d: Cube) -> f32:
    return _products(d[0]) + _products(d[1]) + _products(d[2]) + _dot(d[0], d[1]) + _dot(d[1], d[2])


@finite
def _moments(s: Square) -> tuple[f32, f32, f32, f32]:
    """Σ a, Σ a², and over the pairs Σ (a + b) and Σ a·b."""
    (a, b, c), (d, e, f), (g, h, i) = s
    corners, sides = (a + c) + (g + i), (b + d) + (f + h)
    return corners + sides + e, _dot(s, s), f32(2) * corners + f32(3) * sides + f32(4) * e, _products(s)


@finite
def moran_cube(c: Cube, centre: f32) -> f32:
    """From raw moments, so that each plane is read once and need not wait in registers for the mean.

    The centre's difference is 0, so Σ a² is at most 27 times the spread, and little cancels.
    """
    near, middle, far = _moments(c[0]), _moments(c[1]), _moments(c[2])
    whole = near[0] + middle[0] + far[0]
    mean = whole * f32(1 / 27)
    spread = near[1] + middle[1] + far[1] - mean * whole
    paired = near[2] + middle[2] + far[2] + whole + middle[0]
    products = near[3] + middle[3] + far[3] + _dot(c[0], c[1]) + _dot(c[1], c[2])
    return _unless_flat(f32(1 / 2) * (products - mean * (paired - f32(54) * mean)), spread, centre)


@finite
def geary_cube(c: Cube, centre: f32) -> f32:
    """1 − C, where C = (26 / 108) · Σ (a − b)² / Σ d²."""
    d = _deviations(c)
    middle = _dot(d[1], d[1])
    spread = _dot(d[0], d[0]) + middle + _dot(d[2], d[2])
    paired = _paired_squares(d[0]) + _paired_squares(d[1]) + _paired_squares(d[2]) + spread + middle
    return _unless_flat(spread - f32(26 / 108) * (paired - f32(2) * _cube_products(d)), spread, centre)


# Sobel is separable: a slope along one axis and a smoothing along the others, with the line's ends repeated.


@finite
def _slope(a: f32, b: f32, c: f32) -> Line:
    return b - a, c - a, c - b


@finite
def _smooth(a: f32, b: f32, c: f32) -> Line:
    return f32(3) * a + b, f32(2) * b + (a + c), f32(3) * c + b


@finite
def _slopes(s: Square) -> Square:
    """Filters down the columns and returns them as lines, so that a second call filters the other axis."""
    (a, b, c), (d, e, f), (g, h, i) = s
    return _slope(a, d, g), _slope(b, e, h), _slope(c, f, i)


@finite
def _smooths(s: Square) -> Square:
    (a, b, c), (d, e, f), (g, h, i) = s
    return _smooth(a, d, g), _smooth(b, e, h), _smooth(c, f, i)


@finite
def _edges(x: Line, y: Line, z: Line, limit: f32) -> np.int32:
    first = x[0] * x[0] + y[0] * y[0] + z[0] * z[0] > limit
    second = x[1] * x[1] + y[1] * y[1] + z[1] * z[1] > limit
    return np.int32(first + second + (x[2] * x[2] + y[2] * y[2] + z[2] * z[2] > limit))


@finite
def _square_edges(x: Square, y: Square, z: Square, limit: f32) -> f32:
    count = _edges(x[0], y[0], z[0], limit) + _edges(x[1], y[1], z[1], limit)
    return f32(np.int32(count + _edges(x[2], y[2], z[2], limit)))


@finite
def edges_square(s: Square) -> f32:
    none = (ZERO, ZERO, ZERO)
    x, y = _slopes(_smooths(s)), _smooths(_slopes(s))
    return _square_edges(x, y, (none, none, none), f32((GAIN * EDGE) ** 2)) * f32(1 / 9)


@finite
def _plane_edges(smooth: Square, slope: Square) -> f32:
    """Edges in one plane of a cube that is already smoothed, and differenced, across its planes."""
    x, y, z = _slopes(_smooths(smooth)), _smooths(_slopes(smooth)), _smooths(_smooths(slope))
    return _square_edges(x, y, z, f32((4 * GAIN * EDGE) ** 2))


@finite
def _mix(s: Square, weight: f32, t: Square) -> Square:
    """s + weight · t"""
    (a, b, c), (d, e, f), (g, h, i) = s
    (j, k, m), (n, o, p), (q, r, u) = t
    w = weight
    return (
        (a + w * j, b + w * k, c + w * m),
        (d + w * n, e + w * o, f + w * p),
        (g + w * q, h + w * r, i + w * u),
    )


@finite
def middle_edges(c: Cube) -> f32:
    """The middle plane's part of a cube's share of edges."""
    near, middle, far = c
    return _plane_edges(_mix(_mix(near, ONE, far), f32(2), middle), _mix(far, -ONE, near)) * f32(1 / 27)


@finite
def outer_edges(outer: Square, middle: Square) -> f32:
    """The part of the near or the far plane."""
    return _plane_edges(_mix(middle, f32(3), outer), _mix(middle, -ONE, outer)) * f32(1 / 27)
