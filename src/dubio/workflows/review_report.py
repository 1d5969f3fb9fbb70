"""Draws the pictures of a review, and has its page rendered."""

from collections.abc import Mapping, Sequence

import pandas as pd

from dubio.messages import listed
from dubio.report.review import Verdict, review_page
from dubio.sources.case_files import CaseFiles
from dubio.sources.given import Source, name_of
from dubio.sources.options import ReadOptions
from dubio.table.kept import kept_columns
from dubio.workflows.findings import Findings
from dubio.workflows.gallery import picture_cases, picture_objects, picture_suspects
from dubio.workflows.monitor import fitted_of


def report_on(
    found: Findings,
    verdict: Verdict,
    objects: pd.DataFrame | None,
    options: ReadOptions,
    *,
    new: dict[str, CaseFiles],
    known: dict[str, CaseFiles],
    origins: Mapping[str, Sequence[Source]],
    pictures: int,
    threads: int,
) -> str:
    """`new` and `known` are the files of the cases under review, and of the reference's."""
    fitted = fitted_of(found.monitor) if found.monitor else None
    suspects = picture_suspects(fitted, known, options, most=pictures, threads=threads)
    sheet = (
        None if objects is None else picture_objects(objects, new, options, most=pictures, threads=threads)
    )
    gallery = picture_cases(
        [new[name] for name in found.valid["case"] if name in new],
        options,
        most=pictures,
        threads=threads,
        beside=suspects,
        structures=found.structures,
        objects=sheet,
    )
    return review_page(
        found.table,
        verdict,
        reference_range=found.monitor.reference_range if found.monitor else None,
        gallery=gallery,
        origins={title: listed(map(name_of, given), 5) for title, given in origins.items() if given},
        suspects=suspects,
        kept=kept_columns(found.table),
        structures=found.structures,
        objects=sheet,
    )
