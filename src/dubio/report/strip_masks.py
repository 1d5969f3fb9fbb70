"""Stores the masks of a strip's slices as runs, which the page outlines."""

from typing import Any

import numpy as np

from dubio.report import layers


def mask_runs(labels: np.ndarray | None, objects: np.ndarray | None, side: int) -> dict[str, Any] | None:
    """A mask and its numbered objects, at no more than `side` pixels."""
    if labels is None:
        return None
    if (scale := side / max(labels.shape)) < 1:
        kept = np.ix_(*(layers.samples(length, scale) for length in labels.shape))
        labels, objects = labels[kept], None if objects is None else objects[kept]
    return {
        "shape": labels.shape,
        "labels": _runs(labels),
        "objects": None if objects is None else _runs(objects),
    }


def _runs(mask: np.ndarray) -> dict[str, list[int]]:
    """Row after row, each run of equal pixels."""
    flat = mask.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    return {"starts": starts.tolist(), "values": flat[starts].astype(np.int64).tolist()}
