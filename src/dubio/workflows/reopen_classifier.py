"""From a classifier's review back to its images, and to the classes of its reference's cases."""

import os
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dubio.errors import DubioWarning, InputError, wording
from dubio.messages import as_unicode
from dubio.run.batch import Running
from dubio.sources.classifier_images import ClassifierImages, classifier_images
from dubio.sources.classifiers.named_files import place_for
from dubio.sources.options import ReadOptions
from dubio.table.classifier import LABEL, PREDICTION
from dubio.table.geometry import texts_in
from dubio.workflows.classifier_report import why_no_image
from dubio.workflows.relocate import anchored, anchored_options, home_of
from dubio.workflows.reopen import PUT_BACK
from dubio.workflows.score import score_sources
from dubio.workflows.stored_review import options_of, read_summary

_NEEDED = ["case", PREDICTION, LABEL]


@dataclass(frozen=True, kw_only=True)
class ReopenedClassifier:
    #: The names, sources and classes of the reference's cases. None if there was none, or it has gone.
    reference: pd.DataFrame | None
    images: ClassifierImages
    #: What the page says of a case that is not in `images`.
    why_no_image: str
    #: Empty unless the review had a reference that cannot be read now.
    why_no_reference: str
    #: Whether something has gone, so that it is worth searching again.
    lacks_files: bool


def reopen_classifier(folder: Path, table: pd.DataFrame) -> ReopenedClassifier:
    """`table` is the review in that folder. What has gone is left out, and the rest is still found."""
    _, inputs = read_summary(folder)
    options = options_of(inputs, folder)
    given = [place for place in (*inputs.sources, *inputs.reference, options.images) if place]
    home = home_of(Path(inputs.folder), given, folder)
    sources = texts_in(table, "source")
    absolute = {source: source and anchored(source, home) for source in set(sources)}
    cases = table.filter(_NEEDED).assign(source=[absolute[source] for source in sources])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DubioWarning)  # the review has said all that
        reference, why_no_reference = _reference(inputs.reference, options, home)
        try:
            images, why = _images(options.images, cases, reference, home), why_no_image(options.images)
        except InputError as error:
            images, why = ClassifierImages({}, {}), _moved("images have", error)
    return ReopenedClassifier(
        reference=reference,
        images=images,
        why_no_image=why,
        why_no_reference=why_no_reference,
        lacks_files=bool(why_no_reference or (options.images and not images.cases)),
    )


def _reference(
    sources: list[str | None], options: ReadOptions, home: Path
) -> tuple[pd.DataFrame | None, str]:
    if None in sources:
        return None, "The reference was a table in memory. To see its classes and images, review its file."
    if not (given := [source for source in sources if source]):
        return None, ""
    options = anchored_options(options, home, given[0])
    try:
        scored = score_sources([anchored(source, home) for source in given], options, None, Running())
    except InputError as error:
        return None, _moved("reference has", error)
    return scored.table.filter(_NEEDED).assign(source=texts_in(scored.table, "source")), ""


def _images(
    place: str | None, cases: pd.DataFrame, reference: pd.DataFrame | None, home: Path
) -> ClassifierImages:
    """The tables' sources are absolute."""
    if not place or place.startswith("{source}"):
        return classifier_images(place, cases, reference)
    if "{source}" not in place:
        return classifier_images(anchored(place, home), cases, reference)

    # Inside a path, {source} stands for each source's folder as it was spelled.
    def place_of(source: str) -> str:
        return anchored(place_for(place, source.removeprefix(f"{home}{os.sep}")), home)

    tables = [cases, cases.head(0) if reference is None else reference]
    places = [
        table["source"].map({each: place_of(each) for each in set(table["source"])}) for table in tables
    ]
    found = ClassifierImages({}, {})
    for each in {*places[0], *places[1]}:
        with suppress(InputError):  # a source may go without images
            some = classifier_images(each, tables[0][places[0] == each], tables[1][places[1] == each])
            found.cases.update(some.cases)
            found.reference.update(some.reference)
    return found


def _moved(what_has: str, error: InputError) -> str:
    return as_unicode(f"The review's {what_has} moved or changed. {wording(error).command_line} {PUT_BACK}")
