"""Learns each class from a reference, and how odd the structures of its held-out cases are."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from dubio.monitor import defaults
from dubio.monitor.groups import deal_folds
from dubio.monitor.signoff.outcomes import structure_outcomes
from dubio.monitor.structures.checks import MISSING, ORDINARY, RATES
from dubio.monitor.structures.measured import Measured, read_measured
from dubio.monitor.structures.model import SIGNS, VARIANTS, Calibration, Judged, StructureModel, beyond
from dubio.monitor.structures.quality import fit_structure_quality
from dubio.monitor.structures.usual import fit_usual
from dubio.table.class_names import names_in
from dubio.table.structure_rows import dice_of_structures, keys_in

_FOLDS = 10
#: What is usual is learnt from at most so many cases.
_MOST_FITTED = 500


def fit_structures(
    table: pd.DataFrame,
    aspects: Collection[str],
    ordinary: np.ndarray,
    groups: np.ndarray,
    seed: int,
    odd_share: float,
) -> StructureModel | None:
    """None unless the `ordinary` cases of more than one group have structures.

    In each check, the oddest `odd_share` of them have no part in the gate.
    """
    keys = keys_in(table[ordinary])
    measured = read_measured(table, keys, aspects)
    ordinary = ordinary & measured.has
    rng = np.random.default_rng(seed)
    folds = deal_folds(groups, _FOLDS, rng)
    fitted = np.isin(np.arange(len(table)), rng.permutation(np.flatnonzero(ordinary))[:_MOST_FITTED])
    if len(set(folds[fitted & measured.present.any(axis=1)])) < 2:
        return None

    highest = np.zeros((len(VARIANTS), len(ORDINARY), len(table)))
    signs = np.zeros((*measured.present.shape, SIGNS))
    for fold in np.unique(folds):
        held_out = _judged(measured, fitted & (folds != fold), folds == fold)
        highest[..., folds == fold] = [held_out.as_in(variant).max(axis=2) for variant in VARIANTS]
        signs[folds == fold] = held_out.signs_of_error()
    judged = _judged(measured, fitted, fitted)
    is_like_most = judged.usual.is_comparable(measured)
    dice = dice_of_structures(table, keys)
    taught = np.where((ordinary & is_like_most)[:, None], dice, np.nan)
    quality, losses = fit_structure_quality(signs, measured.present, taught, folds, seed)
    outcomes = None
    if quality and len(keys) > 1:  # a lone class is signed off with its case
        # A bad structure must also count against a new one that is just like it.
        signs_as_new = Judged(judged.usual, judged.usual.compare(measured)).signs_of_error()
        losses = np.minimum(losses, quality.losses(signs_as_new, measured.present))
        outcomes = structure_outcomes(is_like_most, groups, measured.present, losses, dice, seed)
    return StructureModel(
        keys=keys,
        names={key: name for key, name in names_in(table).items() if isinstance(name, str)},
        usual=judged.usual,
        calibrations={
            variant: _calibration(values, ordinary, odd_share)
            for variant, values in zip(VARIANTS, highest, strict=True)
        },
        oddness_weight=_oddness_weight(judged),
        quality=quality,
        outcomes=outcomes,
    )


def _judged(measured: Measured, fitted: np.ndarray, rows: np.ndarray) -> Judged:
    usual = fit_usual(measured.of(fitted))
    return Judged(usual, usual.compare(measured.of(rows)))


def _calibration(highest: np.ndarray, ordinary: np.ndarray, odd_share: float) -> Calibration:
    """From each case's highest value in each check, so that a hundred classes raise no more alarms than one.

    A reference case that is among the oddest has no part in its own gate, since a new case has none.
    """
    falling = -np.sort(-highest[:, ordinary], axis=1)
    least = np.array(list(ORDINARY.values()))
    ranks = np.full(len(least), int(odd_share * (ordinary.sum() + 1)))
    rare = int(defaults.RARE_LOSSES * (ordinary.sum() + 1))
    if falling[MISSING, rare + 1] <= least[MISSING]:
        ranks[MISSING] = rare
    top = np.take_along_axis(falling, ranks[:, None] + [0, 1], axis=1).T
    # The longer a check's tail is, the farther an ordinary case will pass the reference's oddest.
    tail = np.maximum(top / np.maximum(falling[:, ordinary.sum() // 4], 0.6 * least), 1)
    tail[:, np.isin(list(ORDINARY), RATES)] = 1
    gates, without_one = np.maximum(defaults.ODD_MARGIN * top * tail**defaults.ODD_TAIL, least)
    is_among_oddest = ordinary & (highest >= top[0, :, None])
    own_gates = np.where(is_among_oddest, without_one[:, None], gates[:, None])
    levels = beyond(highest, own_gates).max(axis=0)
    # Held out, an unseen event is judged by fewer cases and looks less rare. A new case must not win by that.
    return Calibration(gates, levels + (levels > 0) * defaults.HELD_OUT_ALLOWANCE / (ordinary.sum() + 1))


def _oddness_weight(judged: Judged) -> float:
    """Where the odd structures are the doubted ones, oddness shows errors. Elsewhere it is mostly anatomy."""
    known = ~np.isnan(judged.measured.doubt)
    oddness, doubt = judged.oddness()[known], judged.compared.z["doubt"][known]
    if known.sum() < 3 or not oddness.std() or not doubt.std():
        return 0.0
    correlation = np.corrcoef(oddness, doubt)[0, 1] - 2 / math.sqrt(known.sum())
    return float(max(correlation, 0) ** 4)
