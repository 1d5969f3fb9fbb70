"""The classifier's monitor against entropy and max softmax: ranking, false alarms, sign-off and labels.

    python -m benchmarks.classifiers [ranking] [alarms] [signoff] [labels] [--held-out FOLDER]

It reads classification/outputs in DUBIO_DATA, and each model in the FOLDER of benchmarks.classifier_outputs.

The monitor's weights were chosen with the ResNet18 of classification/outputs in view, beside a ResNet50, a
DINOv2 and an MLP on MNIST. So of the models in FOLDER, only the two small networks are wholly new to it.
"""

import argparse
import os
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import dubio
from dubio.table.classifier import classes_of, labels_of, probabilities_of
from dubio.workflows.doubtful_truth import doubted_cases, with_truth_doubt

RISK = 0.05
#: For each size of reference, how many are drawn.
DRAWS = {20: 200, 60: 100, 500: 20}
Row = dict[str, Any]


class Model(NamedTuple):
    reference: pd.DataFrame
    test: pd.DataFrame
    ood: pd.DataFrame

    def dealt(self, size: int, batch: int, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A reference and a batch, drawn at random from all familiar cases."""
        pooled = pd.concat([self.reference, self.test], ignore_index=True)
        drawn = pooled.iloc[np.random.default_rng(seed).permutation(len(pooled))]
        return drawn[:size], drawn[size : size + batch]


def read(folder: Path) -> Model:
    files = [next(folder.glob(f"{name}*.npz")) for name in Model._fields]
    return Model(*map(dubio.score, files))


def ranking(model: Model) -> Iterator[Row]:
    """AUROC for unfamiliar cases, for errors, and for either in a batch of both."""
    monitor, both = dubio.Monitor.fit(model.reference), pd.concat([model.test, model.ood], ignore_index=True)
    checked, is_ood = monitor.check(both), np.arange(len(both)) >= len(model.test)
    is_bad = both["correct"].fillna(0).to_numpy() == 0
    rivals = {
        "novelty": checked["novelty"],
        "priority": checked["priority"],
        "entropy": both["entropy"],
        "max softmax": both["max_softmax_loss"],
        "energy": both["energy"],
        "neighbour distance": checked["neighbour_distance"],
    }
    for name, values in rivals.items():
        yield {
            "by": name,
            "unfamiliar": roc_auc_score(is_ood, values),
            "errors": roc_auc_score(is_bad[~is_ood], values[~is_ood]),
            "either": roc_auc_score(is_bad, values),
            "flagged": checked["flagged"][is_ood].mean() if name == "novelty" else np.nan,
            "accuracy": 1 - is_bad[~is_ood].mean(),
        }


def alarms(model: Model) -> Iterator[Row]:
    """The share of familiar cases that is flagged at alpha 0.05, and of batches that are called drifted."""
    for size, draws in DRAWS.items():
        found = []
        for seed in range(draws):
            reference, batch = model.dealt(size, 300, seed)
            monitor = dubio.Monitor.fit(reference)
            checked = monitor.check(batch)
            found.append((checked["flagged"].mean(), monitor.drift(checked).drifted))
        flagged, drifted = np.mean(found, axis=0)
        error = np.std(found, axis=0)[0] / np.sqrt(draws)
        yield {"reference": size, "flagged": flagged, "standard error": error, "drifted": drifted}


def by_threshold(reference: pd.DataFrame, batch: pd.DataFrame) -> np.ndarray:
    """The baseline: accept down to the lowest max softmax at which the reference keeps the risk."""
    ordered = reference.sort_values("max_softmax_loss")
    keeps = (1 - ordered["correct"]).expanding().mean().to_numpy() <= RISK
    limit = ordered["max_softmax_loss"].to_numpy()[keeps].max(initial=-1)
    return batch["max_softmax_loss"].to_numpy() <= limit


def signoff(model: Model) -> Iterator[Row]:
    """Means over 40 splits. An unfamiliar case counts as wrong."""
    rows = []
    for size, shares in ((100, [0]), (400, [0, 0.1, 0.3, 1])):
        for seed in range(40):
            reference, familiar = model.dealt(size, 400, seed)
            monitor = dubio.Monitor.fit(reference)
            for share in shares:
                others = model.ood.sample(round(400 * share), random_state=seed)
                batch = pd.concat([familiar[len(others) :], others], ignore_index=True)
                is_wrong = batch["correct"].fillna(0).to_numpy() == 0
                ours = (monitor.check(batch, risk=RISK)["decision"] == "accept").to_numpy()
                row = {"reference": size, "unfamiliar": share}
                for name, accepted in (("dubio", ours), ("threshold", by_threshold(reference, batch))):
                    row[f"{name} accepts"] = accepted.mean()
                    row[f"{name} wrong"] = is_wrong[accepted].sum() / max(accepted.sum(), 1)
                rows.append(row)
    yield from pd.DataFrame(rows).groupby(["reference", "unfamiliar"]).mean().reset_index().to_dict("records")


def labels(model: Model) -> Iterator[Row]:
    """Means over 20 draws in which 5% of the labels become another class's."""
    checked = dubio.Monitor.fit(model.reference).check(model.test)
    table = model.test.assign(flagged=checked["flagged"], reason=checked["reason"])
    names, true, rows = np.array(classes_of(table)), labels_of(table), []
    for seed in range(20):
        generator = np.random.default_rng(seed)
        is_flipped = generator.random(len(true)) < 0.05
        given = (true + is_flipped * generator.integers(1, len(names), len(true))) % len(names)
        doubted = with_truth_doubt(table.assign(label=names[given]))
        is_named = doubted["case"].isin(doubted_cases(doubted)).to_numpy()
        is_contradicted = table["prediction"].to_numpy() != names[given]
        baseline = 1 - probabilities_of(table)[np.arange(len(given)), given]
        row = {
            "AUROC": roc_auc_score(is_flipped, doubted["truth_doubt"]),
            "of 1 - p(label)": roc_auc_score(is_flipped, baseline),
            "average precision": average_precision_score(is_flipped, doubted["truth_doubt"]),
            "flips named": is_named[is_flipped].mean(),
            "named are flips": is_flipped[is_named].mean(),
            "errors are flips": is_flipped[is_contradicted].mean(),
        }
        rows.append(row)
    yield pd.DataFrame(rows).mean().to_dict()


PARTS = {part.__name__: part for part in (ranking, alarms, signoff, labels)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--held-out", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", dubio.DubioWarning)
    folders = [Path(os.environ["DUBIO_DATA"]) / "classification" / "outputs"]
    folders += sorted(arguments.held_out.iterdir()) if arguments.held_out else []
    models = {folder.name: read(folder) for folder in folders}
    for part in arguments.parts:
        results = [{"model": name, **row} for name, model in models.items() for row in PARTS[part](model)]
        print(pd.DataFrame(results).round(3).to_string(index=False), end="\n\n", flush=True)
