"""Reads the images of a classifier's cases and of their nearest reference cases, and draws them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, NamedTuple

import numpy as np

from dubio.errors import wording
from dubio.messages import counted, option
from dubio.progress import progress
from dubio.report.classifier import photo
from dubio.report.packing import size_in_page
from dubio.report.review import Gallery
from dubio.run.resources import usable_threads
from dubio.sources.classifier_images import ClassifierImages, Readers
from dubio.workflows.gallery import MOST_SUSPECTS, NO_PICTURES

#: The longest side in the single file, of a case's image and of a reference case's.
CASE_SIDE, REFERENCE_SIDE = 448, 160
#: So many cases are drawn together, before it is known whether they fit.
_AT_ONCE = 16
_NONE_FOUND = "None was found under this case's name."

Pictures = dict[str, dict[str, Any]]


class Photos(NamedTuple):
    """By name. A case and a reference case may share one."""

    cases: Pictures
    reference: Pictures


def photos_within(
    room: int,
    names: Sequence[str],
    nearest: Mapping[str, Sequence[str]],
    images: ClassifierImages,
    threads: int,
) -> Photos:
    """The images of as many of the first cases as fit in `room` bytes, with those of their `nearest`."""
    photos = Photos({}, {})
    with progress("Drawing the top cases", len(names)) as advance:
        for start in range(0, len(names), _AT_ONCE):
            batch = names[start : start + _AT_ONCE]
            own = drawn(batch, images.cases, CASE_SIDE, threads)
            lacking = [other for name in batch for other in nearest[name] if other not in photos.reference]
            others = drawn(lacking, images.reference, REFERENCE_SIDE, threads)
            for name in batch:
                added = {other: others[other] for other in nearest[name] if other not in photos.reference}
                room -= size_in_page([[name, own[name]], *added.items()])
                if room < 0:
                    return photos
                photos.cases[name] = own[name]
                photos.reference.update(added)
            advance(len(batch))
    return photos


def suspect_photos(suspects: Iterable[str], readers: Readers, most: int, threads: int) -> Gallery:
    """The images of the first suspect reference cases that have one."""
    chosen = [name for name in suspects if name in readers][: min(most, MOST_SUSPECTS)]
    if chosen:
        why = f"The images of only {counted(len(chosen))} are shown."
    else:
        flags = f"{option('reference').command_line} and {option('images').command_line}"
        why = f"To see their images, give {flags}." if most else NO_PICTURES
    return Gallery(drawn(chosen, readers, REFERENCE_SIDE, threads), why)


def drawn(names: Iterable[str], readers: Readers, side: int, threads: int) -> Pictures:
    """What `photo` makes of each one's image, or an `error`."""
    distinct = list(dict.fromkeys(names))
    with ThreadPoolExecutor(usable_threads(threads), thread_name_prefix="dubio") as pool:
        try:
            # With this thread's context, a reader's warning reaches the review's summary.
            jobs = [pool.submit(copy_context().run, _attempt, readers.get(name), side) for name in distinct]
        except RuntimeError:  # the system starts no more threads
            return {name: _attempt(readers.get(name), side) for name in distinct}
        return {name: job.result() for name, job in zip(distinct, jobs, strict=True)}


def _attempt(read: Callable[[], np.ndarray | None] | None, side: int) -> dict[str, Any]:
    if read is None:
        return {"error": _NONE_FOUND}
    try:
        image = read()
        return {"error": "Its file cannot be read."} if image is None else photo(image, side)
    except Exception as error:  # whatever went wrong, the review matters more than one picture
        return {"error": wording(error).command_line[:1000] or type(error).__name__}
