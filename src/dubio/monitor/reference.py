"""Reads a reference's score table as the cases that a monitor can be fitted on."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import listed, message, option
from dubio.monitor.density import canonical_order
from dubio.monitor.groups import group_numbers
from dubio.monitor.parts import Parts, by_aspect, read_parts, rows_of
from dubio.table.evidence import KIND_OF
from dubio.table.settings import Settings, read_settings
from dubio.table.values import case_names, is_ok

FEWEST_CASES = 10
#: As many as flagging at the usual alpha takes.
_ENOUGH_TO_FLAG = 19


@dataclass(frozen=True)
class Reference:
    """The usable cases, in an order that does not depend on that of the table's rows."""

    table: pd.DataFrame
    #: Where each case is in the table that was given.
    rows: np.ndarray
    parts: Parts
    settings: Settings
    groups: np.ndarray

    def without(self, scores: list[str]) -> "Reference":
        """The same without these scores of the map."""
        part = self.parts["map"]
        kept = [place for place, name in enumerate(part.scores) if name not in scores]
        fewer = replace(part, scores=[part.scores[place] for place in kept], values=part.values[:, kept])
        return replace(self, parts=self.parts | {"map": fewer})


def require_enough(valid: int, total: int, remedy: object) -> None:
    if valid < FEWEST_CASES:
        count = f"{valid} cases" if valid == total else f"{valid} valid cases out of {total}"
        raise InputError(
            f"The reference has {count}, and a monitor needs at least {FEWEST_CASES} "
            f"({_ENOUGH_TO_FLAG} to flag at alpha 0.05). ",
            remedy,
        )


def read_reference(table: pd.DataFrame, scores: list[str], groups: pd.Series | None) -> Reference:
    """`groups` has a label for each row; by default the table's column `group`."""
    parts, causes = read_parts(table, by_aspect(scores))
    if len(common := common_aspects(parts)) < len(parts):
        rare = [name for name in parts if name not in common]
        warn(
            f"Only {parts[rare[0]].has.sum()} of the reference's {(causes == '').sum()} cases have "
            f"{_in_words(rare[0])}, which is too few, so the monitor goes without that."
        )
        parts, causes = read_parts(table, {name: parts[name].scores for name in common})
    if len(gaps := np.flatnonzero(is_ok(table) & (causes != ""))):
        explanation = message(
            f"{case_names(table)[gaps[0]]} has {causes[gaps[0]]}. ",
            "To keep such cases, name only complete columns in ",
            option("scores"),
            ".",
        )
        require_enough(int((causes == "").sum()), len(table), explanation)
        warn(f"{len(gaps)} of the reference's cases are left out: ", explanation)
    rows = in_canonical_order(table, parts, causes == "")
    settings = read_settings(table, rows)
    if mixed := [f"{name} {listed(found)}" for name, found in settings.items() if len(found) > 1]:
        raise InputError(
            f"The reference mixes scores that were made in different ways: {'; '.join(mixed)}. "
            "Fit one monitor for each kind."
        )
    return Reference(
        table.iloc[rows], rows, rows_of(parts, rows), settings, group_numbers(table, groups, rows)
    )


def common_aspects(parts: Parts) -> list[str]:
    """Those that enough cases have. With a rare one, the cases that have it could not be flagged."""
    most = max(int(part.has.sum()) for part in parts.values())
    enough = max(most / 2, min(most, _ENOUGH_TO_FLAG))
    return [name for name, part in parts.items() if part.has.sum() >= enough]


def in_canonical_order(table: pd.DataFrame, parts: Parts, usable: np.ndarray) -> np.ndarray:
    """The usable rows, sorted by the values of the first aspect and then by name."""
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(case_names(table)[rows], kind="stable")]
    return rows[canonical_order(next(iter(parts.values())).values[rows])]


def _in_words(aspect: str) -> str:
    return "an image on the prediction's grid" if aspect == "fit" else f"{KIND_OF[aspect]} evidence"
