"""Whether a score keeps rising as a shift grows."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np

from dubio.errors import InputError
from dubio.evaluation.splits import Cases
from dubio.progress import log


def rising_shares(
    levels: Sequence[Cases], judged: Sequence[Mapping[str, np.ndarray]]
) -> Iterator[dict[str, Any]]:
    """For each method, the share of steps from one level to the next, case by case, at which it rises."""
    for level in levels:
        if len(set(level.cases)) < len(level.cases):
            raise InputError(f"{level.name}: names a case twice. A level holds each case once.")
    common = reduce(np.intersect1d, (level.cases for level in levels))
    if not len(common):
        raise InputError(
            f"{levels[0].name}: no case is in every level. A gradual shift follows the same images, so give "
            "each the same case name at every level."
        )
    if len(common) < max(len(level.cases) for level in levels):
        log.info(f"{levels[0].name}: following only the {len(common)} cases that are in every level.")
    rows = [np.searchsorted(level.cases, common) for level in levels]
    for method in judged[0]:
        steps = np.diff([values[method][each] for values, each in zip(judged, rows, strict=True)], axis=0)
        yield {"method": method, "rising": (steps > 0).mean(), "cases": len(common), "levels": len(levels)}
