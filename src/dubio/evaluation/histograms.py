"""Each score's distribution in each split, beside the densities fitted to the reference."""

import numpy as np
import pandas as pd

from dubio.evaluation.dataset import MapSet
from dubio.evaluation.methods import Fitted
from dubio.monitor.mixture import Mixture
from dubio.monitor.scaling import Linear

_BINS, _FINE_BINS = 24, 96


def histograms(data: MapSet, place: int, alone: Fitted, together: Fitted) -> pd.DataFrame:
    """Densities in bins: each split's, a mixture's of this score `alone`, and GMM-All's marginal."""
    columns = {split.name: split.of_map[:, place] for split in data.splits if len(split.of_map)}
    low, high = min(map(np.min, columns.values())), max(map(np.max, columns.values()))
    if high - low <= 1e-9 * abs(high):
        low, high = low - max(0.05, abs(low) / 20), high + max(0.05, abs(high) / 20)
    coarse, fine = np.linspace(low, high, _BINS + 1), np.linspace(low, high, _FINE_BINS + 1)
    parts = [
        _part("cases", name, coarse, np.histogram(values, coarse)[0] / len(values))
        for name, values in columns.items()
    ]
    for name, fitted in (("gmm_alone", alone), ("gmm_all", together)):
        scaling, mixture = fitted.density.scaling, fitted.density.model
        assert isinstance(scaling, Linear) and isinstance(mixture, Mixture)
        if place in fitted.places:
            index = fitted.places.index(place)
            below = mixture.marginal_cdf(index, scaling(fine[:, None])[:, index])
            parts.append(_part("fit", name, fine, np.diff(below)))
    table = pd.concat(parts, ignore_index=True)
    table.insert(0, "dataset", data.name)
    table.insert(1, "score", data.scores[place])
    return table


def _part(kind: str, name: str, edges: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "kind": kind,
            "series": name,
            "left": edges[:-1],
            "right": edges[1:],
            "density": shares / np.diff(edges),
        }
    )
