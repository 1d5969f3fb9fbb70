"""Reads one case in a thread of its own. Unless it is suspect, it is shown first and checked meanwhile."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from dubio.cases.bands import Band
from dubio.cases.grid_notes import on_image
from dubio.cases.held import HeldCase, hold
from dubio.cases.held_image import HeldImage, decoded_image, hold_image
from dubio.cases.oriented import Oriented
from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.cases.view import view_of
from dubio.errors import InputError, recorded_warnings, wording
from dubio.messages import as_unicode, option
from dubio.out_of_memory import is_out_of_memory, out_of_memory
from dubio.report.classes import class_figures
from dubio.report.structures import structures_in, worst_structures
from dubio.serve.viewer.description import described
from dubio.serve.viewer.finding import FoundCase
from dubio.workflows.changes import has_another_image, has_another_truth, shows_changes

#: In seconds. For so long after it can be shown, a case is checked though no request waits for that.
_GRACE = 2.0
_UNCHECKED = "The review measured neither map nor mask, so a change to the files since then would not show."


class _Abandoned(Exception):
    pass


class Load:
    """Requests read its fields while its thread sets them, each once."""

    def __init__(self, found: FoundCase) -> None:
        self.found = found
        table = found.edition.structures
        rows = None if table is None else table[table["case"] == found.files.name]
        self.structures = [] if rows is None else structures_in(rows)
        self._worst = None if rows is None else worst_structures(rows).get(found.files.name)
        #: How many requests wait for it. With none, the work ends at its next step.
        self.waiting = 0
        self._wanted_until = 0.0
        #: Set when it can be shown.
        self.shown: tuple[HeldCase, dict[str, Any]] | None = None
        #: It ends in one of these three ways.
        self.checked: dict[str, Any] | None = None
        self.refusal: str | None = None
        self.is_abandoned = False
        self._warnings: list[str] = []
        self._notes: list[str] = []

    def run(self, turn: AbstractContextManager[object]) -> None:
        try:
            with turn, recorded_warnings() as self._warnings:
                self._go_on()
                with resolve(self.found.files, self.found.review.options) as case:
                    checked = self._read(replace(case, bands=partial(self._bands, case)))
            self.checked = checked
        except _Abandoned:
            self.is_abandoned = True
        except Exception as error:  # whatever went wrong, the other cases can still be looked at
            cause = out_of_memory(self.found.files.predictions[0]) if is_out_of_memory(error) else error
            self.refusal = as_unicode(wording(cause).command_line) or type(error).__name__

    def _go_on(self) -> None:
        if not self.waiting and time.monotonic() > self._wanted_until:
            raise _Abandoned

    def _bands(self, case: ResolvedCase) -> Iterator[Band]:
        for band in case.bands():
            self._go_on()
            yield band

    def _read(self, case: ResolvedCase) -> dict[str, Any]:
        found = self.found
        refuse_a_change = partial(found.review.refuse_a_change, found.files.name, case)
        if found.is_suspect:
            refuse_a_change()
        try:
            held = hold(case, self._go_on)
            image, held_image = self._image(case)
            held = replace(held, image=held_image)
            description = described(held, self.structures, self._worst)
        except (ValueError, IndexError):
            refuse_a_change()  # the tables' places may be of another grid
            raise
        self._note_what_is_missing(case)
        self._warnings += description["warnings"]
        self._wanted_until = time.monotonic() + _GRACE
        self.shown = held, description | self._remarks()

        if not found.is_suspect:
            refuse_a_change()
        self._check_partners(case, image)
        has_no_table = case.has_labels and not self.structures
        classes = class_figures(view_of(replace(case, image=lambda: None))) if has_no_table else None
        return {"classes": classes} | self._remarks()

    def _remarks(self) -> dict[str, Any]:
        return {
            "stamp": self.found.stamp,
            "warnings": [as_unicode(each) for each in dict.fromkeys(self._warnings)],
            "notes": list(self._notes),
        }

    def _image(self, case: ResolvedCase) -> tuple[Oriented | None, HeldImage | None]:
        """The other layers are worth having without it."""
        if (file := self.found.files.image) is None:
            return None, None
        self._go_on()
        try:
            if (image := decoded_image(case)) is None:
                raise InputError("is not on the prediction's grid.", file=file)
            held = hold_image(image, self._go_on)
        except InputError as error:
            self._warnings.append(f"The image cannot be shown. {wording(error).command_line}")
            return None, None
        for note in on_image(image, case.predictions, case.mask):
            self._warnings.append(f"Check that the outlines fit: {note}.")
        if held.stored_channels > len(held.channels):
            self._notes.append(f"Only the first {len(held.channels)} channels can be shown.")
        return image, held

    def _note_what_is_missing(self, case: ResolvedCase) -> None:
        files, row, review = self.found.files, self.found.row, self.found.review
        had_image = row.get("image_stored_as")
        if files.image is None and pd.notna(had_image) and had_image:
            self._warnings.append("The image that the review read is no longer there.")
        elif files.image is None and review.options.images:
            self._notes.append("No image is paired with this case.")
        elif files.image is None:
            self._notes.append(f"Give {option('images').command_line} to dubio review to see the image too.")
        if files.name in review.without_truth:
            self._warnings.append("The truth that the review read is no longer there.")
        if case.truth_refusal:
            self._warnings.append(f"The truth cannot be shown. {wording(case.truth_refusal).command_line}")
        if not shows_changes(row):
            self._notes.append(_UNCHECKED)

    def _check_partners(self, case: ResolvedCase, image: Oriented | None) -> None:
        files, row = self.found.files, self.found.row
        if has_another_truth(case, row):
            self._warnings.append(f"{files.truth}: has changed since the review, whose Dice no longer holds.")
        self._go_on()
        if image and has_another_image(replace(case, image=lambda: image), files, row):
            self._warnings.append(f"{files.image}: has changed since the review, which saw another image.")
