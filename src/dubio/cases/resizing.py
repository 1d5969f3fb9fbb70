"""Whether a prediction that is smaller than its mask covers the same field, or is a crop of it.

Masks and nnU-Net's probabilities are never resized. For the others, the first of these that applies decides:

- Headers of one field, or logits and one whole factor: resized, unless the headers show a crop.
- Headers of different fields, or the shapes of a transposed mask: never.
- The same voxel size, or ratios near 1: only to a predicted mask whose edges then fit better than any crop's.
- One ratio for all changed axes, or a square plane: unless the mask's edges clearly fit a crop, a flip, a
  transposition, or a picture that was padded or cut to a square.
- Any other ratios: if the mask's edges fit as well as any crop's.
"""

from enum import IntEnum
from itertools import permutations

import numpy as np

from dubio.cases.edges import Fits, fits_of
from dubio.cases.headers import are_on_maps, has_origin, is_a_copy, is_blank, relations
from dubio.cases.masks import Mask
from dubio.cases.oriented import Oriented
from dubio.cases.predictions import Predictions

#: A grid that is smaller by less than this has more likely lost its margins than been resized.
_LEAST_RATIO = 1.25
#: Truth's edges are not the model's, so they get so many pixels of room.
_TRUTHS_REACH = 6
#: A crop that fits so well is no chance. Logits are seldom cropped, and a wrong prediction must not seem so.
_CLEAR_CROP, _CLEAR_CROP_OF_LOGITS = 0.4, 0.8


class _Case(IntEnum):
    """How much shapes and headers say for the same field."""

    NONE = 0
    #: They suggest a crop, and only the predicted mask's edges can show otherwise.
    AGAINST = 1
    #: Stretching must fit the mask's edges better than any crop does.
    OPEN = 2
    #: Models give such grids, so it holds unless the edges clearly show a crop.
    LIKELY = 3
    SETTLED = 4


def for_labels(ways: list[Mask], predictions: Predictions) -> list[Mask]:
    """The ways of a predicted mask, all of one shape, to which the prediction may be resized."""
    case, ways = _likeliest(ways, predictions)
    if case == _Case.NONE:
        return []
    if case < _Case.SETTLED:
        fits = [(fits_of(predictions, way, 1), way) for way in ways]
        fits.sort(key=lambda pair: -pair[0].stretched if pair[0] else 0)
        ways = [way for each, way in fits if _bears_out(each, case, _CLEAR_CROP)]
    return [way for way in ways if way.shape == ways[0].shape]


def for_truth(ways: list[Mask], predictions: Predictions, *, first_only: bool) -> list[Mask]:
    """The same for truth. Its edges may have it refused, but choose no way, since that would raise Dice."""
    case, ways = _likeliest(ways, predictions)
    if case == _Case.SETTLED:
        return [way for way in ways if way.shape == ways[0].shape]
    if case <= _Case.AGAINST:
        return []
    ways = ways[:1] if first_only else ways
    clear = _CLEAR_CROP_OF_LOGITS if predictions.layout.kind == "logits" else _CLEAR_CROP
    fits = (fits_of(predictions, way, _TRUTHS_REACH) for way in ways)
    return ways if any(_bears_out(each, case, clear) for each in fits) else []


def _likeliest(ways: list[Mask], predictions: Predictions) -> tuple[_Case, list[Mask]]:
    cases = [_case_for(way.array, predictions) for way in ways]
    return max(cases), [way for way, case in zip(ways, cases, strict=True) if case == max(cases)]


def _bears_out(fits: Fits | None, case: _Case, clear_crop: float) -> bool:
    """Whether the edges say enough for the same field, on top of `case`."""
    if fits is None:
        return case > _Case.AGAINST
    if fits.turned >= 0.7 and fits.turned > fits.stretched + 0.3:
        return False
    if fits.squared >= _CLEAR_CROP and fits.squared > fits.stretched + 0.2:
        return False
    if case == _Case.AGAINST:
        return fits.stretched >= 0.6 and fits.stretched > fits.cropped + 0.05
    if case == _Case.OPEN:
        return fits.stretched >= fits.cropped - 0.05
    return fits.cropped < clear_crop or fits.cropped <= fits.stretched + 0.3


