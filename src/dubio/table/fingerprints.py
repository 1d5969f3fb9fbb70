"""Tells a prediction from another of the same name, wherever its files have moved."""

import hashlib

import numpy as np
import pandas as pd

from dubio.table.evidence import feature_of
from dubio.table.score_columns import number_columns
from dubio.table.values import numbers_in

#: The features that tell one mask from another.
_TELLING = ("classes", "size", "place_z", "place_y", "place_x")


def fingerprints(table: pd.DataFrame) -> list[str]:
    """For each case, digests of what it has of a mask (after an m) and a mean uncertainty (after a u)."""
    means = [[] if np.isnan(mean) else [f"{mean:.5g}"] for mean in numbers_in(table, ["avg"])[:, 0]]
    return [
        " ".join(letter + digest(figures)[:8] for letter, figures in (("m", mask), ("u", mean)) if figures)
        for mask, mean in zip(mask_figures(table), means, strict=True)
    ]


def agree(one: str, other: str) -> bool | None:
    """Whether they share a digest, since a reading option may change the other. None if they cannot tell."""
    ours, theirs = set(one.split()), set(other.split())
    return bool(ours & theirs) if {each[0] for each in ours} & {each[0] for each in theirs} else None


def mask_figures(table: pd.DataFrame) -> list[list[float]]:
    """The other cases decide which columns there are, and in what order, so neither counts."""
    features = {name: feature_of(name) for name in number_columns(table)}
    columns = [
        name for name, each in features.items() if each and each.aspect == "shape" and each.name in _TELLING
    ]
    return [np.sort(row[~np.isnan(row)]).round(5).tolist() for row in numbers_in(table, columns)]


def digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=7).hexdigest()
