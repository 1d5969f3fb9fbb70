"""The default monitor's false alarms, and its power with strays, with no reference and with truth.

    python -m benchmarks.monitor_promises [simulated] [resplit] [strays] [bulk] [truth]

simulated: false alarms for each subset of kinds. resplit: the same on random halves of the real data.
strays: what unclean references flag. bulk: no reference. truth: whether learning from truth ranks better.

A stray that lies no farther out than a clean reference's hardest cases cannot be told from them. In a
reference of under 38 cases, 5% is one stray, and it holds the only rank that flags.
"""

import itertools
import sys
import warnings

import numpy as np
import pandas as pd

import dubio
from benchmarks.monitors import settings_of
from benchmarks.score_tables import READING, reference_and_rest, segmentation_table
from benchmarks.simulated import simulated
from dubio.monitor.ranking import rank_without_reference
from dubio.table.evidence import KINDS
from dubio.table.score_columns import of_kinds

SUBSETS = [kinds for count in range(1, 5) for kinds in itertools.combinations(KINDS, count)]
REAL_SUBSETS = {"with images": ("map", "shape", "image"), "no images": ("map", "shape"), "map": ("map",)}


def simulated_alarms() -> pd.DataFrame:
    """One monitor of all four kinds checks cases that have only some, as it would in use."""
    rows, rng = [], np.random.default_rng(0)
    for size, repeats in ((20, 300), (60, 200), (500, 60)):
        for _ in range(repeats):
            monitor, new = dubio.Monitor.fit(simulated(rng, size)), simulated(rng, 200)
            for kinds in SUBSETS:
                checked = monitor.check(of_kinds(new, kinds))
                row = {"size": size, "kinds": " ".join(kinds), "flagged": checked["flagged"].mean()}
                rows.append(row | {"drifted": monitor.drift(checked).drifted})
    by_subset = pd.DataFrame(rows).groupby(["kinds", "size"], sort=False)
    return by_subset.agg(
        flagged=("flagged", "mean"), error=("flagged", "sem"), drifted=("drifted", "mean")
    ).unstack()


def resplit() -> pd.DataFrame:
    """`reference` and `test` are pooled and dealt again, which makes their cases exchangeable."""
    rows = []
    for task, (name, kinds) in itertools.product(READING, REAL_SUBSETS.items()):
        table = of_kinds(segmentation_table(task), kinds).drop(columns="dice")
        pool, size = table[table["split"].isin(["reference", "test"])], (table["split"] == "reference").sum()
        for seed in range(40):
            dealt = pool.sample(frac=1, random_state=seed)
            monitor = dubio.Monitor.fit(dealt[:size])
            checked = monitor.check(dealt[size:])
            row = {"task": task, "kinds": name, "flagged": checked["flagged"].mean()}
            rows.append(row | {"drifted": monitor.drift(checked).drifted})
    by_task = pd.DataFrame(rows).groupby(["task", "kinds"], sort=False)
    return by_task.agg(
        flagged=("flagged", "mean"), error=("flagged", "sem"), drifted=("drifted", "mean")
    ).unstack()


def strays() -> pd.DataFrame:
    """Cases of a shifted split join the reference, and the rest of that split is checked. Five draws each."""
    rows = []
    for task, (name, kinds) in itertools.product(READING, REAL_SUBSETS.items()):
        reference, rest = reference_and_rest(of_kinds(segmentation_table(task), kinds).drop(columns="dice"))
        clean, most = dubio.Monitor.fit(reference), len(reference) // 19
        for (split, shifted), seed in itertools.product(
            rest[rest["split"] != "test"].groupby("split"), range(5)
        ):
            dealt = shifted.sample(frac=1, random_state=seed)
            row = {
                "task": task,
                "split": split,
                "kinds": name,
                "clean": clean.check(dealt[most:])["flagged"].mean(),
            }
            for title, count in (("two", min(2, most)), ("5%", most)):
                monitor = dubio.Monitor.fit(pd.concat([reference, dealt[:count]]))
                row[title] = monitor.check(dealt[most:])["flagged"].mean()
            rows.append(row)
    return (
        pd.DataFrame(rows)
        .groupby(["task", "split", "kinds"], sort=False)
        .mean()
        .unstack()
        .swaplevel(axis=1)
        .sort_index(axis=1)
    )


def bulk() -> pd.DataFrame:
    """A tenth as many shifted cases join `test`. AUROC of priority, over five draws, beside soft Dice's."""
    rows = []
    for task in READING:
        _, rest = reference_and_rest(segmentation_table(task))
        test = rest[rest["split"] == "test"]
        for (split, shifted), seed in itertools.product(
            rest[rest["split"] != "test"].groupby("split"), range(5)
        ):
            batch = pd.concat([test, shifted.sample(len(test) // 10, random_state=seed)])
            is_shifted = batch["split"] != "test"
            row = {"task": task, "split": split}
            for name, kinds in REAL_SUBSETS.items():
                row[name] = dubio.auroc(
                    rank_without_reference(of_kinds(batch, kinds)).cases["priority"], is_shifted
                )
            rows.append(row | {"doubt": dubio.auroc(batch.get("soft_dice_loss", batch["bca"]), is_shifted)})
    return pd.DataFrame(rows).groupby(["task", "split"]).mean()


def truth() -> pd.DataFrame:
    """E-AURC of priority, fitted without and with the reference's truth."""
    rows = []
    for task in READING:
        table = segmentation_table(task)
        reference, _ = reference_and_rest(table)
        monitors = {"without": reference.drop(columns="dice"), "with": reference}
        monitors = {name: dubio.Monitor.fit(known) for name, known in monitors.items()}
        for _, cases in settings_of(table):
            orders = {name: monitor.check(cases)["priority"] for name, monitor in monitors.items()}
            rows.append(
                {"task": task}
                | {name: dubio.eaurc(order, 1 - cases["dice"]) for name, order in orders.items()}
            )
    return pd.DataFrame(rows).groupby("task").mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", dubio.DubioWarning)
    parts = {
        "simulated": simulated_alarms,
        "resplit": resplit,
        "strays": strays,
        "bulk": bulk,
        "truth": truth,
    }
    for part in sys.argv[1:] or parts:
        print(parts[part]().round(4).to_string(), end="\n\n", flush=True)
