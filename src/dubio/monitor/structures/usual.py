"""What is usual for each class in a reference, and how far each structure of a case is from that."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from dubio.monitor.structures.layout import nearest, of_neighbours, usual_centres
from dubio.monitor.structures.measured import FIT, FORM, Measured
from dubio.monitor.structures.norms import Norm, fit_norm, median

PLACE = ("z", "y", "x")
#: Smaller differences are none. A place's is in voxels, and the others are logarithms or shares.
_LEAST_SPREAD = {
    "size": 0.03,
    "scatter": 0.3,
    "parting": 0.03,
    "doubt": 0.1,
    "own doubt": 0.1,
} | dict.fromkeys(PLACE, 0.5)
_LEAST_SPREAD |= dict.fromkeys(FORM, 0.02) | dict.fromkeys(FIT, 0.03)
MEASURES = tuple(_LEAST_SPREAD)
#: Keep the logarithms of scatter and of doubt finite.
_LEAST_SCATTER, LEAST_DOUBT = 0.003, 0.02
#: An expected centre is in view if it lies inside the grid by two spreads, or by this share of the side.
_MARGIN = 0.1
#: A structure is surrounded if no more than one of so many nearest classes is absent.
_SURROUNDING = 4
_BY_CLASS = ("log_size", "log_doubt", "following", "pieces", "present", "cut", "viewed", "missing")


class Compared(NamedTuple):
    """Some cases' structures beside what is usual. Each array has a row for each case."""

    measured: Measured
    #: By measure, in spreads of the class. 0 where there is no value.
    z: dict[str, np.ndarray]
    #: How many times its expected size each structure has, and its doubt over its class's usual one.
    size_ratio: np.ndarray
    doubt_ratio: np.ndarray
    #: Where the other structures say that each should be, as a share of the grid's sides.
    expected_place: np.ndarray
    #: Whether that place is in the scan. A structure beyond it is rightly absent.
    in_view: np.ndarray
    #: How far it lies from its expected place, along z, y and x.
    displacement: np.ndarray
    #: The median of its neighbours' `doubt_ratio`, or 1.
    doubt_around: np.ndarray
    #: 1 if the classes that usually lie nearest to it are present, and else 0.
    surrounded: np.ndarray


@dataclass(frozen=True)
class Usual:
    """One entry for each class. Lengths are in millimetres, in the files' own unit, or else in pixels."""

    cases: int
    #: The reference's middle voxel, which stands in for that of a case that gives none. None without any.
    steps: np.ndarray | None
    #: How many millimetres the unit of the reference's files is, if they say.
    millimetres: float | None
    centres: np.ndarray
    log_size: np.ndarray
    log_doubt: np.ndarray
    #: How much of its neighbours' change in size a class follows, from 0 to 1.
    following: np.ndarray
    pieces: np.ndarray
    norms: dict[str, Norm]
    #: In how many reference cases it is present, and cut by the border.
    present: np.ndarray
    cut: np.ndarray
    #: In how many it is in view, and in how many of those absent. The second row of each counts the cases in
    #: which it is `surrounded`, and the first the others.
    viewed: np.ndarray
    missing: np.ndarray

    @property
    def has_doubt(self) -> bool:
        return bool(self.norms["doubt"].weight.any())

    @property
    def doubt(self) -> np.ndarray:
        """NaN for a class that it has none for."""
        return np.where(
            self.norms["doubt"].weight > 0, np.maximum(np.exp(self.log_doubt) - LEAST_DOUBT, 0), np.nan
        )

    @property
    def _is_usually_cut(self) -> np.ndarray:
        return 2 * self.cut >= self.present

    def is_comparable(self, measured: Measured) -> np.ndarray:
        """Which cases have their structures and, if the reference has doubt, have that too."""
        return measured.has & measured.has_doubt if self.has_doubt else measured.has

    def with_unknown(self, count: int) -> "Usual":
        """The same with so many more classes, which the reference never had."""

        def padded(array: np.ndarray) -> np.ndarray:
            return np.concatenate([array, np.zeros((*array.shape[:-1], count))], axis=-1)

        norms = {name: Norm(*map(padded, vars(norm).values())) for name, norm in self.norms.items()}
        arrays: dict[str, Any] = {name: padded(getattr(self, name)) for name in _BY_CLASS}
        return replace(self, centres=padded(self.centres.T).T, norms=norms, **arrays)

    def compare(self, measured: Measured) -> Compared:
        neighbours = self._neighbours(measured)
        values, shifts = self._values(measured, neighbours)
        z = {name: norm.z(values[name], measured.is_cut) for name, norm in self.norms.items()}
        # The border can only take away, so it does not excuse a structure that is too large.
        z["size"] = np.maximum(z["size"], self.norms["size"].z(values["size"], np.False_))
        # Where it usually takes away, a whole structure is rightly larger than most.
        z["size"][~measured.is_cut & self._is_usually_cut & (z["size"] > 0)] /= 2
        lengths = (measured.grid * self.steps_of(measured))[:, None]
        expected = self.centres + shifts
        weights = np.column_stack([self.norms[axis].weight for axis in PLACE])
        margin = np.minimum(2 / np.maximum(weights, 1e-9), _MARGIN * lengths)
        is_beyond = ((expected < margin) | (expected > lengths - margin)).any(axis=2)
        doubt_ratio = np.exp(values["doubt"]) / (self.doubt + LEAST_DOUBT)
        return Compared(
            measured=measured,
            z=z,
            size_ratio=np.exp(values["size"]),
            doubt_ratio=np.nan_to_num(doubt_ratio, nan=1),
            doubt_around=np.nan_to_num(of_neighbours(doubt_ratio, neighbours[..., :_SURROUNDING]), nan=1),
            expected_place=np.where(self.present[:, None] > 0, expected / lengths, np.nan),
            in_view=~is_beyond,
            displacement=np.stack([values[axis] for axis in PLACE], axis=-1),
            surrounded=self._surrounded(measured.present).astype(int),
        )

    def steps_of(self, measured: Measured) -> np.ndarray:
        if self.steps is None:
            return np.ones_like(measured.steps)
        steps = _in_one_unit(measured, self.millimetres)
        return np.where(np.isnan(steps), self.steps, steps)

    def _values(self, measured: Measured, neighbours: np.ndarray) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Each measure as its norm takes it, and how far each structure's neighbours have moved."""
        centres, log_size = _centres_and_sizes(measured, self.steps_of(measured))
        moved, grown = centres - self.centres, log_size - self.log_size
        shifts = of_neighbours(moved, neighbours)
        values = {name: measured[name] for name in (*FORM, *FIT, "parting")}
        values |= {axis: (moved - shifts)[..., place] for place, axis in enumerate(PLACE)}
        values["size"] = grown - self.following * np.nan_to_num(of_neighbours(grown, neighbours))
        values["scatter"] = np.log1p(np.abs(measured["scatter"]) / _LEAST_SCATTER)
        values["doubt"] = _log_doubt(measured)
        # A hard case is doubted throughout, which says nothing against any one of several structures.
        around = of_neighbours(values["doubt"] - self.log_doubt, neighbours)
        values["own doubt"] = values["doubt"] - np.where(neighbours[..., 2] >= 0, np.nan_to_num(around), 0)
        return values, shifts

    def _neighbours(self, measured: Measured) -> np.ndarray:
        """A structure that the border cuts has moved and shrunk, so it witnesses only if few others can."""
        known = measured.present & (self.present > 0)
        whole = known & (~measured.is_cut | self._is_usually_cut)
        return nearest(self.centres, np.where(whole.sum(axis=1, keepdims=True) > 3, whole, known))

    def _surrounded(self, present: np.ndarray) -> np.ndarray:
        (around,) = nearest(self.centres, self.present[None] > 0)[..., :_SURROUNDING]
        return (~present[:, around] & (around >= 0)).sum(axis=2) <= (around >= 0).sum(axis=1) // _SURROUNDING

    def class_at(self, centre: np.ndarray) -> int:
        """The one that usually lies nearest to this place."""
        return int(np.where(self.present > 0, np.linalg.norm(self.centres - centre, axis=1), np.inf).argmin())


