"""The default monitor against its baselines, and the choice of its settings with one task left out.

    python -m benchmarks.monitors [ENCODER]

Every monitor is fitted on `reference` with images, and without truth or groups. `test` is ranked together
with each shifted split, on the kinds of evidence that both have. For each task in turn, the settings that are
best on all the others are judged on that one.

The others include the aggregation paper's three tables. Only the settings in NOVELTY and PRIORITY are chosen
so. The features and the form of the method were made with all ten data sets in view, which flatters even the
left-out figures. GATE rests on one task: without nuclei a higher one is chosen, and does worse there.

A high AUROC with few flags means that the reference's oddest cases are odder than any in `test`.
"""

import itertools
import sys
import warnings
from collections.abc import Iterator
from unittest import mock

import numpy as np
import pandas as pd

import dubio
from benchmarks.score_tables import FIRST, LATER, PAPER, paper_table, segmentation_table
from dubio.monitor import defaults
from dubio.table.evidence import KINDS
from dubio.table.score_columns import of_kinds

#: Every setting that was open to choice, and the values that were tried.
NOVELTY = {"SHRINKAGE": (0.03, 0.1, 0.3)}
PRIORITY = {"GATE": (0.8, 0.9, 0.95), "RATE": (0, 4, 8), "SHAPE_RATE": (0, 0.2), "PATCH_WEIGHT": (0, 0.5)}
FAMILIES = {
    task: name for name, tasks in (("later", LATER), ("first", FIRST), ("paper", PAPER)) for task in tasks
}
LEFT_OUT = "chosen with the task left out"

Tables = dict[str, pd.DataFrame]


def settings_of(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """`test` alone, and with each shift. Columns that the shift has nothing in are dropped from both."""
    for split in table["split"].unique():
        if split != "reference":
            rows = table[table["split"].isin(["test", split])]
            has_images = "image.level" in rows and rows["image.level"].notna().all()
            yield split, rows if has_images else of_kinds(rows, ("map", "shape"))


def measured(table: pd.DataFrame, split: str, checked: pd.DataFrame, *, is_paper: bool) -> dict[str, float]:
    """The aggregation paper's tables have no E-AURC for `test` alone, as in that paper."""
    found, shifted = {}, table["split"] != "test"
    if split != "test" or not is_paper:
        found["E-AURC"] = dubio.eaurc(checked["priority"], 1 - table["dice"])
    if split != "test":
        found["AUROC"] = dubio.auroc(checked["novelty"], shifted)
        found["flagged"] = checked["flagged"][shifted].mean() if "flagged" in checked else float("nan")
    return found


def run(tables: Tables, score: str | None = None, **options) -> pd.DataFrame:
    """A row for each task and split, from a monitor with these options or from one score alone."""
    rows = {}
    for task, table in tables.items():
        if score is None:
            reference = table[table["split"] == "reference"].drop(columns="dice")
            kinds = options.get("evidence")
            if kinds and not set(kinds) <= {name.partition(".")[0] for name in table} | {"map"}:
                continue
            monitor = dubio.Monitor.fit(reference, **options)
        for split, cases in settings_of(table):
            if score is not None:  # a finished map has no soft Dice, and `bca` is its nearest kin
                alone = cases.get(score, cases["bca"])
                checked = pd.DataFrame({"priority": alone, "novelty": alone})
            elif set(monitor.scores) & set(cases):
                checked = monitor.check(cases)
            else:
                continue
            rows[FAMILIES[task], task, split] = measured(cases, split, checked, is_paper=task in PAPER)
    return pd.DataFrame(rows).T.rename_axis(["family", "task", "split"]).sort_index()


def at_random(tables: Tables) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    draws = (
        run({task: table.assign(chance=rng.random(len(table))) for task, table in tables.items()}, "chance")
        for _ in range(50)
    )
    return sum(draws) / 50


def left_out(tables: Tables, grid: dict[str, tuple], metric: str) -> pd.DataFrame:
    """Each task's results under the settings that are best on the other tasks."""
    results = {}
    for values in itertools.product(*grid.values()):
        with mock.patch.multiple(defaults, **dict(zip(grid, values, strict=True))):
            results[values] = run(tables)
    merit = pd.DataFrame({str(key): each[metric].groupby("task").mean() for key, each in results.items()})
    # E-AURC differs tenfold between tasks, so each task counts by its ratio to its best.
    merit = merit if metric == "AUROC" else -merit.div(merit.min(axis=1), axis=0)
    keys, chosen = list(results), []
    for task in merit.index:
        best = keys[merit.drop(task).mean().argmax()]
        print(f"{metric} without {task}: {dict(zip(grid, best, strict=True))}")
        chosen.append(results[best].xs(task, level="task", drop_level=False))
    return pd.concat(chosen).sort_index()


def main() -> None:
    warnings.simplefilter("ignore", dubio.DubioWarning)
    encoder = sys.argv[1] if len(sys.argv) > 1 else None
    tables = {task: segmentation_table(task, encoder=encoder) for task in (*LATER, *FIRST)}
    tables |= {name: paper_table(name) for name in PAPER}
    results = {"default": run(tables)}
    results[LEFT_OUT] = left_out(tables, NOVELTY, "AUROC").assign(
        **{"E-AURC": left_out(tables, PRIORITY, "E-AURC")["E-AURC"]}
    )
    results |= {
        f"{kind} alone": run(tables, evidence=[kind]) for kind in KINDS if encoder or kind != "embedding"
    }
    results["masks and images"] = run(tables, evidence=["shape", "image"])
    results["no images"] = run(tables, evidence=["map", "shape"])
    results["GMM-All"] = run(tables, method="gmm", scores="paper")
    results["soft_dice_loss"] = run(tables, "soft_dice_loss")
    results["random order"] = at_random(tables)
    everything = pd.concat(results, names=["method"])
    print(
        everything.groupby(["method", "family"], sort=False).mean().unstack().round(4).to_string(), end="\n\n"
    )
    shown = everything.loc[["default", "GMM-All", "soft_dice_loss"]].unstack("method")
    print(shown.dropna(axis="columns", how="all").round(4).to_string())


if __name__ == "__main__":
    main()
