"""An evaluation's answer in words."""

from collections.abc import Callable, Iterator, Mapping

import pandas as pd

from dubio.evaluation.flagged import FLAGGED_BY
from dubio.evaluation.methods import BY_KIND, DEFAULT_MONITOR, description
from dubio.evaluation.splits import NO_SHIFT
from dubio.messages import listed

METRIC_TITLES = {"auroc": "AUROC", "eaurc": "E-AURC", "aurc": "AURC", "error_auroc": "AUROC for errors"}
DECIMALS = {"auroc": 3, "eaurc": 4, "aurc": 4, "error_auroc": 3}
DECIMALS |= {"accuracy": 3, "brier": 3, "calibration_error": 3}
_MOST_NAMED = 2
_QUESTIONS = {
    "auroc": "telling shifted cases from ordinary ones",
    "eaurc": "putting the worst predictions first",
}


def findings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """For each question that has data: the method with the best mean, and those it does not beat."""
    return best_methods(tables, _QUESTIONS, description)


def best_methods(
    tables: Mapping[str, pd.DataFrame], questions: Mapping[str, str], describe: Callable[[str], str]
) -> list[str]:
    """The same, with the words for each metric's question and for each method."""
    if "ranks" not in tables:
        return []
    found = []
    for metric, question in questions.items():
        ranks = tables["ranks"][tables["ranks"]["metric"] == metric]
        if ranks.empty:
            continue
        if set(ranks["method"]) == set(DEFAULT_MONITOR) and ranks["mean_rank"].nunique() == 1:
            found.append(_against_chance(tables, metric, ranks.set_index("method").loc["priority"]))
            continue
        found.append(f"Best at {question}: {_on_the_best(ranks, tables['comparisons'], metric, describe)}")
    return found


def _on_the_best(
    ranks: pd.DataFrame, pairs: pd.DataFrame, metric: str, describe: Callable[[str], str]
) -> str:
    def in_words(method: str) -> str:
        return f"{describe(method)} ({method})"

    best = ranks.iloc[0]
    pairs = pairs[(pairs["metric"] == metric) & (pairs["method"] == best["method"])]
    close = set(pairs.loc[pairs["gain_low"] <= 0, "other"])
    rivals = [in_words(method) for method in ranks["method"] if method in close]
    if len(rivals) > _MOST_NAMED:
        rivals = [*rivals[:_MOST_NAMED], f"{len(rivals) - _MOST_NAMED} more"]
    verdict = f"It is not clearly ahead of {', nor of '.join(rivals)}."
    if not rivals:
        verdict = "It is clearly ahead of the rest."
    return f"{in_words(best['method'])}, with {_mean(metric, best)}. {verdict}"


def _mean(metric: str, rank: pd.Series) -> str:
    figure = f"{METRIC_TITLES[metric]} {rank['mean']:.{DECIMALS[metric]}f}"
    return f"mean {figure} over {rank['settings']} settings" if rank["settings"] > 1 else figure


def _against_chance(tables: Mapping[str, pd.DataFrame], metric: str, rank: pd.Series) -> str:
    """With one kind of evidence and no map, the monitor has no rival but a random order."""
    chance = 0.5
    if metric == "eaurc":
        # In a random order the risk is, at every coverage, what it is in the end.
        risks = tables["risk_coverage"].groupby(["dataset", "shift"])["risk"].last()
        rows = tables["metrics"][tables["metrics"]["method"] == "priority"]
        chance = risks.mean() - (rows["aurc"] - rows["eaurc"]).mean()
    figure, digits = _mean(metric, rank), DECIMALS[metric]
    return (
        f"At {_QUESTIONS[metric]}, the default monitor has {figure}. A random order has {chance:.{digits}f}."
    )


def kind_findings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """For each shift that several kinds of evidence were compared on, the kind that sees it best."""
    found = []
    for name, rows in each_setting(tables):
        kinds = [kind for kind, method in BY_KIND.items() if method in rows.index]
        if len(kinds) < 2 or rows["auroc"].isna().all():
            continue
        aurocs = {kind: round(rows["auroc"][BY_KIND[kind]], DECIMALS["auroc"]) for kind in kinds}
        best = [kind for kind in kinds if aurocs[kind] == max(aurocs.values())]
        is_seen = any(rows["auroc_low"][BY_KIND[kind]] > 0.5 for kind in kinds)
        lead = "is seen best by" if is_seen else "is not clearly seen by any kind. The nearest is"
        alone = figures_of(tables, rows, BY_KIND[best[0]], FLAGGED_BY[best[0]] if len(best) == 1 else "")
        together = figures_of(tables, rows, "novelty", "flagged")
        found.append(f"{name} {lead} {' and '.join(best)} evidence ({alone}). Kinds together: {together}.")
    return found


def left_out_findings(tables: Mapping[str, pd.DataFrame], noun: str = " evidence") -> list[str]:
    """A sentence for each choice of evidence that some settings were compared without."""
    settings: dict[str, list[str]] = {}
    for name, rows in each_setting(tables):
        if lacking := rows["left_out"].iloc[0]:
            settings.setdefault(" and ".join(lacking.split()), []).append(name)
    return [
        f"Compared without {lacking}{noun}, which not every case has: {listed(names, 12)}."
        for lacking, names in settings.items()
    ]


def each_setting(tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each setting's name, with its metrics by method."""
    if "metrics" not in tables:
        return
    several = tables["cases"]["dataset"].nunique() > 1
    for (dataset, shift), rows in tables["metrics"].groupby(["dataset", "shift"], sort=False):
        name = "test alone" if shift == NO_SHIFT else str(shift)
        yield f"{dataset} · {name}" if several else name, rows.set_index("method")


def figures_of(tables: Mapping[str, pd.DataFrame], rows: pd.DataFrame, method: str, flagged: str) -> str:
    """A method's AUROC in a setting and, if `flags` has that column, the share of the shift flagged."""
    row, flags = rows.loc[method], tables.get("flags", pd.DataFrame())
    text = f"AUROC {row['auroc']:.3f}"
    if flagged not in flags:
        return text
    shares = flags.loc[(flags["dataset"] == row["dataset"]) & (flags["split"] == row["shift"]), flagged]
    return f"{text}, {shares.iloc[0]:.0%} flagged" if shares.notna().any() else text
