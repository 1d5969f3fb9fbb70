"""Fits a monitor on a reference's score table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import counted, option
from dubio.monitor import defaults
from dubio.monitor.aspects import fit_aspect, joined
from dubio.monitor.classifier.fitting import choice_for, fit_classifier
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.density import DensityFitter
from dubio.monitor.differences import circumstances_of
from dubio.monitor.groups import design_effect
from dubio.monitor.joint import JointMonitor, quality_inputs
from dubio.monitor.objects.model import ObjectMonitor, fit_objects
from dubio.monitor.orientation import turned, usual_axes
from dubio.monitor.parts import empty_predictions, perhaps_empty, rows_of
from dubio.monitor.priority import fit_priority
from dubio.monitor.quality import Quality, fit_quality
from dubio.monitor.reference import FEWEST_CASES, Reference, read_reference, require_enough
from dubio.monitor.signoff.outcomes import case_outcomes
from dubio.monitor.single import SingleMonitor
from dubio.monitor.strays import Apart, find_apart
from dubio.monitor.structures.fitting import fit_structures
from dubio.table.classifier import HEAD_SCORES, is_classifier_table
from dubio.table.columns import EPISTEMIC_PREFIX, RANGE
from dubio.table.evidence import feature_of
from dubio.table.score_columns import columns_to_monitor
from dubio.table.selection import Selection
from dubio.table.settings import is_from_votes
from dubio.table.values import case_names, is_ok, read_dice

FittedMonitor = JointMonitor | SingleMonitor | ClassifierMonitor
_MOST_NAMED = 10


def fit_monitor(
    table: pd.DataFrame,
    fitter: DensityFitter,
    scores: Selection,
    groups: pd.Series | None,
    kinds: Sequence[str] | None = None,
    objects: pd.DataFrame | None = None,
    rejected: np.ndarray | None = None,
) -> FittedMonitor:
    """Fit on the table's usable rows. `groups` has a label for each row; by default its column `group`.

    `objects` has a row for each object of those cases. `rejected` has each row's mark: 1, 0 or NaN.
    """
    require_enough(int(is_ok(table).sum()), len(table), "Add more cases that are known to be ordinary.")
    scores = list(scores) if isinstance(scores, Iterator) else scores
    if fitter.method == "default" and (choice := choice_for(table, scores, kinds)):
        if fitter.scaling != "standard":
            warn(
                option("scaling"), " has no effect: a classifier's monitor scales each score in its own way."
            )
        return fit_classifier(table, choice, groups, rejected, fitter.seed)[0]
    names = columns_to_monitor(table, scores, kinds)
    if fitter.method == "gmm":
        if scores is None and is_classifier_table(table):  # as in release 1.0, which knew only a head's
            names = [name for name in names if name in HEAD_SCORES] or names
        names = _of_the_map(names, kinds, needs_more=objects is not None or rejected is not None)
    reference = read_reference(turned(table, usual_axes(table)), names, groups)
    _refuse_one_group(reference)
    marks = None if rejected is None else rejected[reference.rows]
    monitor: JointMonitor | SingleMonitor
    if fitter.method == "gmm":
        monitor = _fit_single(reference, fitter)
    else:
        apart = find_apart(reference.parts, reference.groups, perhaps_empty(reference.table), fitter.seed)
        monitor = fit_joint(reference, apart, fitter, marks)
        monitor = replace(monitor, suspects=_suspects(monitor, reference, apart.suspect))
        _warn_of(monitor.suspects)
        if objects is not None:
            monitor = replace(monitor, objects=_fit_objects(objects, reference, ~apart.stray, fitter.seed))
    known = np.count_nonzero(~np.isnan(read_dice(reference.table)))
    if known and monitor.quality is None:
        warn(
            f"Only {known} reference cases have truth, so Dice will not be estimated. "
            f"That takes {FEWEST_CASES} cases, from more than one group."
        )

    of_map = reference.parts["map"].scores if "map" in reference.parts else []
    epistemic = [name for name in of_map if name.startswith(EPISTEMIC_PREFIX)]
    if reference.settings.get("samples", ["1"]) == ["1"] or len(epistemic) in (0, len(of_map)):
        return monitor
    fewer = reference.without(epistemic)
    if isinstance(monitor, SingleMonitor):
        return replace(monitor, without_epistemic=_fit_single(fewer, fitter))
    return replace(monitor, without_epistemic=fit_joint(fewer, apart, fitter, marks))


def _of_the_map(names: list[str], kinds: Sequence[str] | None, *, needs_more: bool) -> list[str]:
    of_map = [name for name in names if not feature_of(name)]
    if not of_map or set(kinds or ()) - {"map"} or needs_more:
        raise InputError(
            option("method", "gmm"),
            " is the aggregation paper's monitor, which reads a map's scores and no other evidence. "
            "Leave that option out.",
        )
    return of_map


def _refuse_one_group(reference: Reference) -> None:
    for name, part in reference.parts.items():
        if len(set(reference.groups[part.has])) < 2:
            raise InputError(
                f"The reference cases with {name} evidence are all of one group, so none can be held out. "
                "Give it for the others too, or leave it out of ",
                option("evidence"),
                ".",
            )


def _fit_single(reference: Reference, fitter: DensityFitter) -> SingleMonitor:
    part, groups = reference.parts["map"], reference.groups
    density = fitter.fit(part.values, part.scores)
    held_out = fitter.held_out(density, part.values, part.scores, groups)
    return SingleMonitor(
        method=fitter.method,
        scaling=fitter.scaling,
        scores=part.scores,
        settings=reference.settings,
        ranges=_ranges(part.values),
        density=density,
        held_out=np.sort(held_out),
        groups=int(groups.max()) + 1,
        design_effect=design_effect(held_out, groups),
        priority=None,
        quality=_fit_quality(reference, part.values, part.has, fitter.seed),
    )


def fit_joint(
    reference: Reference,
    apart: Apart,
    fitter: DensityFitter,
    rejected: np.ndarray | None = None,
    *,
    odd_share: float = defaults.ODD_SHARE,
) -> JointMonitor:
    """The default monitor. It learns nothing from the strays, and keeps only how far they are."""
    groups, ordinary = reference.groups, ~apart.stray
    aspects = {
        name: fit_aspect(name, part, apart.far, apart.stray, groups, fitter)
        for name, part in reference.parts.items()
    }
    distances = {name: aspect.reference_distance for name, aspect in aspects.items()}
    z = {name: aspect.z(distances[name][ordinary]) for name, aspect in aspects.items()}
    parts, table = rows_of(reference.parts, ordinary), reference.table[ordinary]
    scale = aspects["map"].scale if "map" in aspects else 0.0
    priority = fit_priority(
        parts.get("map"),
        z,
        empty_predictions(table),
        read_dice(table),
        map_scale=scale,
        from_votes=is_from_votes(reference.settings),
    )
    values, has = quality_inputs(reference.parts, distances)
    structures = None
    if "shape" in aspects and "shape.classes" in aspects["shape"].scores:  # and not a few named columns
        structures = fit_structures(reference.table, aspects, ~apart.suspect, groups, fitter.seed, odd_share)
    return JointMonitor(
        scaling=fitter.scaling,
        aspects=aspects,
        settings=reference.settings,
        circumstances=circumstances_of(table),
        ranges=np.vstack([_ranges(part.values[part.has]) for part in parts.values()]),
        strays=np.flatnonzero(apart.stray).tolist(),
        left_out=np.flatnonzero(apart.left_out).tolist(),
        groups=int(groups.max()) + 1,
        design_effect=design_effect(joined(z), pd.factorize(groups[ordinary])[0]),
        priority=priority,
        quality=_fit_quality(reference, values, has & ordinary, fitter.seed),
        structures=structures,
        outcomes=case_outcomes(
            read_dice(reference.table),
            np.full(len(groups), np.nan) if rejected is None else rejected,
            groups,
            empty_predictions(reference.table),
            reference.parts["map"].values if "map" in aspects else None,
        ),
        patient_axes=usual_axes(reference.table),
    )


def _fit_objects(
    objects: pd.DataFrame, reference: Reference, ordinary: np.ndarray, seed: int
) -> ObjectMonitor:
    """On the objects of the `ordinary` cases, taken in the reference's own order."""
    places = {name: place for place, name in enumerate(case_names(reference.table)) if ordinary[place]}
    place = np.array([places.get(name, -1) for name in case_names(objects)], int)
    rows = np.argsort(place, kind="stable")[np.count_nonzero(place < 0) :]
    if not len(rows):
        raise InputError(
            "No object belongs to a case of the reference. Give predictions that hold some, or leave out ",
            option("objects"),
            ".",
        )
    return fit_objects(objects.iloc[rows].reset_index(drop=True), reference.groups[place[rows]], seed)


