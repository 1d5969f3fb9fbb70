"""Paired bootstrap: every method is measured on the same resamples of the cases."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dubio.evaluation.metrics import resampled_aurc, resampled_auroc
from dubio.evaluation.splits import NO_SHIFT, Cases

RESAMPLES = 500
#: 1 where higher is better, and −1 where lower is.
SIGNS = {"auroc": 1, "aurc": -1, "eaurc": -1, "error_auroc": 1}


@dataclass(frozen=True)
class Setting:
    """A data set's test cases, alone or with one shift's."""

    dataset: str
    shift: str
    shifted: np.ndarray
    #: Each case's loss, such as 1 − Dice, or None unless every case has one.
    risk: np.ndarray | None
    #: How often each case is drawn, one column a resample. Column 0 is the cases themselves.
    counts: np.ndarray

    def auroc(self, score: np.ndarray) -> np.ndarray:
        return resampled_auroc(score, self.shifted, self.counts)

    def measure(self, methods: Mapping[str, np.ndarray]) -> dict[str, dict[str, np.ndarray]]:
        """For each metric that applies and each method, its value on each column of `counts`."""
        found = {}
        if self.shifted.any():
            found["auroc"] = {name: self.auroc(score) for name, score in methods.items()}
        if self.risk is not None:
            ideal = resampled_aurc(self.risk, self.risk, self.counts)
            found["aurc"] = {name: resampled_aurc(s, self.risk, self.counts) for name, s in methods.items()}
            found["eaurc"] = {name: np.maximum(area - ideal, 0) for name, area in found["aurc"].items()}
        return found


def make_setting(dataset: str, splits: Sequence[Cases], risk: np.ndarray | None, seed: int) -> Setting:
    """The setting of the test cases, which come first, and perhaps a shift's."""
    counts = np.concatenate([resample(dataset, split.name, len(split.cases), seed) for split in splits])
    shift = splits[1].name if len(splits) > 1 else NO_SHIFT
    return Setting(dataset, shift, np.arange(len(counts)) >= len(splits[0].cases), risk, counts)


def resample(dataset: str, split: str, size: int, seed: int) -> np.ndarray:
    """Each split is drawn by itself, so it keeps its size and is the same in every setting that has it."""
    rng = np.random.default_rng([seed, zlib.crc32(f"{dataset}/{split}".encode(errors="replace"))])
    drawn = rng.integers(size, size=(RESAMPLES, size)) + size * np.arange(RESAMPLES)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=RESAMPLES * size).reshape(RESAMPLES, size)
    return np.vstack([np.ones(size), counts]).T.astype(np.int32, order="C")


def summary(name: str, values: np.ndarray) -> dict[str, float]:
    """The value on the cases themselves, with the resamples' standard deviation and 95% interval."""
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return {name: values[0], f"{name}_std": values[1:].std(), f"{name}_low": low, f"{name}_high": high}
