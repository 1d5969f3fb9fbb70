"""What is usual for an object: among the others of its class in its own image, and in the reference."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.table.values import numbers

#: Each trait's column, what is added before its logarithm is taken (None takes none), and its least spread.
_TRAITS = {
    "size": (0.0, 0.3),
    "fill": (None, 0.02),
    "elongation": (0.0, 0.15),
    "contact": (None, 0.1),
    "contrast": (0.05, 0.2),
    "variation": (0.05, 0.15),
    "hollow": (None, 0.05),
}
TRAITS = tuple(_TRAITS)
_LEAST_SPREADS = np.array([least for _, least in _TRAITS.values()])
#: The reference counts for as much as so many other objects in the same image.
_REFERENCE_WEIGHT = 2.0
#: Rarer classes are held against their own image only, which keeps a monitor's file small.
_MOST_CLASSES = 500
_MAD_TO_SPREAD = 1.4826
#: Differences in doubt below the first number mean little. The second stands in for a reference with no map.
_DOUBT_MARGIN, _DOUBT_OF_ANY_MODEL = 0.1, 0.2


@dataclass(frozen=True)
class Norms:
    labels: list[int]
    #: One row for each label, and one column for each trait. A spread of 0 marks a trait that it never had.
    centres: np.ndarray
    spreads: np.ndarray
    #: The usual `doubt_of` an object of any class. It is negative if none had a map.
    doubt: float

    def departures(self, objects: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """How far each trait lies above the usual: as it is, and in spreads. NaN where an object lacks it."""
        places = pd.Index(self.labels).get_indexer(objects["label"])
        spreads = np.where(places[:, None] >= 0, self.spreads[places], 0)
        gaps = _gaps(objects, np.where(spreads > 0, self.centres[places], np.nan))
        scaled = gaps / np.maximum(spreads, _LEAST_SPREADS)
        return pd.DataFrame(gaps, columns=TRAITS), pd.DataFrame(scaled, columns=TRAITS)

    def relative_doubt(self, objects: pd.DataFrame) -> np.ndarray:
        """The logarithm of each object's doubt over the usual, and NaN without a map."""
        usual = self.doubt if self.doubt >= 0 else _DOUBT_OF_ANY_MODEL
        return np.log((doubt_of(objects) + _DOUBT_MARGIN) / (usual + _DOUBT_MARGIN))

    def try_out(self) -> None:
        shape = (len(self.labels), len(TRAITS))
        if self.centres.shape != shape or self.spreads.shape != shape:
            raise ValueError("the objects' centres and spreads do not match their labels")
        if len(set(self.labels)) < len(self.labels) or (self.spreads < 0).any():
            raise ValueError("the objects' labels repeat, or a spread is negative")


def fit_norms(objects: pd.DataFrame) -> Norms:
    if objects.empty:  # a monitor's file holds no empty array
        return Norms([0], np.zeros((1, len(TRAITS))), np.zeros((1, len(TRAITS))), -1.0)
    labels, classes = np.unique(objects["label"].to_numpy(np.int64), return_inverse=True)
    weights = _weights(objects)
    centres = _medians(_traits(objects), weights, classes)
    deviations = _medians(np.abs(_gaps(objects, centres[classes])), weights, classes)
    spreads = np.maximum(_MAD_TO_SPREAD * deviations, _LEAST_SPREADS)
    kept = np.sort(np.argsort(-np.bincount(classes), kind="stable")[:_MOST_CLASSES])
    centres, spreads = (np.nan_to_num(each[kept]).round(5) for each in (centres, spreads))
    doubt = _medians(doubt_of(objects)[:, None], weights, np.zeros_like(classes)).item()
    return Norms(labels[kept].tolist(), centres, spreads, -1.0 if np.isnan(doubt) else doubt)


def column(objects: pd.DataFrame, name: str) -> np.ndarray:
    """NaN wherever the objects lack it."""
    if name not in objects:
        return np.full(len(objects), np.nan)
    values = numbers(objects, name)
    return np.where(np.isfinite(values), values, np.nan)


def doubt_of(objects: pd.DataFrame) -> np.ndarray:
    """Every object is uncertain along its outline, so its core counts for half."""
    return np.maximum(column(objects, "uncertainty") + column(objects, "core_uncertainty"), 0) / 2


def company(objects: pd.DataFrame) -> np.ndarray:
    """How many others of its class each object's image holds. Specks beside large ones hardly count."""
    families, weights = _families(objects), _weights(objects).astype(np.float64)
    return (np.bincount(families, weights) ** 2 / np.bincount(families, weights**2))[families] - 1


def _traits(objects: pd.DataFrame) -> np.ndarray:
    traits = []
    for name, (margin, _) in _TRAITS.items():
        values = column(objects, name)
        traits.append(values if margin is None else np.log(np.maximum(values + margin, 1e-3)))
    return np.column_stack(traits)


def _gaps(objects: pd.DataFrame, in_reference: np.ndarray) -> np.ndarray:
    """Each trait less its usual value, which follows the image the more, the more objects that has."""
    traits, families = _traits(objects), _families(objects)
    in_image = _medians(traits, _weights(objects), families)[families]
    share = _REFERENCE_WEIGHT / (_REFERENCE_WEIGHT + company(objects))
    return traits - in_image - share[:, None] * np.nan_to_num(in_reference - in_image)


def _families(objects: pd.DataFrame) -> np.ndarray:
    """A number for each class in each case."""
    return objects.groupby(["case", "label"], sort=False, dropna=False, observed=True).ngroup().to_numpy()


def _weights(objects: pd.DataFrame) -> np.ndarray:
    """By the root of size, so that neither a swarm of specks nor one clump sets the norm.

    They are whole numbers, whose sums do not depend on what else is in the table.
    """
    return np.ceil(np.sqrt(np.fmax(column(objects, "size"), 1))).astype(np.int64)


def _medians(values: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's weighted median of each column, or NaN if it has no value there."""
    medians = np.full((groups.max(initial=-1) + 1, values.shape[1]), np.nan)
    for place, own in enumerate(values.T):
        known = np.flatnonzero(~np.isnan(own))
        order = known[np.lexsort([own[known], groups[known]])]
        totals = np.bincount(groups[order], weights[order], len(medians))
        middles = (np.cumsum(totals) - totals / 2)[totals > 0]
        medians[totals > 0, place] = own[order][np.searchsorted(np.cumsum(weights[order]), middles)]
    return medians
