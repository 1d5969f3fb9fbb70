"""Where an image file lies in the tensor that a model was given, and maps brought back from there.

Metadata only proposes an answer, since transposing, a user's own step or a reader's option leaves no trace
in it. The file's pixels decide: under the right alignment the tensor's values are a function of them.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.ndimage import find_objects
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
#: A loose fit must explain the variance of this many pixels, and lose this share of that once it is moved.
FAINTEST, SHARPLY = 100, 0.6


class Axis(NamedTuple):
    """Index i along an axis of the file is `offset` + `scale` · i along the tensor's axis `source`."""

    source: int
    scale: float
    offset: float


#: One for each of the file's axes, (Z,) Y, X.
Alignment = tuple[Axis, ...]
Shape = Sequence[int]
#: The start and the length along each axis.
Box = list[tuple[int, int]]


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
    groups = [_variants(stated, grid)] if stated else []
    groups.append(_whole_field(image, inputs))
    comparison = _Comparison(image, inputs)
    for candidates in groups:
        misfits: dict[Alignment, float] = {}
        least = np.inf
        for candidate in candidates:
            if comparison.shows_nothing:
                return candidate
            if candidate not in misfits:
                misfits[candidate] = comparison.misfit(candidate)
            if misfits[candidate] < CLEARLY * least:
                best, least = candidate, misfits[candidate]
            if least < EXACT:
                return best
        # A crop fits a smooth image fairly well, but then moving or zooming it fits better, or as well.
        nearby = np.array([comparison.misfit(moved, like=best) for moved in _nearby(best, shape)])
        stands_out = best == stated or nearby.mean() > PEAK * least
        if least < LOOSEST and nearby.min() > CLEARLY * least and stands_out:
            return best
        # Little of a grainy image outlasts a filter or a coarser grid, but that little fits in one place.
        fit, is_best = 1 - least, nearby.min() > least
        if fit * len(comparison.values) > FAINTEST and is_best and nearby.mean() - least > SHARPLY * fit:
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


def _variants(stated: Alignment, grid: Shape) -> Iterator[Alignment]:
    """What metadata says, and the same with axes swapped before or after its steps, or reversed after."""
    yield from permutations(stated)
    for sources in permutations(axis.source for axis in stated):
        swapped = [axis._replace(source=source) for axis, source in zip(stated, sources, strict=True)]
        flipped = [Axis(source, -scale, grid[source] - 1 - offset) for source, scale, offset in swapped]
        yield from product(*zip(swapped, flipped, strict=True))


def _whole_field(image: Tensor, inputs: Tensor) -> Iterator[Alignment]:
    """The ways that lose none of the image's content, the plainest first."""
    shape, grid = image.shape[1:], inputs.shape[1:]
    if shape == grid:  # the usual case, before the search for margins reads every pixel
        yield unchanged(len(shape))
    whole = [(0, length) for length in shape]
    # A small box says too little of the scale.
    contents = [box for box in _unpadded(image) if (3 * np.array(box)[:, 1] >= shape).all()]
    unpadded = _unpadded(inputs)
    orders = permutations(range(len(shape)))
    for sources in sorted(orders, key=lambda order: [grid[source] for source in order] != list(shape)):
        layouts = [(whole, box) for box in _usual_places(shape, [grid[source] for source in sources])]
        layouts += product([whole, *contents], [[box[source] for source in sources] for box in unpadded])
        for signs in product((1, -1), repeat=len(shape)):
            for in_file, in_tensor in layouts:
                yield tuple(map(_laid, sources, in_file, in_tensor, signs))


