"""The review report: gathers what its script needs, within a fixed size."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dubio.report.breakdown import breakdown_parts
from dubio.report.classifier import (
    CLASSIFIER_KINDS,
    CLASSIFIER_TITLES,
    DISTANCES,
    Classified,
    class_texts,
    classifier_columns,
)
from dubio.report.decisions import has_decisions, is_to_review
from dubio.report.heat import HEAT_COLOURS
from dubio.report.kept import kept_texts, without_kept
from dubio.report.marks import mark_data, mark_keys, mask_digests, version_1_keys
from dubio.report.packing import coded, first_that_fit, rounded, shortened, size_in_page
from dubio.report.page import render
from dubio.report.structures import structure_data
from dubio.table.classifier import classes_of
from dubio.table.columns import KIND_P_VALUES, RANGE, SETTINGS, title
from dubio.table.evidence import kind_of
from dubio.table.fingerprints import digest
from dubio.table.marks import Mark, mark_fingerprints
from dubio.table.score_columns import score_columns

if TYPE_CHECKING:
    from dubio.monitor.breakdown.drifting import Breakdown

#: With the gallery's share this keeps the page under 25 MB. Past it the last cases are left out.
LIST_BYTES = 11_000_000
#: A classifier's cases are many, and their pictures small. Those get what the list leaves of the page.
CLASSIFIER_LIST_BYTES = 20_000_000
#: The structures have what the cases leave of that, and at least this part.
STRUCTURES_SHARE = 0.25
MOST_ROWS = 100_000
#: For the names and reasons of suspect reference cases.
SUSPECT_BYTES = 300_000

#: What the page calls each kind of evidence, by the column of its p-value.
KIND_TITLES = {
    KIND_P_VALUES["map"]: "Confidence",
    KIND_P_VALUES["shape"]: "Mask",
    KIND_P_VALUES["image"]: "Image",
    KIND_P_VALUES["embedding"]: "Encoder",
}

FIGURES = {
    "priority": "Priority",
    "p_value": "p-value",
    "novelty": "Novelty",
    "expected_dice": "Expected Dice",
    "expected_dice_low": "Lowest expected Dice",
    "expected_dice_high": "Highest expected Dice",
    "dice": "Dice",
    "truth_doubt": "Truth doubt",
    "object_f1": "Object F1",
}


@dataclass(frozen=True)
class Verdict:
    """What a review found, in the words that both the page and the command line use."""

    headline: str
    sentences: list[str]
    #: False with no reference, or with one too small for the false-alarm rate.
    can_flag: bool
    #: Differences from the reference that are no shift of the data. The run has warned of them already.
    notices: Sequence[str] = ()
    #: Its sentences are among those above.
    breakdown: "Breakdown | None" = None
    #: Whether the headline gives bad news: a promise that is void, or drift in a part of the batch.
    is_alarming: bool = False
    #: Those of the sentences that the run has logged already.
    logged: Sequence[str] = ()


@dataclass(frozen=True)
class Gallery:
    """The pictures of some cases."""

    #: By case name: what `picture_case` gave, or an `error`.
    pictures: dict[str, dict[str, Any]]
    #: What the page says for any other case.
    why_absent: str


@dataclass(frozen=True)
class Suspects:
    """Reference cases that do not belong with the rest. One may share its name with a case of the batch."""

    #: What was done with them.
    sentence: str
    #: By name, the farthest first.
    reasons: Mapping[str, str]
    gallery: Gallery


@dataclass(frozen=True)
class ObjectSheet:
    """The worst objects of a review."""

    #: The worst first: each one's case, words and figures, and its close-up if it has one.
    tiles: list[dict[str, Any]]
    #: How many objects were judged.
    total: int
    #: What the page says of tiles with no close-up.
    why_absent: str = ""


def review_page(
    table: pd.DataFrame,
    verdict: Verdict,
    *,
    reference_range: pd.DataFrame | None,
    gallery: Gallery,
    origins: Mapping[str, str],
    suspects: Suspects | None = None,
    structures: pd.DataFrame | None = None,
    objects: ObjectSheet | None = None,
    kept: Sequence[str] = (),
    served: str | None = None,
    marks: Sequence[Mark] = (),
    classified: Classified | None = None,
) -> str:
    """Render a ranked review table.

    `origins` names what it was made from, and `kept` the columns that are a user's own, such as site or date.
    `served` is the edition of a review that a server gives. That page has no limit on its size,
    and asks the server for its marks. With `classified` it is a classifier's page.
    """
    measured = without_kept(table, kept, [] if reference_range is None else list(reference_range.index))
    scores = score_columns(measured)
    distances = [name for name in DISTANCES if classified and name in table]
    ranges = _ranges_in(table[[*scores, *distances]]) if reference_range is None else reference_range
    ranges = ranges.loc[[name for name in ranges.index if name in table and kind_of(name) == "map"]]
    scores = list(dict.fromkeys([*ranges.index, *scores]))
    kinds = CLASSIFIER_KINDS if classified else KIND_TITLES
    titles = FIGURES | {column: f"{kind} p-value" for column, kind in kinds.items()}
    figures = [name for name in (*titles, *distances) if name in table and table[name].notna().any()]
    titles |= CLASSIFIER_TITLES if classified else {}
    breakdown = None
    if verdict.breakdown and verdict.breakdown.subsets:
        breakdown = breakdown_parts(verdict.breakdown, can_flag=verdict.can_flag)
    marked = mark_data(marks)
    taken = (breakdown.size if breakdown else 0) + (size_in_page(marked) if marks else 0)
    list_bytes = sys.maxsize if served else (CLASSIFIER_LIST_BYTES if classified else LIST_BYTES) - taken
    room = list_bytes if structures is None else int((1 - STRUCTURES_SHARE) * list_bytes)
    cases, listed = first_that_fit(
        lambda count: _cases(table.head(count), measured.head(count), [*figures, *scores], kept, classified),
        len(table) if served else min(len(table), MOST_ROWS),
        room,
    )
    by_structure = None
    if structures is not None and len(structures):
        pictured = [name for name, picture in gallery.pictures.items() if "frames" in picture]
        left = None if served else list_bytes - size_in_page(cases)
        by_structure = structure_data(structures, cases["name"], pictured, left)
    data = {
        "served": served,
        "cases": cases,
        "figures": {name: titles[name] for name in figures},
        "kinds": list(kinds.items()),
        "scores": [
            {
                "name": name,
                "title": titles.get(str(name)) or title(str(name)),
                **dict(zip(row.index, rounded(row), strict=True)),
            }
            for name, row in ranges.iterrows()
        ],
        "against": "batch" if reference_range is None else "reference",
        "canFlag": verdict.can_flag,
        "pictures": list(gallery.pictures.items()),
        "whyNoPicture": gallery.why_absent,
        "suspects": _suspects(suspects) if suspects else [],
        "structures": by_structure,
        "objects": objects.tiles if objects else [],
        "classifier": classified and _of_classifier(table, classified),
        "marks": marked,
        "unlistedToReview": int(is_to_review(table).iloc[listed:].sum()),
    }
    # By this a reloaded page knows that it is still the same review.
    data["digest"] = digest([cases, data["scores"], verdict.can_flag, by_structure])
    return render(
        "review.html",
        verdict=verdict,
        breakdown=breakdown,
        suspects=suspects,
        objects=objects if objects and objects.tiles else None,
        data=data,
        unlisted=len(table) - listed,
        facts={**origins, **_settings(table)},
        heat=",".join("#{:02x}{:02x}{:02x}".format(*colour) for colour in HEAT_COLOURS[::15]),
    )


def _of_classifier(table: pd.DataFrame, classified: Classified) -> dict[str, Any]:
    pictures = list(classified.pictures.items())
    return {"classes": classes_of(table), "pictures": pictures, "remark": classified.remark}


def _suspects(suspects: Suspects) -> list[dict[str, Any]]:
    """Each one's name, reason and pictures, for as many as fit."""
    named = [(name, shortened(reason)) for name, reason in suspects.reasons.items()]
    fitting = sum(size <= SUSPECT_BYTES for size in accumulate(map(size_in_page, named)))
    pictures = suspects.gallery.pictures
    return [
        {"name": name, "reason": reason, "picture": pictures.get(name)} for name, reason in named[:fitting]
    ]


