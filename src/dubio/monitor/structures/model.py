"""The part of a monitor that knows each class, and says how odd each structure of a case is."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dubio.monitor import defaults
from dubio.monitor.signoff.outcomes import StructureOutcomes
from dubio.monitor.structures.checks import (
    ORDINARY,
    UNEXCUSED,
    Checks,
    checks_of,
    own_part,
    tamed,
)
from dubio.monitor.structures.measured import FIT, FORM, Measured, read_measured
from dubio.monitor.structures.quality import StructureQuality
from dubio.monitor.structures.usual import PLACE, Compared, Usual
from dubio.table.structure_rows import listed_keys

#: Beside the mask, a case may have a map, an image on its grid, or both. Each is calibrated by itself.
VARIANTS = ("shape", "shape fit", "shape map", "shape map fit")
#: How many `signs_of_error` there are.
SIGNS = 4
#: A structure of a mask alone has no doubt, and counts as having this much.
_DOUBT_OF_MASKS = 0.1


def variant_of(aspects: Collection[str]) -> str:
    return " ".join(name for name in ("shape", "map", "fit") if name in aspects)


@dataclass(frozen=True)
class Calibration:
    """For cases with one choice of evidence."""

    #: For each check, the value above which a structure is odd.
    gates: np.ndarray
    #: The highest level in each reference case, by the other cases alone.
    held_out: np.ndarray


@dataclass(frozen=True)
class StructureModel:
    keys: list[str]
    #: By key, for the numbered classes that the reference names.
    names: dict[str, str]
    usual: Usual
    calibrations: dict[str, Calibration]
    #: From 0 to 1, how far the reference bears out that an odd structure is a wrong one.
    oddness_weight: float
    quality: StructureQuality | None
    outcomes: StructureOutcomes | None = None

    def judge(self, table: pd.DataFrame, aspects: Collection[str]) -> "Judged":
        """By the evidence of these aspects."""
        keys = listed_keys(table, self.keys)
        usual = self.usual.with_unknown(len(keys) - len(self.keys))
        return Judged(usual, usual.compare(read_measured(table, keys, aspects)))

    def levels(self, judged: "Judged", variants: np.ndarray) -> np.ndarray:
        """Log of the factor by which each check passes its gate, or 0. Shaped (checks, cases, classes).

        Each case is judged in its own variant, and has no level without one.
        """
        levels = np.zeros((len(ORDINARY), *judged.measured.present.shape))
        for variant in set(variants) & set(VARIANTS):
            rows = variants == variant
            if "map" in variant and self.usual.has_doubt:
                # Without the doubt that excuses the reference's structures, a case's would look odder.
                rows = rows & judged.measured.has_doubt
            gates = self.calibrations[variant].gates[:, None, None]
            levels[:, rows] = beyond(judged.as_in(variant)[:, rows], gates)
        return levels


def beyond(values: np.ndarray, gates: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(values / gates, 1))


@dataclass(frozen=True)
class Judged:
    """Some cases' structures, held against what is usual. Arrays have a row for each case."""

    #: With the classes that only these cases have.
    usual: Usual
    compared: Compared

    @property
    def measured(self) -> Measured:
        return self.compared.measured

    @cached_property
    def checks(self) -> Checks:
        return checks_of(self.compared, self.usual)

    def as_in(self, variant: str) -> np.ndarray:
        """The checks with only this evidence, stacked.

        A structure that the model doubts is often odd, in the reference too. An odd and sure one is news.
        """
        excuse = np.maximum(self.compared.doubt_ratio, 1) if "map" in variant else 1
        has = {"doubt": "map" in variant, "fit": "fit" in variant}
        return np.array(
            [self.checks[name] * has.get(name, 1) / (1 if name in UNEXCUSED else excuse) for name in ORDINARY]
        )

    @cached_property
    def lost(self) -> np.ndarray:
        """How surely each structure was lost: 1 if the reference always has it, 0 if it often has not."""
        low, high = defaults.SURELY_LOST
        return np.clip((self.checks["missing"] - low) / (high - low), 0, 1)

    @cached_property
    def doubt(self) -> np.ndarray:
        """Each structure's soft Dice loss, or what stands in for it."""
        measured, usual = self.measured, self.usual
        log_size = np.where(usual.present > 0, usual.log_size, np.median(usual.log_size[usual.present > 0]))
        usual_pixels = np.exp(log_size) / usual.steps_of(measured).prod(axis=1, keepdims=True)
        # A tenth of its usual size in probability, and yet no pixel, is an absence that the model doubts.
        doubted = 1 - np.exp(-10 * np.abs(measured["mass"]) / usual_pixels)
        expected = 1 - np.exp(-self.checks["missing"])
        least = np.where(np.isnan(doubted), 2 * _DOUBT_OF_MASKS, defaults.DOUBT_OF_ABSENCE) * expected
        of_present = np.nan_to_num(np.abs(measured.doubt), nan=_DOUBT_OF_MASKS)
        return np.where(measured.present, of_present, np.fmax(doubted, least))

    def oddness(self, *, with_fit: bool = True) -> np.ndarray:
        """The root mean square of a structure's measures, each in spreads of its class."""
        z = [self.compared.z[name] for name in ("size", "scatter", *PLACE, *FORM)]
        z += [own_part(self.compared.z[name], self.measured.present) for name in FIT if with_fit]
        return np.sqrt(np.square(tamed(np.array(z))).sum(axis=0) / np.maximum(np.count_nonzero(z, axis=0), 1))

    def signs_of_error(self) -> np.ndarray:
        """What a structure's Dice is estimated from, along a last axis."""
        present = self.measured.present
        of_case = (self.doubt * present).sum(axis=1, keepdims=True) / np.maximum(
            present.sum(axis=1, keepdims=True), 1
        )
        # The regression takes logarithms from about 0.05 on, and oddness is to count in proportion.
        signs = self.doubt, self.doubt / 20, of_case, self.oddness(with_fit=False) / 50
        return np.stack(np.broadcast_arrays(*signs), axis=-1)
