"""Whether a sign-off keeps its promise on the real data, beside plain conformal selection.

    python -m benchmarks.signoff [splits] [by_case] [ungrouped] [masks] [marks] [shifts] [--repeats N]

splits: `reference` and `test` are pooled, and their groups dealt into random halves. by_case: the cases are
dealt, whatever their groups. ungrouped: the groups are dealt, but dubio is not told of them. masks: with
shape evidence alone. marks: marks in place of truth, on all cases or on the top of the list. shifts: each
shifted split against the real reference, alone and as up to a fifth of a batch with `test`.

The sign-off's score was chosen with these tasks in view.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import false_discovery_control

import dubio
from benchmarks.score_tables import READING, reference_and_rest, segmentation_table
from dubio.monitor.signoff.decide import sign_off
from dubio.monitor.signoff.terms import Terms
from dubio.table.score_columns import of_kinds
from dubio.workflows.monitor import fitted_of

#: A tenth or so of each task's ordinary cases is below these, and a quarter for teeth.
GOOD = {
    "camvid": 0.38,
    "heart": 0.8,
    "hippocampus": 0.72,
    "nuclei": 0.85,
    "pranet": 0.8,
    "teeth": 0.75,
    "worms": 0.9,
}
ALPHA, RISK = 0.05, 0.05
#: These have fewer than the 19 groups that a risk of 5% needs, so they are also tried at one that they allow.
HIGHER_RISK = {"camvid": 0.25, "heart": 0.1, "worms": 0.1}
Rows = Iterator[dict[str, Any]]


def shares(accepted: Any, bad: Any) -> dict[str, float]:
    """A batch with none accepted has no bad case among them."""
    accepted, bad = np.asarray(accepted), np.asarray(bad)
    return {
        "bad": bad.mean(),
        "bad accepted": (accepted & bad).sum() / max(accepted.sum(), 1),
        "good accepted": accepted[~bad].mean() if not bad.all() else np.nan,
    }


def halves(table: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    pool = table[table["split"].isin(["reference", "test"])]
    groups = np.random.default_rng(seed).permutation(pool["family"].unique())
    is_reference = pool["family"].isin(groups[: len(groups) // 2])
    return pool[is_reference], pool[~is_reference]


def plain_selection(reference: pd.DataFrame, new: pd.DataFrame, good: float, risk: float) -> np.ndarray:
    """The baseline: whole counts on one unlearnt score, with no regard for flags, groups or drift."""
    score = "soft_dice_loss" if "soft_dice_loss" in new else "bca"
    of_bad = np.sort(reference[score][reference["dice"] < good])
    p_values = (1 + np.searchsorted(of_bad, new[score], "right")) / (len(reference) + 1)
    return false_discovery_control(p_values) <= risk + 1e-12


def splits(task: str, table: pd.DataFrame, seed: int, groups: str | None = "family") -> Rows:
    (reference, new), good = halves(table, seed), GOOD[task]
    fitted, bad = fitted_of(dubio.Monitor.fit(reference, groups=groups)), new["dice"] < good
    checked = fitted.check(new, ALPHA)
    structures = checked.structures()
    yield {"method": "every unflagged case", "risk": RISK, **shares(~checked.cases["flagged"], bad)}
    for risk in dict.fromkeys([RISK, HIGHER_RISK.get(task, RISK) if groups else RISK]):
        signed = sign_off(fitted, new, checked.cases, Terms(good, risk), ALPHA)
        yield {"method": "dubio", "risk": risk, **shares(signed.accepted, bad), "void": bool(signed.void)}
        if "bca" in new:
            yield {
                "method": "plain",
                "risk": risk,
                **shares(plain_selection(reference, new, good, risk), bad),
            }
        if signed.of_structures is not None:
            for method, rows in (("predicted", structures["size"] > 0), ("all", structures["size"] >= 0)):
                found = shares(signed.of_structures[rows], structures["dice"][rows] < good)
                yield {"method": f"{method} structures", "risk": risk, **found}


def ungrouped(task: str, table: pd.DataFrame, seed: int) -> Rows:
    if table[table["split"] == "reference"]["family"].duplicated().any():
        yield from splits(task, table, seed, groups=None)


def by_case(task: str, table: pd.DataFrame, seed: int) -> Rows:
    if task == "pranet":
        yield from splits(task, table.assign(family=table["case"]), seed)


def masks(task: str, table: pd.DataFrame, seed: int) -> Rows:
    yield from splits(task, of_kinds(table, ["shape"]), seed)


def marks(task: str, table: pd.DataFrame, seed: int) -> Rows:
    """A simulated reviewer rejects the cases whose Dice is too low, and dubio sees no truth."""
    if task in HIGHER_RISK:
        return
    reference, new = halves(table, seed)
    words = dict(
        zip(reference["case"], np.where(reference["dice"] < GOOD[task], "rejected", "accepted"), strict=True)
    )
    reference = reference.drop(columns="dice")
    order = dubio.review(reference)["case"].tolist()
    top = order[: len(order) // 2]
    for method, cases, marked in (
        ("all marked", reference, order),
        ("top half marked", reference, top),
        ("top half as the reference", reference[reference["case"].isin(top)], top),
    ):
        monitor = dubio.Monitor.fit(cases, groups="family", marks={name: words[name] for name in marked})
        accepted = monitor.check(new, risk=RISK)["decision"] == "accept"
        yield {"method": method, "risk": RISK, **shares(accepted, new["dice"] < GOOD[task])}


def shifts() -> pd.DataFrame:
    rows = []
    for task in READING:
        (reference, rest), terms = reference_and_rest(segmentation_table(task)), Terms(GOOD[task], RISK)
        terms = replace(terms, risk=HIGHER_RISK.get(task, RISK))
        fitted = fitted_of(dubio.Monitor.fit(reference, groups="family"))
        test = rest[rest["split"] == "test"]
        for split, shifted in rest.groupby("split", sort=False):
            few = shifted.sample(min(len(shifted), len(test) // 4), random_state=0)
            batches = (
                {"alone": shifted}
                if split == "test"
                else {"alone": shifted, "a fifth": pd.concat([test, few])}
            )
            for mixture, batch in batches.items():
                checked, bad = fitted.check(batch, ALPHA).cases, (batch["dice"] < terms.good).to_numpy()
                signed, unflagged = (
                    sign_off(fitted, batch, checked, terms, ALPHA),
                    ~checked["flagged"].to_numpy(),
                )
                counted = {"unflagged": unflagged, "accepted": signed.accepted}
                row = {
                    "task": task,
                    "split": split,
                    "shifted": mixture,
                    "cases": len(batch),
                    "bad": bad.sum(),
                }
                row |= {"void": bool(signed.void)}
                rows.append(
                    row | {name: f"{(each & bad).sum()} of {each.sum()}" for name, each in counted.items()}
                )
    return pd.DataFrame(rows)


def repeated(trial: Callable[[str, pd.DataFrame, int], Rows], repeats: int) -> pd.DataFrame:
    """Means in percent, and the standard error of the share of bad cases among the accepted."""

    def run(task: str, seeds: np.ndarray) -> list[dict[str, Any]]:
        warnings.simplefilter("ignore", dubio.DubioWarning)
        table = segmentation_table(task)
        return [{"task": task, **row} for seed in seeds for row in trial(task, table, int(seed))]

    jobs = (delayed(run)(task, seeds) for task in READING for seeds in np.array_split(np.arange(repeats), 2))
    rows = pd.DataFrame([row for found in Parallel(n_jobs=-1)(jobs) for row in found])
    grouped = rows.astype({"void": float} if "void" in rows else {}).groupby(
        ["task", "risk", "method"], sort=False
    )
    return (100 * grouped.mean().assign(error=grouped["bad accepted"].sem())).round(1)


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (splits, by_case, ungrouped, masks, marks)}
    parser = argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", default=[*trials, "shifts"])
    parser.add_argument("--repeats", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dubio.DubioWarning)
    for part in arguments.parts:
        result = shifts() if part == "shifts" else repeated(trials[part], arguments.repeats)
        print(f"{part}\n{result.to_string()}\n", flush=True)
