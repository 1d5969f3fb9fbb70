"""Images and a recipe that train in a fraction of a second."""

import numpy as np

from dubio.nn.recipes.reading import read_recipe

TABLES = {
    "encoder": {"name": "cnn", "width": 2, "depth": 1, "latent": 3},
    "head": {"name": "natpn", "flow_layers": 1, "flow_width": 4},
    "pretraining": {"epochs": 2, "rate": 0.02},
    "training": {
        "epochs": 2,
        "batch": 16,
        "warmup_epochs": 2,
        "finetune_epochs": 2,
        "encoder": {"rate": 0.02},
    },
}


def recipe(changes=()):
    return read_recipe(TABLES).changed(dict(changes))


def stripes(count=40, seed=0):
    """Class 0 has rows of stripes, and class 1 has columns."""
    labels, rows = np.arange(count) % 2, np.tile(160 * (np.arange(6) % 2)[:, None], 6)
    noise = np.random.default_rng(seed).integers(90, size=(count, 6, 6))
    return (np.stack([rows, rows.T])[labels] + noise).astype(np.uint8), labels


def write_stripes(path, count=40, seed=0):
    images, labels = stripes(count, seed)
    np.savez(path, images=images, labels=labels)
    return path
