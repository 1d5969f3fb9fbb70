"""Everything that a monitor learns from its reference."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dubio.errors import DubioWarning, InputError
from dubio.monitor.defaults import GATE, RATE, doubt_scores
from dubio.monitor.density import Density, Recipe, canonical_order
from dubio.monitor.groups import design_effect, group_numbers
from dubio.monitor.priority import Priority, fit_priority
from dubio.monitor.quality import Quality, fit_quality
from dubio.table.values import (
    Settings,
    case_names,
    choose_scores,
    is_ok,
    listed,
    read_dice,
    read_scores,
    read_settings,
    why_unusable,
)

FEWEST_CASES = 10
RANGE = {"min": 0.0, "low": 0.05, "median": 0.5, "high": 0.95, "max": 1.0}


@dataclass(frozen=True)
class State:
    """Its fields, and those of its parts, are the fields of the monitor's file."""

    method: str
    scaling: str
    scores: list[str]
    settings: Settings
    #: One row a score, one column for each of RANGE.
    ranges: np.ndarray
    density: Density
    #: The reference's held-out novelty, sorted.
    held_out: np.ndarray
    groups: int
    design_effect: float
    priority: Priority | None
    quality: Quality | None


def learn(frame: pd.DataFrame, recipe: Recipe, scores: Any, groups: Any) -> State:
    """Fit every part of a monitor on the valid rows of a reference."""
    _require_enough(int(is_ok(frame).sum()), len(frame))
    names = choose_scores(frame, scores)
    values, usable = read_scores(frame, names)
    if len(gaps := np.flatnonzero(is_ok(frame) & ~usable)):
        cause = f"{case_names(frame)[gaps[0]]} has {why_unusable(frame, names, values, gaps[:1])[0]}"
        remedy = "To keep such cases, name only complete columns in --scores."
        _require_enough(int(usable.sum()), len(frame), f" {cause}. {remedy}")
        message = f"{len(gaps)} of the reference's cases are left out: {cause}. {remedy}"
        warnings.warn(message, DubioWarning, stacklevel=3)
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(case_names(frame)[rows], kind="stable")]
    rows = rows[canonical_order(values[rows])]
    values, settings = values[rows], read_settings(frame, rows)
    if mixed := [f"{name} {listed(found)}" for name, found in settings.items() if len(found) > 1]:
        raise InputError(
            f"The reference mixes scores that were made in different ways: {'; '.join(mixed)}. "
            "Fit one monitor for each kind."
        )
    numbers = group_numbers(frame, groups, rows)
    density = recipe.fit(values, names)
    held_out = recipe.held_out(density, values, names, numbers)
    doubt = doubt_scores(names) if recipe.method == "default" else []
    return State(
        recipe.method,
        recipe.scaling,
        names,
        settings,
        np.quantile(values, list(RANGE.values()), axis=0).T,
        density,
        np.sort(held_out),
        int(numbers.max()) + 1,
        design_effect(held_out, numbers),
        fit_priority(values, doubt, held_out, GATE, RATE) if doubt else None,
        _learn_quality(values, read_dice(frame)[rows], numbers, recipe.seed),
    )


def _require_enough(valid: int, total: int, cause: str = "") -> None:
    if valid < FEWEST_CASES:
        count = f"{valid} cases" if valid == total else f"{valid} valid cases out of {total}"
        raise InputError(
            f"The reference has {count}, and a monitor needs at least {FEWEST_CASES} "
            f"(19 to flag at alpha 0.05).{cause or ' Add more cases that are known to be ordinary.'}"
        )


def _learn_quality(values: np.ndarray, dice: np.ndarray, groups: np.ndarray, seed: int) -> Quality | None:
    known = ~np.isnan(dice)
    numbers = pd.factorize(groups[known])[0]
    if known.sum() >= FEWEST_CASES and numbers.max() > 0:
        return fit_quality(values[known], dice[known], numbers, np.random.default_rng(seed))
    if known.any():
        warnings.warn(
            f"Only {known.sum()} reference cases have truth, so Dice will not be estimated. "
            f"That takes {FEWEST_CASES} cases, from more than one group.",
            DubioWarning,
            stacklevel=4,
        )
    return None
