"""Renders the report's page again from a review's stored tables: with every case, and no pictures."""

from dubio.messages import listed
from dubio.monitor.fitting import suspects_sentence
from dubio.report.review import Gallery, Suspects, review_page
from dubio.serve.reviews import Edition
from dubio.table.kept import kept_columns
from dubio.workflows.gallery import unpictured_sheet

_NO_PICTURES = Gallery({}, "")


def page_of(edition: Edition) -> str:
    said = edition.said
    inputs, suspects = said.inputs, said.suspects
    given = {"Cases": inputs.sources, "Reference": inputs.reference, "Monitor": inputs.monitor}
    return review_page(
        edition.table,
        said.verdict,
        reference_range=said.reference_range,
        gallery=_NO_PICTURES,
        origins={title: listed(filter(None, paths), 5) for title, paths in given.items() if any(paths)},
        suspects=Suspects(suspects_sentence(len(suspects)), suspects, _NO_PICTURES) if suspects else None,
        structures=edition.structures,
        objects=None if edition.objects is None else unpictured_sheet(edition.objects),
        kept=kept_columns(edition.table),
        served=edition.version,
    )
