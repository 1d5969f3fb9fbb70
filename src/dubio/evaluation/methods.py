"""What is compared: the default monitor, each kind of evidence, the GMMs and each map score."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.errors import InputError
from dubio.evaluation.dataset import DataSet, MapSet, Split, shared_aspects
from dubio.evaluation.remarks import unheard
from dubio.monitor.density import Density, DensityFitter
from dubio.monitor.flags import at_rows
from dubio.scores.catalog import PRESETS
from dubio.table.columns import catalog_score, subject
from dubio.table.evidence import ASPECTS, KINDS

DEFAULT_MONITOR = ("novelty", "priority")
#: The default monitor's novelty by each kind of evidence alone.
BY_KIND = {kind: f"novelty_{kind}" for kind in KINDS}
MIXTURES = {"gmm_all": "paper", "gmm_int": "intensity", "gmm_spa": "spatial"}
MONITORS = (*DEFAULT_MONITOR, *BY_KIND.values(), *MIXTURES)

_WORDS = {
    "novelty": "the monitor's distance from the reference",
    "priority": "the monitor's order of review",
    "novelty_map": "the distance by the uncertainty map",
    "novelty_shape": "the distance by the mask's shape",
    "novelty_image": "the distance by the raw image",
    "novelty_embedding": "the distance by the encoder's embedding",
    "gmm_all": "the aggregation paper's mixture over all its scores",
    "gmm_int": "the aggregation paper's mixture over the intensity scores",
    "gmm_spa": "the aggregation paper's mixture over the spatial scores",
}

#: Each method's value for each case. Higher always means more suspicious.
Judged = dict[str, np.ndarray]


@dataclass(frozen=True)
class Fitted:
    """A density, and the places of its scores among the data set's."""

    density: Density
    places: list[int]

    def novelty(self, split: Split) -> np.ndarray:
        """NaN for the cases that have no map."""
        return at_rows(self.density.novelty(split.of_map[:, self.places]), split.has["map"])


def description(method: str) -> str:
    """What a method is, in words."""
    return _WORDS.get(method) or (f"the {subject(method)}" if catalog_score(method) else "your own score")


def fit_on(
    data: MapSet, fitter: DensityFitter, places: list[int], rows: np.ndarray | slice = slice(None)
) -> Fitted:
    scores = [data.scores[place] for place in places]
    return Fitted(fitter.fit(data.reference.of_map[rows][:, places], scores), places)


def fit_mixtures(data: DataSet, seed: int) -> dict[str, Fitted]:
    """The aggregation paper's monitors, each on those of its scores that the data set has.

    With none of its scores, GMM-All takes whichever there are. Masks alone have no mixture.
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


def judge(data: DataSet, mixtures: dict[str, Fitted], split: Split) -> Judged:
    """Each case on all the evidence that it has, as in a review. NaN where it lacks what a method reads."""
    of_map = _by_map(data, mixtures, split)
    return _by_monitor(split.checked) | of_map | _by_kind(data, split.table, data.monitor.aspects)


def judge_alike(data: DataSet, mixtures: dict[str, Fitted], splits: Sequence[Split]) -> list[Judged]:
    """Each split on the aspects that every case of them all has, and so without the methods of the others.

    Otherwise a method could tell the splits apart by which of them has images.
    """
    aspects = shared_aspects(splits)
    unused = [s for name, each in data.monitor.aspects.items() if name not in aspects for s in each.scores]
    judged = []
    for split in splits:
        table, checked = split.table.drop(columns=unused, errors="ignore"), split.checked
        if unused:
            with unheard():
                checked = data.monitor.check(table, alpha=0.5).cases
        of_map = _by_map(data, mixtures, split) if "map" in aspects else {}
        judged.append(_by_monitor(checked) | of_map | _by_kind(data, table, aspects))
    return judged


def joined(judged: Sequence[Judged]) -> Judged:
    """The values of several splits, one after the other."""
    return {name: np.concatenate([each[name] for each in judged]) for name in judged[0]}


def _by_monitor(checked: pd.DataFrame) -> Judged:
    return {name: checked[name].to_numpy() for name in DEFAULT_MONITOR}


def _by_map(data: DataSet, mixtures: dict[str, Fitted], split: Split) -> Judged:
    scores = dict(zip(data.scores, split.values.T, strict=True))
    return {name: fitted.novelty(split) for name, fitted in mixtures.items()} | scores


def _by_kind(data: DataSet, table: pd.DataFrame, aspects: Collection[str]) -> Judged:
    kinds = [kind for kind in data.compared_kinds if set(ASPECTS[kind]) & set(aspects)]
    with unheard():
        return {BY_KIND[kind]: data.monitor.novelty(table, ASPECTS[kind]) for kind in kinds}
