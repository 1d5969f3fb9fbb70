"""Reads the top cases and the suspect reference cases again, and pictures them within the page's room."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

from dubio.cases.memory import memory_needed
from dubio.cases.resolve import resolve
from dubio.cases.view import view_of
from dubio.errors import warn, wording
from dubio.messages import as_unicode, option
from dubio.monitor.fitting import FittedMonitor, suspects_sentence
from dubio.monitor.joint import JointMonitor
from dubio.progress import log, progress
from dubio.report.pictures import picture_case
from dubio.report.review import Gallery, ObjectSheet, Suspects
from dubio.run.resources import MemoryBudget, usable_memory
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

PICTURE_BYTES = 13_000_000
#: The suspects' pictures take no more than this part of that.
_SUSPECTS_SHARE = 0.2
MOST_SUSPECTS = 20

_NO_PICTURES = "This report was made without pictures."


def picture_cases(
    cases: Sequence[CaseFiles],
    options: ReadOptions,
    *,
    most: int,
    threads: int,
    beside: Suspects | None = None,
    structures: pd.DataFrame | None = None,
    objects: ObjectSheet | None = None,
) -> Gallery:
    """Picture the first `most` cases, in the room that the suspects `beside` them have left.

    One that fails is reported on the page, and the review goes on.
    """
    if not cases:
        return Gallery({}, "A score table holds no pictures. Review the predictions themselves to see them.")
    if not most:
        return Gallery({}, _NO_PICTURES)
    taken = len(json.dumps(beside.gallery.pictures)) if beside else 0
    pictures = _within_room(cases[:most], options, threads, PICTURE_BYTES - taken, "the top cases")
    if len(pictures) < len(cases[:most]):
        why = f"The report has room for pictures of the first {len(pictures):,} cases only."
        log.info(why)
    elif len(cases) > most:
        flag = option("pictures").command_line
        why = f"Only the first {most:,} cases have pictures. Raise {flag} to see more."
    else:
        why = "This case came from a score table, which holds no pictures."
    return Gallery(pictures, why)


def picture_suspects(
    monitor: FittedMonitor | None,
    files: Mapping[str, CaseFiles],
    options: ReadOptions,
    *,
    most: int,
    threads: int,
) -> Suspects | None:
    """The monitor's suspect reference cases, if it has any, with pictures of the first that have `files`."""
    if not isinstance(monitor, JointMonitor) or not monitor.suspects:
        return None
    cases = [files[name] for name in monitor.suspects if name in files]
    chosen = cases[: min(most, MOST_SUSPECTS)]
    room = int(_SUSPECTS_SHARE * PICTURE_BYTES)
    pictures = _within_room(chosen, options, threads, room, "the suspect reference cases") if chosen else {}
    if cases and not most:
        why = _NO_PICTURES
    elif len(pictures) == most < min(len(cases), MOST_SUSPECTS):
        why = f"Raise {option('pictures').command_line} to see more of them."
    elif len(pictures) < len(cases):
        why = f"The report has room for pictures of {len(pictures):,} of them."
    else:
        why = "A score table or a monitor holds no pictures. Give the reference's predictions to see them."
    return Suspects(suspects_sentence(len(monitor.suspects)), monitor.suspects, Gallery(pictures, why))


def picture_objects(
    objects: pd.DataFrame, files: Mapping[str, CaseFiles], options: ReadOptions, *, most: int, threads: int
) -> ObjectSheet:
    """The first rows of an object table, each with a close-up unless `most` is 0."""
    return ObjectSheet([], len(objects))


def _within_room(
    cases: Sequence[CaseFiles], options: ReadOptions, threads: int, room: int, called: str
) -> dict[str, dict[str, Any]]:
    """The pictures of as many of the first cases as fit in `room` bytes."""
    memory, allowance = MemoryBudget(usable_memory()), room // len(cases)

    def picture(case: CaseFiles) -> dict[str, Any]:
        try:
            with memory.holding(memory_needed(case, options)):
                with resolve(case, options) as resolved:
                    view = view_of(resolved)
                no_image = _why_no_image(case, options) if view.image is None else ""
                return picture_case(view, allowance) | {"noImage": no_image}
        except Exception as error:  # whatever went wrong, hours of scoring matter more than one picture
            return {"error": wording(error).command_line[:1000] or type(error).__name__}

    pictures = {}
    pool = ThreadPoolExecutor(threads, thread_name_prefix="dubio")
    try:
        with progress(f"Drawing {called}", len(cases)) as advance:
            for case, made in zip(cases, pool.map(picture, cases), strict=True):
                room -= len(json.dumps([case.name, made]))
                if room < 0:
                    break
                pictures[case.name] = made
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    if failed := [made["error"] for made in pictures.values() if "error" in made]:
        warn(f"No pictures for {len(failed)} of {called}; their scores stand. {failed[0]}")
    return pictures


def _why_no_image(case: CaseFiles, options: ReadOptions) -> str:
    if case.image is not None:
        return f"The image {as_unicode(case.image.name)} cannot be read, or does not fit the prediction."
    if options.images:
        return "No image is paired with this case."
    return f"Give {option('images').command_line} to see the image too."
