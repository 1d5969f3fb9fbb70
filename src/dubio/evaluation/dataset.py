"""The scored cases of one segmenter's data set, cut down to what a comparison can use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dubio.errors import InputError, warn
from dubio.evaluation.splits import Cases, Splits, alpha_for, invalid_cases, warn_of_left_out, warn_of_seen
from dubio.messages import listed, option
from dubio.monitor.joint import JointMonitor
from dubio.monitor.parts import read_parts
from dubio.table.evidence import ASPECTS, KIND_OF
from dubio.table.kept import kept_cells
from dubio.table.settings import read_settings, require_same_settings
from dubio.table.values import case_names, is_ok, read_dice


@dataclass(frozen=True)
class Split(Cases):
    #: For each aspect that the monitor reads, which cases have it.
    has: dict[str, np.ndarray]
    #: The map's scores. NaN for the cases that have no map.
    values: np.ndarray
    dice: np.ndarray

    @property
    def of_map(self) -> np.ndarray:
        """The scores of the cases that have a map."""
        return self.values[self.has["map"]]

    @property
    def has_truth(self) -> bool:
        return not np.isnan(self.dice).any()


@dataclass(frozen=True)
class MapSet(Splits[Split]):
    """What it takes to fit a density on some scores, and to judge each split by it."""

    #: The map's scores, which are the columns of every split's values. Masks alone have none.
    scores: list[str]


@dataclass(frozen=True)
class DataSet(MapSet):
    """The splits of one data set, with the monitor that was fitted on its reference."""

    monitor: JointMonitor
    #: How Dice was averaged, if the tables say.
    dice_average: str

    @property
    def compared_kinds(self) -> list[str]:
        """The monitor's kinds of evidence, if there are several. A lone kind is the monitor itself."""
        return self.monitor.kinds if len(self.monitor.kinds) > 1 else []


def shared_aspects(splits: Sequence[Split]) -> list[str]:
    """Those of the monitor's aspects that every case of these splits has."""
    return [name for name in splits[0].has if all(split.has[name].all() for split in splits)]


def left_out(splits: Sequence[Split]) -> list[str]:
    """The kinds that some of these cases lack. Where a part of a kind is lacking, such as `image.fit`."""
    shared, names = shared_aspects(splits), []
    for aspect in splits[0].has:
        kind = KIND_OF[aspect]
        if aspect not in shared:
            names.append(f"{kind}.{aspect}" if set(ASPECTS[kind]) & set(shared) else kind)
    return list(dict.fromkeys(names))


def gather(tables: Splits[pd.DataFrame], monitor: JointMonitor, scores: list[str]) -> DataSet:
    """The data set of these score tables, if each can be compared with the reference."""
    averages: set[str] = set()
    for table in (tables.test, *tables.shifts):
        if "dice_average" in table:
            averages |= set(table["dice_average"].dropna().astype(str)) - {""}
    if len(averages) > 1:
        raise InputError(
            "The tables mix micro and macro Dice. Score them all with the same ", option("dice"), "."
        )
    splits = tables.each(lambda name, table: _split(name, table, monitor, scores))
    data = DataSet(**vars(splits), monitor=monitor, scores=scores, dice_average="".join(averages))
    _check_usable(data)
    _check_alike(data)
    return data


def _split(name: str, table: pd.DataFrame, monitor: JointMonitor, scores: list[str]) -> Split:
    require_same_settings(monitor.settings, read_settings(table, is_ok(table)))
    read = {aspect: each.scores for aspect, each in monitor.aspects.items()}
    parts, causes = read_parts(table, (read | {"map": scores}) if scores else read)
    cases, dice = case_names(table), read_dice(table)
    invalid = invalid_cases(cases, causes)
    rows = np.flatnonzero(causes == "")
    rows = rows[np.lexsort(next(iter(parts.values())).values[rows].T)]
    rows = rows[np.argsort(cases[rows], kind="stable")]
    valid = table.iloc[rows].reset_index(drop=True)
    return Split(
        name=name,
        cases=cases[rows],
        table=valid,
        checked=monitor.check(valid, alpha_for(monitor.size)).cases,
        has={aspect: part.has[rows] for aspect, part in parts.items()},
        values=parts["map"].values[rows] if scores else np.empty((len(rows), 0)),
        dice=dice[rows],
        invalid=invalid,
        kept=kept_cells(table),
    )


def _fingerprints(data: DataSet, split: Split) -> set[tuple[str, bytes]]:
    """Each case's name, with its values in the monitor's first aspect."""
    name, aspect = next(iter(data.monitor.aspects.items()))
    values = split.table.reindex(columns=aspect.scores).to_numpy(float, na_value=np.nan)
    rows = split.has[name]
    return set(zip(split.cases[rows], map(bytes, values[rows]), strict=True))


def _check_alike(data: DataSet) -> None:
    """Say where only some of the monitor's evidence can be compared, and refuse where none can."""
    for splits in (*data.settings, *data.series.values()):
        if not shared_aspects(splits):
            raise InputError(
                f"No kind of evidence is common to all cases of {listed(split.name for split in splits)}, "
                "so they cannot be compared. Score them all from the same kind of files."
            )
    lacking = [(split.name, left_out([split])) for split in (data.test, *data.shifts, *data.levels)]
    warn_of_left_out(data.name, lacking, " evidence")


def _check_usable(data: DataSet) -> None:
    """Warn of what weakens the comparison, and refuse a data set that allows none."""
    warn_of_seen(data.name, len(_fingerprints(data, data.reference) & _fingerprints(data, data.test)))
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
