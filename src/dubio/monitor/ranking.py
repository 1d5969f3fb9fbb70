"""The order of review when there is no reference: against the bulk of the batch itself, or by doubt alone."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from dubio.monitor.aspects import joined
from dubio.monitor.defaults import doubt_scores
from dubio.monitor.density import DensityFitter
from dubio.monitor.fitting import fit_joint
from dubio.monitor.flags import Checked
from dubio.monitor.orientation import turned, usual_axes
from dubio.monitor.parts import Part, Parts, by_aspect, empty_predictions, read_parts, rows_of
from dubio.monitor.reference import Reference, common_aspects, in_canonical_order
from dubio.monitor.strays import Apart, find_outside_bulk
from dubio.monitor.structures.findings import Findings, by_doubt
from dubio.table.columns import subject
from dubio.table.evidence import feature_of
from dubio.table.score_columns import columns_to_monitor
from dubio.table.settings import is_from_votes, read_settings
from dubio.table.values import case_names

#: A smaller batch has no bulk to speak of.
FEWEST_FOR_BULK = 20
#: The bulk is learnt from at most about so many cases.
_MOST_FITTED = 5000
#: Novelty adds to priority above this quantile of the bulk's.
_BULK = 0.95
#: Above this share of a batch, empty predictions belong to its bulk.
_USUAL_EMPTY = 0.1
#: So much of the bulk may have one kind of fault in a structure, without setting the gate that is to find it.
_FAULTY = 0.1


def rank_without_reference(table: pd.DataFrame, kinds: Sequence[str] | None = None, seed: int = 0) -> Checked:
    """Tables like `Monitor.check`'s that have no p-values and flag nothing.

    The cases have a novelty if they were held against each other, and none if they were too few for that.
    """
    given, table = table, turned(table, usual_axes(table))
    parts, causes = read_parts(table, by_aspect(columns_to_monitor(table, None, kinds)))
    rows = in_canonical_order(table, parts, causes == "")
    usable, parts = table.iloc[rows], rows_of(parts, rows)
    common = {name: parts[name] for name in common_aspects(parts)}
    settings = read_settings(table, rows)

    priority, novelty = np.full((2, len(table)), np.nan)
    findings = None
    is_uniform = all(len(found) == 1 for found in settings.values())
    if is_uniform and all(part.has.sum() >= FEWEST_FOR_BULK for part in common.values()):
        batch = Reference(
            usable.drop(columns="dice", errors="ignore"), rows, common, settings, np.arange(len(rows))
        )
        priority[rows], novelty[rows], causes[rows], findings = _against_the_bulk(batch, seed)
    else:
        priority[rows], causes[rows] = _by_doubt(parts, empty_predictions(usable), is_from_votes(settings))
    columns = {"case": case_names(table), "priority": priority, "novelty": novelty, "p_value": np.nan}
    cases = pd.DataFrame(columns | {"flagged": False, "reason": causes}, index=table.index)
    if findings is None:
        return Checked(cases, partial(by_doubt, given))
    worst, none = np.full(len(table), "", object), np.zeros(len(rows), bool)
    worst[rows] = findings.worst
    return Checked(
        cases.assign(worst_structure=worst), partial(findings.rows, given.iloc[rows], none, none, 0)
    )


def _against_the_bulk(
    batch: Reference, seed: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, Findings | None]:
    """Each case's priority, novelty and reason, by a monitor that it had no part in."""
    empty = empty_predictions(batch.table)
    outside = find_outside_bulk(batch.parts, empty & (empty.mean() > _USUAL_EMPTY), seed)
    outside |= np.random.default_rng(seed).permutation(len(outside)) >= _MOST_FITTED
    apart = Apart(outside, outside, outside, outside)
    monitor = fit_joint(batch, apart, DensityFitter(seed=seed), odd_share=_FAULTY)
    distances = {name: aspect.reference_distance for name, aspect in monitor.aspects.items()}
    z = {name: aspect.z(distances[name]) for name, aspect in monitor.aspects.items()}
    novelty = joined(z)
    # With no flags, only the order can show that a case is unusual.
    beyond = np.maximum(novelty - np.quantile(novelty[~outside], _BULK), 0)
    seen = monitor.seen(batch.table, batch.parts, distances)
    priority, why, findings = monitor.ranked(seen, beyond > 0, "the rest of the batch", beyond)
    return priority, novelty, why, findings


def _by_doubt(parts: Parts, empty: np.ndarray, from_votes: bool) -> tuple[np.ndarray, np.ndarray]:
    """Scores are taken as they are, so a case's priority does not depend on the others."""
    priority, why = (
        np.zeros(len(empty)),
        np.full(len(empty), "nothing to rank it by without a reference", object),
    )
    if shape := parts.get("shape"):
        priority[shape.has], why[shape.has] = _by_pieces(shape.of(shape.has))
    if part := parts.get("map"):
        names = doubt_scores(part.scores, from_votes=from_votes) or part.scores
        values = part.values[part.has]
        priority[part.has] = values[:, [part.scores.index(name) for name in names]].mean(axis=1)
        why[part.has] = [
            _on_doubt(dict(zip(part.scores, row, strict=True)), names) for row in values.tolist()
        ]
    why[empty] = "no foreground was predicted"
    return priority, why


def _by_pieces(shape: Part) -> tuple[np.ndarray, list[str]]:
    """A mask's only sign of doubt is that a class falls apart. From 0 for whole classes to 1 for none."""
    places = [
        at for at, feature in enumerate(map(feature_of, shape.scores)) if feature and feature.name == "pieces"
    ]
    pieces = np.exp(np.ma.masked_invalid(shape.values[:, places]).mean(axis=1).filled(np.inf))
    return 1 - 1 / pieces, [_on_pieces(count) for count in pieces]


def _on_pieces(count: float) -> str:
    if count >= 1.5:
        return f"a class is in about {count:.0f} pieces, counted by their size"
    return "a class has loose fragments" if count >= 1.05 else "each class is in one piece, or nearly"


def _on_doubt(scores: dict[str, float], names: list[str]) -> str:
    agreement = f"agree with a Dice of {1 - scores.get('pairwise_dice_loss', 0):.2f}"
    if names == ["pairwise_dice_loss"]:
        return f"the members {agreement}"
    if "soft_dice_loss" not in names:
        name = "bca" if "bca" in names else max(names, key=scores.__getitem__)
        return f"{subject(name)} is {scores[name]:.2g}"
    reason = f"the model expects a Dice of about {1 - scores['soft_dice_loss']:.2f}"
    return f"{reason}, and its samples {agreement}" if "pairwise_dice_loss" in scores else reason
