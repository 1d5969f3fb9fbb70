"""From the figures of many runs to a row of means and standard errors."""

import math

import pandas as pd

from dubio.nn.studies.runs import Figures
from dubio.nn.training.bench import Bench


def headline(figures: Figures, bench: Bench) -> dict[str, float]:
    """One run's test metrics, with means over the out-of-distribution sets and over the shifted sets."""
    row = dict(figures["test"])
    for prefix, labelled in (("ood", False), ("shifted", True)):
        sets = pd.DataFrame([figures[probe.name] for probe in bench.others if probe.labelled == labelled])
        row |= {f"{prefix}_{name}": float(sets[name].mean()) for name in sets}
    return row


def best_on_validation(candidates: dict[str, list[Figures]]) -> str:
    """The lowest mean validation Brier score, where a run that diverged counts as the worst possible."""

    def brier(name: str) -> float:
        return sum(run.get("validation", {}).get("brier", math.inf) for run in candidates[name])

    return min(candidates, key=brier)


def over_seeds(runs: list[Figures], bench: Bench) -> dict[str, float]:
    """Each metric's mean and standard error, over the runs that did not diverge."""
    finished = pd.DataFrame([headline(run, bench) for run in runs if run])
    row: dict[str, float] = {"runs": len(finished), "diverged": len(runs) - len(finished)}
    for name, values in finished.items():
        row |= {str(name): values.mean(), f"{name}_se": values.sem()}
    return row


def as_text(table: pd.DataFrame, metrics: list[str]) -> str:
    """The table for a terminal, with each metric as mean ± standard error."""
    telling = [name for name in ("chosen", "diverged") if table[name].any()]
    shown = table[["recipe", "variant", *telling]].copy()
    for name in metrics:
        pairs = zip(table[name], table[f"{name}_se"], strict=True)
        shown[name] = [" ± ".join(f"{v:.3f}" for v in pair if not math.isnan(v)) for pair in pairs]
    return shown.to_string(index=False)