def _ranges(values: np.ndarray) -> np.ndarray:
    """A row for each column. One that only strays have a value in is all 0."""
    filled = np.where(np.isnan(values).all(axis=0), 0, values)
    shares, has_gaps = list(RANGE.values()), np.isnan(filled).any(axis=0)
    ranges = np.quantile(filled, shares, axis=0).T
    if has_gaps.any():  # only those, since `nanquantile` goes column by column
        ranges[has_gaps] = np.nanquantile(filled[:, has_gaps], shares, axis=0).T
    return ranges


def _fit_quality(reference: Reference, values: np.ndarray, rows: np.ndarray, seed: int) -> Quality | None:
    """The estimate of Dice, if enough of these rows, from more than one group, have truth."""
    dice = read_dice(reference.table)
    known = rows & ~np.isnan(dice)
    groups = pd.factorize(reference.groups[known])[0]
    if known.sum() < FEWEST_CASES or groups.max() == 0:
        return None
    return fit_quality(values[known], dice[known], groups, np.random.default_rng(seed))


def _suspects(monitor: JointMonitor, reference: Reference, suspect: np.ndarray) -> dict[str, str]:
    """Each suspect's name and reason, the farthest first."""
    distances = {name: aspect.reference_distance[suspect] for name, aspect in monitor.aspects.items()}
    table, novel = reference.table[suspect], np.ones(suspect.sum(), bool)
    seen = monitor.seen(table, rows_of(reference.parts, suspect), distances)
    _, why, _ = monitor.ranked(seen, novel, "the rest of the reference")
    novelty = joined({name: aspect.z(distances[name]) for name, aspect in monitor.aspects.items()})
    return {case_names(table)[row]: why[row] for row in np.argsort(-novelty, kind="stable")}


def _warn_of(suspects: dict[str, str]) -> None:
    if not suspects:
        return
    named = [f"\n  {name}: {why}" for name, why in suspects.items()][:_MOST_NAMED]
    more = f"\n  and {len(suspects) - len(named):,} more" if len(suspects) > len(named) else ""
    warn(suspects_sentence(len(suspects)), *named, more)


def suspects_sentence(count: int) -> str:
    it, does = ("it", "does") if count == 1 else ("them", "do")
    return (
        f"{counted(count, 'reference case')} {does} not seem to belong with the rest. The monitor leaves "
        f"{it} out of what it learns as ordinary, so new cases like {it} still stand out. Remove any that "
        "came in by mistake. If such cases are ordinary, add more of them."
    )
