"""Fits a monitor on a reference's score table."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import listed, message, option
from dubio.monitor.defaults import GATE, RATE, doubt_scores
from dubio.monitor.density import DensityFitter, canonical_order
from dubio.monitor.fitted import FittedMonitor
from dubio.monitor.groups import design_effect, group_numbers
from dubio.monitor.priority import fit_priority
from dubio.monitor.quality import Quality, fit_quality
from dubio.table.columns import EPISTEMIC_PREFIX, RANGE
from dubio.table.score_columns import columns_to_monitor
from dubio.table.selection import Selection
from dubio.table.settings import Settings, read_settings
from dubio.table.values import case_names, is_ok, read_dice, read_scores, why_unusable

FEWEST_CASES = 10


@dataclass(frozen=True)
class _Reference:
    """The usable cases, in an order that does not depend on that of the table's rows."""

    scores: list[str]
    values: np.ndarray
    settings: Settings
    groups: np.ndarray
    #: NaN for cases without truth.
    dice: np.ndarray


def fit_monitor(
    table: pd.DataFrame, fitter: DensityFitter, scores: Selection, groups: pd.Series | None
) -> FittedMonitor:
    """Fit on the table's usable rows. `groups` has a label for each row; by default its column `group`."""
    reference = _read_reference(table, scores, groups)
    monitor = _fit(reference, fitter)
    known = np.count_nonzero(~np.isnan(reference.dice))
    if known and monitor.quality is None:
        warn(
            f"Only {known} reference cases have truth, so Dice will not be estimated. "
            f"That takes {FEWEST_CASES} cases, from more than one group."
        )
    plain = [place for place, name in enumerate(reference.scores) if not name.startswith(EPISTEMIC_PREFIX)]
    is_sampled = reference.settings.get("samples", ["1"]) != ["1"]
    if is_sampled and 0 < len(plain) < len(reference.scores):
        fewer = replace(
            reference, scores=[reference.scores[place] for place in plain], values=reference.values[:, plain]
        )
        return replace(monitor, without_epistemic=_fit(fewer, fitter))
    return monitor


def _read_reference(table: pd.DataFrame, scores: Selection, groups: pd.Series | None) -> _Reference:
    _require_enough(int(is_ok(table).sum()), len(table), "Add more cases that are known to be ordinary.")
    names = columns_to_monitor(table, scores)
    values, usable = read_scores(table, names)
    if len(gaps := np.flatnonzero(is_ok(table) & ~usable)):
        explanation = message(
            f"{case_names(table)[gaps[0]]} has {why_unusable(table, names, values, gaps[:1])[0]}. ",
            "To keep such cases, name only complete columns in ",
            option("scores"),
            ".",
        )
        _require_enough(int(usable.sum()), len(table), explanation)
        warn(f"{len(gaps)} of the reference's cases are left out: ", explanation)
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(case_names(table)[rows], kind="stable")]
    rows = rows[canonical_order(values[rows])]
    settings = read_settings(table, rows)
    if mixed := [f"{name} {listed(found)}" for name, found in settings.items() if len(found) > 1]:
        raise InputError(
            f"The reference mixes scores that were made in different ways: {'; '.join(mixed)}. "
            "Fit one monitor for each kind."
        )
    return _Reference(
        names, values[rows], settings, group_numbers(table, groups, rows), read_dice(table)[rows]
    )


def _require_enough(valid: int, total: int, remedy: object) -> None:
    if valid < FEWEST_CASES:
        count = f"{valid} cases" if valid == total else f"{valid} valid cases out of {total}"
        raise InputError(
            f"The reference has {count}, and a monitor needs at least {FEWEST_CASES} "
            "(19 to flag at alpha 0.05). ",
            remedy,
        )


def _fit(reference: _Reference, fitter: DensityFitter) -> FittedMonitor:
    values, scores, groups = reference.values, reference.scores, reference.groups
    density = fitter.fit(values, scores)
    held_out = fitter.held_out(density, values, scores, groups)
    doubt = doubt_scores(scores) if fitter.method == "default" else []
    return FittedMonitor(
        method=fitter.method,
        scaling=fitter.scaling,
        scores=scores,
        settings=reference.settings,
        ranges=np.quantile(values, list(RANGE.values()), axis=0).T,
        density=density,
        held_out=np.sort(held_out),
        groups=int(groups.max()) + 1,
        design_effect=design_effect(held_out, groups),
        priority=fit_priority(values, doubt, held_out, GATE, RATE) if doubt else None,
        quality=_fit_quality(reference, fitter.seed),
    )


def _fit_quality(reference: _Reference, seed: int) -> Quality | None:
    """The estimate of Dice, if enough cases from more than one group have truth."""
    known = ~np.isnan(reference.dice)
    groups = pd.factorize(reference.groups[known])[0]
    if known.sum() < FEWEST_CASES or groups.max() == 0:
        return None
    return fit_quality(reference.values[known], reference.dice[known], groups, np.random.default_rng(seed))
