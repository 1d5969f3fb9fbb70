"""Add a score of your own. It needs no torch. Run: python examples/add_a_score.py"""

import tempfile
from pathlib import Path

import numpy as np
from scipy import ndimage

import dubio


def doubtful_objects(values, labels):
    """The share of predicted objects whose mean uncertainty is above 0.5."""
    objects, count = ndimage.label(labels > 0)
    return np.mean(ndimage.mean(values, objects, range(1, count + 1)) > 0.5) if count else 1.0


def probabilities(seed, sureness):
    """Stands in for your model's output, shaped (2, 64, 64)."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(64, 64)), 3)
    foreground = 1 / (1 + np.exp(-sureness * (field / field.std() - 0.7)))
    return np.stack([1 - foreground, foreground])


# On one map:
output = probabilities(0, sureness=10)
print(dubio.aggregate(dubio.uncertainty(output), ["avg", doubtful_objects], labels=output.argmax(0)))

# On files, where its name becomes a column that a monitor uses like any other:
with tempfile.TemporaryDirectory() as folder:
    for seed in range(40):
        np.save(Path(folder, f"ordinary_{seed}"), probabilities(seed, sureness=10))
    np.save(Path(folder, "unsure"), probabilities(40, sureness=1))
    table = dubio.score(folder, scores=["avg", "qfr", doubtful_objects])

monitor = dubio.Monitor.fit(table[table.case != "unsure"])
print("The monitor reads:", *monitor.scores)
print(monitor.check(table[table.case == "unsure"])[["case", "flagged", "reason"]].to_string(index=False))
