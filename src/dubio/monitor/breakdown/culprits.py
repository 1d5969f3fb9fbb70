"""Which of the drifted subsets to name, so that one fault is not told again for each subset that it touches.

A site and a day are the parents of that site on that day.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from dubio.monitor.breakdown.many_tests import excess_p_value
from dubio.monitor.breakdown.subsets import Key, Subset
from dubio.monitor.drift import LEVEL

#: Whether some rows show drift, or None if they are too few to tell.
ShowsDrift = Callable[[np.ndarray], bool | None]


def culprits(subsets: dict[Key, Subset], rows: dict[Key, np.ndarray], shows_drift: ShowsDrift) -> list[Key]:
    """The worst first: by their share of flagged and invalid cases, and then by p-value."""
    drifted = [key for key, subset in subsets.items() if subset.drifted]
    drifted.sort(key=lambda key: (-_troubled(subsets[key]) / len(rows[key]), subsets[key].p_value))
    pairs = [key for key in drifted if len(key) == 2]
    children: dict[Key, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for pair in pairs:
        for part, (column, value) in (pair, pair[::-1]):
            if value or len(rows[pair]) < len(rows[(part,)]):  # an empty cell that all have explains nothing
                children[(part,)][column].append(rows[pair])
    parents = [
        key
        for key in drifted
        if len(key) == 1
        and not any(_explain(each, rows[key], shows_drift) for each in children[key].values())
    ]

    named: set[Key] = set()
    is_told = np.zeros(1 + max(each.max() for each in rows.values()), bool)
    for key in parents + pairs:
        untold = rows[key][~is_told[rows[key]]]
        if named_parents := [(part,) for part in key if (part,) in named]:
            is_news = all(_is_worse(subsets[key], subsets[parent], len(subsets)) for parent in named_parents)
        else:
            is_news = len(untold) == len(rows[key]) or bool(shows_drift(untold))
        if is_news:
            named.add(key)
            is_told[rows[key]] = True
    return [key for key in drifted if key in named]


def _explain(children: list[np.ndarray], parent: np.ndarray, shows_drift: ShowsDrift) -> bool:
    """Whether the parent is clear without these. If too little is left to tell, one child explains it."""
    rest = shows_drift(np.setdiff1d(parent, np.concatenate(children), assume_unique=True))
    return len(children) == 1 if rest is None else not rest


def _is_worse(child: Subset, parent: Subset, number: int) -> bool:
    """Whether it clearly stands out from the rest of its parent, as one of so many subsets."""
    size, total = child.cases + child.invalid, parent.cases + parent.invalid
    return excess_p_value(_troubled(child), size, _troubled(parent), total) * number <= LEVEL


def _troubled(subset: Subset) -> int:
    return subset.flagged + subset.invalid
