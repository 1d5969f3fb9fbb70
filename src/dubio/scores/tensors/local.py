"""Statistics of neighbourhoods. Maps are (N, *spatial) in float32, and an ignored pixel is negative."""

import math
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from dubio.scores.statistics import EDGE, FLATNESS, Rim

#: The most values that the stack of windows holds at once.
STACK = 2**25
#: Differences are multiplied by this power of two, so that the squares of tiny ones do not underflow.
GAIN = 2.0**56


def window_weights(maps: Tensor, names: Sequence[str]) -> Iterator[dict[str, Tensor]]:
    """Each pixel's weights, in consecutive bands along the first spatial axis."""
    dimensions, padded = maps.ndim - 1, maps
    for axis in range(1, maps.ndim):
        length = maps.shape[axis]
        before, after = (padded.narrow(axis, at, 1) for at in (min(1, length - 1), max(length - 2, 0)))
        padded = torch.cat([before, padded, after], axis)
    step = max(1, STACK // (3**dimensions * maps[:, 0].numel()))
    for start in range(0, maps.shape[1], step):
        centre, windows = maps[:, start : start + step], padded[:, start : start + step + 2]
        for axis in range(1, maps.ndim):
            windows = windows.unfold(axis, 3, 1)
        # With the window's axes first, every step below is a sum of whole contiguous maps.
        windows = windows.movedim(tuple(range(-dimensions, 0)), tuple(range(dimensions))).contiguous()
        windows = torch.where(windows < 0, centre, windows)
        yield {name: _weight(name, windows, centre, dimensions) for name in names}


def _weight(name: str, windows: Tensor, centre: Tensor, dimensions: int) -> Tensor:
    axes, size = tuple(range(dimensions)), 3**dimensions
    if name == "ent":
        reached = [(windows >= edge).sum(axes, dtype=torch.uint8) for edge in (0.25, 0.5, 0.75)]
        counts = torch.stack(
            [size - reached[0], reached[0] - reached[1], reached[1] - reached[2], reached[2]]
        )
        return torch.special.entr(counts.float() / size).sum(0) / math.log(4)
    differences = windows - centre
    if name == "eds":
        squares = sum(_sobel(differences, along, axes).square() for along in axes)
        return (squares > (EDGE * 4 ** (dimensions - 2)) ** 2).sum(axes, dtype=torch.uint8).float() / size  # type: ignore[union-attr]
    differences *= GAIN
    deviations = differences - differences.mean(axes)
    spread = deviations.square().sum(axes)
    pairs = [(deviations.narrow(axis, 0, 2), deviations.narrow(axis, 1, 2)) for axis in axes]
    count = 2 * dimensions * size // 3
    if name == "mor":
        weight = size / count * sum((a * b).sum(axes) for a, b in pairs) / spread
    else:
        weight = 1 - (size - 1) / (2 * count) * sum((a - b).square().sum(axes) for a, b in pairs) / spread
    return torch.where(spread <= (centre * (GAIN * FLATNESS)).square(), 1, weight.clamp(0, 1))


def _sobel(windows: Tensor, along: int, axes: tuple[int, ...]) -> Tensor:
    """The filter sees each window alone, with its edge values repeated."""
    for axis in axes:
        a, b, c = windows.unbind(axis)
        taps = (b - a, c - a, c - b) if axis == along else (3 * a + b, 2 * b + (a + c), 3 * c + b)
        windows = torch.stack(taps, axis)
    return windows


def patch_maxima(maps: Tensor, side: int, holes: bool) -> Tensor:
    """(N,): the largest mean of the valid pixels in a square or cube."""
    sides = [min(side, length) for length in maps.shape[1:]]
    totals = _box_sums(maps.clamp_min(0), sides)
    sizes = _box_sums(maps >= 0, sides).clamp_min(1) if holes else math.prod(sides)
    return (totals / sizes).flatten(1).amax(1)


def _box_sums(maps: Tensor, sides: list[int]) -> Tensor:
    """Not by cumsum, which torch 2.5 refuses on CUDA where deterministic algorithms are asked for."""
    maps = maps.double()
    for axis, side in enumerate(sides, 1):
        maps = maps.unfold(axis, side, 1).sum(-1)
    return maps


def pair_sums(maps: Tensor) -> Tensor:
    """(N, 4): the fields of `Pairs`."""
    maps, sums = maps.double(), []
    for axis in range(1, maps.ndim):
        a, b = (maps.narrow(axis, start, maps.shape[axis] - 1) for start in (0, 1))
        valid = (a >= 0) & (b >= 0)
        terms = (torch.ones_like(a), a + b, a * b, (a - b).square())
        sums.append(torch.stack([(term * valid).flatten(1).sum(1) for term in terms], 1))
    return torch.stack(sums).sum(0)


def interior(labels: Tensor, rim: Rim) -> Tensor:
    """Pixels with only their own class within `rim.thickness` steps. The map's border is a boundary."""
    inside = torch.ones_like(labels, dtype=torch.bool)
    for _ in range(rim.thickness):
        before = inside
        for axis in range(1, labels.ndim):
            # Eroding the result of the previous axis, and not the original, reaches the diagonals.
            source, own = (before if rim.faces else inside).movedim(axis, -1), labels.movedim(axis, -1)
            same = own[..., :-1] == own[..., 1:]
            kept = F.pad(same & source[..., 1:], (0, 1)) & F.pad(same & source[..., :-1], (1, 0))
            inside = inside & kept.movedim(-1, axis)
    return inside
