"""Chooses which of a classifier's cases to picture, and has its review's page rendered."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from dubio.messages import counted, option
from dubio.monitor.fitting import suspects_sentence
from dubio.progress import log
from dubio.report.classifier import Classified, nearest_of
from dubio.report.decisions import is_to_review
from dubio.report.review import Gallery, Suspects
from dubio.sources.classifier_images import ClassifierImages, classifier_images
from dubio.table.classifier import embedding_columns
from dubio.table.columns import DECISION
from dubio.workflows.classifier_photos import photos_within, suspect_photos
from dubio.workflows.doubtful_truth import doubted_cases
from dubio.workflows.findings import Findings
from dubio.workflows.gallery import NO_PICTURES, USUAL_PICTURES

#: For the sentence on the cases that have no picture, which is known last.
_SENTENCE_BYTES = 1000
_IMAGES, _REFERENCE = option("images").command_line, option("reference").command_line


def classifier_page(
    found: Findings,
    reference: pd.DataFrame | None,
    page_with: Callable[..., str],
    *,
    place: str | None,
    pictures: int | None,
    threads: int,
    limit: int,
) -> str:
    """The page, of at most `limit` bytes. `place` is the option `images`, and `page_with` a `review_page`."""
    table, doubted = found.table, doubted_cases(found.table)
    remark = why_no_nearest(table, has_reference=reference is not None, has_monitor=found.monitor is not None)
    classified = Classified(doubted, reference, remark=remark)
    images = classifier_images(place, table, reference) if pictures != 0 else ClassifierImages({}, {})
    why = NO_PICTURES if pictures == 0 else why_no_image(place)
    most = len(table) if pictures is None else pictures
    suspects = None
    if reasons := found.suspects:
        gallery = suspect_photos(reasons, images.reference, most, threads)
        suspects = Suspects(suspects_sentence(len(reasons)), reasons, gallery)
    bare = page_with(gallery=Gallery({}, why), suspects=suspects, classified=classified)
    if not images.cases:
        return bare

    # Only the page itself tells how much room the list has left.
    room = limit - len(bare.encode(errors="replace")) - _SENTENCE_BYTES
    with_image = table.filter(["case", "flagged", DECISION])[table["case"].isin(list(images.cases))]
    names = _most_wanted_first(with_image, doubted, is_default=pictures is None)
    nearest = dict(zip(table["case"], nearest_of(table), strict=True))
    photos = photos_within(room, names[:most], nearest, images, threads)
    if len(photos.cases) < len(names):
        why = _why_not_all(len(photos.cases), is_full=len(photos.cases) < most)
        why += " Some cases have no image at all." if len(with_image) < len(table) else ""
    return page_with(
        gallery=Gallery(photos.cases, why),
        suspects=suspects,
        classified=replace(classified, pictures=photos.reference),
    )


def why_no_image(place: str | None) -> str:
    return (
        f"{_IMAGES} has no image for this case."
        if place
        else f"To see the images, give {_IMAGES} to dubio review."
    )


def why_no_nearest(table: pd.DataFrame, *, has_reference: bool, has_monitor: bool) -> str:
    """What would give the nearest reference cases. Empty if the review has them."""
    if any(nearest_of(table)):
        return ""
    if not embedding_columns(table):
        beside = "" if has_reference else f", and give {_REFERENCE}"
        return f"To see them, save embeddings with the outputs of the cases and of the reference{beside}."
    if has_reference:
        return "To see them, the reference needs embeddings too, and the evidence must include them."
    if has_monitor:
        return f"To see them, give {_REFERENCE} in place of {option('monitor').command_line}."
    return f"To see them, give {_REFERENCE}."


def _most_wanted_first(ranked: pd.DataFrame, doubted: Collection[str], *, is_default: bool) -> list[str]:
    """The cases' names in the order of picturing."""
    kinds = [
        ranked["flagged"].to_numpy(bool),
        ranked["case"].isin(list(doubted)).to_numpy(),
        is_to_review(ranked).to_numpy(bool),
    ]
    if is_default:  # however many are flagged, the list's top and each filter's are pictured
        tops = [among & (among.cumsum() <= USUAL_PICTURES) for among in (np.ones(len(ranked), bool), *kinds)]
        kinds.insert(0, np.any(tops, axis=0))
    turns = np.select(kinds, range(len(kinds)), default=len(kinds))
    return ranked["case"].iloc[np.argsort(turns, kind="stable")].tolist()


def _why_not_all(pictured: int, *, is_full: bool) -> str:
    if not is_full:
        flag = option("pictures").command_line
        return f"The report pictures only {counted(pictured)}. Raise {flag} to see more, or use dubio serve."
    why = f"The report has room for the images of {counted(pictured)}. dubio serve shows them all."
    log.info(why)
    return why