def _case_for(mask: Oriented, predictions: Predictions) -> _Case:
    small, full = predictions.shape, mask.shape[1:]
    if len(small) != len(full) or not np.greater(full, small).any():
        return _Case.NONE
    stated = _by_headers(mask, predictions.first.array)
    if predictions.layout.kind == "logits" and _is_a_stride(mask, predictions, stated):
        return _Case.SETTLED
    return _by_shapes(small, full) if stated is None else stated


def _is_a_stride(mask: Oriented, predictions: Predictions, stated: _Case | None) -> bool:
    """Whether one whole factor lies between them, as in a network's head. Its logits often get any header."""
    factors = {full / side for full, side in zip(mask.shape[1:], predictions.shape, strict=True)} - {1.0}
    if len(factors) != 1 or not factors.pop().is_integer():
        return False
    ours, theirs = mask.stored, predictions.first.array.stored
    is_elsewhere = are_on_maps(ours, theirs) or any(r and r.has_same_steps for r in relations(ours, theirs))
    return stated != _Case.NONE or not is_elsewhere


def _by_headers(mask: Oriented, prediction: Oriented) -> _Case | None:
    """None if they say nothing: one has no voxel size, or the one that a script gives by default."""
    ours, theirs = mask.stored, prediction.stored
    readings = relations(ours, theirs)
    if any(each and each.is_same_box for each in readings):
        return _Case.SETTLED
    if readings and (are_on_maps(ours, theirs) or (has_origin(ours) and has_origin(theirs))):
        is_copied = is_a_copy(ours, theirs) and not are_on_maps(ours, theirs)
        return _Case.AGAINST if is_copied else _Case.NONE
    if any(each.has_default_step or (each.affine is not None and is_blank(each)) for each in (ours, theirs)):
        return None
    if not (mask.spacing and prediction.spacing and ours.millimetres and theirs.millimetres):
        return None
    fine = np.multiply(mask.spacing, ours.millimetres)
    coarse = np.multiply(prediction.spacing, theirs.millimetres)
    if np.allclose(fine, coarse, rtol=0.01, atol=0):
        return _Case.AGAINST
    gaps = np.abs(fine * mask.shape[1:] - coarse * prediction.shape[2:])
    return _Case.LIKELY if (gaps <= np.maximum(fine, coarse)).all() else _Case.NONE


def _by_shapes(small: tuple[int, ...], full: tuple[int, ...]) -> _Case:
    ratios = np.divide(full, small)
    is_even = _has_one_ratio(small, full)
    if not is_even and any(_has_one_ratio(small, order, every_axis=True) for order in permutations(full)):
        return _Case.NONE  # the mask is transposed
    # A network with a fixed input squashes any picture to a square or cube, which may even enlarge one side.
    is_squashed = len(set(small)) == 1
    if ratios.min() < 1 and not is_squashed:
        return _Case.NONE
    changed = ratios[ratios != 1]
    if changed.max() < _LEAST_RATIO:
        return _Case.AGAINST
    if is_even or (is_squashed and len(changed) == len(small) == 2):
        return _Case.LIKELY
    return _Case.OPEN


def _has_one_ratio(small: tuple[int, ...], full: tuple[int, ...], *, every_axis: bool = False) -> bool:
    """Whether one ratio gives two sides or more, but for rounding. Slices may keep their number."""
    pairs = [(side, large) for side, large in zip(small, full, strict=True) if every_axis or side != large]
    if len(pairs) < 2:
        return False
    lowest = max(large / (side + 1) for side, large in pairs)
    highest = min(large / (side - 0.999) for side, large in pairs)
    return lowest < highest
