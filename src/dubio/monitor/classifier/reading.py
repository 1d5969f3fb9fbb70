"""Reads the signs of a classifier's cases from their table, and refuses those of another model."""

from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.messages import listed, option
from dubio.monitor.classifier.memory import DISTANCES, Memory
from dubio.monitor.classifier.signs import Signs
from dubio.monitor.flags import at_rows
from dubio.table.classifier import (
    ENERGY,
    HEAD_SCORES,
    OUTPUT_SCORES,
    PREDICTION,
    classes_of,
    embeddings_of,
    predictions_of,
)
from dubio.table.values import LARGEST, is_ok, numbers_in, require_columns, why_unusable


def read_scores(table: pd.DataFrame, scores: Sequence[str]) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """These columns, and why each case cannot be used, or "". Such a case is NaN throughout.

    Any outputs give the scores but energy and a head's own, so a case that has only some of those is faulty.
    """
    values, causes = numbers_in(table, scores), np.full(len(table), "", object)
    basic = np.array([name in OUTPUT_SCORES and name != ENERGY for name in scores], bool)
    if table.columns.isin(list(compress(scores, basic))).any():
        require_columns(table, list(compress(scores, basic)))
    is_empty = np.isnan(values)
    may_be_empty = ~basic | is_empty[:, basic].all(axis=1, keepdims=True)
    values_or_0 = np.where(is_empty & may_be_empty, 0, values)
    faulty = np.flatnonzero(~is_ok(table) | ~(np.abs(values_or_0) < LARGEST).all(axis=1))
    causes[faulty] = why_unusable(table, scores, values_or_0, faulty)
    if has_outputs(table):
        causes[(causes == "") & (predictions_of(table) < 0)] = "its prediction is none of the classes"
    values[causes != ""] = np.nan
    return dict(zip(scores, values.T, strict=True)), causes


def has_outputs(table: pd.DataFrame) -> bool:
    """False for a head's uncertainties alone, which release 1.0 checked as well as the whole table."""
    return PREDICTION in table and bool(classes_of(table))


def has_embedding(embeddings: np.ndarray) -> np.ndarray:
    return np.isfinite(embeddings).all(axis=1)


def read_signs(
    table: pd.DataFrame, names: Sequence[str], classes: list[str], memory: Memory | None
) -> tuple[Signs, np.ndarray]:
    """For a monitor of these signs and `classes`. A case may lack any sign, though not all."""
    if not has_outputs(table) and not any(name in table for name in names if name in HEAD_SCORES):
        raise InputError(
            "This monitor was fitted on a classifier's outputs, and these cases are not such. "
            "Give the classifier's logits or probabilities, or fit a monitor on a reference like these."
        )
    places = _places_among(classes, classes_of(table) or classes)
    scores = [name for name in names if name not in DISTANCES]
    embeddings = embeddings_of(table) if has_outputs(table) else None
    if not (memory and embeddings is not None) and not table.columns.isin(scores).any():
        require_columns(table, scores)
        if is_ok(table).any():
            raise InputError("The monitor reads only embeddings, and these cases have none. Save them too.")
    signs, causes = read_scores(table, scores)
    if memory and embeddings is not None:
        _require_width(memory.width, embeddings.shape[1])
        has = (causes == "") & has_embedding(embeddings)
        distances = memory.distances(embeddings[has], places[predictions_of(table)[has]])
        signs |= {name: at_rows(values, has) for name, values in distances.items()}
    signs = signs or {names[0]: np.full(len(table), np.nan)}
    is_blank = np.isnan(list(signs.values())).all(axis=0) & (causes == "")
    causes[is_blank] = f"no usable value for {listed(scores or ['its embedding'])}"
    return signs, causes


def _places_among(known: list[str], found: list[str]) -> np.ndarray:
    """Classes are matched by their names, so their order does not matter."""
    if set(known) == set(found):
        return pd.Index(known, dtype=object).get_indexer(pd.Index(found, dtype=object))
    if len(known) != len(found):
        raise InputError(
            f"These outputs have {len(found):,} classes, and the reference's have {len(known):,}. "
            "Use the same model for both, or fit a new monitor."
        )
    ours, theirs = ([name for name in a if name not in b] for a, b in ((found, known), (known, found)))
    raise InputError(
        f"These outputs have the classes {listed(ours, 3)}, where the reference's have {listed(theirs, 3)}. "
        "If both are of one model, name the classes of both alike, as with ",
        option("names"),
        ". Otherwise fit a new monitor.",
    )


def _require_width(known: int, found: int) -> None:
    if known != found:
        raise InputError(
            f"These embeddings have {found:,} numbers each, and the reference's have {known:,}. Take both "
            "from the same layer of one model, or go without them by ",
            option("evidence", "map"),
            ".",
        )
