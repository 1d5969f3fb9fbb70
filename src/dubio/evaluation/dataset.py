"""The scored cases of one data set, cut down to what a comparison can use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn, within
from dubio.messages import option
from dubio.monitor.fitting import FittedMonitor
from dubio.table.settings import read_settings, require_same_settings
from dubio.table.values import case_names, is_ok, read_dice, read_scores, why_unusable

REFERENCE, TEST = "reference", "test"
#: The `shift` of the setting that holds the test cases alone.
NO_SHIFT = "none"


@dataclass(frozen=True)
class Split:
    """Valid cases in the order of their names, so that no result depends on the order of rows."""

    name: str
    cases: np.ndarray
    values: np.ndarray
    dice: np.ndarray
    #: The cause for each case that was left out.
    invalid: dict[str, str]

    @property
    def has_truth(self) -> bool:
        return not np.isnan(self.dice).any()


@dataclass(frozen=True)
class DataSet:
    """The splits of one data set, with the monitor that was fitted on its reference."""

    name: str
    #: The default monitor. Its scores are the columns of every split's values.
    monitor: FittedMonitor
    reference: Split
    test: Split
    shifts: list[Split]
    #: For each gradual shift, its levels from the weakest up.
    series: dict[str, list[Split]]
    #: How Dice was averaged, if the tables say.
    dice_average: str

    @property
    def scores(self) -> list[str]:
        return list(self.monitor.scores)

    @property
    def splits(self) -> list[Split]:
        return [self.reference, self.test, *self.shifts]

    def frame(self, split: Split) -> pd.DataFrame:
        """A split's scores as a table, for the monitor."""
        return pd.DataFrame(split.values, columns=self.scores)


def gather(
    name: str,
    monitor: FittedMonitor,
    reference: pd.DataFrame,
    test: pd.DataFrame,
    shifts: Mapping[str, pd.DataFrame],
    series: Mapping[str, Sequence[pd.DataFrame]],
) -> DataSet:
    """The data set of these score tables, if each can be compared with the reference."""
    if taken := [shift for shift in shifts if shift in (REFERENCE, TEST, NO_SHIFT)]:
        raise InputError(f"A shift cannot be named {taken[0]}. Give it another name.")
    settings = read_settings(reference, is_ok(reference))

    def split(title: str, table: pd.DataFrame) -> Split:
        with within(title):
            require_same_settings(settings, read_settings(table, is_ok(table)))
            return _split(title, table, monitor.scores)

    averages: set[str] = set()
    for table in (test, *shifts.values()):
        if "dice_average" in table:
            averages |= set(table["dice_average"].dropna().astype(str)) - {""}
    if len(averages) > 1:
        raise InputError(
            "The tables mix micro and macro Dice. Score them all with the same ", option("dice"), "."
        )
    data = DataSet(
        name,
        monitor,
        split(REFERENCE, reference),
        split(TEST, test),
        [split(shift, table) for shift, table in shifts.items()],
        {
            title: [split(f"{title}, level {level}", table) for level, table in enumerate(levels, 1)]
            for title, levels in series.items()
        },
        "".join(averages),
    )
    _check_usable(data)
    return data


def _split(name: str, table: pd.DataFrame, scores: Sequence[str]) -> Split:
    values, usable = read_scores(table, scores)
    cases, dice, bad = case_names(table), read_dice(table), np.flatnonzero(~usable)
    invalid = dict(zip(cases[bad], why_unusable(table, scores, values, bad), strict=True))
    if not usable.any():
        cause = f" ({cases[0]}: {invalid[cases[0]]})" if invalid else ""
        raise InputError(f"has no valid case{cause}. Check it with dubio score.")
    rows = np.flatnonzero(usable)
    rows = rows[np.lexsort(values[rows].T)]
    rows = rows[np.argsort(cases[rows], kind="stable")]
    return Split(name, cases[rows], values[rows], dice[rows], invalid)


def _check_usable(data: DataSet) -> None:
    """Warn of what weakens the comparison, and refuse a data set that allows none."""
    fitted = set(zip(data.reference.cases, map(bytes, data.reference.values), strict=True))
    if seen := len(fitted.intersection(zip(data.test.cases, map(bytes, data.test.values), strict=True))):
        warn(f"{data.name}: {seen} test cases are also in the reference, which flatters the monitors.")
    for split in (data.test, *data.shifts):
        lacking = int(np.isnan(split.dice).sum())
        if 0 < lacking < len(split.dice):
            warn(
                f"{data.name}, {split.name}: {lacking} of {len(split.dice)} cases have no Dice, so there "
                "is no AURC for this split. Give truth for them, or leave them out."
            )
    if not (data.shifts or data.series or data.test.has_truth):
        raise InputError(
            "There is nothing to evaluate against. Give shifted cases with ",
            option("ood"),
            ", or true masks for every test case with ",
            option("truth"),
            ", or both.",
        )
