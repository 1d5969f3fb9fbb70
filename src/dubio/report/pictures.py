"""Everything that the report shows of one case's pixels."""

import json
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dubio.report import layers
from dubio.report.classes import class_figures
from dubio.report.focus import Focus, Structure, focus_on
from dubio.report.planes import (
    Box,
    Plane,
    foreground_box,
    square_around,
    surroundings,
    telling_plane,
    uncertain_patch,
)
from dubio.report.strip import Opening, strip_of

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: Longest sides to try, until a case's pictures fit their share of the page.
SIDES = (640, 448, 320, 224, 128)
PROFILE_BARS = 120
#: The least side of a structure's close-up, in pixels.
FEWEST_PIXELS = 40


def picture_case(
    view: "CaseView",
    allowance: int,
    *,
    labels: Sequence[int] | None = None,
    worst: Structure | None = None,
    strip_bytes: int | None = None,
) -> dict[str, Any]:
    """The whole plane and a close-up, in `allowance` bytes if possible.

    They show the `worst` structure, or else the most uncertain patch or, with no map, the foreground.
    `labels` are those in the case's structure table, which then serves as the legend.
    With `strip_bytes`, a volume gets a `strip` of slices, in those and what is left of the allowance.
    """
    focus = focus_on(view, worst) if worst else None
    patch: Box | None
    if worst and focus:
        plane, patch, chosen = focus.plane, focus.mark, view.label_of(worst.label)
        close_up, place = _close_up(focus), _place_of_structure(view, worst, focus)
    else:
        plane, chosen = telling_plane(view), None
        patch = uncertain_patch(plane)
        close_up = surroundings(patch, plane.shape) if patch else foreground_box(plane, view)
        place = _place(view, plane, patch)
    if view.step > 1:
        figures = " and class figures" if labels is None else ""
        place += f" This map is very large: pictures{figures} use one pixel in {view.step} an axis."
    picture: dict[str, Any] = {
        "place": place.strip(),
        "structure": worst.name if worst and focus else None,
        "profile": _profile(plane),
        "cut": _cut(view, plane),
        "classes": class_figures(view) if labels is None else None,
        "colours": {
            label: layers.class_colour(view.label_of(label) or label, view.class_colours)
            for label in labels or ()
        },
    }
    boxes = (tuple(slice(0, length) for length in plane.shape), close_up)
    spots = [_spots(plane, box, labels or ()) for box in boxes]
    for side in SIDES:
        frames = [_frame(view, plane, box, patch, chosen, side) for box in boxes]
        picture["frames"] = [frame | {"spots": each} for frame, each in zip(frames, spots, strict=True)]
        if (spare := allowance - len(json.dumps(picture))) >= 0:
            break
    if strip_bytes is not None:
        opening = Opening(plane=plane, boxes=boxes, chosen=chosen, side=side)
        if strip := strip_of(view, opening, strip_bytes + spare):
            picture["strip"] = strip
    return picture


