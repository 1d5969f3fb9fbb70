"""A made-up classifier's outputs: seeded, with clustered embeddings, some errors, and unfamiliar cases."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from dubio.table.classifier_rows import classifier_table

NAMES = ("cat", "dog", "fox", "owl")


def outputs(
    count=200, *, seed=0, name="case", classes=4, width=16, unfamiliar=False
) -> dict[str, np.ndarray]:
    """`logits`, `embeddings`, `labels` and `cases`, of which about 85% are right at the default sizes.

    Every seed has the same model. `unfamiliar` cases lie around a centre of their own, and have no labels.
    """
    centres = np.linalg.qr(np.random.default_rng(width).normal(size=(width, classes + 1)))[0].T * 2.4
    generator = np.random.default_rng(seed)
    labels = generator.integers(classes, size=count)
    means = 2 * centres[-1] if unfamiliar else centres[labels]
    embeddings = (means + generator.normal(size=(count, width))).astype(np.float32)
    made = {
        "logits": (embeddings @ centres[:classes].T).astype(np.float32),  # Bayes' rule, so it is calibrated
        "embeddings": embeddings,
        "cases": np.array([f"{name}_{row:04}" for row in range(count)]),
    }
    return made if unfamiliar else made | {"labels": labels}


def table(count=200, *, names=NAMES, logits=True, embeddings=True, labels=True, **options) -> pd.DataFrame:
    """The score table of `outputs`. Without `logits` it is made from their probabilities."""
    made = outputs(count, classes=len(names), **options)
    odds = np.exp(made["logits"].astype(float))
    return classifier_table(
        cases=made["cases"].tolist(),
        logits=made["logits"] if logits else None,
        probabilities=odds / odds.sum(axis=1, keepdims=True),
        classes=names,
        embeddings=made["embeddings"] if embeddings else None,
        labels=[names[label] for label in made["labels"]] if labels and "labels" in made else None,
        source=f"{options.get('name', 'case')}.npz",
    )


def predicted(scored: pd.DataFrame) -> pd.DataFrame:
    """The same cases as release 1.0's `dubio predict` wrote them."""
    doubts = {
        "predictive": scored["entropy"],
        "aleatoric": scored["margin_loss"],
        "epistemic": scored["energy"],
    }
    return scored[["case", "prediction"]].assign(**doubts).join(scored.filter(like="probability_"))


def saved(path: Path, count=200, **options) -> Path:
    """`outputs` in an npz. Its cases are named after the file."""
    np.savez(path, **outputs(count, **{"name": path.stem, **options}))
    return path


def pictures(folder: Path, cases) -> Path:
    """A small PNG of noise for each case."""
    folder.mkdir(parents=True, exist_ok=True)
    generator = np.random.default_rng(0)
    for case in cases:
        Image.fromarray(generator.integers(256, size=(8, 8, 3), dtype=np.uint8)).save(folder / f"{case}.png")
    return folder
