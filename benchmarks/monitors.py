"""The default monitor against its rivals, and the choice among them with one task left out.

    python -m benchmarks.monitors

Every candidate is fitted on `reference` without truth. For each of the seven tasks in turn, the candidate
that is best on the other six is judged on that one. Each segmentation task is run with all its scores, and
again with the paper's sixteen alone, since a default must serve both kinds of table.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.covariance import LedoitWolf
from sklearn.ensemble import IsolationForest

import dubio
from benchmarks.score_tables import PAPER, READING, paper_table, reference_and_rest, segmentation_table
from dubio.monitor import defaults
from dubio.monitor.gaussian import fit_gaussian, held_out_novelty, mean_and_spread
from dubio.monitor.priority import fit_priority
from dubio.scores.catalog import PRESETS
from dubio.table.columns import catalog_score

#: From the scores of the reference and of new cases to a value for each new case.
Candidate = Callable[[pd.DataFrame, pd.DataFrame], np.ndarray]
#: By kind and task.
Tables = dict[tuple[str, str], pd.DataFrame]

WARPS = {"square root": np.sqrt, "logarithm": lambda x: np.log(x + 0.01)}
RISING = {
    "bca": ("bca",),
    "bca, aqa_0.9": ("bca", "aqa_0.9"),
    "bca, avg": ("bca", "avg"),
    "doubt": defaults.DOUBT,
    "every score": None,
}


def monitor(column, reference, new, **options):
    return dubio.Monitor.fit(reference, **options).check(new)[column].to_numpy()


def standardised(reference, new):
    mean, spread = mean_and_spread(reference.to_numpy())
    return (reference.to_numpy() - mean) / spread, (new.to_numpy() - mean) / spread


def gaussian(reference, new, shrinkage, rising=(), weight=0, warp=np.asarray):
    rise = np.array([rising is None or name in rising for name in reference], float)
    fitted = fit_gaussian(warp(reference.to_numpy()), shrinkage, weight * rise / max(rise.sum(), 1))
    return fitted.novelty(warp(new.to_numpy()))


def ledoit_wolf(reference, new):
    known, asked = standardised(reference, new)
    return LedoitWolf().fit(known).mahalanobis(asked)


def neighbours(reference, new, count):
    known, asked = standardised(reference, new)
    precision = np.linalg.inv(np.cov(known.T, bias=True) + 0.1 * np.eye(known.shape[1]))
    return np.sort(cdist(asked, known, "mahalanobis", VI=precision), axis=1)[:, :count].mean(axis=1)


def forest(reference, new):
    return -IsolationForest(random_state=0).fit(reference).score_samples(new)


def priority(reference, new, gate, rate):
    values, names = reference.to_numpy(), list(reference)
    fitted = fit_gaussian(values, defaults.SHRINKAGE, defaults.rise(names))
    held_out = held_out_novelty(values, np.arange(len(values)), fitted, defaults.SHRINKAGE)
    order = fit_priority(values, defaults.doubt_scores(names), held_out, gate, rate)
    return order(new.to_numpy(), fitted.novelty(new.to_numpy()))


def shared_candidates(column: str) -> dict[str, Candidate]:
    return {
        "DEFAULT": partial(monitor, column),
        "GMM-All": partial(monitor, column, method="gmm", scores="paper"),
        "GMM on every score": partial(monitor, column, method="gmm"),
        **{name: lambda _, new, name=name: new[name].to_numpy() for name in ("avg", "bca", "qfr")},
    }


def novelty_candidates() -> dict[str, Candidate]:
    found = shared_candidates("novelty") | {"Ledoit-Wolf": ledoit_wolf, "isolation forest": forest}
    found |= {
        f"default, {name} scaling": partial(monitor, "novelty", scaling=name) for name in ("quantile", "beta")
    }
    found |= {f"{count} nearest": partial(neighbours, count=count) for count in (1, 5)}
    found |= {
        f"Gaussian of {name}": partial(gaussian, shrinkage=0.1, warp=warp) for name, warp in WARPS.items()
    }
    for shrinkage in (0.03, 0.1, 0.3):
        found[f"Gaussian {shrinkage}"] = partial(gaussian, shrinkage=shrinkage)
        for (name, rising), weight in itertools.product(RISING.items(), (4, 16)):
            found[f"Gaussian {shrinkage} + {weight} × rise in {name}"] = partial(
                gaussian, shrinkage=shrinkage, rising=rising, weight=weight
            )
    return found


def priority_candidates() -> dict[str, Candidate]:
    found = shared_candidates("priority") | {"novelty alone": partial(monitor, "novelty")}
    found["doubt alone"] = partial(priority, gate=0.5, rate=0)
    for gate, rate in itertools.product((0, 0.5, 0.8, 0.95), (1, 2, 4, 8)):
        found[f"doubt + {rate} × log novelty above quantile {gate}"] = partial(priority, gate=gate, rate=rate)
    return found


def measure(metric: str, candidate: Candidate, tables: Tables) -> pd.Series:
    """The metric for each table and shift. E-AURC also counts each segmentation task's test split alone."""
    results = {}
    for (kind, task), table in tables.items():
        reference, rest = reference_and_rest(table)
        scores = [name for name in table if catalog_score(name)]
        values = candidate(reference[scores], rest[scores])
        for split in rest["split"].unique():
            rows = rest["split"].isin(["test", split]).to_numpy()
            if metric == "E-AURC" and (split != "test" or task not in PAPER):
                results[kind, task, split] = dubio.eaurc(values[rows], 1 - rest["dice"][rows])
            elif split != "test":
                results[kind, task, split] = dubio.auroc(values[rows], rest["split"][rows] == split)
    return pd.Series(results).rename_axis(["kind", "task", "split"]).sort_index()


def report(metric: str, candidates: dict[str, Candidate], tables: Tables) -> None:
    results = pd.DataFrame({name: measure(metric, each, tables) for name, each in candidates.items()})
    merit = (results.groupby("task").mean() * (1 if metric == "AUROC" else -1)).round(10)
    chosen = {task: merit.drop(task).mean().idxmax() for task in merit.index}
    results["CHOSEN WITH THE TASK LEFT OUT"] = [row[chosen[task]] for (_, task, _), row in results.iterrows()]
    summary = results.groupby("kind").mean().T.assign(tasks=results.groupby("task").mean().mean())
    print(f"\n{metric}\n{summary.sort_values('tasks', ascending=metric != 'AUROC').round(4).to_string()}\n")
    print(results[["DEFAULT", "GMM-All", "bca"]].round(3).to_string(), end="\n\n")
    for task, name in chosen.items():
        print(f"Without {task}: {name}")


def main() -> None:
    tables = {("paper tables", name): paper_table(name) for name in PAPER}
    for task in READING:
        tables["segmentation", task] = table = segmentation_table(task)
        tables["sixteen scores", task] = table[["split", "dice", *PRESETS["paper"]]]
    report("AUROC", novelty_candidates(), tables)
    report("E-AURC", priority_candidates(), tables)


if __name__ == "__main__":
    main()
