"""What the monitors owe to each score and to the scaling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dubio.evaluation.bootstrap import Setting, summary
from dubio.evaluation.dataset import DataSet
from dubio.evaluation.methods import Fitted, fit_on
from dubio.monitor.density import DensityFitter
from dubio.monitor.scaling import SCALINGS

#: The dozens of refits see at most this many reference cases, and Shapley values this many of each split.
MOST_REFERENCE, MOST_EXPLAINED = 1000, 100
#: Above this many reference cases, the refitted mixtures make a quick search, as those of one score do.
_THOROUGH = 100
_ABLATED = ("novelty", "gmm_all")

Row = dict[str, Any]


@dataclass(frozen=True)
class Variant:
    """A monitor with one thing changed."""

    monitor: str
    #: "all", "without", "alone" or "scaling".
    change: str
    #: The score or the scaling that the change names.
    subject: str
    fitter: DensityFitter
    places: list[int]


def variants(data: DataSet, mixtures: dict[str, Fitted], seed: int) -> Iterator[Variant]:
    """Every refit that the ablations, the comparison of scalings and the histograms need."""
    monitors = {"novelty": list(range(len(data.scores)))} | {name: f.places for name, f in mixtures.items()}
    for name, places in monitors.items():
        method = "default" if name == "novelty" else "gmm"
        fitter = DensityFitter(method, seed=seed, quick=len(data.reference.cases) > _THOROUGH)
        reference = data.reference.values[:, places]
        if name in _ABLATED:
            yield Variant(name, "all", "", fitter, places)
            for place in monitors["novelty"]:
                yield Variant(name, "alone", data.scores[place], replace(fitter, quick=True), [place])
                if data.shifts and place in places and len(places) > 1:
                    others = [other for other in places if other != place]
                    yield Variant(name, "without", data.scores[place], fitter, others)
        in_unit_range = reference.min() >= 0 and reference.max() <= 1
        for scaling in SCALINGS if data.shifts else ():
            # Beta is defined on [0, 1], and a mixture's fixed ridge makes sense unscaled only there.
            if in_unit_range or scaling in ("standard", "quantile"):
                yield Variant(name, "scaling", scaling, replace(fitter, scaling=scaling), places)


class Refits:
    """Fits each distinct variant once."""

    def __init__(self, data: DataSet, mixtures: dict[str, Fitted], seed: int) -> None:
        self._data, self._rows = data, sample(len(data.reference.cases), MOST_REFERENCE, seed)
        self._fitted: dict[tuple[DensityFitter, tuple[int, ...]], Fitted] = {}
        if len(self._rows) == len(data.reference.cases):
            self._fitted = {(DensityFitter("gmm", seed=seed), tuple(f.places)): f for f in mixtures.values()}

    def __call__(self, variant: Variant) -> Fitted:
        key = variant.fitter, tuple(variant.places)
        if key not in self._fitted:
            self._fitted[key] = fit_on(self._data, variant.fitter, variant.places, self._rows)
        return self._fitted[key]


def sample(size: int, most: int, seed: int) -> np.ndarray:
    """At most `most` of so many rows, drawn at random and kept in order."""
    return np.sort(np.random.default_rng(seed).permutation(size)[:most])


def variant_rows(
    data: DataSet, settings: Sequence[Setting], variant: Variant, fitted: Fitted
) -> Iterator[Row]:
    """The variant's AUROC on each shift."""
    familiar = fitted.novelty(data.test) if data.shifts else np.empty(0)
    for shift, setting in zip(data.shifts, settings, strict=True):
        row = {"dataset": data.name, "shift": shift.name, "monitor": variant.monitor}
        if variant.change == "scaling":
            row |= {"scaling": variant.subject}
        else:
            row |= {"ablation": variant.change, "score": variant.subject}
        yield row | summary("auroc", setting.auroc(np.concatenate([familiar, fitted.novelty(shift)])))


def shapley_rows(data: DataSet, mixture: Fitted, seed: int) -> Iterator[Row]:
    """Mean and mean absolute Shapley values on each split, for the default monitor and GMM-All."""
    for split in (data.test, *data.shifts):
        some = split.values[sample(len(split.cases), MOST_EXPLAINED, seed)]
        explained = (
            ("novelty", range(len(data.scores)), data.monitor.explain(data.frame(split)).to_numpy()),
            ("gmm_all", mixture.places, mixture.density.shapley(some[:, mixture.places])),
        )
        for monitor, places, shapley in explained:
            for place, values in zip(places, shapley.T, strict=True):
                row = {
                    "dataset": data.name,
                    "split": split.name,
                    "monitor": monitor,
                    "score": data.scores[place],
                }
                yield row | {"mean": values.mean(), "mean_absolute": np.abs(values).mean()}
