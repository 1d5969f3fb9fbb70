"""Where an image file lies in the tensor that a model was given, and maps brought back from there.

Metadata only proposes an answer, since transposing, a user's own step or a reader's option leaves no trace
in it. The file's pixels decide: under the right alignment the tensor's values are a function of them.
"""

from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from dubio.errors import InputError
from dubio.nn.grids import resampled

#: How many of the tensor's pixels are compared, and of how many those are chosen.
POINTS, POOL = 2048, 100_000
#: Fewer pixels than this show nothing.
FEWEST = 48
#: The share of the tensor's variance that the file may leave unexplained. At `EXACT` no rival is tried.
LOOSEST, EXACT = 0.6, 1e-4
#: An alignment beats a likelier one if it leaves less than this share of what that one leaves.
CLEARLY = 0.95
#: One that no metadata states must leave this many times as much, on average, once it is moved a little.
PEAK = 1.25


class Axis(NamedTuple):
    """Index i along an axis of the file is `offset` + `scale` · i along the tensor's axis `source`."""

    source: int
    scale: float
    offset: float


#: One for each of the file's axes, (Z,) Y, X.
Alignment = tuple[Axis, ...]
Shape = Sequence[int]


def unchanged(dimensions: int) -> Alignment:
    return tuple(Axis(axis, 1.0, 0.0) for axis in range(dimensions))


def from_affine(mapping: np.ndarray, shape: Shape) -> Alignment:
    """From a matrix that takes the file's (X, Y, Z) indices to the tensor's."""
    size = len(shape)
    columns = mapping[:size, :size].T[::-1]
    sources = np.abs(columns).argmax(1)
    scales = columns[range(size), sources]
    drift = (np.abs(columns).sum(1) - np.abs(scales)) @ np.array(shape)
    if len(set(sources)) < size or not (drift < 0.5 and scales.all()):
        raise InputError("the loader has rotated or sheared it, which is not undone. Leave out that step.")
    offsets = mapping[sources, -1]
    return tuple(map(Axis, sources.tolist(), scales.round(9).tolist(), offsets.round(6).tolist()))


def align(image: Tensor, inputs: Tensor, stated: Alignment | None) -> Alignment:
    """How the file's `image` lies in `inputs`, both (channels, *spatial). `stated` is what metadata says."""
    shape, grid = image.shape[1:], inputs.shape[1:]
    groups = [list(dict.fromkeys(_whole_field(shape, grid)))]
    if stated:
        groups.insert(0, list(dict.fromkeys(_variants(stated, grid))))
    comparison = _Comparison(image, inputs)
    if comparison.shows_nothing:
        return groups[0][0]
    for candidates in groups:
        best, least = candidates[0], np.inf
        for candidate in candidates:
            if (misfit := comparison.misfit(candidate)) < CLEARLY * least:
                best, least = candidate, misfit
            if least < EXACT:
                return best
        # A crop fits a smooth image fairly well, but then moving or zooming it fits better, or as well.
        nearby = [comparison.misfit(moved, like=best) for moved in _nearby(best, shape)]
        stands_out = best == stated or np.mean(nearby) > PEAK * least
        if least < LOOSEST and min(nearby) > CLEARLY * least and stands_out:
            return best
    raise InputError(
        f"its pixels, of size {tuple(shape)}, cannot be found in the model's input, of size {tuple(grid)}, "
        "so no map can be laid on it. Check that the two belong together. Resizing, padding, flips and "
        "transposes are undone, and so are MONAI's crops. Move any other step into the model, and have that "
        "return maps of the whole image."
    )


def brought_back(maps: Tensor, alignment: Alignment, shape: Shape) -> Tensor:
    """(channels, *tensor's grid) on the file's grid. Beyond the tensor its edge is repeated."""
    maps = maps.permute(0, *(axis.source + 1 for axis in alignment))
    for place, (axis, length) in enumerate(zip(alignment, shape, strict=True), 1):
        side = maps.shape[place]
        if (axis.scale, axis.offset, length) == (1, 0, side):
            continue
        at = _positions(axis, length).clamp(0, side - 1)
        below, above = (maps.index_select(place, ends.long()) for ends in (at.floor(), at.ceil()))
        maps = below.lerp_(above, at.frac().to(maps).view(-1, *[1] * (len(shape) - place)))
    return maps.contiguous()


def unseen(alignment: Alignment, shape: Shape, grid: Shape) -> list[tuple[Any, ...]]:
    """Indices into (channels, *shape) of the margins that were cropped away."""
    margins = []
    for place, (axis, length) in enumerate(zip(alignment, shape, strict=True), 1):
        slack = 0.5 if abs(axis.scale) == 1 else 1  # resampling rounds a side
        at = _positions(axis, length)
        if (outside := (at < -slack) | (at > grid[axis.source] - 1 + slack)).any():
            margins.append((*[slice(None)] * place, outside))
    return margins


def _positions(axis: Axis, length: int) -> Tensor:
    return axis.offset + axis.scale * torch.arange(length, dtype=torch.float64)


def _flips(alignment: Alignment, grid: Shape) -> Iterator[Alignment]:
    """The same with each choice of the tensor's axes reversed, none first."""
    flipped = [Axis(source, -scale, grid[source] - 1 - offset) for source, scale, offset in alignment]
    return product(*zip(alignment, flipped, strict=True))


