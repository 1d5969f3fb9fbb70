"""Tells a prediction from another of the same name, wherever its files have moved."""

import hashlib

import numpy as np
import pandas as pd

from dubio.table.classifier import is_classifier_table, predictions_of, probabilities_of
from dubio.table.evidence import feature_of
from dubio.table.score_columns import number_columns
from dubio.table.values import numbers_in

#: The features that tell one mask from another.
_TELLING = ("classes", "size", "place_z", "place_y", "place_x")
_EMPTY = "m0"


def fingerprints(table: pd.DataFrame) -> list[str]:
    """For each case, digests of what it has of a mask (after an m) and a mean uncertainty (after a u).

    A classifier's class and its confidence take the place of a mask. Renaming the classes changes neither.
    """
    if is_classifier_table(table):
        pairs = zip(
            predictions_of(table).tolist(), probabilities_of(table).max(axis=1, initial=0), strict=True
        )
        return [f"m{digest(f'{place} {top:.4f}')[:8]}" if place >= 0 else "" for place, top in pairs]
    found = []
    for mask, (mean,) in zip(mask_figures(table), numbers_in(table, ["avg"]), strict=True):
        of_mask = [f"m{digest(mask)[:8]}" if any(mask) else _EMPTY] if mask else []
        of_map = [] if np.isnan(mean) else [f"u{digest(format(mean, '.5g'))[:8]}"]
        found.append(" ".join(of_mask + of_map))
    return found


def agree(one: str, other: str) -> bool:
    """False only if they tell two predictions apart. Masks decide, unless unknown or both empty."""
    ours, theirs = ({part[0]: part for part in each.split()} for each in (one, other))
    for letter in "mu":
        if letter in ours and letter in theirs and {ours[letter], theirs[letter]} != {_EMPTY}:
            return ours[letter] == theirs[letter]
    return True


def mask_figures(table: pd.DataFrame) -> list[list[float]]:
    """The other cases decide which columns there are, and in what order, so neither counts."""
    features = {name: feature_of(name) for name in number_columns(table)}
    columns = [
        name for name, each in features.items() if each and each.aspect == "shape" and each.name in _TELLING
    ]
    return [np.sort(row[~np.isnan(row)]).round(5).tolist() for row in numbers_in(table, columns)]


def digest(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=7).hexdigest()
