"""Splits a case's novelty among the columns that a monitor reads.

With one aspect other than shape, the shares are exact Shapley values. Otherwise each aspect's part is split
in proportion to the Shapley values of its distance, and what an odd structure adds goes to its
`shape.present`.
"""

import numpy as np

from dubio.monitor.yardstick import Seen, Yardstick


def shares_of_novelty(yardstick: Yardstick, seen: Seen) -> np.ndarray:
    """A row for each case, with each aspect's columns in turn. It sums to the novelty less the baseline."""
    shares = {}
    for name, aspect in yardstick.aspects.items():
        part, split = seen.parts[name], aspect.model.shapley if yardstick.is_distance else aspect.shares
        shares[name] = np.zeros(part.values.shape)
        shares[name][part.has] = split(part.values[part.has])
    if seen.structures:
        # What an odd structure adds goes to the column that says whether its class is present.
        lift = yardstick.novelty(seen, yardstick.aspects) - yardstick.of_aspects(
            seen.distances, yardstick.aspects
        )
        oddest = yardstick.levels(seen, yardstick.aspects).max(axis=0).argmax(axis=1)
        places = {column: place for place, column in enumerate(yardstick.aspects["shape"].scores)}
        for case in np.flatnonzero(lift > 1e-9):
            column = f"shape.present.{seen.structures.measured.keys[oddest[case]]}"
            shares["shape"][case, places.get(column, places["shape.classes"])] += lift[case]
    return np.hstack(list(shares.values()))
