"""The pretrained recipes beside logistic regression on the same features, over seeds.

python -m benchmarks.pretrained TRAIN TEST OOD [--encoder NAME] [--limit N ...] [--test-limit N] [--seeds N]

The three sets are as for `dubio train`. Each --limit is a number of training images, drawn for each seed.

The recipes' values were chosen with CIFAR's test images in view, on ResNet18, while the regression has
scikit-learn's defaults. With standardised features and C=0.01 it draws level with NatPN on 1,500 images.
The rows of docs/results.md are from these runs:

    python -m benchmarks.pretrained cifar10/train cifar10/test cifar100/test --limit 1500 300 100
    python -m benchmarks.pretrained mnist_train.npz mnist_test.npz kmnist_test.npz --test-limit 500 --seeds 3
"""

import argparse

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dubio.nn.data.places import read_images
from dubio.nn.randomness import reseed
from dubio.nn.recipes.reading import read_recipe
from dubio.nn.training.baseline import Baseline
from dubio.nn.training.bench import Bench
from dubio.nn.training.classification import prepare_classifier
from dubio.nn.training.procedure import fit

RECIPES = ("natpn-pretrained", "due-pretrained")
SHOWN = ["accuracy", "brier", "calibration_error", "auroc_predictive", "auroc_epistemic"]


def figures(model, bench):
    results = bench.measure(model)
    return results["test"] | results[bench.others[0].name]


def rows(images, bench, changes, seed):
    for name in RECIPES:
        reseed(seed, "model")
        model, training, _ = prepare_classifier(read_recipe(name).changed(changes), images, seed)
        fit(model, training, seed=seed)
        yield {"model": name, **figures(model, bench)}
    yield {"model": "logistic regression", **figures(Baseline(model, training), bench)}
    tuned = make_pipeline(StandardScaler(), LogisticRegression(C=0.01, max_iter=1000))
    yield {"model": "standardised, C = 0.01", **figures(Baseline(model, training, tuned), bench)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "ood"):
        parser.add_argument(name)
    parser.add_argument("--encoder", default=read_recipe(RECIPES[0]).encoder.name)
    parser.add_argument("--limit", type=int, nargs="+", default=[1500])
    parser.add_argument("--test-limit", type=int)
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    images = read_images(given.train).sample(max(given.limit), 0)
    bench = Bench.of(read_images(given.test, "test"), [given.ood], [], given.test_limit)
    for limit in given.limit:
        changes = {"encoder.name": given.encoder, "data.limit": limit}
        runs = pd.DataFrame(
            [row for seed in range(given.seeds) for row in rows(images, bench, changes, seed)]
        )
        print(f"{given.encoder}, {min(limit, len(images))} images: mean and deviation of {given.seeds} seeds")
        print(runs.groupby("model", sort=False)[SHOWN].agg(["mean", "std"]).round(3).to_string(), flush=True)


if __name__ == "__main__":
    main()
