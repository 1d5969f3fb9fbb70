"""The objects of a review, ranked."""

import pandas as pd

from dubio.errors import InputError, warn
from dubio.messages import option
from dubio.monitor.fitting import FittedMonitor
from dubio.monitor.joint import JointMonitor
from dubio.monitor.objects.model import ORDINARY, rank_objects
from dubio.table.kept import with_kept_of_cases
from dubio.table.levels import ranked, with_class_names
from dubio.workflows.score import ScoredCases

_OBJECTS = option("objects", True)


def ranked_objects(new: ScoredCases, table: pd.DataFrame, monitor: FittedMonitor | None) -> pd.DataFrame:
    """`table` is the review of the same cases."""
    return with_kept_of_cases(_ranked(new, table, monitor), new.table)


def _ranked(new: ScoredCases, table: pd.DataFrame, monitor: FittedMonitor | None) -> pd.DataFrame:
    if new.objects is None or not new.cases:
        raise InputError("A score table holds no objects. Give the predictions, or leave out ", _OBJECTS, ".")
    joint = monitor if isinstance(monitor, JointMonitor) else None
    objects = new.objects[new.objects["case"].isin(table["case"][table["status"] == "ok"])]
    objects = with_class_names(
        objects, new.table, joint.structures.names if joint and joint.structures else {}
    )
    if objects.empty:
        warn("These cases have no objects. Each case's note says why, unless nothing was predicted.")
        return ranked(objects.assign(priority=0.0, reason=""), "object")
    if monitor and not (joint and joint.objects):
        warn(
            "The monitor knows no objects, so each is held against the others of this batch. To learn "
            "them, fit it on the reference's predictions with ",
            _OBJECTS,
            ".",
        )
    found = joint.objects.check(objects) if joint and joint.objects else rank_objects(objects)
    is_in_doubt = (found["reason"] == ORDINARY) & objects["case"].isin(table["case"][table["flagged"]])
    found.loc[is_in_doubt, "reason"] = "it looks ordinary, but its case is flagged"
    return ranked(pd.concat([objects, found], axis="columns"), "object")
