"""What is usual for one measure of each class. A few faulty reference cases hardly move it."""

from dataclasses import dataclass

import numpy as np

#: A class's own spread is blended with that of all classes, which counts as so many cases.
_POOLED_CASES = 5
#: A reference value counts as no farther out than so many spreads, or else than this quantile of its class.
#: So a class that falls apart now and then gets room for that, and one faulty case gives it none.
_CLIP, _CLIPPED_FROM = 3.0, 0.9
#: With so many whole examples of a class, those that the border cuts are set aside.
_ENOUGH_WHOLE = 8
#: Until the reference shows otherwise, the border makes a measure vary so many times as much.
_CUT_WIDENING = 8.0


@dataclass(frozen=True)
class Norm:
    """One entry for each class."""

    middle: np.ndarray
    #: One over the spread, or 0 for a class that the reference never measured.
    weight: np.ndarray
    #: The same for a structure that the border cuts.
    weight_if_cut: np.ndarray

    def z(self, values: np.ndarray, is_cut: np.ndarray | np.bool_) -> np.ndarray:
        """0 where there is no value."""
        return np.nan_to_num((values - self.middle) * np.where(is_cut, self.weight_if_cut, self.weight))


def fit_norm(values: np.ndarray, is_cut: np.ndarray, least: float) -> Norm:
    """`least` is added to each spread in quadrature."""
    has_whole = (~np.isnan(values) & ~is_cut).sum(axis=0) >= _ENOUGH_WHOLE
    set_aside = is_cut & has_whole
    fitted = np.where(set_aside, np.nan, values)
    count, middle = (~np.isnan(fitted)).sum(axis=0), np.nan_to_num(median(fitted))
    away = np.abs(fitted - middle)
    clipped = np.minimum(away, np.maximum(_CLIP * np.hypot(1.48 * median(away), least), _high_quantile(away)))
    squares, freedom = np.nansum(clipped**2, axis=0), np.maximum(count - 1, 0)
    pooled = np.median((squares / np.maximum(freedom, 1))[count > 2]) if (count > 2).any() else 1.0
    variance = (squares + _POOLED_CASES * pooled) / (freedom + _POOLED_CASES) + np.square(least)
    # The few cases of a rare class can agree by chance, so it gets more room.
    weight = (count > 0) / np.sqrt(variance * (1 + 3 / np.maximum(count, 1)))

    of_cut = ((values - middle) * weight)[set_aside & ~np.isnan(values)]
    widening = np.sqrt(((of_cut**2).sum() + _CUT_WIDENING**2) / (len(of_cut) + 1))
    return Norm(middle, weight, np.where(has_whole, weight / max(widening, 1), weight))


def _high_quantile(values: np.ndarray) -> np.ndarray:
    last = np.maximum((~np.isnan(values)).sum(axis=0, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(values, axis=0), (_CLIPPED_FROM * last).astype(int), 0)[0]


def median(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Of the values that are not NaN. NumPy's own warns where there are none, and is slow on short axes."""
    ordered = np.sort(np.moveaxis(values, axis, -1))
    lines = ordered.reshape(-1, ordered.shape[-1])
    last = np.maximum(lines.shape[1] - np.isnan(lines).sum(axis=1) - 1, 0)
    each = np.arange(len(lines))
    return ((lines[each, last // 2] + lines[each, (last + 1) // 2]) / 2).reshape(ordered.shape[:-1])
