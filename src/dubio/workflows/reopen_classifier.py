"""From a classifier's review back to its images, and to the classes of its reference's cases."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from dubio.errors import DubioWarning, InputError, wording
from dubio.messages import as_unicode
from dubio.run.batch import Running
from dubio.sources.classifier_images import ClassifierImages, classifier_images
from dubio.sources.options import ReadOptions
from dubio.table.classifier import LABEL, PREDICTION
from dubio.workflows.classifier_report import why_no_image
from dubio.workflows.relocate import anchored, anchored_options, home_of
from dubio.workflows.reopen import PUT_BACK, stored_inputs
from dubio.workflows.score import score_sources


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
    inputs, options = stored_inputs(folder)
    given = [place for place in (*inputs.sources, *inputs.reference, options.images) if place]
    home = home_of(Path(inputs.folder), given, folder)
    options = anchored_options(options, home, next(filter(None, given), ""))
    cases = table.filter(["case", "source"])
    if "source" in cases:
        cases["source"] = cases["source"].map({each: anchored(each, home) for each in set(cases["source"])})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DubioWarning)  # the review has said all that
        reference, why_no_reference = _reference(inputs.reference, options, home)
        try:
            images, why = classifier_images(options.images, cases, reference), why_no_image(options.images)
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
    if not sources:
        return None, ""
    try:
        scored = score_sources([anchored(each, home) for each in sources if each], options, None, Running())
    except InputError as error:
        return None, _moved("reference has", error)
    return scored.table.filter(["case", "source", PREDICTION, LABEL]), ""


def _moved(what_has: str, error: InputError) -> str:
    return as_unicode(f"The review's {what_has} moved or changed. {wording(error).command_line} {PUT_BACK}")