def fit_usual(measured: Measured) -> Usual:
    unit = float(median(measured.millimetres[:, 2] / measured.steps[:, 2]))
    millimetres = None if np.isnan(unit) else unit
    steps = median(_in_one_unit(measured, millimetres))
    present, is_cut = measured.present, measured.is_cut
    nothing = np.zeros(len(measured.keys))
    usual = Usual(
        cases=len(present),
        steps=None if np.isnan(steps).any() else steps,
        millimetres=millimetres,
        centres=nothing,
        log_size=nothing,
        log_doubt=np.nan_to_num(median(_log_doubt(measured))),
        following=nothing,
        pieces=np.nan_to_num(median(measured["pieces"])),
        norms={},
        present=1.0 * present.sum(axis=0),
        cut=1.0 * is_cut.sum(axis=0),
        viewed=nothing,
        missing=nothing,
    )
    centres, log_size = _centres_and_sizes(measured, usual.steps_of(measured))
    # Only whole structures show a class's place and size, if it has any.
    is_partial = is_cut & ~usual._is_usually_cut
    centres[is_partial], log_size[is_partial] = np.nan, np.nan
    usual = replace(usual, centres=usual_centres(centres), log_size=np.nan_to_num(median(log_size)))
    grown = log_size - usual.log_size
    neighbours = usual._neighbours(measured)
    usual = replace(usual, following=_slopes(of_neighbours(grown, neighbours), grown))

    least = dict(_LEAST_SPREAD)
    for axis, step in zip(PLACE, np.nan_to_num(steps, nan=1), strict=True):
        least[axis] *= step
    norms = {
        name: fit_norm(values, is_cut, least[name])
        for name, values in usual._values(measured, neighbours)[0].items()
    }
    usual = replace(usual, norms=norms)
    compared = usual.compare(measured)
    viewed = (present | compared.in_view) & (compared.surrounded == np.array([0, 1])[:, None, None])
    return replace(usual, viewed=1.0 * viewed.sum(axis=1), missing=1.0 * (viewed & ~present).sum(axis=1))


def _in_one_unit(measured: Measured, millimetres: float | None) -> np.ndarray:
    """Each case's voxel. One whose unit is unknown is taken to have the reference's."""
    if millimetres is None:
        return measured.steps
    return np.where(np.isnan(measured.millimetres), millimetres * measured.steps, measured.millimetres)


def _centres_and_sizes(measured: Measured, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sizes = np.where(measured.present, measured["pixels"], np.nan) * steps.prod(axis=1, keepdims=True)
    return measured.places * (measured.grid * steps)[:, None], np.log(sizes)


def _log_doubt(measured: Measured) -> np.ndarray:
    return np.log(np.abs(measured.doubt) + LEAST_DOUBT)


def _slopes(cause: np.ndarray, effect: np.ndarray) -> np.ndarray:
    """For each class, from 0 to 1. The pooled slope counts as a few cases, so that a rare class has one."""
    products = np.nan_to_num(cause * effect)
    squares = np.where(np.isnan(cause * effect), 0, cause**2)
    pooled = 5 / max(int(np.count_nonzero(squares)), 1)
    above, below = (each.sum(axis=0) + pooled * each.sum() for each in (products, squares))
    return np.clip(above / (below + 1e-9), 0, 1)
