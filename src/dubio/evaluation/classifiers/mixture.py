"""The aggregation paper's mixture over a model's own uncertainties, such as those of `dubio predict`.

Release 1.0 evaluated those as it did a map's scores, and programs count on the tables that this gave,
with their empty columns `dice` and `dice_average`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dubio.evaluation import dataset as of_maps
from dubio.evaluation.ablations import GMM_ALL, ablate, explained_by_mixture, shapley_row
from dubio.evaluation.bootstrap import Setting
from dubio.evaluation.classifiers.dataset import ClassifierSet, Split, left_out
from dubio.evaluation.collector import Collector
from dubio.evaluation.methods import Fitted, Judged, fit_on
from dubio.evaluation.remarks import unheard
from dubio.evaluation.splits import Splits
from dubio.monitor.density import DensityFitter
from dubio.table.classifier import OUTPUT_SCORES
from dubio.table.values import numbers_in


@dataclass(frozen=True)
class OwnMixture:
    data: ClassifierSet
    #: The same cases, with those uncertainties in the place of a map's scores.
    as_maps: of_maps.MapSet
    fitted: Fitted

    def judge(self, split: Split) -> Judged:
        return {GMM_ALL: self.fitted.density.novelty(numbers_in(split.table, self.as_maps.scores))}

    def keep_ablations(self, collector: Collector, settings: Mapping[str, Setting], seed: int) -> None:
        """The tables `shapley`, `ablations`, `scalings` and `histograms`."""
        data, as_maps = self.data, self.as_maps
        for split, as_map in zip(data.splits[1:], as_maps.splits[1:], strict=True):
            with unheard():
                by_default = [(str(n), c.to_numpy()) for n, c in data.monitor.explain(split.table).items()]
            by_mixture = explained_by_mixture(as_maps, as_map, self.fitted, seed)
            for monitor, shares in (("novelty", by_default), (GMM_ALL, by_mixture)):
                collector.keep("shapley", (shapley_row(data.name, split.name, monitor, *s) for s in shares))
        # The default monitor has no density to refit.
        ablate(collector, as_maps, {GMM_ALL: self.fitted}, settings, seed, monitors=[GMM_ALL])


def own_mixture(data: ClassifierSet, seed: int) -> OwnMixture | None:
    """None unless every case has some score that dubio did not work out from its outputs."""
    lacking = left_out([*data.splits, *data.levels])
    scores = [name for name in data.scores if name not in (*OUTPUT_SCORES, *lacking)]
    if not scores:
        return None

    def as_map(_: str, split: Split) -> of_maps.Split:
        count = len(split.cases)
        return of_maps.Split(
            **{name: value for name, value in vars(split).items() if name not in ("has", "correct")},
            has={"map": np.ones(count, bool)},
            values=numbers_in(split.table, scores),
            dice=np.full(count, np.nan),
        )

    splits: Splits[of_maps.Split] = data.each(as_map)
    as_maps = of_maps.MapSet(**vars(splits), scores=scores)
    fitted = fit_on(as_maps, DensityFitter("gmm", seed=seed), list(range(len(scores))))
    return OwnMixture(data, as_maps, fitted)
