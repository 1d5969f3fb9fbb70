"""Paired bootstrap: every method is measured on the same resamples of the cases."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dubio.evaluation.dataset import NO_SHIFT, DataSet, Split
from dubio.evaluation.metrics import resampled_aurc, resampled_auroc

RESAMPLES = 500
#: 1 where higher is better, and −1 where lower is.
SIGNS = {"auroc": 1, "aurc": -1, "eaurc": -1}


@dataclass(frozen=True)
class Setting:
    """A data set's test cases, alone or with one shift's."""

    dataset: str
    shift: str
    shifted: np.ndarray
    #: 1 − Dice, or None unless every case has truth.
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


def make_setting(data: DataSet, shift: Split | None, seed: int) -> Setting:
    splits = [data.test] if shift is None else [data.test, shift]
    dice = np.concatenate([split.dice for split in splits])
    return Setting(
        data.name,
        NO_SHIFT if shift is None else shift.name,
        np.arange(len(dice)) >= len(data.test.cases),
        None if np.isnan(dice).any() else 1 - dice,
        np.concatenate([_resample(data.name, split, seed) for split in splits]),
    )


def _resample(dataset: str, split: Split, seed: int) -> np.ndarray:
    """Each split is drawn by itself, so it keeps its size and is the same in every setting that has it."""
    size = len(split.cases)
    rng = np.random.default_rng([seed, zlib.crc32(f"{dataset}/{split.name}".encode(errors="replace"))])
    drawn = rng.integers(size, size=(RESAMPLES, size)) + size * np.arange(RESAMPLES)[:, None]
    counts = np.bincount(drawn.ravel(), minlength=RESAMPLES * size).reshape(RESAMPLES, size)
    return np.vstack([np.ones(size), counts]).T.astype(np.int32, order="C")


def summary(name: str, values: np.ndarray) -> dict[str, float]:
    """The value on the cases themselves, with the resamples' standard deviation and 95% interval."""
    low, high = np.quantile(values[1:], [0.025, 0.975])
    return {name: values[0], f"{name}_std": values[1:].std(), f"{name}_low": low, f"{name}_high": high}
