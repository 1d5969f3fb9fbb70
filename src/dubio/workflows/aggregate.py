"""Scores and decompositions of one map in memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dubio.errors import InputError
from dubio.maps.devices import like, on_host, stays_on_device
from dubio.maps.values import unit_map
from dubio.progress import log
from dubio.scores.compute import score_bands
from dubio.scores.cpu.windows import window_mass
from dubio.scores.grid import grid_of
from dubio.scores.statistics import WEIGHTS
from dubio.table.selection import Selection, select


def _as_array(values: ArrayLike) -> np.ndarray:
    array = np.asarray(on_host(values))
    if array.dtype.kind == "u" and array.itemsize <= 2:
        log.info(f"The {array.dtype.name} map is divided by {np.iinfo(array.dtype).max}.")
    return array


def aggregate(
    values: Any,
    scores: Selection = "paper",
    *,
    labels: ArrayLike | None = None,
    background: int | None = 0,
    ignore: int | None = None,
    spacing: Sequence[float] | None = None,
) -> dict[str, float]:
    """Reduce an uncertainty map to named scores.

    Args:
        values: A 2-D or 3-D map in [0, 1]. uint8 and uint16 are divided by 255 and 65535. A tensor is
            scored on its own device.
        scores: Presets ("paper", "intensity", "spatial"), score names such as "plm_32", and your own named
            functions of (values, labels), in a list; or a dict from name to function.
        labels: The predicted mask. Without it, presets leave out the scores that need one.
        background: The class that is not foreground, or None.
        ignore: Pixels with this label are left out.
        spacing: The size of a voxel along each axis. Thick slices get in-plane windows and patches.

    >>> aggregate([[0.0, 0.5], [0.5, 1.0]], ["avg", "ica"], labels=[[0, 0], [1, 1]])
    {'avg': 0.5, 'ica': 0.75}
    """
    if ignore is not None and labels is None:
        raise InputError(f"ignore={ignore} names a label, and there is no mask. Pass labels= as well.")
    chosen = select(scores, labels=labels is not None)
    if stays_on_device(values):
        from dubio.scores.tensors.compute import labels_beside, score_maps

        mask = None if labels is None else labels_beside(values, labels)[None]
        batch = score_maps(values[None], mask, chosen, background=background, ignore=ignore, spacing=spacing)
        return batch[0].values
    band = _as_array(values), None if labels is None else np.asarray(on_host(labels))
    scored = score_bands(
        lambda: [band], band[0].shape, chosen, background=background, ignore=ignore, spacing=spacing
    )
    return scored.values


def decompose(values: Any, weight: str) -> tuple[Any, Any]:
    """Split a map u into u·w and u·(1 − w), where w comes from each pixel's 3×3 or 3×3×3 window.

    `weight` is "mor" (clusters), "eds" (edges), "ent" (varied neighbourhoods) or "gea" (smooth ones).
    The score of the same name is the first part's share of the total.
    """
    if not isinstance(weight, str) or weight not in WEIGHTS:
        raise InputError(f"There is no weight {weight!r}. Choose one of: {', '.join(WEIGHTS)}.")
    if stays_on_device(values):
        from dubio.scores.tensors import compute

        return compute.decompose(values, weight)
    array = _as_array(values)
    whole = unit_map(array).reshape(grid_of(array.shape, None).shape)
    weights = np.empty_like(whole)
    window_mass(whole, 0, len(whole), frozenset({weight}), False, weights)
    high = whole * np.minimum(weights, 1)
    return like(values, high.reshape(array.shape)), like(values, (whole - high).reshape(array.shape))
