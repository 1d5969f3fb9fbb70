"""Finds islands in a reference: far cases that are much nearer to each other than to any of the rest.

A clean reference has far cases too, often farther than a stray. But each of those is odd in its own way,
while strays from one source are alike.
"""

import numpy as np

from dubio.monitor import defaults
from dubio.monitor.aspects import ByAspect, fit_features
from dubio.monitor.parts import Part, Parts


def find_islands(
    parts: Parts, held_back: np.ndarray, z: ByAspect, sampled: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """Which of the cases that are held back lie on an island. Only the `sampled` serve as neighbours."""
    found = np.zeros(len(groups), bool)
    if len(groups) < defaults.FEWEST_FOR_ISLANDS:
        return found
    for name in set(parts) & set(defaults.ISLAND_ASPECTS):
        far, mainland = held_back & (z[name] > defaults.ISLAND_Z), parts[name].has & sampled & ~held_back
        if (far & sampled).sum() > 1 and mainland.any():
            found[far] |= _on_islands(
                name, parts[name].of(far), parts[name].of(mainland), sampled[far], groups[far]
            )
    return found


def _on_islands(name: str, far: Part, mainland: Part, sampled: np.ndarray, groups: np.ndarray) -> np.ndarray:
    model = fit_features(name, mainland.values)
    if model.typical.sum() < defaults.FEWEST_DIMENSIONS:  # that sum is the effective number of dimensions
        return np.zeros(len(groups), bool)
    to_mainland = model.gaps(far.values, mainland.values).min(axis=1)
    to_far = model.gaps(far.values, far.values[sampled])
    # In any reference, cases of one group are alike, and blank ones are equal.
    is_no_sign = (groups[:, None] == groups[sampled]) | (to_far == 0)
    to_kin = np.where(is_no_sign, np.inf, to_far).min(axis=1)
    core = to_mainland > defaults.ISLAND_GAP * to_kin
    to_core = to_far[:, core[sampled]].min(axis=1, initial=np.inf)
    return core | (to_mainland > defaults.SHORE_GAP * to_core)
