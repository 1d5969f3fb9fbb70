"""What the monitors owe to each of the map's scores, to the scaling, and to the other kinds of evidence."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dubio.evaluation.bootstrap import Setting, summary
from dubio.evaluation.collector import Collector, Row
from dubio.evaluation.dataset import DataSet, MapSet, Split, shared_aspects
from dubio.evaluation.histograms import histograms
from dubio.evaluation.methods import Fitted, fit_on
from dubio.evaluation.remarks import unheard
from dubio.monitor.density import DensityFitter
from dubio.monitor.scaling import SCALINGS
from dubio.table.evidence import ASPECTS, kind_of

#: The dozens of refits see at most this many reference cases, and Shapley values this many of each split.
MOST_REFERENCE, MOST_EXPLAINED = 1000, 100
#: Above this many reference cases, the refitted mixtures make a quick search, as those of one score do.
_THOROUGH = 100
GMM_ALL = "gmm_all"
_ABLATED = ("novelty", GMM_ALL)
#: The refits of one data set count as so many steps of progress.
STEPS = 100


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


def ablate(
    collector: Collector,
    data: MapSet,
    mixtures: dict[str, Fitted],
    settings: Mapping[str, Setting],
    seed: int,
    *,
    monitors: Collection[str],
    advance: Callable[[int], None] = lambda _: None,
) -> None:
    """Refit these monitors with one thing changed at a time, and keep how they do."""
    refit = Refits(data, mixtures, seed)
    wanted = [variant for variant in variants(data, mixtures, seed) if variant.monitor in monitors]
    steps = np.diff(np.linspace(0, STEPS, len(wanted) + 1).astype(int))
    for variant, step in zip(wanted, steps, strict=True):
        fitted = refit(variant)
        table = "scalings" if variant.change == "scaling" else "ablations"
        collector.keep(table, variant_rows(data, settings, variant, fitted))
        if (variant.monitor, variant.change) == (GMM_ALL, "alone"):
            collector.parts["histograms"].append(
                histograms(data, variant.places[0], fitted, mixtures[GMM_ALL])
            )
        advance(int(step))


def _with_maps(data: MapSet) -> list[Split]:
    """The shifts that can be told from the test cases by the map."""
    return [shift for shift in data.shifts if "map" in shared_aspects([data.test, shift])]


def variants(data: MapSet, mixtures: dict[str, Fitted], seed: int) -> Iterator[Variant]:
    """Every refit that the ablations, the comparison of scalings and the histograms need."""
    shifts = _with_maps(data)
    monitors = {"novelty": list(range(len(data.scores)))} | {name: f.places for name, f in mixtures.items()}
    for name, places in monitors.items():
        method = "default" if name == "novelty" else "gmm"
        fitter = DensityFitter(method, seed=seed, quick=len(data.reference.of_map) > _THOROUGH)
        reference = data.reference.of_map[:, places]
        if name in _ABLATED:
            yield Variant(name, "all", "", fitter, places)
            for place in monitors["novelty"]:
                yield Variant(name, "alone", data.scores[place], replace(fitter, quick=True), [place])
                if shifts and place in places and len(places) > 1:
                    others = [other for other in places if other != place]
                    yield Variant(name, "without", data.scores[place], fitter, others)
        in_unit_range = reference.min() >= 0 and reference.max() <= 1
        for scaling in SCALINGS if shifts else ():
            # Beta is defined on [0, 1], and a mixture's fixed ridge makes sense unscaled only there.
            if in_unit_range or scaling in ("standard", "quantile"):
                yield Variant(name, "scaling", scaling, replace(fitter, scaling=scaling), places)


class Refits:
    """Fits each distinct variant once."""

    def __init__(self, data: MapSet, mixtures: dict[str, Fitted], seed: int) -> None:
        self._data, self._rows = data, sample(len(data.reference.of_map), MOST_REFERENCE, seed)
        self._fitted: dict[tuple[DensityFitter, tuple[int, ...]], Fitted] = {}
        if len(self._rows) == len(data.reference.of_map):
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
    data: MapSet, settings: Mapping[str, Setting], variant: Variant, fitted: Fitted
) -> Iterator[Row]:
    """The variant's AUROC on each shift."""
    for shift in _with_maps(data):
        row = {"dataset": data.name, "shift": shift.name, "monitor": variant.monitor}
        if variant.change == "scaling":
            row |= {"scaling": variant.subject}
        else:
            row |= {"ablation": variant.change, "score": variant.subject}
        novelty = np.concatenate([fitted.novelty(data.test), fitted.novelty(shift)])
        yield row | summary("auroc", settings[shift.name].auroc(novelty))


def shapley_rows(data: DataSet, mixture: Fitted | None, seed: int) -> Iterator[Row]:
    """Mean and mean absolute Shapley values on each split, for the default monitor and GMM-All."""
    for split in (data.test, *data.shifts):
        by_mixture = explained_by_mixture(data, split, mixture, seed)
        for monitor, shares in (("novelty", _of_default(data, split)), (GMM_ALL, by_mixture)):
            yield from (shapley_row(data.name, split.name, monitor, *share) for share in shares)


def shapley_row(dataset: str, split: str, monitor: str, score: str, values: np.ndarray) -> Row:
    row = {"dataset": dataset, "split": split, "monitor": monitor, "score": score}
    return row | {"mean": values.mean(), "mean_absolute": np.abs(values).mean()}


def _of_default(data: DataSet, split: Split) -> Iterator[tuple[str, np.ndarray]]:
    """Each of the map's scores, and the sum of each other kind's features, if the split has that kind."""
    with unheard():
        explained = data.monitor.explain(split.table)
    for kind in data.monitor.kinds:
        if not any(split.has[aspect].any() for aspect in ASPECTS[kind] if aspect in split.has):
            continue
        if kind == "map":
            yield from ((score, explained[score].to_numpy()) for score in data.scores)
        else:
            features = [name for name in explained.columns if kind_of(name) == kind]
            yield kind, explained[features].to_numpy().sum(axis=1)


def explained_by_mixture(
    data: MapSet, split: Split, mixture: Fitted | None, seed: int
) -> Iterator[tuple[str, np.ndarray]]:
    if mixture is None or not len(split.of_map):
        return
    some = split.of_map[sample(len(split.of_map), MOST_EXPLAINED, seed)]
    shapley = mixture.density.shapley(some[:, mixture.places])
    yield from zip((data.scores[place] for place in mixture.places), shapley.T, strict=True)
