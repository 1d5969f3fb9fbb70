"""A classifier's outputs as one file holds them, and the names that people save them under."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.formats.limits import MOST_OUTPUTS
from dubio.table.limits import check_width

LOGITS, PROBABILITIES = "logits", "probabilities"

#: For an array or a column. Where a file has several of one role, the first counts.
KIND_WORDS = {
    LOGITS: ("logits", "logit"),
    PROBABILITIES: ("probabilities", "probability", "probs", "prob", "probas", "proba", "softmax"),
}
EMBEDDING_WORDS = (
    "embeddings",
    "embedding",
    "embeds",
    "embed",
    "emb",
    "features",
    "feature",
    "feats",
    "feat",
)
LABEL_WORDS = (
    # Beside one that is called true, `label` is the predicted one.
    *("true_labels", "true_label", "true_class", "y_true", "ground_truth", "gt", "labels", "label"),
    *("label_ids", "targets", "target", "truth", "y"),
)
CASE_WORDS = (
    *("cases", "case", "filenames", "filename", "file_name", "files", "file", "paths", "path", "image_path"),
    *("filepath", "file_path", "image_id", "image_name", "image", "ids", "id", "sample_id", "name"),
)
CLASS_WORDS = ("classes", "class_names")


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What was found, with one row for each case. What the values and labels mean is not yet settled."""

    #: (N, C), or (N, S, C) for several samples. A binary classifier may have one column.
    values: np.ndarray
    #: `LOGITS` or `PROBABILITIES`, if the file calls them so.
    called: str | None
    #: Where they are, in words, such as "the array `logits`".
    place: str
    #: How to read the file as something else, for a refusal.
    otherwise: object = ""
    cases: list[str] | None = None
    #: A name for each column.
    classes: list[str] | None = None
    embeddings: np.ndarray | None = None
    #: (N,), or (N, C) if they are one-hot.
    labels: np.ndarray | None = None
    #: The file's other columns.
    others: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: What was inferred, such as "labels from `target`".
    remarks: tuple[str, ...] = ()


def check_amount(cases: int, columns: int) -> None:
    """Refuse outputs that would not fit in a table. `columns` counts classes and an embedding's numbers."""
    check_width(columns)
    if cases * columns > MOST_OUTPUTS:
        raise InputError(
            f"has {cases:,} cases of {columns:,} numbers each, and the limit for a classifier's outputs is "
            f"{MOST_OUTPUTS:,} numbers. Score fewer cases at a time, or leave out the embeddings."
        )
