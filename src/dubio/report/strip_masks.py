"""Stores the masks of a strip's slices as runs, which the page outlines."""

from itertools import pairwise
from typing import Any

import numpy as np

from dubio.report import layers


def mask_runs(labels: np.ndarray, objects: np.ndarray | None, side: int) -> list[dict[str, Any]]:
    """Each mask of a stack, with its numbered objects, at no more than `side` pixels."""
    if (scale := side / max(labels.shape[1:])) < 1:
        rows, columns = np.ix_(*(layers.samples(length, scale) for length in labels.shape[1:]))
        labels, objects = labels[:, rows, columns], None if objects is None else objects[:, rows, columns]
    of_objects = [None] * len(labels) if objects is None else _runs(objects)
    return [
        {"shape": labels.shape[1:], "labels": runs, "objects": numbered}
        for runs, numbered in zip(_runs(labels), of_objects, strict=True)
    ]


def _runs(masks: np.ndarray) -> list[dict[str, list[int]]]:
    """For each mask, row after row, each run of equal pixels."""
    flat = masks.reshape(len(masks), -1)
    is_start = np.ones(flat.shape, bool)
    is_start[:, 1:] = flat[:, 1:] != flat[:, :-1]
    owners, places = np.divmod(np.flatnonzero(is_start), flat.shape[1])
    starts, values = places.tolist(), flat[owners, places].astype(np.int64).tolist()
    firsts = np.searchsorted(owners, range(len(masks) + 1)).tolist()
    return [{"starts": starts[first:stop], "values": values[first:stop]} for first, stop in pairwise(firsts)]
