"""The aggregation paper's figures, the map's false alarms, and flags on the tasks' own splits.

    python -m benchmarks.monitor_claims [paper] [alarms] [real]

paper: the Gaussian mixtures against their published AUROC. alarms: false alarms by the map alone.
real: flags, groups and the coverage of expected Dice on the segmentation tasks.

The mixtures' figure is a median over 20 seeds, since on 25 reference cases they hang on the seed. GMM-All and
GMM-Int fall short on ARC-BC at every seed, as they do with scikit-learn's mixtures. The authors' mixtures had
18 intensity inputs where their tables have 13, which may be the cause.
"""

import sys
import warnings

import numpy as np
import pandas as pd

import dubio
from benchmarks.score_tables import READING, paper_table, reference_and_rest, segmentation_table
from dubio.scores.catalog import PRESETS

#: Table C.1 of the aggregation paper's supplement: GMM-All, GMM-Int and GMM-Spa, ± the bootstrap deviation.
PUBLISHED = {
    "ARC-BC": (".84 ± .05", ".79 ± .06", ".93 ± .03"),
    "LIDC-Mal": (".86 ± .03", ".86 ± .03", ".67 ± .04"),
    "WORM-Nem": ("1.00 ± .00", ".98 ± .01", ".89 ± .04"),
}


def paper() -> pd.DataFrame:
    rows = []
    for name, figures in PUBLISHED.items():
        reference, rest = reference_and_rest(paper_table(name))
        for preset, published in zip(PRESETS, figures, strict=True):
            monitors = (
                dubio.Monitor.fit(reference, method="gmm", scores=preset, seed=seed) for seed in range(20)
            )
            found = pd.Series(
                [dubio.auroc(each.check(rest)["novelty"], rest["split"] == "ood") for each in monitors]
            )
            row = {"table": name, "scores": preset, "published": published, "seed 0": found[0]}
            rows.append(row | found.agg(["median", "min", "max"]).to_dict())
    return pd.DataFrame(rows).round(2)


def simulated(rng: np.random.Generator, size: int) -> pd.DataFrame:
    """The sixteen `paper` scores: correlated, skewed, in two clusters, and with 3% of rows all zero."""
    mixing = np.random.default_rng(0).normal(size=(4, 16)) / 3
    logits = rng.standard_t(4, (size, 4)) @ mixing + 0.1 * rng.normal(size=(size, 16))
    scores = 1 / (1 + np.exp(2 - logits - (rng.random((size, 1)) < 0.3)))
    return pd.DataFrame(scores * (rng.random((size, 1)) > 0.03), columns=PRESETS["paper"])


def alarms() -> pd.DataFrame:
    rows, rng = [], np.random.default_rng(0)
    for options, repeats in (({}, 1000), ({"scaling": "quantile"}, 200), ({"method": "gmm"}, 40)):
        for size in (20, 60, 500):
            flagged, drifted = [], []
            for _ in range(repeats // (4 if size == 500 else 1)):
                monitor = dubio.Monitor.fit(simulated(rng, size), **options)
                checked = monitor.check(simulated(rng, 200))
                flagged.append(checked["flagged"].mean())
                drifted.append(monitor.drift(checked).drifted)
            row = {"monitor": str(options or "default"), "reference": size, "references": len(flagged)}
            row |= {"flagged": np.mean(flagged), "standard error": np.std(flagged) / np.sqrt(len(flagged))}
            rows.append(row | {"in 9 of 10, at most": np.quantile(flagged, 0.9), "drifted": np.mean(drifted)})
    return pd.DataFrame(rows).round(4)


def real() -> pd.DataFrame:
    rows = []
    for task in READING:
        reference, rest = reference_and_rest(segmentation_table(task))
        for groups in (None, "family") if reference["family"].duplicated().any() else (None,):
            monitor = dubio.Monitor.fit(reference, groups=groups)
            for split, cases in rest.groupby("split", sort=False):
                checked = monitor.check(cases)
                row = {"task": task, "groups": groups is not None, "split": split, "cases": len(cases)}
                row |= {"flagged": checked["flagged"].mean(), "drift": monitor.drift(checked).p_value}
                given = checked.assign(dice=cases["dice"]).dropna(subset="expected_dice")
                low, high = given["expected_dice_low"], given["expected_dice_high"]
                row |= {"covered": given["dice"].between(low, high).mean(), "width": (high - low).mean()}
                row |= {"error": (given["dice"] - given["expected_dice"]).abs().mean()}
                rows.append(
                    row | {"error of a constant": (given["dice"] - reference["dice"].median()).abs().mean()}
                )
    return pd.DataFrame(rows).round(3)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dubio.DubioWarning)
    parts = {"paper": paper, "alarms": alarms, "real": real}
    for part in sys.argv[1:] or parts:
        print(parts[part]().to_string(index=False), end="\n\n", flush=True)
