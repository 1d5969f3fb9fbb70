"""Renders the report's page again from a review's stored tables: with every case, and no pictures."""

from dubio.messages import listed
from dubio.monitor.fitting import suspects_sentence
from dubio.report.classifier import Classified
from dubio.report.review import Gallery, Suspects, review_page
from dubio.serve.reviews import Edition
from dubio.table.kept import kept_columns
from dubio.workflows.classifier_report import why_no_nearest
from dubio.workflows.doubtful_truth import doubted_cases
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
        classified=_classified(edition) if edition.is_of_a_classifier else None,
    )


def _classified(edition: Edition) -> Classified:
    review, said = edition.classifier(afresh=True), edition.said
    has_reference, has_monitor = bool(said.inputs.reference), said.reference is not None
    why = why_no_nearest(edition.table, has_reference=has_reference, has_monitor=has_monitor)
    return Classified(doubted_cases(edition.table), review.reference, remark=why or review.why_no_reference)
