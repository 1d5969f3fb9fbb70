"""The ways in which a structure can be odd, each on a scale that the reference's oddest structures set."""

import numpy as np

from dubio.monitor.structures.measured import FIT, FORM
from dubio.monitor.structures.norms import median
from dubio.monitor.structures.usual import PLACE, Compared, Usual

#: Up to this, a check's value is ordinary however uniform the reference is. Those of `RATES` are minus
#: the logarithm of a rate, and the others are in spreads.
ORDINARY = {
    "missing": 3.0,
    "unexpected": 4.5,
    "cut": 4.5,
    "scatter": 3.0,
    "parting": 3.5,
    "place": 4.5,
    "larger": 4.0,
    "smaller": 5.0,
    "form": 5.0,
    "swollen": 4.2,
    "fit": 7.0,
    "doubt": 4.0,
}
MISSING = list(ORDINARY).index("missing")
RATES = ("missing", "unexpected", "cut")
#: The checks that a model's doubt does not excuse.
UNEXCUSED = ("missing", "doubt")
#: An event that the reference never had counts as having happened so often in it.
_UNSEEN = 0.05
#: A class's rate of absence in any surroundings counts as so many cases in like ones.
_OVERALL_CASES = 0.5

#: By check, a value for each case and class.
Checks = dict[str, np.ndarray]


def checks_of(compared: Compared, usual: Usual) -> Checks:
    """Each is 0 or more."""
    measured, z = compared.measured, compared.z
    larger = np.maximum(z["size"], 0)
    place, form = _length([z[axis] for axis in PLACE]), _length([tamed(z[name]) for name in FORM])
    fit = _length([tamed(own_part(z[name], measured.present)) for name in FIT])
    return {
        "missing": _surprise_of_absence(compared, usual),
        "unexpected": measured.present * _surprise(usual.present, usual.cases),
        "cut": measured.is_cut * _surprise(usual.cut, usual.present),
        "scatter": np.maximum(z["scatter"], 0),
        "parting": np.maximum(z["parting"], 0),
        "place": place,
        "larger": larger,
        "smaller": np.maximum(-z["size"], 0),
        "form": form,
        # A leak moves a structure's size, place and form at once, and each only a little.
        "swollen": _length([larger, np.minimum(_length([place, form]), 3 * larger)]),
        "fit": fit,
        "doubt": np.maximum(z["own doubt"], 0),
    }


def _surprise_of_absence(compared: Compared, usual: Usual) -> np.ndarray:
    """Minus the logarithm of how often it is absent where the reference shows as much of its surroundings."""
    overall = (usual.missing.sum(axis=0) + _UNSEEN) / (usual.viewed.sum(axis=0) + 1)
    rate = (usual.missing + _OVERALL_CASES * overall) / (usual.viewed + _OVERALL_CASES)
    rate = np.maximum(rate, _UNSEEN / (usual.viewed.sum(axis=0) + 1))
    is_lacking = compared.measured.absent & compared.in_view & (usual.present > 0)
    return np.where(is_lacking, -np.log(np.where(compared.surrounded, rate[1], rate[0])), 0)


def _surprise(count: np.ndarray, cases: np.ndarray | int) -> np.ndarray:
    return np.maximum(-np.log((count + _UNSEEN) / (cases + 1)), 0)


def own_part(z: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Less what most structures of the case share, as they do a change of the whole image."""
    shared = np.nan_to_num(median(np.where(present, z, np.nan), axis=1)) * (present.sum(axis=1) > 3)
    return np.where(present & (z != 0), z - shared[:, None], 0)


def tamed(z: np.ndarray) -> np.ndarray:
    """As z up to a few spreads, and then as its logarithm, so that one wild measure drowns no other."""
    return 3 * np.arcsinh(z / 3)


def _length(parts: list[np.ndarray]) -> np.ndarray:
    return np.sqrt(np.sum(np.square(parts), axis=0))
