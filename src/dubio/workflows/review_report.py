"""Draws the pictures of a review, and has its page rendered."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd

from dubio.messages import listed
from dubio.report.decisions import is_to_review
from dubio.report.review import LIST_BYTES, Verdict, review_page
from dubio.sources.case_files import CaseFiles
from dubio.sources.given import Source, name_of
from dubio.sources.options import ReadOptions
from dubio.table.classifier import is_classifier_table
from dubio.table.kept import kept_columns
from dubio.table.marks import Mark
from dubio.workflows.classifier_report import classifier_page
from dubio.workflows.findings import Findings
from dubio.workflows.gallery import (
    USUAL_PICTURES,
    picture_cases,
    picture_objects,
    picture_suspects,
    trimmed,
)

#: Under 25 MB, even where each line ends in two bytes.
PAGE_BYTES = 24_900_000


def report_on(
    found: Findings,
    verdict: Verdict,
    objects: pd.DataFrame | None,
    options: ReadOptions,
    *,
    new: dict[str, CaseFiles],
    known: dict[str, CaseFiles],
    origins: Mapping[str, Sequence[Source]],
    pictures: int | None,
    threads: int,
    marks: Sequence[Mark] = (),
    reference: pd.DataFrame | None = None,
) -> str:
    """`new` and `known` are the files of the cases and of the reference's, whose table is `reference`."""
    page_with = partial(
        review_page,
        found.table,
        verdict,
        reference_range=found.monitor.reference_range if found.monitor else None,
        origins={title: listed(map(name_of, given), 5) for title, given in origins.items() if given},
        kept=kept_columns(found.table),
        marks=marks,
    )
    if is_classifier_table(found.table):
        return classifier_page(
            found,
            reference,
            page_with,
            place=options.images,
            pictures=pictures,
            threads=threads,
            limit=PAGE_BYTES,
        )
    with_files = found.valid[found.valid["case"].isin(list(new))]
    most = max(USUAL_PICTURES, int(with_files["flagged"].sum())) if pictures is None else pictures
    names, first = _most_wanted_first(with_files, has_sign_off=found.sign_off is not None)
    suspects = picture_suspects(found.suspects, known, options, most=most, threads=threads)
    sheet = None if objects is None else picture_objects(objects, new, options, most=most, threads=threads)
    gallery = picture_cases(
        [new[name] for name in names],
        options,
        most=most,
        threads=threads,
        beside=suspects,
        structures=found.structures,
        objects=sheet,
        first=first,
        has_tables=len(with_files) < len(found.valid),
        spare=LIST_BYTES,
    )
    page_with = partial(page_with, suspects=suspects, structures=found.structures, objects=sheet)
    page = page_with(gallery=gallery)
    # Only the page itself tells how much room the list has left.
    if (excess := len(page.encode(errors="replace")) - PAGE_BYTES) > 0:
        page = page_with(gallery=trimmed(gallery, excess, first))
    return page


def _most_wanted_first(ranked: pd.DataFrame, *, has_sign_off: bool) -> tuple[list[str], list[str]]:
    """The cases' names in the order of picturing, and in words the kinds that go ahead of the rest."""
    flagged = ranked["flagged"].to_numpy(bool)
    to_review = is_to_review(ranked).to_numpy(bool) & ~flagged & has_sign_off
    turns = np.select([flagged, to_review], [0, 1], default=2)
    names = ranked["case"].iloc[np.argsort(turns, kind="stable")].tolist()
    kinds = {"flagged": flagged, "to review": to_review}
    return names, [words for words, among in kinds.items() if among.any()]
