"""The evidence in a case's uncertainty map, and in its epistemic map if it has one."""

from functools import partial

from dubio.cases.resolved import ResolvedCase
from dubio.errors import AmbiguousInputError, stopping_the_run
from dubio.maps.measures import DISAGREEMENT
from dubio.messages import listed, option
from dubio.scores.catalog import of_any_map
from dubio.scores.compute import Scored, score_bands
from dubio.table.columns import EPISTEMIC_PREFIX
from dubio.table.selection import Selection, select, select_all


def measure(case: ResolvedCase, scores: Selection) -> Scored:
    """The chosen scores of the case's maps. A single mask has none."""
    if case.measure is None:
        _refuse_map_scores(scores)
        return Scored({}, [])
    has_shares = case.classes is not None or case.measure == DISAGREEMENT
    with stopping_the_run():
        chosen = select(scores, labels=case.has_labels, soft=has_shares, pairwise=case.samples > 1)
    score = partial(
        score_bands, shape=case.shape, background=case.background, ignore=case.ignore, spacing=case.spacing
    )
    first = score(
        lambda: ((band.values, band.labels) for band in case.bands()),
        scores=chosen,
        overlap=lambda: case.totals().overlap,
    )
    if (epistemic := case.epistemic) is None or not of_any_map(chosen):
        return first
    second = score(
        lambda: ((epistemic.read(band.region), band.labels) for band in case.bands()),
        scores=of_any_map(chosen),
    )
    return with_epistemic(first, second)


def _refuse_map_scores(scores: Selection) -> None:
    if scores is None:
        return
    with stopping_the_run():
        chosen = select_all(scores)
    raise AmbiguousInputError(
        f"a single mask has no uncertainty map, so it cannot give {listed(score.name for score in chosen)}. "
        "Leave out ",
        option("scores"),
        ", or give probabilities, or several folds' masks with ",
        option("ensemble", True),
        ".",
    )


def with_epistemic(first: Scored, second: Scored) -> Scored:
    """A map's scores, followed by those of the case's epistemic map under their prefixed names."""
    prefixed = {EPISTEMIC_PREFIX + name: value for name, value in second.values.items()}
    return Scored(first.values | prefixed, first.notes)