def _ranges_in(scores: pd.DataFrame) -> pd.DataFrame:
    """The span of each score in the batch itself, for a review with no reference."""
    numbers = scores.astype(float)
    finite = numbers.where(np.isfinite(numbers)).dropna(axis="columns", how="all")
    return pd.DataFrame({name: finite.quantile(level) for name, level in RANGE.items()})


def _cases(
    table: pd.DataFrame,
    measured: pd.DataFrame,
    numbers: list[str],
    kept: Sequence[str],
    classified: Classified | None,
) -> dict[str, Any]:
    """The table by column, with each repeated sentence stored once. `measured` lacks the `kept` columns."""
    texts = {name: coded(table[name]) for name in ("reason", "note", "group", "source") if name in table}
    if "worst_structure" in table:
        texts["worst_structure"] = coded(table["worst_structure"], shorten=False)
    if classified:
        texts |= class_texts(table)
    if "source" in texts:
        texts["source"]["distinct"] = _differing_parts(texts["source"]["distinct"])
    earlier_keys = version_1_keys(measured)
    if kept:  # dubio 1.0 counted a score table's other numbers, but not a manifest's
        earlier_keys += [keys for keys in version_1_keys(table) if keys not in earlier_keys]
    return {
        "name": table["case"].tolist(),
        "key": mark_keys(table),
        "mask": mask_digests(measured),
        "earlierKeys": earlier_keys,
        "invalid": (table["status"] != "ok").astype(int).tolist(),
        "flagged": table["flagged"].astype(int).tolist(),
        "numbers": {name: rounded(table[name]) for name in numbers},
        "texts": texts,
        "fingerprint": mark_fingerprints(measured),
        "toReview": is_to_review(table).astype(int).tolist() if has_decisions(table) else None,
        "kept": kept_texts(table, kept),
        "classifier": classified and classifier_columns(table, classified),
    }


def _differing_parts(sources: list[str]) -> list[str]:
    """Paths without the folders that they all begin with. A lone source tells no case from another."""
    parts = [PurePath(source).parts for source in sources]
    shared = sum(1 for _ in takewhile(lambda level: len(set(level)) == 1, zip(*parts, strict=False)))
    return ["/".join(path[shared:]) for path in parts]


def _settings(table: pd.DataFrame) -> dict[str, str]:
    """How the cases were scored, as a heading and a text for each setting."""
    valid = table[table["status"] == "ok"]
    found = {name: valid[name].dropna().unique()[:5] for name in (*SETTINGS, "dice_average") if name in valid}
    return {
        name.replace("_", " ").capitalize(): text
        for name, values in found.items()
        if (text := ", ".join(str(value).removesuffix(".0") for value in values))
    }
