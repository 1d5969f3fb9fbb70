"""An evaluation's answer in words."""

from collections.abc import Mapping

import pandas as pd

from dubio.messages import listed

METRIC_TITLES = {"auroc": "AUROC", "eaurc": "E-AURC", "aurc": "AURC"}
DECIMALS = {"auroc": 3, "eaurc": 4, "aurc": 4}
_QUESTIONS = {
    "auroc": "telling shifted cases from ordinary ones",
    "eaurc": "putting the worst predictions first",
}


def findings(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """For each question that has data: the method of best mean rank, and those it does not beat."""
    if "ranks" not in tables:
        return []
    found = []
    for metric, question in _QUESTIONS.items():
        ranks = tables["ranks"][tables["ranks"]["metric"] == metric]
        if ranks.empty:
            continue
        best, pairs = ranks.iloc[0], tables["comparisons"]
        pairs = pairs[(pairs["metric"] == metric) & (pairs["method"] == best["method"])]
        close = set(pairs.loc[pairs["gain_low"] <= 0, "other"])
        rivals = [method for method in ranks["method"] if method in close]
        figure = f"{METRIC_TITLES[metric]} {best['mean']:.{DECIMALS[metric]}f}"
        if best["settings"] > 1:
            figure = f"mean rank {best['mean_rank']:.1f} and mean {figure} over {best['settings']} settings"
        verdict = (
            f"It is not clearly ahead of {listed(rivals, 4)}."
            if rivals
            else "It is clearly ahead of the rest."
        )
        found.append(f"Best at {question}: {best['method']}, with {figure}. {verdict}")
    return found
