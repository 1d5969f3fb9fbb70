"""Runs methods over every split of a task, and judges their score tables."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import dubio
from benchmarks.live.tasks import LEVELS, Task, batches, cases
from dubio.errors import DubioWarning
from dubio.nn import score_batch
from dubio.scores.catalog import PRESETS
from dubio.table.columns import EPISTEMIC_PREFIX
from dubio.table.files import read_table, write_table
from dubio.table.score_columns import score_columns

#: Gives the method when it is needed, so that nothing is trained or loaded for a table that is kept.
Maker = Callable[[], Callable]


def score_tables(task: Task, makers: dict[str, Maker], folder: Path) -> dict[str, pd.DataFrame]:
    """For each method, a row for every case of every split, with `split` and `dice`."""
    paths = {name: folder / f"{name}.csv" for name in makers}
    methods = {name: make() for name, make in makers.items() if not paths[name].exists()}
    rows = {name: [] for name in methods}
    background = task.recipe.segmentation.background_class
    for split in task.splits if methods else ():
        for chosen, images in batches(cases(task, split)):
            for name, method in methods.items():
                prediction = method(images)
                names = [case.name for case in chosen]
                table = score_batch(prediction, cases=names, background=background, evidence="map")
                masks = zip(prediction.probabilities.max(1).indices, chosen, strict=True)
                dice = [
                    dubio.dice(mask, case.truth, background=background, ignore=-1) for mask, case in masks
                ]
                rows[name].append(table.assign(dice=dice, split=split))
    for name, own in rows.items():
        write_table(pd.concat(own), paths[name])
    return {name: read_table(path) for name, path in paths.items()}


def without_epistemic(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=[name for name in table if name.startswith(EPISTEMIC_PREFIX)])


def rankings(
    task: Task, table: pd.DataFrame, *, everything: bool
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each monitor and score, what it ranks by to find shifts, and what to find errors."""
    table = table.drop(columns="dice")
    reference, table = table[table.split == "reference"].drop(columns="split"), table.drop(columns="split")
    monitors = {"default": {"groups": [task.groups[case] for case in reference.case]}}
    found = {}
    if everything:
        presets = {"gmm-all": "paper", "gmm-int": "intensity", "gmm-spa": "spatial"}
        monitors |= {name: {"method": "gmm", "scores": scores} for name, scores in presets.items()}
        if f"{EPISTEMIC_PREFIX}avg" in table:  # the paper's monitors get the second map's scores too
            for name, preset in presets.items():
                own = PRESETS[preset]
                monitors[name]["scores"] = [*own, *(EPISTEMIC_PREFIX + score for score in own)]
        found = {name: (table[name].to_numpy(),) * 2 for name in score_columns(table)}
    for name, options in monitors.items():
        with warnings.catch_warnings(action="ignore", category=DubioWarning):  # nothing here uses the flags
            checked = dubio.Monitor.fit(reference, **options).check(table)
        found[name] = checked.novelty.to_numpy(), checked.priority.to_numpy()
    return found


def judged(task: Task, table: pd.DataFrame, *, everything: bool = False) -> pd.DataFrame:
    """A row for each ranking and setting: `test` alone, `test` with each shift, and the gradual shift."""
    rows, split, risk = [], table.split.to_numpy(), 1 - table.dice.to_numpy()
    for ranking, (novelty, priority) in rankings(task, table, everything=everything).items():
        for setting in ("test", *task.shifts):
            used = (split == "test") | (split == setting)
            row = {"setting": setting, "eaurc": dubio.eaurc(priority[used], risk[used])}
            if setting == "test":
                row["dice"] = 1 - risk[used].mean()
                steps = np.diff([novelty[split == f"level_{level}"] for level in range(len(LEVELS))], axis=0)
                row["rising"] = (steps > 0).mean()
            else:
                row["auroc"] = dubio.auroc(novelty[used], split[used] == setting)
            rows.append({"task": task.name, "ranking": ranking, **row})
    return pd.DataFrame(rows)
