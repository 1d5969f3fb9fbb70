"""What is compared on a data set: each score alone, the default monitor and the paper's mixtures."""

from dataclasses import dataclass

import numpy as np

from dubio.errors import InputError
from dubio.evaluation.dataset import DataSet, Split
from dubio.monitor.density import Density, DensityFitter
from dubio.scores.catalog import PRESETS

DEFAULT_MONITOR = ("novelty", "priority")
MIXTURES = {"gmm_all": "paper", "gmm_int": "intensity", "gmm_spa": "spatial"}
MONITORS = (*DEFAULT_MONITOR, *MIXTURES)


@dataclass(frozen=True)
class Fitted:
    """A density, and the places of its scores among the data set's."""

    density: Density
    places: list[int]

    def novelty(self, split: Split) -> np.ndarray:
        return self.density.novelty(split.values[:, self.places])


def fit_on(
    data: DataSet, fitter: DensityFitter, places: list[int], rows: np.ndarray | slice = slice(None)
) -> Fitted:
    scores = [data.scores[place] for place in places]
    return Fitted(fitter.fit(data.reference.values[rows][:, places], scores), places)


def fit_mixtures(data: DataSet, seed: int) -> dict[str, Fitted]:
    """The paper's monitors, each on those of its scores that the data set has.

    With none of the paper's scores, GMM-All takes whichever there are.
    """
    if taken := [score for score in data.scores if score in MONITORS]:
        raise InputError(f"A score is named {taken[0]}, as one of the monitors is. Rename that column.")
    chosen = {
        name: [place for place, score in enumerate(data.scores) if score in PRESETS[preset]]
        for name, preset in MIXTURES.items()
    }
    chosen["gmm_all"] = chosen["gmm_all"] or list(range(len(data.scores)))
    return {
        name: fit_on(data, DensityFitter("gmm", seed=seed), places)
        for name, places in chosen.items()
        if places
    }


def judge(data: DataSet, mixtures: dict[str, Fitted], split: Split) -> dict[str, np.ndarray]:
    """Every method's value for each case. Higher always means more suspicious."""
    checked = data.monitor.check(data.frame(split), alpha=0.5)
    return (
        {name: checked[name].to_numpy() for name in DEFAULT_MONITOR}
        | {name: fitted.novelty(split) for name, fitted in mixtures.items()}
        | dict(zip(data.scores, split.values.T, strict=True))
    )
