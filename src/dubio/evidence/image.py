"""The evidence in a raw image by itself: its tone and its texture.

Only `brightness` and `contrast` are in the image's own units. The rest are of the standardised image, so they
mean the same for 8 bits, floats and Hounsfield units.

Grey is the mean of the channels. asinh serves as a logarithm for values of either sign. Tone is:

- `brightness`, `contrast`, `level`: asinh of the mean grey, log of its standard deviation, and asinh of their
  ratio. `percentile_P` is asinh of that percentile.
- `tilt_y`, `tilt_x`, `rim`: how much brighter it is towards the bottom, the right, and away from the middle.
- `balance_C`, `range_C`, `colour_C`: channel C's mean, spread and distance from grey. `colour` is the mean of
  those distances.

Texture has these logarithms for each level L of a Haar pyramid, from blocks of 2×2 pixels to 16×16:

- `detail_L`: the mean detail over that of the next coarser level, if there is one. Noise raises `detail_0`,
  and blur lowers it.
- `noise_L`: the diagonal part's share of the detail.
- `evenness_L`, `peaks_L`: the median, and the root mean square, of the detail over its mean.
- `direction_L`: the change along rows over that along columns.
"""

from dataclasses import dataclass
from math import asinh, gcd, log, log1p, sqrt

import numpy as np

from dubio.evidence.windows import Windows

_PERCENTILES = (1, 5, 25, 50, 75, 95, 99)
_LEVELS = 4
#: So many doubles stay in cache, as those of a whole volume would not.
_PIECE = 2**15
#: Quantiles are taken of about this many values.
_SORTED = 2**15
#: They come from at least so many columns, if the image has them.
_FEWEST_COLUMNS = 32
#: Less detail than this share of the image's spread counts as none.
_FAINT = 1e-3
#: Colour counts from this share of the spread on.
_TINT = 0.01


@dataclass(frozen=True)
class Scale:
    """Standardises an image's grey values, which are the mean of its first `channels`."""

    channels: int
    mean: float
    spread: float

    def grey(self, values: np.ndarray) -> np.ndarray:
        """From an array whose first axis is the channel."""
        with np.errstate(over="ignore", invalid="ignore"):
            grey = _mean_channel(values[: self.channels])
            grey -= np.float32(self.mean)
            grey /= np.float32(self.spread)
        return grey


def scale_of(windows: Windows) -> Scale:
    grey = _mean_channel(windows.values).ravel()
    mean = float(grey.mean(dtype=np.float64))
    pieces = (grey[start : start + _PIECE].astype(np.float64) for start in range(0, grey.size, _PIECE))
    spread = sqrt(sum(np.square(piece - mean).sum() for piece in pieces) / grey.size)
    return Scale(len(windows.values), mean, max(spread, 1e-6 * abs(mean), 1e-20))


def _mean_channel(values: np.ndarray) -> np.ndarray:
    """Plane by plane, since `mean` is several times slower where a pixel's colours lie side by side."""
    total = values[0].astype(np.float32)
    for plane in values[1:]:
        np.add(total, plane, out=total, dtype=np.float32)
    return total if len(values) == 1 else np.divide(total, len(values), out=total)


def measure(windows: Windows, scale: Scale) -> dict[str, float]:
    grey = scale.grey(windows.values)
    features = _tone(grey, windows, scale) | _colour(grey, windows.values, scale) | _texture(grey)
    return {f"image.{name}": value for name, value in features.items()}


def _tone(grey: np.ndarray, windows: Windows, scale: Scale) -> dict[str, float]:
    features = {
        "brightness": asinh(scale.mean),
        "contrast": log(scale.spread),
        "level": asinh(scale.mean / scale.spread),
    }
    for rank, value in zip(_PERCENTILES, _quantiles(grey, _PERCENTILES), strict=True):
        features[f"percentile_{rank}"] = asinh(value)
    rows, columns = grey.mean(axis=2, keepdims=True), grey.mean(axis=1, keepdims=True)
    features["tilt_y"] = float((rows * windows.y).mean())
    features["tilt_x"] = float((columns * windows.x).mean())
    features["rim"] = float((rows * windows.y**2).mean() + (columns * windows.x**2).mean())
    return features


def _colour(grey: np.ndarray, values: np.ndarray, scale: Scale) -> dict[str, float]:
    """All are 0 for a grey image, however many equal channels it is saved with."""
    if (values[1:] == values[0]).all():
        return {"colour": 0.0}
    features, tints = {}, []
    for channel, plane in enumerate(values):
        own = (_some(plane).astype(np.float64) - scale.mean) / scale.spread
        tints.append(log1p(float((own - _some(grey)).std()) / _TINT))
        features[f"balance_{channel}"] = asinh(float(own.mean()))
        features[f"range_{channel}"] = log(float(own.std()) + _FAINT)
        features[f"colour_{channel}"] = tints[-1]
    return {"colour": float(np.mean(tints))} | features


def _texture(grey: np.ndarray) -> dict[str, float]:
    """From a Haar pyramid, whose level 0 is the finest. Levels that a tiny image lacks hold no detail."""
    features, strengths = {}, []
    for level in range(_LEVELS):
        grey, across, down, diagonal = _haar(grey)
        energy = across**2 + down**2 + diagonal**2
        detail = np.sqrt(energy)
        strengths.append(strength := _log_mean(detail))
        features[f"evenness_{level}"] = log(_quantiles(detail, (50,))[0] + _FAINT) - strength
        features[f"peaks_{level}"] = log(sqrt(energy.mean()) + _FAINT) - strength
        features[f"noise_{level}"] = _log_mean(diagonal) - strength
        features[f"direction_{level}"] = _log_mean(across) - _log_mean(down)
    for level, (fine, coarse) in enumerate(zip(strengths, [*strengths[1:], 0.0], strict=True)):
        features[f"detail_{level}"] = fine - coarse
    return features


def _haar(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The mean of each 2×2 block, and its change along rows, along columns and along both."""
    if min(grey.shape[1:]) < 2:
        grey = np.zeros((1, 2, 2), np.float32)
    even = grey[:, : grey.shape[1] // 2 * 2, : grey.shape[2] // 2 * 2]
    sums, gaps = (even[:, ::2] + even[:, 1::2]) / 4, (even[:, ::2] - even[:, 1::2]) / 4
    return (
        sums[..., ::2] + sums[..., 1::2],
        sums[..., ::2] - sums[..., 1::2],
        gaps[..., ::2] + gaps[..., 1::2],
        gaps[..., ::2] - gaps[..., 1::2],
    )


def _log_mean(values: np.ndarray) -> float:
    return log(float(np.abs(values).mean()) + _FAINT)


def _some(values: np.ndarray) -> np.ndarray:
    """Evenly spaced values. A step that shares a large factor with the width would keep to a few columns."""
    step, width = (values.size // _SORTED) | 1, values.shape[-1]
    while width // gcd(step, width) < min(width, _FEWEST_COLUMNS):
        step += 2
    return values.ravel()[::step]


def _quantiles(values: np.ndarray, percents: tuple[int, ...]) -> list[float]:
    ordered = np.sort(_some(values))
    return [float(ordered[percent * len(ordered) // 100]) for percent in percents]
