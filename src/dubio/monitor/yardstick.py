"""Joins the aspects of a case, and its oddest structure, into a novelty, and ranks that in the reference."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np
import pandas as pd

from dubio.monitor.aspects import USUAL, Aspect, ByAspect, joined
from dubio.monitor.parts import Parts
from dubio.monitor.strays import p_values_beside_strays
from dubio.monitor.structures.checks import ORDINARY
from dubio.monitor.structures.model import Judged, StructureModel, variant_of
from dubio.monitor.structures.priority import high_novelty, lifted

_ODD_IMAGE = 2.0


@dataclass(frozen=True)
class Seen:
    """Some cases, as a monitor has read them."""

    #: In the reference's patient axes.
    table: pd.DataFrame
    parts: Parts
    distances: ByAspect
    #: None if the monitor knows no structures, or no case has a shape.
    structures: Judged | None

    def subsets(self, among: Collection[str]) -> Iterator[tuple[list[str], np.ndarray]]:
        """Each choice of these aspects that some cases have, with those cases."""
        names = [name for name in self.parts if name in among]
        codes = np.sum([self.parts[name].has << place for place, name in enumerate(names)], axis=0)
        for code in np.unique(codes[codes > 0]):
            yield [name for place, name in enumerate(names) if code >> place & 1], codes == code


@dataclass(frozen=True)
class Yardstick:
    """Its fields are those of a `JointMonitor`."""

    aspects: dict[str, Aspect]
    strays: list[int]
    left_out: list[int]
    structures: StructureModel | None

    @property
    def is_distance(self) -> bool:
        """Whether novelty is the distance of a lone aspect, which there is no need to rescale."""
        return len(self.aspects) == 1 and self.structures is None

    def novelty(self, seen: Seen, among: Collection[str]) -> np.ndarray:
        """By those of these aspects that each case has, while the others count as usual. NaN for none."""
        novelty = np.full(len(seen.table), np.nan)
        levels = self.levels(seen, among).max(axis=(0, 2), initial=0)
        for names, rows in seen.subsets(among):
            novelty[rows] = self.of_aspects(seen.distances, names)[rows]
            if levels[rows].any():
                high, _ = high_novelty(self._of_reference(names)[self.has(names) & ~self._is_stray])
                novelty[rows] = lifted(novelty[rows], levels[rows], high, len(names))
        return novelty

    def levels(self, seen: Seen, among: Collection[str]) -> np.ndarray:
        """Those of the cases' structures, by these aspects. Without them or the shape it has no classes."""
        if self.structures is None or seen.structures is None or "shape" not in among:
            return np.zeros((0, len(seen.table), 0))
        variants = np.full(len(seen.table), "", object)
        for names, rows in seen.subsets(among):
            variants[rows] = variant_of(names)
        levels = self.structures.levels(seen.structures, variants)
        # Where the whole image is unusual, that is the news, and no structure fits it as it used to.
        for name in {"tone", "texture"} & set(self.aspects) & set(among):
            levels[list(ORDINARY).index("fit"), self.aspects[name].z(seen.distances[name]) > _ODD_IMAGE] = 0
        return levels

    def p_value(self, seen: Seen, among: Collection[str]) -> np.ndarray:
        return self.p_value_of(self.novelty(seen, among), seen, among)

    def p_value_of(self, novelty: np.ndarray, seen: Seen, among: Collection[str]) -> np.ndarray:
        """The same for a novelty by these aspects that is at hand."""
        p_value = np.full(len(seen.table), np.nan)
        for names, rows in seen.subsets(among):
            # By the map alone, whole counts have a proof that needs nothing of the distribution.
            p_value[rows] = self._p_values(novelty[rows], names, interpolated=names != ["map"])
        return p_value

    def unflagged(self, names: Collection[str], alpha: float) -> np.ndarray:
        """Which reference cases have these aspects, and would not be flagged on them as new cases."""
        has, size = self.has(names), len(self.held_out(names))
        p_values = self._p_values(self._lifted_reference(names)[has], names, interpolated=False)
        # Each case has counted itself twice.
        p_values -= self._is_counted[has] / (size + 1)
        unflagged = has.copy()
        unflagged[has] = np.maximum(p_values, 1 / (size + 1)) > alpha + 1e-12
        return unflagged

    def unflagged_each(self, among: Collection[str], alpha: float) -> np.ndarray:
        """The same with each reference case judged on those of these aspects that it has."""
        has, unflagged = np.array([self.has([name]) for name in among]).T, np.zeros_like(self._is_stray)
        for choice in np.unique(has[has.any(axis=1)], axis=0):
            unflagged |= (has == choice).all(axis=1) & self.unflagged(list(compress(among, choice)), alpha)
        return unflagged

    def _p_values(self, novelty: np.ndarray, names: Collection[str], *, interpolated: bool) -> np.ndarray:
        ordinary, strays = self.held_out(names, ~self._is_stray), self.held_out(names, self._is_stray)
        return p_values_beside_strays(novelty, ordinary, strays, interpolated=interpolated)

    def held_out(
        self, names: Collection[str], rows: np.ndarray | bool = True, *, for_drift: bool = False
    ) -> np.ndarray:
        """The sorted novelty, by these aspects, of those of the reference's `rows` that have them all."""
        novelty = self._lifted_reference(names, for_drift=for_drift)
        return np.sort(novelty[rows & self.has(names) & self._is_counted])

    def _lifted_reference(self, names: Collection[str], *, for_drift: bool = False) -> np.ndarray:
        """Drift counts the cases in the tail, so one that is there already is not lifted to move the tail."""
        novelty, has = self._of_reference(names), self.has(names)
        if self.structures and "shape" in names:
            high, next_high = high_novelty(novelty[has & ~self._is_stray])
            levels = self.structures.calibrations[variant_of(names)].held_out
            if for_drift:
                levels = levels * (novelty < high)
            novelty = lifted(novelty, levels, np.where(novelty >= high, next_high, high), len(names))
        return novelty

    def of_aspects(self, distances: ByAspect, names: Collection[str]) -> np.ndarray:
        """Novelty before any structure lifts it."""
        if self.is_distance:
            return next(iter(distances.values()))
        return self._joined({name: self.aspects[name].z(distances[name]) for name in names})

    def _of_reference(self, names: Collection[str]) -> np.ndarray:
        if len(names) == 1:
            return self.of_aspects({name: self.aspects[name].reference_distance for name in names}, names)
        return self._joined({name: self.aspects[name].reference_z(~self._is_stray) for name in names})

    def _joined(self, z: ByAspect) -> np.ndarray:
        return joined(z) + USUAL * (len(self.aspects) - len(z))

    def has(self, names: Collection[str]) -> np.ndarray:
        """Which reference cases have all these aspects."""
        return np.all([self.aspects[name].held_out > 0 for name in names], axis=0)

    @cached_property
    def _is_counted(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self._is_stray)), self.left_out)

    @cached_property
    def _is_stray(self) -> np.ndarray:
        return np.isin(np.arange(len(next(iter(self.aspects.values())).held_out)), self.strays)
