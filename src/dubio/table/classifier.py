"""The columns of a classifier's score table. Nothing else in dubio parses them.

A class is known by its name, which is text, and the classes stand in the order of their columns.
"""

import numpy as np
import pandas as pd

from dubio.table.evidence import aspect_of, in_usual_order
from dubio.table.geometry import texts_in
from dubio.table.texts import as_texts

PREDICTION, LABEL, CORRECT = "prediction", "label", "correct"
MAX_SOFTMAX_LOSS, MARGIN_LOSS, ENTROPY, ENERGY = "max_softmax_loss", "margin_loss", "entropy", "energy"

#: Worked out from the outputs. `energy` takes logits.
OUTPUT_SCORES = (MAX_SOFTMAX_LOSS, MARGIN_LOSS, ENTROPY, ENERGY)
#: Those that `dubio predict` gives.
HEAD_SCORES = ("predictive", "aleatoric", "epistemic")
SCORES = OUTPUT_SCORES + HEAD_SCORES

#: In front of a class's name.
PROBABILITY = "probability_"


def is_classifier_table(table: pd.DataFrame) -> bool:
    """Whether it is a classifier's score table, or the table of `dubio predict`."""
    if PREDICTION not in table:
        return False
    # `scores` and `evidence` can leave it none of its scores.
    is_scored = any(name in table for name in SCORES) or {"status", "note", "classes"} <= set(table)
    return "predictive" in table or (is_scored and bool(probability_columns(table)))


def probability_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns if isinstance(name, str) and name.startswith(PROBABILITY)]


def embedding_columns(table: pd.DataFrame) -> list[str]:
    return in_usual_order(name for name in table.columns if aspect_of(name) == "embedding")


def described_columns(table: pd.DataFrame) -> list[str]:
    """The columns of a classifier's table that are neither scores nor the user's. Another table has none."""
    if not is_classifier_table(table):
        return []
    return [name for name in (PREDICTION, LABEL, CORRECT) if name in table] + probability_columns(table)


def classes_of(table: pd.DataFrame) -> list[str]:
    """The names of the classes."""
    return [name.removeprefix(PROBABILITY) for name in probability_columns(table)]


def probabilities_of(table: pd.DataFrame) -> np.ndarray:
    """(N, C) float32, in the order of `classes_of`. An invalid case's are NaN."""
    return table[probability_columns(table)].to_numpy(dtype=np.float32, na_value=np.nan)


def embeddings_of(table: pd.DataFrame) -> np.ndarray | None:
    """(N, D) float32, or None if the table has none. They are NaN for a case without one."""
    columns = embedding_columns(table)
    return table[columns].to_numpy(dtype=np.float32, na_value=np.nan) if columns else None


def predictions_of(table: pd.DataFrame) -> np.ndarray:
    """The place of each case's predicted class in `classes_of`. It is -1 for an invalid case."""
    return _places(table, PREDICTION)


def labels_of(table: pd.DataFrame) -> np.ndarray:
    """The place of each case's true class in `classes_of`.

    It is -1 where the label is unknown, and where it is none of the classes. `correct_of` is 0 for those.
    """
    return _places(table, LABEL)


def correct_of(table: pd.DataFrame) -> np.ndarray:
    """1 or 0 as float64, and NaN for a case that has no label or is invalid."""
    if CORRECT not in table:
        return np.full(len(table), np.nan)
    return table[CORRECT].to_numpy(dtype=np.float64, na_value=np.nan)


def with_usual_types(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the types that it had before it was written to a file, or joined to another."""
    columns = probability_columns(table) + embedding_columns(table)
    types = table.dtypes
    wide = [name for name in columns if types[name] == np.float64]
    if wide:
        with np.errstate(over="ignore"):
            narrow = pd.DataFrame(table[wide].to_numpy(np.float32), table.index, wide)
        table = pd.concat([table.drop(columns=wide), narrow], axis="columns")[table.columns]
    if LABEL in table:
        table = table.assign(**{LABEL: as_texts(table[LABEL])})
    if CORRECT in table and table[CORRECT].dropna().isin([0, 1]).all():
        table = table.assign(**{CORRECT: table[CORRECT].astype("Int64")})
    return table


def _places(table: pd.DataFrame, column: str) -> np.ndarray:
    classes = pd.Index(classes_of(table), dtype=object)
    return classes.get_indexer(pd.Index(texts_in(table, column), dtype=object))
