"""The largest patch mean, for all sides in one sweep.

A summed-area table gives any patch's sum from its corners. Only the table's last few rows (planes, in 3-D)
are needed at a time, so they are kept in a ring. It is float64, since the corners nearly cancel.
"""

from math import ceil

import numpy as np

from dubio.jit import at, frozen, inline, kernel, larger, loop, put

#: Planes wider than this are swept in overlapping strips, which keeps the ring in cache.
_STRIP = 768


@loop
def _extend(
    values: np.ndarray,
    source: int,
    height: int,
    width: int,
    ring: np.ndarray,
    old: int,
    new: int,
    counting: bool,
) -> None:
    """Write the table's next layer at flat index `new`, from the one at `old` and a layer of the map.

    A layer has `height` rows of `width` sums, each row led by a 0. It sums values, or counts valid pixels.
    """
    row = width + 1
    for y in range(height):
        first, target, running = source + y * values.shape[2], new + y * row + 1, 0.0
        if counting:
            for x in range(width):
                put(ring, target + x, 1.0 if at(values, first + x) >= 0 else 0.0)
        else:
            for x in range(width):
                put(ring, target + x, larger(np.float64(at(values, first + x)), 0.0))
        # Two values a step, because each addition to the running sum waits for the one before.
        for x in range(target, target + width - 1, 2):
            a, b = at(ring, x), at(ring, x + 1)
            put(ring, x, running + a)
            running += a + b
            put(ring, x + 1, running)
        if width % 2:
            put(ring, target + width - 1, running + at(ring, target + width - 1))
    for i in range(row, height * row):
        put(ring, new + i, at(ring, new + i) + at(ring, new + i - row))
    for i in range(height * row):
        put(ring, new + i, at(ring, new + i) + at(ring, old + i))


@inline
def _patch(ring: np.ndarray, new: int, old: int, across: int, up: int | None) -> float:
    total = (at(ring, new + across) - at(ring, old + across)) - (at(ring, new) - at(ring, old))
    if up is not None:
        new, old = new - up, old - up
        total -= (at(ring, new + across) - at(ring, old + across)) - (at(ring, new) - at(ring, old))
    return total


@loop
def _best_in_row(
    ring: np.ndarray, new: int, old: int, across: int, up: int | None, n: int, counts: int | None
) -> float:
    """The largest sum among n patches side by side, or the largest mean if `counts` locates their sizes."""
    best = 0.0
    for x in range(n):
        total = _patch(ring, new + x, old + x, across, up)
        if counts is not None:
            size = _patch(ring, counts + new + x, counts + old + x, across, up)
            total = total / size if size > 0.5 else 0.0
        best = larger(best, total)
    return best


@kernel
def _sweep(
    values: np.ndarray,
    start: int,
    stop: int,
    left: int,
    width: int,
    sides: np.ndarray,
    cubes: bool | None,
    counts: int | None,
    ring: np.ndarray,
    resume: np.ndarray,
    best: np.ndarray,
) -> None:
    """Raise `best` by the patches that begin in layers `start:stop`, within columns `left:left + width`.

    `values` is (layers, rows, columns), with one row a layer in 2-D. `ring` and `resume` start as zeros.
    """
    layers, height, columns = values.shape
    slots, size, row = ring.shape[1], ring.shape[2], width + 1
    rim = 0 if cubes is None else row  # a row of zeros above each plane
    for done in range(1, min(layers, stop + slots - 2) - start + 1):
        source = (start + done - 1) * height * columns + left
        new, previous = done % slots * size + rim, (done - 1) % slots * size + rim
        _extend(values, source, height, width, ring, previous, new, False)
        if counts is not None:
            _extend(values, source, height, width, ring, counts + previous, counts + new, True)
        for k in range(len(sides)):
            deep, tall, across = sides[k, 0], sides[k, 1], sides[k, 2]
            if not max(deep, resume[k]) <= done < stop - start + deep:
                continue
            old, n, found = (done - deep) % slots * size + rim, width - across + 1, 0.0
            for y in range(tall - 1, height):
                if cubes is None:
                    found = _best_in_row(ring, new, old, across, None, n, counts)
                if cubes is not None:
                    at_y = _best_in_row(ring, new + y * row, old + y * row, across, tall * row, n, counts)
                    found = larger(found, at_y)
            best[k] = larger(best[k], found)
            if counts is None:  # a layer adds at most 1 a pixel, so the next few cannot catch up
                resume[k] = done + 1 + int((best[k] - found) / (tall * across))


def patch_maxima(values: np.ndarray, start: int, stop: int, sides: np.ndarray, holes: bool) -> np.ndarray:
    """For each row of `sides`, the largest mean among such patches that begin in rows `start:stop`."""
    cubes = values.ndim == 3
    values = frozen(values).reshape(len(values), -1, values.shape[-1])
    if not cubes:
        sides = np.array([(down, 1, across) for down, across in sides.tolist()])
    deep, _, across = sides.max(axis=0).tolist()
    columns, best = values.shape[2], np.zeros(len(sides))
    positions = columns - across + 1
    strips = max(1, ceil(positions / max(_STRIP, 4 * across)))
    step = ceil(positions / strips)
    for left in range(0, positions, step):
        width = min(columns - left, step + across - 1)
        ring = np.zeros((1 + holes, deep + 1, (values.shape[1] + cubes) * (width + 1)))
        counts, resume = ring[0].size if holes else None, np.zeros(len(sides), np.int64)
        _sweep(values, start, stop, left, width, sides, cubes or None, counts, ring, resume, best)
    return np.minimum(best if holes else best / sides.prod(axis=1, dtype=np.float64), 1)
