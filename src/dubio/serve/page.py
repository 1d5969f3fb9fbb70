"""Renders the report's page again from a review's stored tables: with every case, and no pictures."""

from typing import Any

import pandas as pd

from dubio.messages import listed
from dubio.monitor.breakdown.drifting import Breakdown
from dubio.monitor.breakdown.subsets import Subset
from dubio.monitor.fitting import suspects_sentence
from dubio.report.review import Gallery, Suspects, Verdict, review_page
from dubio.serve.reviews import Edition
from dubio.table.kept import kept_columns
from dubio.workflows.gallery import unpictured_sheet

_ORIGINS = {"Cases": "sources", "Reference": "reference", "Monitor": "monitor"}
_NO_PICTURES = Gallery({}, "")


def page_of(edition: Edition) -> str:
    summary = edition.summary
    reference = summary["reference"] or {}
    suspects = reference.get("suspects")
    given = {title: summary["inputs"].get(name) for title, name in _ORIGINS.items()}
    return review_page(
        edition.table,
        _verdict(summary),
        reference_range=pd.DataFrame.from_dict(reference["ranges"], "index", float) if reference else None,
        gallery=_NO_PICTURES,
        origins={title: listed(filter(None, paths), 5) for title, paths in given.items() if any(paths or ())},
        suspects=Suspects(suspects_sentence(len(suspects)), suspects, _NO_PICTURES) if suspects else None,
        structures=edition.structures,
        objects=None if edition.objects is None else unpictured_sheet(edition.objects),
        kept=kept_columns(edition.table),
        served=edition.version,
    )


def _verdict(summary: dict[str, Any]) -> Verdict:
    by, signed, breakdown = summary["by"], summary["sign_off"], None
    if by:
        subsets = [Subset(**subset) for subset in by["subsets"]]
        breakdown = Breakdown(by["columns"], by["dated"], summary["alpha"], subsets, by["sentences"])
    is_alarming = bool(signed["void"] or signed["void_for"]) if signed else bool(by and by["drifted"])
    return Verdict(
        summary["headline"],
        summary["sentences"],
        summary["can_flag"],
        summary["notices"],
        breakdown,
        is_alarming,
    )
