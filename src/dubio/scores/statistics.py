"""The shared statistics that every score is a formula over. A back end is given a Plan and fills Statistics.

All of them are over the valid pixels: those whose predicted label is not the ignore label.

A pixel's weight comes from its 3×3 or 3×3×3 window. The map is mirrored at its border, and an ignored pixel
takes the centre's value.

- `mor`, `gea`: Moran's I, and 1 − Geary's C, over face neighbours and clipped to [0, 1]. Both are 1 in a flat
  window.
- `eds`: the share of the window's pixels whose Sobel magnitude is an edge. The filter sees the window alone,
  with its rim repeated. In 3-D the gradients are divided by 4.
- `ent`: the entropy of the window's values in four equal bins, over log 4.

Maps are float32 and totals float64. Thresholds are compared in float32, so a stored 0.7 counts as 0.7 or
more.
"""

import math
from dataclasses import dataclass, field, fields
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from dubio.maps.overlap import Overlap

#: Weights that a pixel gets from its 3×3 or 3×3×3 window.
WEIGHTS = ("mor", "eds", "ent", "gea")
#: A window is flat when the root of its squared deviations is at most this share of its centre.
FLATNESS = 1e-6
#: A Sobel magnitude above this is an edge. The excess over 0.2 keeps float32 rounding from deciding a tie.
EDGE = 0.2 + 1e-6
#: Slices more than this many times as thick as their pixels get in-plane windows and patches.
THICK = 3


class Rim(NamedTuple):
    """How a class's boundary is told from its interior."""

    thickness: int
    #: Whether only face neighbours count, and not diagonal ones.
    faces: bool


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What to measure, besides the count, total and maximum."""

    #: Fills `above`. A threshold is rounded to float32 before it is compared.
    thresholds: frozenset[float] = frozenset()
    #: These two fill `top`, at the ranks that `ranks` lists.
    quantiles: frozenset[float] = frozenset()
    foreground_rank: bool = False
    patches: frozenset[int] = frozenset()
    weights: frozenset[str] = frozenset()
    classes: bool = False
    #: Fills `interiors`.
    rims: frozenset[Rim] = frozenset()
    #: Fills `squares`, there and in each Tail.
    squares: bool = False
    #: Fills `logs` and `reciprocals`.
    means: bool = False
    #: Fills `pairs`.
    pairs: bool = False

    def __or__(self, other: "Plan") -> "Plan":
        return Plan(**{f.name: getattr(self, f.name) | getattr(other, f.name) for f in fields(self)})

    def ranks(self, count: int, foreground: int) -> list[int]:
        """The values of k for which the k largest are needed, in rising order."""
        wanted = {rank for q in self.quantiles for rank in quantile_ranks(q, count)[:2]}
        if self.foreground_rank and foreground:
            wanted.add(foreground)
        return sorted(wanted)


@lru_cache(maxsize=256)
def quantile_ranks(q: float, count: int) -> tuple[int, int, float]:
    """From the top, the ranks just above and just below quantile q, and how near it is to the upper one."""
    position = Fraction(repr(q)) * (count - 1)  # exact, since in floats ⌈0.55 · 100⌉ is 56
    return count - math.ceil(position), count - math.floor(position), float(position % 1)


def thick_axis(spacing: tuple[float, ...] | None) -> int | None:
    """The axis across a volume's slices, if they are thick."""
    if spacing is None or len(spacing) != 3:
        return None
    _, pixel, thickness = sorted(spacing)
    return spacing.index(thickness) if thickness > THICK * pixel * (1 + 1e-6) else None


class Tail(NamedTuple):
    """The values at or above a threshold, or the k largest."""

    size: int
    total: float
    squares: float = math.nan
    #: The k-th largest value; not kept for thresholds.
    smallest: float = math.nan


class ClassSums(NamedTuple):
    """One entry for each label that occurs, in rising order."""

    labels: np.ndarray
    sizes: np.ndarray
    totals: np.ndarray


class Pairs(NamedTuple):
    """Sums over the pairs (a, b) of face neighbours, each pair once."""

    size: int
    #: Σ (a + b)
    total: float
    #: Σ a·b
    products: float
    #: Σ (a − b)²
    gaps: float


@dataclass(kw_only=True)
class Statistics:
    background: int | None
    count: int = 0
    total: float = 0.0
    maximum: float = 0.0
    above: dict[float, Tail] = field(default_factory=dict)
    top: dict[int, Tail] = field(default_factory=dict)
    #: For each side, the largest mean of a patch.
    patches: dict[int, float] = field(default_factory=dict)
    #: For each weight w, Σ u·w.
    mass: dict[str, float] = field(default_factory=dict)
    classes: ClassSums = field(default_factory=lambda: ClassSums(*np.zeros((3, 0), np.int64)))
    interiors: dict[Rim, ClassSums] = field(default_factory=dict)
    squares: float = 0.0
    #: Σ log u and Σ 1/u, which are infinite if any u is 0.
    logs: float = 0.0
    reciprocals: float = 0.0
    pairs: Pairs = field(default_factory=lambda: Pairs(0, 0.0, 0.0, 0.0))
    overlap: Overlap | None = None

    @cached_property
    def foreground(self) -> ClassSums:
        """The classes other than background. Read it only once `classes` is complete."""
        if self.background is None:
            return self.classes
        kept = self.classes.labels != self.background
        return ClassSums(*(column[kept] for column in self.classes))