def _variants(stated: Alignment, grid: Shape) -> Iterator[Alignment]:
    """What metadata says, and the same with axes swapped before or after its steps."""
    yield from permutations(stated)
    for sources in permutations(axis.source for axis in stated):
        swapped = tuple(axis._replace(source=source) for axis, source in zip(stated, sources, strict=True))
        yield from _flips(swapped, grid)


def _whole_field(shape: Shape, grid: Shape) -> Iterator[Alignment]:
    """The ways that keep the whole image: stretched, or padded at its end or all round, and then turned."""
    for sources in permutations(range(len(shape))):
        sides = np.array(grid)[list(sources)]
        fitted = np.maximum(np.round(np.multiply(shape, min(sides / shape))), 1)
        layouts = [(sides, 0 * sides)]
        for lengths in (np.array(shape), fitted):
            if (lengths <= sides).all():
                layouts += [(lengths, 0 * sides), (lengths, (sides - lengths) // 2)]
        for lengths, starts in layouts:
            scales = lengths / shape
            offsets = starts + (scales - 1) / 2
            yield from _flips(tuple(map(Axis, sources, scales.tolist(), offsets.tolist())), grid)


def _nearby(alignment: Alignment, shape: Shape) -> Iterator[Alignment]:
    """The same moved or zoomed along one axis, by two pixels of the coarser grid and by 3% of the side."""
    for place, (axis, length) in enumerate(zip(alignment, shape, strict=True)):
        least = 2 * max(abs(axis.scale), 1)
        for reach, sign in product({least, max(least, 0.03 * abs(axis.scale) * length)}, (1, -1)):
            step = sign * reach
            for stretch, shift in ((0, step), (2 * step / length, -step)):
                if (axis.scale + stretch) * axis.scale > 0:
                    moved = Axis(axis.source, axis.scale + stretch, axis.offset + shift)
                    yield (*alignment[:place], moved, *alignment[place + 1 :])


class _Comparison:
    """Some of the tensor's pixels, held against the file's under any alignment."""

    def __init__(self, image: Tensor, inputs: Tensor) -> None:
        random, grid = np.random.default_rng(0), inputs.shape[1:]
        flat = random.choice(grid.numel(), min(POOL, grid.numel()), replace=False)
        values = inputs.flatten(1)[:, torch.from_numpy(flat)].double().numpy().T
        # Half of the chances go to what stands out, which in a mostly empty image is all there is to see.
        contrast = np.abs(values - np.median(values, 0)).sum(1)
        self.image = image[:4]
        self.shows_nothing = len(values) < FEWEST or not contrast.any()
        if not self.shows_nothing:
            weights = contrast + contrast.mean()
            chosen = random.choice(len(values), min(POINTS, len(values)), False, weights / weights.sum())
            self.points, self.values = np.stack(np.unravel_index(flat[chosen], grid)), values[chosen]
        self._reduced: dict[tuple[int, ...], np.ndarray] = {}

    def misfit(self, alignment: Alignment, like: Alignment | None = None) -> float:
        """The share of the tensor's variance that no function of the file's pixels explains."""
        image, shape = self._as_coarse_as(like or alignment), np.array(self.image.shape[1:])[:, None]
        at = np.array([(self.points[source] - offset) / scale for source, scale, offset in alignment])
        shares = (at + 0.5) / shape
        inside = ((shares >= 0) & (shares < 1)).all(0)
        if inside.sum() < FEWEST:
            return 1.0
        indices = (shares[:, inside] * np.array(image.shape[1:])[:, None]).astype(int)
        return _unexplained(image[(slice(None), *indices)].T.astype(float), self.values[inside])

    def _as_coarse_as(self, alignment: Alignment) -> np.ndarray:
        sides = zip(alignment, self.image.shape[1:], strict=True)
        shape = tuple(max(round(length * min(abs(axis.scale), 1)), 1) for axis, length in sides)
        if shape not in self._reduced:
            self._reduced[shape] = resampled(self.image[None].float(), shape)[0].numpy()
        return self._reduced[shape]


def _unexplained(causes: np.ndarray, effects: np.ndarray) -> float:
    """By a piecewise linear function of each cause, which follows any window, gamma or mix of colours.

    It is for the channel that is explained best, since others may come from further files.
    """
    count = max(min(len(causes) // (40 * causes.shape[1]), 8), 1)
    shares, low, high = np.arange(count)[:, None] / count, causes.min(0), causes.max(0)
    ordered = np.sort(causes, 0)[:: -(-len(causes) // count)]
    knots = np.concatenate([ordered, low + shares[1:] * (high - low)])
    ramps = np.maximum(causes[:, None] - knots, 0).reshape(len(causes), -1)
    varies = np.ptp(effects, axis=0) > 0
    if not varies.any():
        return 1.0
    ramps, effects = ramps - ramps.mean(0), effects[:, varies] - effects[:, varies].mean(0)
    weights = np.linalg.lstsq(ramps.T @ ramps, ramps.T @ effects, rcond=1e-12)[0]
    left = np.square(effects - ramps @ weights).sum(0) / np.square(effects).sum(0)
    return float(left.min()) * len(causes) / (len(causes) - ramps.shape[1] - 1)
