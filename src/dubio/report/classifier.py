"""What a classifier's review adds to the page: leading classes, labels and the nearest reference cases."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from dubio.report.layers import image_layer
from dubio.report.packing import coded
from dubio.table.classifier import (
    ENERGY,
    ENTROPY,
    LABEL,
    MARGIN_LOSS,
    MAX_SOFTMAX_LOSS,
    PREDICTION,
    correct_of,
    labels_of,
    predictions_of,
    probabilities_of,
)
from dubio.table.columns import CLASS_DISTANCE, KIND_P_VALUES, NEAREST_CASES, NEIGHBOUR_DISTANCE
from dubio.table.geometry import texts_in

LEADING = 5
#: An image of at most so many pixels a side is enlarged pixel by pixel.
_COARSE_SIDE = 128

#: What the page calls each kind of evidence, by the column of its p-value.
CLASSIFIER_KINDS = {KIND_P_VALUES["map"]: "Confidence", KIND_P_VALUES["embedding"]: "Embedding"}
#: They depend on the reference. So they are figures, by which the page does not know a marked prediction.
DISTANCES = {
    NEIGHBOUR_DISTANCE: "Distance to cases predicted alike",
    CLASS_DISTANCE: "Distance to the nearest class",
}
CLASSIFIER_TITLES = {
    "truth_doubt": "Label doubt",
    MAX_SOFTMAX_LOSS: "1 − top probability",
    MARGIN_LOSS: "1 − lead over the second",
    ENTROPY: "Spread over the classes",
    ENERGY: "Weakness of the logits",
    "predictive": "The model's whole doubt",
    "aleatoric": "Doubt between known classes",
    "epistemic": "Unfamiliarity to the model",
    **DISTANCES,
}


@dataclass(frozen=True)
class Classified:
    """What the page shows of a classifier's review, beyond its table and its cases' pictures."""

    #: The names of the cases whose labels are doubted.
    doubted: Collection[str] = ()
    #: The reference's score table, if it is at hand. It gives the classes of the nearest cases.
    reference: pd.DataFrame | None = None
    #: By the name of a reference case: what `photo` gave, or an `error`.
    pictures: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: What the page says under the nearest cases, such as why there are none.
    remark: str = ""


def photo(image: np.ndarray, side: int) -> dict[str, Any]:
    """An eight-bit image for the page, reduced to at most `side` pixels a side."""
    shown = image_layer(image, side)
    return {
        "image": shown.image,
        "gain": round(shown.gain, 2),
        "coarse": max(image.shape[:2]) <= _COARSE_SIDE,
    }


def nearest_of(table: pd.DataFrame) -> list[list[str]]:
    """The names of each case's nearest reference cases. A cell that is no list of names gives none."""
    return [_names_in(cell) for cell in texts_in(table, NEAREST_CASES)]


def _names_in(cell: str) -> list[str]:
    try:
        names = json.loads(cell or "[]")
    except (ValueError, RecursionError):
        return []
    return names if isinstance(names, list) and all(isinstance(name, str) for name in names) else []


def classifier_columns(table: pd.DataFrame, classified: Classified) -> dict[str, Any]:
    """By case. A reference case is stored once, and those that it is near to have its place."""
    places: dict[str, int] = {}
    nearest = [[places.setdefault(name, len(places)) for name in names] for names in nearest_of(table)]
    reference = pd.DataFrame({"case": []}) if classified.reference is None else classified.reference
    rows = reference.filter(["case", PREDICTION, LABEL]).drop_duplicates("case").set_index("case")
    rows = rows.reindex(list(places))
    return {
        "leading": _leading(table),
        "wrong": (correct_of(table) == 0).astype(int).tolist(),
        "doubted": table["case"].isin(list(classified.doubted)).astype(int).tolist(),
        "nearest": nearest if places else None,
        "references": {"name": list(places), **class_texts(rows)},
    }


def class_texts(table: pd.DataFrame) -> dict[str, dict[str, list[Any]]]:
    """The predicted class and the label. They are kept whole, since the page finds a label's bar by name."""
    return {name: coded(table[name], shorten=False) for name in (PREDICTION, LABEL) if name in table}


def _leading(table: pd.DataFrame) -> list[list[int]]:
    """For each case a class, its probability in thousandths, the next class and so on.

    They are the likeliest, and then the label's if that is none of them. An invalid case has none.
    """
    probabilities = probabilities_of(table)
    is_known = np.isfinite(probabilities).all(axis=1) & (probabilities.shape[1] > 0)
    left, rows = np.nan_to_num(probabilities), np.arange(len(table))
    if left.size:  # rounded, the prediction may tie with another class
        left[rows, predictions_of(table)] = 2
    likeliest = np.empty((len(table), min(LEADING, left.shape[1])), int)
    for place in range(likeliest.shape[1]):  # far quicker than sorting a thousand classes
        likeliest[:, place] = left.argmax(axis=1)
        left[rows, likeliest[:, place]] = -1
    leading = []
    for row, (classes, label) in enumerate(zip(likeliest.tolist(), labels_of(table).tolist(), strict=True)):
        if label >= 0 and label not in classes:
            classes.append(label)
        pairs = zip(classes, probabilities[row, classes].tolist(), strict=True) if is_known[row] else ()
        leading.append([number for each, share in pairs for number in (each, round(1000 * share))])
    return leading
