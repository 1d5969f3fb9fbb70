"""How well a review finds the structure that is wrong.

    python -m benchmarks.structures [ranking|faults|cohorts|alarms|losses|dice|truth]

Monitors are fitted with images, and without groups. Only `dice` and `truth` give them the reference's truth.

The weights and gates were chosen with all of these tasks in view.

faults: one structure of an ordinary case gets one fault of benchmarks.faults, and references are drawn from
all ordinary cases. Those are unchecked predictions, with islands, splits and gaps of their own, and only one
case in twenty may be flagged. So many faults that are named are not flagged.
"""

import itertools
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage

import dubio
from benchmarks.fault_tables import PAIRS, fault_table
from benchmarks.faults import FAULTS
from benchmarks.score_tables import DATA, READING, reference_and_rest, segmentation_table
from dubio.monitor.ranking import rank_without_reference
from dubio.table.score_columns import of_kinds

BAD_BELOW = 0.7
DRAWS, DRAWS_FOR_ALARMS = 6, 100


def _apart(table: pd.DataFrame) -> pd.DataFrame:
    """Splits may use the same names."""
    return table.assign(case=table["split"] + "/" + table["case"])


def ranking() -> pd.DataFrame:
    """AUROC for a structure with a low Dice, over all splits but `reference`."""
    found = {}
    for task in READING:
        reference, rest = reference_and_rest(_apart(segmentation_table(task)))
        monitor = dubio.Monitor.fit(reference.drop(columns="dice"))
        rows = monitor.check(rest, level="structure")
        of_masks = monitor.check(of_kinds(rest, ["shape"]), level="structure")
        usual = (
            monitor.check(reference, level="structure").query("size > 0").groupby("label")["size"].median()
        )
        doubt = rows.get("soft_dice_loss", rows["uncertainty"])
        if "mass" in rows:
            doubt = doubt.fillna(1 - np.exp(-10 * rows["mass"] / rows["label"].map(usual)))
        is_bad = rows["dice"] < BAD_BELOW
        found[task] = {
            "bad": is_bad.sum(),
            "of": len(rows),
            "priority": dubio.auroc(rows["priority"], is_bad),
            "masks alone": dubio.auroc(of_masks["priority"], of_masks["dice"] < BAD_BELOW),
            "soft Dice loss": dubio.auroc(doubt.fillna(0), is_bad),
            "case's priority": dubio.auroc(
                rows["case"].map(monitor.check(rest).set_index("case")["priority"]), is_bad
            ),
        }
    return pd.DataFrame(found).T.round(3)


