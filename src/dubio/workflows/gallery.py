"""Reads the top cases again and pictures them, within the page's room for pictures."""

import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from dubio.cases.memory import memory_needed
from dubio.cases.resolve import resolve
from dubio.cases.view import view_of
from dubio.errors import warn, wording
from dubio.messages import as_unicode, option
from dubio.progress import log, progress
from dubio.report.pictures import picture_case
from dubio.report.review import Gallery
from dubio.run.resources import MemoryBudget, usable_memory
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions

PICTURE_BYTES = 13_000_000


def picture_cases(cases: Sequence[CaseFiles], options: ReadOptions, *, most: int, threads: int) -> Gallery:
    """Picture the first `most` cases. One that fails is reported on the page, and the review goes on."""
    if not cases:
        return Gallery({}, "A score table holds no pictures. Review the predictions themselves to see them.")
    if not most:
        return Gallery({}, "This report was made without pictures.")
    pictures = _within_room(cases[:most], options, threads)
    if failed := [picture["error"] for picture in pictures.values() if "error" in picture]:
        warn(f"No pictures for {len(failed)} of the top cases; their scores stand. {failed[0]}")
    if len(pictures) < len(cases[:most]):
        why = f"The report has room for pictures of the first {len(pictures):,} cases only."
        log.info(why)
    elif len(cases) > most:
        flag = option("pictures").command_line
        why = f"Only the first {most:,} cases have pictures. Raise {flag} to see more."
    else:
        why = "This case came from a score table, which holds no pictures."
    return Gallery(pictures, why)


def _within_room(cases: Sequence[CaseFiles], options: ReadOptions, threads: int) -> dict[str, dict[str, Any]]:
    """The pictures of as many of the first cases as fit in `PICTURE_BYTES`."""
    memory = MemoryBudget(usable_memory())

    def picture(case: CaseFiles) -> dict[str, Any]:
        try:
            with memory.holding(memory_needed(case, options)):
                with resolve(case, options) as resolved:
                    view = view_of(resolved)
                no_image = _why_no_image(case, options) if view.image is None else ""
                return picture_case(view, PICTURE_BYTES // len(cases)) | {"noImage": no_image}
        except Exception as error:  # whatever went wrong, hours of scoring matter more than one picture
            return {"error": wording(error).command_line[:1000] or type(error).__name__}

    pictures, room = {}, PICTURE_BYTES
    pool = ThreadPoolExecutor(threads, thread_name_prefix="dubio")
    try:
        with progress("Drawing the top cases", len(cases)) as advance:
            for case, made in zip(cases, pool.map(picture, cases), strict=True):
                room -= len(json.dumps([case.name, made]))
                if room < 0:
                    break
                pictures[case.name] = made
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return pictures


def _why_no_image(case: CaseFiles, options: ReadOptions) -> str:
    if case.image is not None:
        return f"The image {as_unicode(case.image.name)} cannot be read, or does not fit the prediction."
    if options.images:
        return "No image has this case's name."
    return f"Give {option('images').command_line} to see the image too."
