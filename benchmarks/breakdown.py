"""False alarms of `review --by`, and how often it finds one site that failed on one day.

    python -m benchmarks.breakdown [alarms] [failure]

`reference` and `test` are pooled and dealt again, which makes their cases exchangeable. A new batch is the
dealt `test`, 30 to 150 cases, spread evenly and at random over three sites and three days.

alarms: nothing else is done. failure: site C's last day is replaced by as many cases of a shifted split.
"""

import sys
import warnings
from functools import cache

import numpy as np
import pandas as pd

import dubio
from benchmarks.score_tables import READING, segmentation_table
from dubio.monitor.breakdown.drifting import Breakdown, break_down
from dubio.workflows.monitor import fitted_of

SITES, DAYS = ["A", "B", "C"], ["2026-12-28", "2026-12-29", "2026-12-30"]
FAILED = {"site": "C", "date": "2026-12-30"}
#: For each task: so many references, and for each of those so many ways to spread the batch.
DEALS, SPREADS = 20, 10


@cache
def dealt(task: str) -> list[tuple[dubio.Monitor, pd.DataFrame, pd.DataFrame]]:
    """For each deal a monitor, the familiar cases that it has checked, and the shifted ones."""
    table = segmentation_table(task).drop(columns="dice")
    is_familiar = table["split"].isin(["reference", "test"])
    size = (table["split"] == "reference").sum()
    deals = []
    for seed in range(DEALS):
        pool = table[is_familiar].sample(frac=1, random_state=seed)
        monitor = dubio.Monitor.fit(pool[:size])
        new = pd.concat([pool[size:], table[~is_familiar]])
        checked = monitor.check(new).assign(split=new["split"])
        deals.append((monitor, checked[: len(pool) - size], checked[len(pool) - size :]))
    return deals


def spread(batch: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    cells = rng.permutation(len(batch)) % 9
    return batch.assign(site=np.take(SITES, cells // 3), date=np.take(DAYS, cells % 3))


def by_site_and_date(batch: pd.DataFrame, monitor: dubio.Monitor) -> Breakdown:
    return break_down(batch, ["site", "date"], fitted_of(monitor).drift, 0.05)


def alarms() -> pd.DataFrame:
    rows, rng = [], np.random.default_rng(0)
    for task in READING:
        for monitor, familiar, _ in dealt(task):
            whole = monitor.drift(familiar).drifted
            for _ in range(SPREADS):
                found = by_site_and_date(spread(familiar, rng), monitor).drifted
                rows.append(
                    {"task": task, "whole batch": whole, "breakdown": found, "either": whole or found}
                )
    runs = pd.DataFrame(rows)
    return pd.concat([runs, runs.assign(task="all")]).groupby("task", sort=False).mean()


def failure() -> pd.DataFrame:
    """`flagged` is the share of the failed cases that are. `named` counts a headline on that site and day."""
    rows, rng = [], np.random.default_rng(0)
    for task in READING:
        for monitor, familiar, shifted in dealt(task):
            for split, cases in shifted.groupby("split"):
                batch = spread(familiar, rng)
                fails = (batch["site"] == FAILED["site"]) & (batch["date"] == FAILED["date"])
                failed = cases.sample(fails.sum(), random_state=rng).assign(**FAILED)
                batch = pd.concat([batch[~fails], failed])
                found = by_site_and_date(batch, monitor)
                rows.append(
                    {
                        "task": task,
                        "split": split,
                        "cases": len(failed),
                        "flagged": failed["flagged"].mean(),
                        "whole batch": monitor.drift(batch).drifted,
                        "breakdown": found.drifted,
                        "named": list(found.drifted_rows)[:1] == ["site C on 2026-12-30"],
                    }
                )
    runs = pd.DataFrame(rows)
    return pd.concat([runs, runs.assign(task="all", split="")]).groupby(["task", "split"], sort=False).mean()


if __name__ == "__main__":
    warnings.simplefilter("ignore", dubio.DubioWarning)
    parts = {"alarms": alarms, "failure": failure}
    for part in sys.argv[1:] or parts:
        print(parts[part]().round(4).to_string(), end="\n\n", flush=True)