def _dealt(table: pd.DataFrame, size: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A reference drawn from all ordinary cases, and the other cases with their faulty copies."""
    ordinary = table.index[table["culprits"] == ""]
    reference = table.loc[np.random.default_rng(seed).permutation(ordinary)[:size]]
    origin = table["case"].where(table["culprits"] == "", table["case"].str.rpartition(" ")[0])
    return reference, table.assign(origin=origin)[~origin.isin(reference["case"])]


def _caught(reference: pd.DataFrame, cases: pd.DataFrame) -> dict[str, float]:
    checked = dubio.Monitor.fit(reference).check(cases)
    pairs = zip(checked["worst_structure"], cases["culprits"], strict=True)
    is_named = pd.Series(
        [worst.removeprefix("class ") in labels.split() for worst, labels in pairs], cases.index
    )
    is_caught, is_asked = checked["flagged"] & is_named, cases["split"].isin(FAULTS[:5])
    plain = dubio.Monitor.fit(reference.drop(columns=reference.filter(like="structure.").columns)).check(
        cases
    )
    return is_caught.groupby(cases["split"]).mean().reindex(FAULTS).to_dict() | {
        "first five": is_caught[is_asked].mean(),
        "named": is_named[is_asked].mean(),
        "flagged without structures": plain["flagged"][is_asked].mean(),
    }


def faults() -> pd.DataFrame:
    """The percentage of planted faults whose case is flagged and has the right `worst_structure`."""
    found = {}
    for task in PAIRS:
        table = fault_table(task)
        for size in ((table["split"] == "reference").sum(), 20):
            draws = [_caught(*_dealt(table, size, seed)) for seed in range(DRAWS)]
            found[task, size] = pd.DataFrame(draws).mean()
    return (100 * pd.DataFrame(found).T).round(1)


def _in_top_ten(table: pd.DataFrame, fault: str, count: int, seed: int) -> float:
    faulty = table[table["split"] == fault].sample(count, random_state=seed)
    others = table[(table["culprits"] == "") & ~(table["case"] + f" {fault}").isin(faulty["case"])]
    batch = pd.concat([faulty, others.sample(40 - count, random_state=seed)])
    return faulty.index.isin(rank_without_reference(batch).cases["priority"].nlargest(10).index).mean()


def cohorts() -> pd.DataFrame:
    """No reference: the percentage of 1, 2 or 4 like faults among 40 cases that come in the first ten."""
    tables = {task: fault_table(task) for task in ("heart", "hippocampus")}
    tables["14 organs, masks"] = of_kinds(fault_table("14 organs"), ["shape"])
    found = {
        (task, count): {
            fault: np.mean([_in_top_ten(table, fault, count, seed) for seed in range(DRAWS)])
            for fault in FAULTS
        }
        for (task, table), count in itertools.product(tables.items(), (1, 2, 4))
    }
    return (100 * pd.DataFrame(found).T).round(1)


def alarms() -> pd.DataFrame:
    """The percentage of ordinary cases that are flagged at alpha 0.05, and its standard error."""
    found = {}
    for task in PAIRS:
        table = fault_table(task).query("culprits == ''")
        for size in ((table["split"] == "reference").sum(), 20):
            draws = (_dealt(table, size, seed) for seed in range(DRAWS_FOR_ALARMS))
            rates = [
                dubio.Monitor.fit(reference).check(cases)["flagged"].mean() for reference, cases in draws
            ]
            found[task, size] = pd.Series(rates).agg(["mean", "sem"])
    return (100 * pd.DataFrame(found).T).round(1)


def losses() -> pd.DataFrame:
    """How often losing a structure lowers a case's priority, or raises its expected Dice."""
    found = {}
    for task in PAIRS:
        table = fault_table(task)
        reference = table[table["split"] == "reference"]
        if task in READING:
            truth = reference_and_rest(segmentation_table(task))[0].set_index("case")["dice"]
            reference = reference.assign(dice=reference["case"].map(truth))
        monitor = dubio.Monitor.fit(reference)
        before, after = (monitor.check(table[table["split"] == split]) for split in ("test", "missing"))
        before = (
            before.set_index("case").loc[after["case"].str.removesuffix(" missing")].set_index(after.index)
        )
        found[task] = {"cases": len(after), "lower priority": (after["priority"] < before["priority"]).sum()}
        if "expected_dice" in after:
            found[task]["higher expected Dice"] = (after["expected_dice"] > before["expected_dice"]).sum()
    return pd.DataFrame(found).T


def _covered(rows: pd.DataFrame) -> float:
    known = rows.dropna(subset="expected_dice")
    return known["dice"].between(known["expected_dice_low"], known["expected_dice_high"]).mean()


def _covered_when_dealt(table: pd.DataFrame, seed: int) -> float:
    """With half of the groups of `reference` and `test` as the reference."""
    pool = _apart(table[table["split"].isin(["reference", "test"])])
    groups = np.random.default_rng(seed).permutation(pool["family"].unique())
    is_reference = pool["family"].isin(groups[: len(groups) // 2])
    monitor = dubio.Monitor.fit(pool[is_reference], groups="family")
    return _covered(monitor.check(pool[~is_reference], level="structure"))


def dice() -> pd.DataFrame:
    """The 95% intervals of the structures in `test`, beside each class's median Dice in the reference."""
    found = {}
    for task in READING:
        table = segmentation_table(task)
        reference = reference_and_rest(table)[0]
        monitor = dubio.Monitor.fit(reference, groups="family")
        usual = monitor.check(reference, level="structure").groupby("label")["dice"].median()
        rows = monitor.check(table[table["split"] == "test"], level="structure")
        known = rows.dropna(subset="expected_dice")
        found[task] = {
            "estimated": len(known) / len(rows),
            "covered": _covered(rows),
            "covered, dealt again": np.mean([_covered_when_dealt(table, seed) for seed in range(DRAWS)]),
            "width": (known["expected_dice_high"] - known["expected_dice_low"]).mean(),
            "error": (known["dice"] - known["expected_dice"]).abs().mean(),
            "error of the median": (known["dice"] - known["label"].map(usual)).abs().mean(),
        }
    return pd.DataFrame(found).T.round(3)


def _corrupted(mask: np.ndarray, way: int, rng: np.random.Generator) -> np.ndarray:
    """Moved by three pixels, drawn two pixels too wide, or with half of its nuclei left out."""
    if way == 0:
        return np.roll(mask, 3, axis=int(rng.integers(2)))
    if way == 1:
        return ndimage.binary_dilation(mask, iterations=2)
    nuclei, count = ndimage.label(mask)
    return np.append(False, rng.permutation(count) >= count / 2)[nuclei]


def truth() -> pd.DataFrame:
    """How many of 15 corrupted true masks among the 150 nuclei of `test` come in the first 15."""
    home, found = DATA / "segmentation" / "nuclei", []
    reference = reference_and_rest(segmentation_table("nuclei"))[0].drop(columns=["split", "family"])
    monitors = {
        "with": dubio.Monitor.fit(reference),
        "without": dubio.Monitor.fit(reference.drop(columns="dice")),
    }
    masks = {
        file.stem: np.asarray(Image.open(file)) > 0 for file in sorted((home / "test" / "truth").iterdir())
    }
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        chosen = rng.permutation([name for name, mask in masks.items() if mask.any()])[:15].tolist()
        changed = {name: _corrupted(masks[name], place % 3, rng) for place, name in enumerate(chosen)}
        with tempfile.TemporaryDirectory() as folder:
            for name, mask in (masks | changed).items():
                Image.fromarray(np.uint8(mask)).save(Path(folder, f"{name}.png"))
            scored = dubio.score(home / "test" / "predictions", truth=folder)
        orders = {"lowest Dice": -scored.set_index("case")["dice"]}
        for name, monitor in monitors.items():
            table = dubio.review(scored, monitor=monitor).set_index("case")
            orders |= {
                f"truth_doubt, {name} the reference's truth": table["truth_doubt"],
                "priority": table["priority"],
            }
        found.append({name: order.nlargest(15).index.isin(chosen).sum() for name, order in orders.items()})
    return pd.DataFrame(found).agg(["mean", "min", "max"]).T.round(1)


def main() -> None:
    warnings.simplefilter("ignore", dubio.DubioWarning)
    parts = {part.__name__: part for part in (ranking, faults, cohorts, alarms, losses, dice, truth)}
    for name in sys.argv[1:] or parts:
        print(parts[name].__doc__, parts[name]().to_string(), sep="\n", end="\n\n", flush=True)


if __name__ == "__main__":
    main()