def _usual_places(shape: Shape, grid: Shape) -> Iterator[Box]:
    """Stretched. Or, as it is or as large as fits, padded at its end or all round."""
    yield [(0, side) for side in grid]
    zoom = min(side / length for side, length in zip(grid, shape, strict=True))
    fitted = [max(round(zoom * length), 1) for length in shape]
    for lengths in [shape, fitted] if zoom >= 1 else [fitted]:
        yield [(0, length) for length in lengths]
        yield [((side - length) // 2, length) for side, length in zip(grid, lengths, strict=True)]


def _unpadded(image: Tensor) -> list[Box]:
    """What lies within margins of one value. Any padding covers the first pixel or the last."""
    boxes, pixels = [], image.flatten(1)
    for fill in (pixels[:, :1], pixels[:, -1:]):
        differs = (pixels != fill).any(0).view(image.shape[1:]).numpy()
        if differs.any():
            boxes.append(
                [(span.start, span.stop - span.start) for span in find_objects(differs.view("u1"))[0]]
            )
    return boxes


def _laid(source: int, in_file: tuple[int, int], in_tensor: tuple[int, int], sign: int) -> Axis:
    """A span of the file on a span of the tensor, middle on middle."""
    scale = sign * in_tensor[1] / in_file[1]
    files, tensors = (start + (length - 1) / 2 for start, length in (in_file, in_tensor))
    return Axis(source, scale, round(tensors - scale * files, 6))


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
        random, pixels = np.random.default_rng(0), inputs.flatten(1)
        pool = torch.from_numpy(random.choice(pixels.shape[1], min(POOL, pixels.shape[1]), replace=False))
        usual = pixels[:, pool].double().median(1, keepdim=True).values
        if (pixels[:, pool] != usual).any(0).sum() < POINTS:  # the pool may have missed what little there is
            pool = torch.cat([pool, (pixels != usual.to(pixels)).any(0).nonzero()[:POOL, 0]]).unique()
        values = pixels[:, pool].double().numpy().T
        contrast = np.abs(values - usual.numpy().T).sum(1)
        is_blank = torch.equal(*image.flatten(1).aminmax(dim=1))
        self.image, self.shows_nothing = image, is_blank or len(values) < FEWEST or not contrast.any()
        if not self.shows_nothing:
            # Half of the chances go to what stands out, which in a mostly empty image is all there is to see.
            weights = contrast + contrast.mean()
            chosen = random.choice(len(values), min(POINTS, len(values)), False, weights / weights.sum())
            self.points = np.stack(np.unravel_index(pool.numpy()[chosen], inputs.shape[1:]))
            self.values = _without_spikes(values[chosen])
        self._reduced: dict[tuple[int, ...], np.ndarray] = {}

    def misfit(self, alignment: Alignment, like: Alignment | None = None) -> float:
        """The share of the tensor's variance that no function of the file's pixels explains."""
        image, shape = self._as_coarse_as(like or alignment), np.array(self.image.shape[1:])[:, None]
        at = np.array([(self.points[source] - offset) / scale for source, scale, offset in alignment])
        shares = (at + 0.5) / shape
        inside = ((shares >= 0) & (shares < 1)).all(0)
        if inside.sum() < max(FEWEST, 2 * len(image)):
            return 1.0
        indices = (shares[:, inside] * np.array(image.shape[1:])[:, None]).astype(int)
        return _unexplained(image[(slice(None), *indices)].T.astype(float), self.values[inside])

    def _as_coarse_as(self, alignment: Alignment) -> np.ndarray:
        sides = zip(alignment, self.image.shape[1:], strict=True)
        shape = tuple(max(round(length * min(abs(axis.scale), 1)), 1) for axis, length in sides)
        if shape not in self._reduced:
            self._reduced[shape] = resampled(self.image[None].float(), shape)[0].numpy()
        return self._reduced[shape]


def _without_spikes(values: np.ndarray) -> np.ndarray:
    """One hot pixel would hold all the variance, and fit anywhere. It stays if there is nothing else."""
    low, high = np.quantile(values, [0.01, 0.99], axis=0)
    return np.where(low < high, values.clip(low, high), values)


def _unexplained(causes: np.ndarray, effects: np.ndarray) -> float:
    """By a piecewise linear function of each cause, which follows any window, gamma or mix of colours.

    It is for the channel that is explained best, since others may come from further files.
    """
    count = max(min(len(causes) // (40 * causes.shape[1]), 8), 1)
    shares, low, high = np.arange(count)[:, None] / count, causes.min(0), causes.max(0)
    quantiles = np.sort(causes, 0)[:: math.ceil(len(causes) / count)]
    knots = np.concatenate([quantiles, low + shares[1:] * (high - low)])
    ramps = np.maximum(causes[:, None] - knots, 0).reshape(len(causes), -1)
    varies = np.ptp(effects, axis=0) > 0
    if not varies.any():
        return 1.0
    ramps, effects = ramps - ramps.mean(0), effects[:, varies] - effects[:, varies].mean(0)
    weights = np.linalg.lstsq(ramps.T @ ramps, ramps.T @ effects, rcond=1e-12)[0]
    left = np.square(effects - ramps @ weights).sum(0) / np.square(effects).sum(0)
    return float(left.min()) * len(causes) / (len(causes) - ramps.shape[1] - 1)
