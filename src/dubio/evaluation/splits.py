"""The splits of a data set, whatever kind of model made them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn, within
from dubio.evaluation.remarks import Remarks, unheard
from dubio.messages import listed
from dubio.monitor.flags import cases_needed

REFERENCE, TEST = "reference", "test"
#: The `shift` of the setting that holds the test cases alone.
NO_SHIFT = "none"
ALPHA = 0.05


@dataclass(frozen=True)
class Cases:
    """A split's valid cases in the order of their names, so that no result depends on the order of rows."""

    name: str
    cases: np.ndarray
    #: Their rows of the score table, and what the default monitor's `check` makes of those.
    table: pd.DataFrame
    checked: pd.DataFrame
    #: The cause for each case that was left out.
    invalid: dict[str, str]
    #: The user's other columns, by case. Those that were left out have them too.
    kept: pd.DataFrame


Each = TypeVar("Each")
Other = TypeVar("Other")


@dataclass(frozen=True)
class Splits(Generic[Each]):
    """One data set, with something for each of its splits."""

    name: str
    reference: Each
    test: Each
    #: By their names.
    by_shift: Mapping[str, Each]
    #: For each gradual shift, its levels from the weakest up.
    series: Mapping[str, Sequence[Each]]

    @property
    def shifts(self) -> list[Each]:
        return list(self.by_shift.values())

    @property
    def splits(self) -> list[Each]:
        return [self.reference, self.test, *self.shifts]

    @property
    def levels(self) -> list[Each]:
        return [level for levels in self.series.values() for level in levels]

    @property
    def settings(self) -> list[list[Each]]:
        """The splits of each setting: the test cases alone, and with each shift."""
        return [[self.test], *([self.test, shift] for shift in self.shifts)]

    def each(self, make: Callable[[str, Each], Other]) -> "Splits[Other]":
        """What `make` gives for each split and its name. What it says of several splits is said once."""
        remarks = Remarks()

        def made(title: str, split: Each) -> Other:
            with within(title), unheard() if title == REFERENCE else remarks.about(title):
                return make(title, split)

        splits = Splits(
            self.name,
            made(REFERENCE, self.reference),
            made(TEST, self.test),
            {title: made(title, shift) for title, shift in self.by_shift.items()},
            {
                title: [made(level_name(title, place), level) for place, level in enumerate(levels)]
                for title, levels in self.series.items()
            },
        )
        remarks.say(self.name)
        return splits


def can_flag(reference_size: int) -> bool:
    return reference_size >= cases_needed(ALPHA)


def alpha_for(reference_size: int) -> float:
    """Alpha moves only the flags, and a reference too small for them gives no table of flags."""
    return ALPHA if can_flag(reference_size) else 0.5


def level_name(series: str, place: int) -> str:
    return f"{series}, level {place + 1}"


def refuse_taken_names(shifts: Iterable[str]) -> None:
    if taken := [shift for shift in shifts if shift in (REFERENCE, TEST, NO_SHIFT)]:
        raise InputError(f"A shift cannot be named {taken[0]}. Give it another name.")


def invalid_cases(cases: np.ndarray, causes: np.ndarray) -> dict[str, str]:
    """The cause for each case that has one. A split with no other case is refused."""
    usable = causes == ""
    invalid = dict(zip(cases[~usable], causes[~usable], strict=True))
    if not usable.any():
        cause = f" ({cases[0]}: {invalid[cases[0]]})" if invalid else ""
        raise InputError(f"has no valid case{cause}. Check it with dubio score.")
    return invalid


def warn_of_left_out(dataset: str, lacking: Iterable[tuple[str, list[str]]], noun: str = "") -> None:
    """`lacking` pairs each split's name with what some of its cases lack. One warning serves those alike."""
    splits: dict[str, list[str]] = {}
    for name, absent in lacking:
        if absent:
            splits.setdefault(" and ".join(absent), []).append(name)
    for what, names in splits.items():
        warn(
            f"{dataset}, {listed(names)}: not every case has {what}{noun}. Each comparison with these cases "
            "leaves it out on both sides, so that lacking it cannot pass for a shift."
        )


def warn_of_seen(dataset: str, seen: int) -> None:
    if seen:
        warn(f"{dataset}: {seen} test cases are also in the reference, which flatters the monitors.")
