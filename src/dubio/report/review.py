"""The review report: gathers what its script needs, within a fixed size."""

import hashlib
import json
from collections.abc import Mapping
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from dubio.monitor.monitor import Monitor
from dubio.report.layers import heat_colours
from dubio.report.page import render
from dubio.report.verdict import Verdict
from dubio.scores.catalog import find
from dubio.table.columns import EPISTEMIC_PREFIX, RESERVED, SETTINGS
from dubio.workflows.gallery import Gallery

#: With the gallery's share this keeps the page under 25 MB. Past it the last cases are left out.
TABLE_BYTES = 11_000_000
MOST_ROWS = 100_000
LONGEST_TEXT = 1000

FIGURES = {
    "priority": "Priority",
    "p_value": "p-value",
    "novelty": "Novelty",
    "expected_dice": "Expected Dice",
    "expected_dice_low": "Lowest expected Dice",
    "expected_dice_high": "Highest expected Dice",
    "dice": "Dice",
}


def review_page(
    table: pd.DataFrame,
    verdict: Verdict,
    *,
    monitor: Monitor | None,
    gallery: Gallery,
    origins: Mapping[str, str],
) -> str:
    """Render a ranked review table. `origins` names what it was made from."""
    ranges = _ranges(table, monitor)
    figures = [name for name in FIGURES if name in table and table[name].notna().any()]
    listed = min(len(table), MOST_ROWS)
    while (size := _size(cases := _cases(table.head(listed), figures, list(ranges.index)))) > TABLE_BYTES:
        listed = int(listed * min(0.95, TABLE_BYTES / size))
    data = {
        "cases": cases,
        "figures": {name: FIGURES[name] for name in figures},
        "scores": [
            {"name": name, "title": _title(str(name)), **dict(zip(row.index, _rounded(row), strict=True))}
            for name, row in ranges.iterrows()
        ],
        "against": "batch" if monitor is None else "reference",
        "canFlag": verdict.can_flag,
        "pictures": list(gallery.pictures.items()),
        "whyNoPicture": gallery.why_absent,
    }
    return render(
        "review.html",
        verdict=verdict,
        data=data,
        unlisted=len(table) - listed,
        facts={**origins, **_settings(table)},
        heat=",".join("#{:02x}{:02x}{:02x}".format(*colour) for colour in heat_colours()[::15]),
    )


def _ranges(table: pd.DataFrame, monitor: Monitor | None) -> pd.DataFrame:
    """The span of each score in the reference or, with none, in the batch itself."""
    if monitor is not None:
        return monitor.reference_range[monitor.reference_range.index.isin(table.columns)]
    scores = table.drop(columns=list(RESERVED), errors="ignore").select_dtypes("number").astype(float)
    finite = scores.where(np.isfinite(scores)).dropna(axis="columns", how="all")
    quantiles = {"min": 0, "low": 0.05, "median": 0.5, "high": 0.95, "max": 1}
    return pd.DataFrame({name: finite.quantile(level) for name, level in quantiles.items()})


def _cases(table: pd.DataFrame, figures: list[str], scores: list[str]) -> dict[str, Any]:
    """The table by column, with each repeated sentence stored once."""
    texts = {name: _coded(table[name]) for name in ("reason", "note", "group", "source") if name in table}
    if "source" in texts:
        texts["source"]["distinct"] = _differing_parts(texts["source"]["distinct"])
    return {
        "name": table["case"].tolist(),
        "key": _keys(table),
        "invalid": (table["status"] != "ok").astype(int).tolist(),
        "flagged": table["flagged"].astype(int).tolist(),
        "numbers": {name: _rounded(table[name]) for name in (*figures, *scores)},
        "texts": texts,
    }


def _keys(table: pd.DataFrame) -> list[str]:
    """What the browser files each case's mark under: a digest of its name and its scores.

    So a mark outlives a new run of the review, but does not pass to another prediction of the same name.
    """
    scores = table.drop(columns=list(RESERVED), errors="ignore").select_dtypes("number")
    totals = _rounded(scores.sum(axis="columns"), digits=7)
    return [
        hashlib.blake2b(ascii((name, total)).encode(), digest_size=7).hexdigest()
        for name, total in zip(table["case"], totals, strict=True)
    ]


def _rounded(values: pd.Series, digits: int = 4) -> list[float | None]:
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan)
    finite = np.isfinite(numbers).tolist()
    return [float(f"{x:.{digits}g}") if ok else None for x, ok in zip(numbers.tolist(), finite, strict=True)]


def _coded(texts: pd.Series) -> dict[str, list[Any]]:
    codes, distinct = pd.factorize(texts.astype("string").fillna("").str.slice(0, LONGEST_TEXT))
    return {"codes": codes.tolist(), "distinct": distinct.tolist()}


def _differing_parts(sources: list[str]) -> list[str]:
    """Paths without the folders that they all begin with. A lone source tells no case from another."""
    parts = [PurePath(source).parts for source in sources]
    shared = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, zip(*parts, strict=False)))
    return ["/".join(path[shared:]) for path in parts]


def _size(value: Any) -> int:
    """Bytes in the page, where each character that could end a script is written as six."""
    text = json.dumps(value, separators=(",", ":"))
    return len(text) + 5 * sum(map(text.count, "<>&'"))


def _title(name: str) -> str:
    plain = name.removeprefix(EPISTEMIC_PREFIX)
    score = find(plain)
    if score is None:
        return name
    return score.title + ("" if plain == name else " (epistemic)")


def _settings(table: pd.DataFrame) -> dict[str, str]:
    valid = table[table["status"] == "ok"]
    found = {name: valid[name].dropna().unique()[:5] for name in (*SETTINGS, "dice_average") if name in valid}
    return {
        name.replace("_", " ").capitalize(): text
        for name, values in found.items()
        if (text := ", ".join(str(value).removesuffix(".0") for value in values))
    }
