"""Everything that the report shows of one case's pixels."""

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from dubio.report import layers
from dubio.report.classes import class_figures
from dubio.report.planes import Box, Plane, foreground_box, surroundings, telling_plane, uncertain_patch

if TYPE_CHECKING:
    from dubio.cases.view import CaseView

#: Longest sides to try, until a case's pictures fit their share of the page.
SIDES = (640, 448, 320, 224, 128)
PROFILE_BARS = 120


def picture_case(view: "CaseView", allowance: int) -> dict[str, Any]:
    """The whole plane and a close-up of its most uncertain patch, in `allowance` bytes if possible.

    With no map, the close-up is of the predicted foreground.
    """
    plane = telling_plane(view)
    patch = uncertain_patch(plane)
    shape = plane.shape
    hidden = [label for label in (view.background, view.ignore) if label is not None]
    close_up = surroundings(patch, shape) if patch else foreground_box(plane, view)
    boxes = (tuple(slice(0, length) for length in shape), close_up)
    for side in SIDES:
        frames = [_frame(plane, box, patch, hidden, side) for box in boxes]
        if len(json.dumps(frames)) <= allowance:
            break
    return {
        "frames": frames,
        "place": _place(view, plane, patch),
        "profile": _profile(plane),
        "classes": class_figures(view),
    }


def _frame(whole: Plane, box: Box, patch: Box | None, hidden: list[int], side: int) -> dict[str, Any]:
    """The layers of one picture: the part `box` of a plane, with the place of the patch in it."""
    plane = whole.crop(box)
    height, width = plane.shape
    shown = layers.Shown() if plane.image is None else layers.image_layer(plane.image, side)
    return {
        "aspect": width / (height * plane.stretch),
        "coarse": max(height, width) <= 256,
        "patch": _patch_within(box, patch) if patch else None,
        **shown._asdict(),
        "outline": None if plane.labels is None else layers.outline_layer(plane.labels, hidden, side),
        "truth": None if plane.truth is None else layers.outline_layer(plane.truth, hidden, side),
        "heat": None if plane.uncertainty is None else layers.heat_layer(plane.uncertainty, side),
    }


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
    """Where the patch lies, in the indices of the full map, so that it can be found in a viewer."""
    step = view.step
    across = "zyx"[plane.axis or 0]
    sentences = []
    if plane.axis is not None:
        most = "uncertainty" if patch else "predicted foreground"
        sentences.append(f"Slice {across} = {plane.index * step} holds the most {most}.")
    if patch:
        spans = [
            f"{name} {part.start * step}–{(part.stop - 1) * step}"
            for name, part in zip("zyx".replace(across, ""), patch, strict=True)
        ]
        sentences.append(f"The box marks the most uncertain patch: {', '.join(spans)}.")
    if step > 1:
        sentences.append(
            f"This map is very large: pictures and class figures use one pixel in {step} an axis."
        )
    return " ".join(sentences)


def _profile(plane: Plane) -> dict[str, Any] | None:
    """Each slice's uncertainty as a share of the highest, with neighbours joined in a long volume."""
    if plane.profile is None:
        return None
    joined = math.ceil(len(plane.profile) / PROFILE_BARS)
    bars = np.maximum.reduceat(plane.profile, np.arange(0, len(plane.profile), joined))
    return {"bars": np.round(bars / (bars.max() or 1), 2).tolist(), "shown": plane.index // joined}
