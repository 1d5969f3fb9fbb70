"""Makes a classifier's score table from its outputs."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dubio.scores.classifier import classified
from dubio.table.class_names import names_cell
from dubio.table.classifier import CORRECT, LABEL, PREDICTION, PROBABILITY, classes_of
from dubio.table.columns import CLASS_NAMES
from dubio.table.geometry import texts_in

#: In characters. Every row repeats the cell, and the headings name the classes anyway.
_LONGEST_NAMES = 2_000


def classifier_table(
    *,
    cases: Sequence[str],
    logits: np.ndarray | None = None,
    probabilities: np.ndarray | None = None,
    classes: Sequence[str] | None = None,
    embeddings: np.ndarray | None = None,
    labels: Sequence[str] | None = None,
    scores: Mapping[str, np.ndarray] | None = None,
    source: str = "",
) -> pd.DataFrame:
    """The score table of (N, C) logits or else probabilities, whose shapes have been checked.

    Args:
        classes: Their distinct names. By default they are "0", "1" and so on.
        labels: The name of each case's true class, or "" where that is unknown.
        scores: Further scores, such as a head's `epistemic`.
    """
    values = probabilities if logits is None else logits
    assert values is not None
    names = numbered(values.shape[1]) if classes is None else list(classes)
    result = classified(values, are_logits=logits is not None)
    notes = np.full(len(values), "", object)
    if embeddings is not None:
        with np.errstate(over="ignore"):
            embeddings = embeddings.astype(np.float32)
        notes[~np.isfinite(embeddings).all(axis=1)] = "its embedding holds NaN or infinity"
    kind = "probabilities" if logits is None else "logits"
    notes[np.isnan(result.probabilities[:, 0])] = f"its {kind} are missing, NaN or infinite"
    is_ok = notes == ""
    result.probabilities[~is_ok] = np.nan

    predictions = np.where(is_ok, np.array(names, object)[result.best], "")
    columns = {
        "case": _texts(cases),
        "status": _texts(np.where(is_ok, "ok", "invalid")),
        "note": _texts(notes),
        PREDICTION: _texts(predictions),
    }
    for name, column in {**result.scores, **(scores or {})}.items():
        columns[name] = pd.Series(np.where(is_ok, column, np.nan), dtype=np.float64)
    if labels is not None:
        columns |= _label_columns(predictions, labels)
    columns["classes"] = pd.Series(len(names), range(len(values)), "Int64")
    columns["source"] = _texts([source] * len(values))
    columns |= _names_column(names, len(values))
    parts = [pd.DataFrame(columns), _block(result.probabilities, [PROBABILITY + name for name in names])]
    if embeddings is not None:
        embeddings[~is_ok] = np.nan
        parts.append(_block(embeddings, [f"embedding.{place}" for place in range(embeddings.shape[1])]))
    return pd.concat(parts, axis="columns")


def numbered(classes: int) -> list[str]:
    """What classes are called if nothing names them."""
    return [str(place) for place in range(classes)]


def with_labels(table: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """The table with these names of its cases' true classes."""
    columns = pd.DataFrame(_label_columns(texts_in(table, PREDICTION), labels)).set_axis(table.index)
    return pd.concat([table.drop(columns=[LABEL, CORRECT], errors="ignore"), columns], axis="columns")


def with_classes_renamed(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The table with these names for its classes, in their order."""
    new = dict(zip(classes_of(table), names, strict=True))
    table = table.rename(columns={PROBABILITY + old: PROBABILITY + name for old, name in new.items()})
    changed = _names_column(names, len(table))
    for column in {PREDICTION, LABEL}.intersection(table.columns):
        changed[column] = _texts([new.get(text, text) for text in map(str, texts_in(table, column))])
    rest = table.drop(columns=[CLASS_NAMES, *changed], errors="ignore")
    return pd.concat([rest, pd.DataFrame(changed).set_axis(table.index)], axis="columns")


def _label_columns(predictions: np.ndarray, labels: Sequence[str]) -> dict[str, pd.Series]:
    """`label` and `correct`. An invalid case has the prediction ""."""
    true = np.array(labels, object)
    correct = pd.Series(predictions == true).astype("Int64").mask((true == "") | (predictions == ""))
    return {LABEL: _texts(true), CORRECT: correct}


def _names_column(classes: Sequence[str], rows: int) -> dict[str, pd.Series]:
    """`class_names`, unless the classes have only numbers or too many names."""
    cell = names_cell(dict(enumerate(classes)))
    if list(classes) == numbered(len(classes)) or len(cell) > _LONGEST_NAMES:
        return {}
    return {CLASS_NAMES: _texts([cell] * rows)}


def _texts(cells: Sequence[str] | np.ndarray) -> pd.Series:
    return pd.Series(cells.tolist() if isinstance(cells, np.ndarray) else list(cells), dtype=str)


def _block(values: np.ndarray, columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(values, columns=columns, copy=False)
