"""Fits a monitor on a classifier's reference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import counted, listed, option
from dubio.monitor.classifier.memory import memory_of, rows_to_keep
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.classifier.reading import has_embedding, read_scores
from dubio.monitor.classifier.signs import USUAL_SCORES
from dubio.monitor.groups import design_effect, group_numbers
from dubio.monitor.reference import require_enough
from dubio.monitor.signoff.outcomes import case_outcomes
from dubio.progress import log
from dubio.table.classifier import (
    SCORES,
    classes_of,
    correct_of,
    embedding_columns,
    embeddings_of,
    is_classifier_table,
    predictions_of,
)
from dubio.table.columns import CLASS_DISTANCE, NEIGHBOUR_DISTANCE
from dubio.table.selection import Selection, each_choice
from dubio.table.settings import read_settings
from dubio.table.values import case_names, is_ok, read_dice, require_columns

#: A larger reference is sampled, so that a monitor's file has a bound.
MOST_CASES = 20_000
_EMBEDDINGS = "embeddings"


@dataclass(frozen=True)
class Choice:
    """What a monitor is to read, as far as the reference has it."""

    scores: list[str]
    with_embeddings: bool
    #: Whether the user named the scores.
    is_chosen: bool


def is_judged_as_classifier(table: pd.DataFrame) -> bool:
    """Not if it has Dice, which release 1.0 took as the truth of any table, and learnt to estimate."""
    return is_classifier_table(table) and bool(np.isnan(read_dice(table)).all())


def choice_for(table: pd.DataFrame, scores: Selection, kinds: Sequence[str] | None) -> Choice | None:
    """None if this monitor is not the one: for another table, or for scores whose bad side is not known."""
    if not is_judged_as_classifier(table) or len(classes_of(table)) < 2:
        return None
    embedding = set(embedding_columns(table))
    named = [] if scores is None else list(dict.fromkeys(each_choice(scores, table.columns)))
    chosen = [name for name in SCORES if name in named]
    if distances := [name for name in named if name in (NEIGHBOUR_DISTANCE, CLASS_DISTANCE)]:
        raise InputError(
            f"{distances[0]} comes from the embeddings, so leave it out of ",
            option("scores"),
            ". To judge by those, pass ",
            option("evidence", "map,embedding" if chosen else "embedding"),
            ".",
        )
    if others := [name for name in named if name not in chosen and name not in embedding]:
        if all(name in table for name in others):
            log.info(
                f"{others[0]} is no score of a classifier's, so its bad side is not known. All the named "
                "scores therefore count on both sides, and labels are not used."
            )
        return None
    require_columns(table, chosen)
    if lacking := [kind for kind in kinds or () if kind != "map" and not (kind == "embedding" and embedding)]:
        raise InputError(
            f"There is no {lacking[0]} evidence for these cases. A classifier has its outputs, which count "
            "as map, and any embeddings that were saved with them. Leave the kind out of ",
            option("evidence"),
            ".",
        )
    present = [name for name in SCORES if name in table]
    names = chosen if named else [name for name in USUAL_SCORES if name in present] or present
    by_default = bool(embedding) and (not named or len(chosen) < len(named))
    return Choice(
        scores=names if kinds is None or "map" in kinds else [],
        with_embeddings=by_default if kinds is None else "embedding" in kinds,
        is_chosen=bool(named),
    )


def fit_classifier(
    table: pd.DataFrame, choice: Choice, groups: pd.Series | None, rejected: np.ndarray | None, seed: int
) -> tuple[ClassifierMonitor, np.ndarray]:
    """The monitor, and the row of the table that each of its cases is.

    `groups` has a label for each row, and `rejected` its mark: 1, 0 or NaN.
    """
    signs, causes = read_scores(table, choice.scores)
    embeddings = embeddings_of(table) if choice.with_embeddings else None
    has = {name: ~np.isnan(values) for name, values in signs.items()}
    has |= {} if embeddings is None else {_EMBEDDINGS: has_embedding(embeddings) & (causes == "")}
    common, rows = _complete(table, has, causes)
    if len(rows) > MOST_CASES:
        log.info(f"The monitor is fitted on {MOST_CASES:,} of {counted(len(rows))}, drawn at random.")
        rows = rows[np.sort(np.random.default_rng(seed).permutation(len(rows))[:MOST_CASES])]

    numbers, predicted = group_numbers(table, groups, rows), predictions_of(table)[rows]
    held_out, memory = {name: signs[name][rows] for name in common if name in signs}, None
    if embeddings is not None and _EMBEDDINGS in common:
        embeddings = embeddings[rows]
        if (joined := _with_duplicates_joined(numbers, embeddings)).any():
            numbers, kept = joined, rows_to_keep(joined, embeddings.shape[1], seed)
            memory = memory_of(embeddings[kept], predicted[kept])
            held_out |= memory.held_out(embeddings, predicted, numbers, kept, seed)
        else:
            _do_without_embeddings(has_scores=bool(held_out))
    marks = np.full(len(rows), np.nan) if rejected is None else rejected[rows]
    monitor = ClassifierMonitor(
        classes=classes_of(table),
        settings=read_settings(table, rows),
        held_out=held_out,
        is_chosen=choice.is_chosen,
        predictions=np.bincount(predicted, minlength=len(classes_of(table))).tolist(),
        groups=int(numbers.max()) + 1,
        design_effect=1.0,
        memory=memory,
        outcomes=case_outcomes(correct_of(table)[rows], marks, numbers, np.zeros(len(rows), bool), None),
    )
    return replace(monitor, design_effect=design_effect(monitor.novelty(held_out), numbers)), rows


def _complete(
    table: pd.DataFrame, has: dict[str, np.ndarray], causes: np.ndarray
) -> tuple[list[str], np.ndarray]:
    """What at least half of the cases have, and the rows that have all of that, in the order of names."""
    usable, names = causes == "", case_names(table)
    common = [name for name, rows in has.items() if rows.any() and 2 * rows.sum() >= usable.sum()]
    for name in has:
        if name not in common and has[name].any():
            warn(
                f"Only {has[name].sum():,} of {counted(int(usable.sum()))} have {name}, which is too few, "
                "so the monitor goes without that."
            )
    if usable.any() and not common:
        raise InputError(
            f"Too few cases have {listed(has) or 'a score'} to fit a monitor. Give their outputs."
        )
    complete = np.all([usable, *(has[name] for name in common)], axis=0)
    remedy = "Add more cases that are known to be ordinary."
    if len(gaps := np.flatnonzero(is_ok(table) & ~complete)):
        cause = causes[gaps[0]] or f"no {listed(name for name in common if not has[name][gaps[0]])}"
        remedy = f"{counted(len(gaps))} cannot be learnt from, such as {names[gaps[0]]}: {cause}."
    require_enough(int(complete.sum()), len(table), remedy)
    if len(gaps):
        warn(remedy)
    rows = np.flatnonzero(complete)
    return common, rows[np.argsort(names[rows], kind="stable")]


def _with_duplicates_joined(groups: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Cases with the same embedding are one group, or each would have a neighbour at no distance."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    copies = pd.factorize(np.array([row.tobytes() for row in embeddings], object))[0]
    count = len(groups)
    ends = (groups.astype(np.int32), (count + copies).astype(np.int32))
    links = coo_array((np.ones(count), ends), shape=(2 * count, 2 * count))
    return pd.factorize(connected_components(links.tocsr(), directed=False)[1][groups])[0]


def _do_without_embeddings(*, has_scores: bool) -> None:
    cause = "The same embeddings come up in all groups of cases, so none can be held out."
    if not has_scores:
        raise InputError(f"{cause} Save each case's own embedding.")
    warn(f"{cause} The monitor goes without them.")
