"""Where a class lies in a held case, and how much doubt each slice holds. Each takes one pass by slabs."""

from typing import NamedTuple

import numpy as np

from dubio.cases.held import FULL_DOUBT, HeldCase
from dubio.maps.blocks import Region, blocks, everything
from dubio.report.planes import bounds, foreground

_BLOCK_PIXELS = 2**22


class Profiles(NamedTuple):
    #: "uncertainty", or "area" where there is no map.
    of: str
    #: For each axis, the sum in each slice across it.
    sums: list[np.ndarray]


def mask_with(case: HeldCase, label: int | None) -> str | None:
    """The prediction if it has this label, or else the truth if that has."""
    return next((name for name in ("labels", "truth") if label in case.present.get(name, ())), None)


def slices_with(case: HeldCase, mask: str, label: int | None) -> list[np.ndarray]:
    """For each axis, whether each slice across it has the label in this mask."""
    found = [np.zeros(length, bool) for length in case.shape]
    if label not in case.present.get(mask, ()):
        return found
    for rows, labels in case.layers[mask].slabs():
        own = labels == label
        found[0][rows.start : rows.stop] = own.any(axis=tuple(range(1, own.ndim)))
        shadow = own.any(axis=0)
        found[1] |= shadow.any(axis=tuple(range(1, shadow.ndim)))
        found[-1] |= shadow.any(axis=tuple(range(shadow.ndim - 1)))
    return found


def box_of(slices: list[np.ndarray]) -> Region:
    """The smallest box around a label that these slices have."""
    return tuple(bounds(each)[0] for each in slices)


def missed_slices(case: HeldCase, label: int | None, predicted: list[np.ndarray]) -> list[list[int]]:
    """For each axis, the slices in which only the truth has the label."""
    true = slices_with(case, "truth", label)
    return [np.flatnonzero(has & ~found).tolist() for has, found in zip(true, predicted, strict=True)]


def profiles_of(case: HeldCase, label: int | None = None, box: Region | None = None) -> Profiles:
    """Of a volume, or of one label that lies within `box`."""
    sums = [np.zeros(length) for length in case.shape]
    for region in blocks(box or everything(case.shape), _BLOCK_PIXELS):
        weights = _weights(case, region, label)
        by_row = weights.sum(axis=2, dtype=np.uint32)
        sums[0][region[0]] += by_row.sum(axis=1)
        sums[1][region[1]] += by_row.sum(axis=0)
        sums[2][region[2]] += weights.sum(axis=1, dtype=np.uint32).sum(axis=0)
    if "uncertainty" in case.layers:
        return Profiles("uncertainty", [each / FULL_DOUBT for each in sums])
    return Profiles("area", sums)


def _weights(case: HeldCase, region: Region, label: int | None) -> np.ndarray:
    doubt = case.layers["uncertainty"].read(region) if "uncertainty" in case.layers else None
    if label is None:
        return foreground(case.layers["labels"].read(region), case.meaning) if doubt is None else doubt
    own = case.layers[mask_with(case, label) or "labels"].read(region) == label
    return own if doubt is None else doubt * own