def _close_up(focus: Focus) -> Box:
    """A square around the mark and its context, with a margin."""
    held = tuple(
        slice(min(mark.start, context.start), max(mark.stop, context.stop))
        for mark, context in zip(focus.mark, focus.context or focus.mark, strict=True)
    )
    longest = max(part.stop - part.start for part in held)
    side = longest * 5 // 4 if focus.context else longest * 2
    return square_around(held, max(side, FEWEST_PIXELS, max(focus.plane.shape) // 8), focus.plane.shape)


def _frame(
    view: "CaseView", whole: Plane, box: Box, patch: Box | None, chosen: int | None, side: int
) -> dict[str, Any]:
    """The layers of one picture: the part `box` of a plane, with the place of the patch in it."""
    plane = whole.crop(box)
    height, width = plane.shape
    hidden = [label for label in (view.background, view.ignore) if label is not None]
    shown = layers.Shown() if plane.image is None else layers.image_layer(plane.image, side)

    def outline(labels: np.ndarray | None, objects: np.ndarray | None) -> str | None:
        if labels is None:
            return None
        return layers.outline_layer(
            labels, hidden, side, colours=view.class_colours, objects=objects, chosen=chosen
        )

    return {
        "aspect": width / (height * plane.stretch),
        "coarse": max(height, width) <= 256,
        "patch": _patch_within(box, patch) if patch else None,
        **shown._asdict(),
        "outline": outline(plane.labels, plane.objects),
        "truth": outline(plane.truth, plane.true_objects),
        "heat": None if plane.uncertainty is None else layers.heat_layer(plane.uncertainty, side),
    }


def _spots(plane: Plane, box: Box, labels: Sequence[int]) -> dict[int, list[float]]:
    """Where each of several structures lies in a picture. Colours repeat, so the legend points at them.

    A spot is the top, left, height and width, as shares of the picture's sides.
    """
    if plane.labels is None or len(labels) < 2:
        return {}
    part = plane.labels[box]
    present = np.unique(part)
    places = np.searchsorted(present, part)
    height, width = part.shape
    in_rows, in_columns = np.zeros((len(present), height), bool), np.zeros((len(present), width), bool)
    in_rows[places, np.arange(height)[:, None]] = in_columns[places, np.arange(width)] = True
    (top, bottom), (left, right) = _ends(in_rows), _ends(in_columns)
    shares = np.column_stack([top / height, left / width, (bottom - top) / height, (right - left) / width])
    return {
        label: [round(share, 3) for share in own]
        for label, own in zip(present.tolist(), shares.tolist(), strict=True)
        if label in labels
    }


def _ends(filled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, where its true values start and stop."""
    return filled.argmax(axis=1), filled.shape[1] - filled[:, ::-1].argmax(axis=1)


def _patch_within(box: Box, patch: Box) -> dict[str, float]:
    height, width = (part.stop - part.start for part in box)
    rows, columns = patch
    return {
        "top": (rows.start - box[0].start) / height,
        "left": (columns.start - box[1].start) / width,
        "height": (rows.stop - rows.start) / height,
        "width": (columns.stop - columns.start) / width,
    }


def _place(view: "CaseView", plane: Plane, patch: Box | None) -> str:
    sentences = []
    if plane.axis is not None:
        most = "uncertainty" if patch else "predicted foreground"
        sentences.append(f"Slice {_slice(view, plane)} holds the most {most}.")
    if patch:
        sentences.append(f"The box marks the most uncertain patch: {_spans(view, plane, patch)}.")
    return " ".join(sentences)


def _place_of_structure(view: "CaseView", structure: Structure, focus: Focus) -> str:
    """The words that follow the structure's name."""
    state = "is outlined in white" if structure.size else "is not predicted"
    within = "" if focus.plane.axis is None else f"slice {_slice(view, focus.plane)}, "
    return f"{state}. The box marks {focus.marks}: {within}{_spans(view, focus.plane, focus.mark)}."


def _slice(view: "CaseView", plane: Plane) -> str:
    return f"{'zyx'[plane.axis or 0]} = {plane.index * view.step}"


def _spans(view: "CaseView", plane: Plane, box: Box) -> str:
    """Where a box lies, in the indices of the full map, so that it can be found in a viewer."""
    axes = "zyx".replace("zyx"[plane.axis or 0], "")
    ends = [(part.start * view.step, (part.stop - 1) * view.step) for part in box]
    spans = [f"{first}–{last}" if last > first else str(first) for first, last in ends]
    return ", ".join(f"{name} {span}" for name, span in zip(axes, spans, strict=True))


def _cut(view: "CaseView", plane: Plane) -> dict[str, Any] | None:
    """Which slice of a volume this is, among those that were kept: one in `step`."""
    if plane.axis is None:
        return None
    count = view.shape[plane.axis]
    return {"axis": "zyx"[plane.axis], "index": plane.index, "count": count, "step": view.step}


def _profile(plane: Plane) -> dict[str, Any] | None:
    """Each slice's uncertainty as a share of the highest, with neighbours joined in a long volume."""
    if plane.profile is None:
        return None
    joined = math.ceil(len(plane.profile) / PROFILE_BARS)
    bars = np.maximum.reduceat(plane.profile, np.arange(0, len(plane.profile), joined))
    heights = np.round(bars / (bars.max() or 1), 2).tolist()
    return {"bars": heights, "shown": plane.index // joined, "joined": joined}
