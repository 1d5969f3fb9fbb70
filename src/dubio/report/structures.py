"""Takes from a structure table what the page shows: each case's rows, and the counts for the cohort."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dubio.report.decisions import has_decisions, is_to_review
from dubio.report.focus import Structure
from dubio.report.packing import coded, first_that_fit, rounded, whole
from dubio.table.columns import EXPECTED_DICE

#: A case with no pictures needs no legend, so it lists only its worst few, and those flagged or to review.
WORST_FEW = 5
MOST_STRUCTURE_ROWS = 200_000
#: For the names in the overview.
OVERVIEW_BYTES = 200_000


def worst_structures(rows: pd.DataFrame) -> dict[str, Structure]:
    """What each case opens on. A lone class that is not flagged says less than the map does."""
    telling = rows["case"].duplicated(keep=False) | _is_flagged(rows)
    firsts = rows[telling].drop_duplicates("case")
    return dict(zip(firsts["case"], structures_in(firsts), strict=True))


def structures_in(rows: pd.DataFrame) -> list[Structure]:
    return [
        Structure(
            name=str(row["structure"]),
            label=None if pd.isna(row["label"]) else int(row["label"]),
            flagged=bool(flagged),
            fault=fault,
            size=0 if pd.isna(row["size"]) else row["size"],
            centre=centre_of(row),
        )
        for row, flagged, fault in zip(rows.to_dict("records"), _is_flagged(rows), _faults(rows), strict=True)
    ]


def centre_of(row: dict[Any, Any]) -> tuple[float, ...] | None:
    """The (z,) y and x of a structure's or an object's row."""
    centre = {axis: float(row[axis]) for axis in "zyx" if pd.notna(row.get(axis))}
    return tuple(centre.values()) if {"y", "x"} <= set(centre) else None


def structure_data(
    structures: pd.DataFrame, cases: Sequence[str], pictured: Collection[str], room: int | None
) -> dict[str, Any]:
    """The rows of the listed `cases` that matter most and fit in `room` bytes, or else all, by column."""
    rows = structures.assign(flagged=_is_flagged(structures), to_review=is_to_review(structures))
    overview = _overview(rows)
    flags = int(rows["flagged"].sum())
    rows = rows.assign(position=pd.Index(cases).get_indexer(pd.Index(rows["case"])))
    rows = rows[rows["position"] >= 0].reset_index(drop=True)
    totals = np.bincount(rows["position"], minlength=len(cases)).tolist()
    to_review = np.bincount(rows.loc[rows["to_review"], "position"], minlength=len(cases)).tolist()
    is_decided = has_decisions(structures)
    wanted = rows.index.to_numpy() if room is None else _most_wanted_first(rows, pictured)

    def pack(count: int) -> dict[str, Any]:
        kept = rows.loc[np.sort(wanted[:count])].sort_values("position", kind="stable")
        counts = np.bincount(kept["position"], minlength=len(cases))
        return {
            # A case's rows run from its start to the next case's.
            "starts": [0, *np.cumsum(counts).tolist()],
            "totals": totals,
            "totalsToReview": to_review if is_decided else None,
            "toReview": kept["to_review"].astype(int).tolist() if is_decided else None,
            "overview": overview,
            "lacksFlags": int(kept["flagged"].sum()) < flags,
            **_columns(kept),
        }

    if room is None:
        return pack(len(wanted))
    return first_that_fit(pack, min(len(wanted), MOST_STRUCTURE_ROWS), room)[0]


def _most_wanted_first(rows: pd.DataFrame, pictured: Collection[str]) -> np.ndarray:
    """The index of the rows worth showing, in the order in which they get room."""
    is_worst = rows.groupby("position").cumcount() < WORST_FEW
    is_pictured = rows["case"].isin(pictured)
    claims = [is_pictured & is_worst, rows["flagged"], is_pictured, is_worst, rows["to_review"]]
    turn = np.select(claims, list(range(len(claims))), len(claims))
    order = np.lexsort((rows["position"], turn))
    return order[turn[order] < len(claims)]


def _columns(rows: pd.DataFrame) -> dict[str, Any]:
    def filled(*names: str) -> list[str]:
        return [name for name in names if name in rows and rows[name].notna().any()]

    return {
        "flagged": rows["flagged"].astype(int).tolist(),
        "numbers": {
            **{name: whole(rows[name]) for name in filled("label", "size", "pieces")},
            **{name: rounded(rows[name]) for name in filled("volume", "dice", *EXPECTED_DICE)},
        },
        "texts": {
            **{name: coded(rows[name], shorten=False) for name in filled("structure", "unit")},
            "fault": coded(pd.Series(_faults(rows), dtype="string")),
        },
    }


def _overview(rows: pd.DataFrame) -> list[tuple[str, int]]:
    """How many cases flag each structure, the most first. It takes several of both to be of use."""
    if rows["structure"].nunique() < 2 or rows["case"].nunique() < 2:
        return []
    counts = rows[rows["flagged"]].groupby("structure", observed=True)["case"].nunique()
    pairs = [
        (str(name), int(count)) for name, count in counts.sort_values(ascending=False, kind="stable").items()
    ]
    return first_that_fit(lambda count: pairs[:count], len(pairs), OVERVIEW_BYTES)[0]


def _is_flagged(rows: pd.DataFrame) -> pd.Series:
    return rows["flagged"].astype("boolean").fillna(False).astype(bool)


def _faults(rows: pd.DataFrame) -> list[str]:
    """Each reason without the name that it starts with."""
    reasons = rows["reason"].astype("string").fillna("")
    return [reason.removeprefix(f"{name} ") for name, reason in zip(rows["structure"], reasons, strict=True)]
