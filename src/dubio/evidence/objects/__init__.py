"""The evidence on each object of a case: a number in its mask, or else a connected piece of a class.

The first pass finds the objects and their form, and the second sums the map and the image over them and holds
them against the truth. docs/formats.md lists the scores.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np

from dubio.cases.resolved import ResolvedCase
from dubio.evidence.objects.content import Contents
from dubio.evidence.objects.finding import (
    SIZE,
    Objects,
    SlabbedMask,
    TooManyPiecesError,
    most_pieces,
    pieces_of,
)
from dubio.evidence.objects.form import ellipsoids_of, form_scores
from dubio.evidence.objects.inputs import Image, Labels
from dubio.evidence.objects.matching import Matching
from dubio.evidence.slabs import face_areas

#: By the number of dimensions, each axis's place in a slab.
_AXES = {2: {"y": 0, "x": 2}, 3: {"z": 0, "y": 1, "x": 2}}
_DIGITS = 6


@dataclass(frozen=True)
class MeasuredObjects:
    #: One entry for each object. The scores of a kind that the case lacks have no column.
    columns: dict[str, list[Any]] = field(default_factory=dict)
    #: For the case's own row.
    cells: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def measure(case: ResolvedCase, kinds: Collection[str], *, has_image: bool) -> MeasuredObjects:
    """The case's objects, with the scores of those kinds of evidence that it allows."""
    if not case.has_labels:
        return MeasuredObjects(notes=["no objects: a finished map has no labels"])
    labels = Labels(case)
    try:
        objects = pieces_of(_mask_of(case, labels))
    except TooManyPiecesError:
        return MeasuredObjects(notes=[f"no objects: the mask {_too_many(case)}"])
    is_numbered = labels.are_numbers or (labels.are_one_class and len(np.unique(objects.labels)) > 1)
    if is_numbered:
        objects = objects.by_label()
    classes = np.ones_like(objects.labels) if labels.are_one_class else objects.labels

    notes: list[str] = []
    matching = _matching(case, objects, labels, notes)
    has_map = "map" in kinds and case.measure is not None
    wants_image = has_image and "image" in kinds
    image = Image(case, wants_image)
    ellipsoids = ellipsoids_of(objects)
    contents = Contents(objects, ellipsoids)
    if has_map or image.is_usable or matching:
        for painted in objects.painted():
            contents.add(painted, labels.map_under(painted), image.under(painted))
            if matching:
                matching.add(painted)

    axes = _AXES[len(case.shape)]
    cells: dict[str, Any] = {}
    floats = {letter: ellipsoids.centres[:, axis] for letter, axis in axes.items()}
    if matching:
        floats["iou"], f1 = matching.result(classes)
        # A truth of one piece, or of none, reads the same whether or not it is numbered.
        if matching.is_numbered or (is_numbered and matching.true_objects <= 1):
            cells["object_f1"] = float(f"{f1:.{_DIGITS}g}")
    if has_map:
        floats |= contents.map_scores()
    if "shape" in kinds:
        floats |= form_scores(objects, ellipsoids, list(axes.values()))
    if image.is_usable:
        floats |= contents.image_scores()
    elif wants_image:
        notes.append("the objects are not held against the image")
    columns = {
        "object": objects.labels.tolist() if is_numbered else [nan] * len(objects),
        "label": classes.tolist(),
        "size": objects.sums[:, SIZE].astype(np.int64).tolist(),
    }
    return MeasuredObjects(columns | {name: _shortened(each) for name, each in floats.items()}, cells, notes)


def _mask_of(case: ResolvedCase, labels: Labels) -> SlabbedMask:
    return SlabbedMask(
        slabs=labels.slabs,
        depth=case.shape[0],
        areas=face_areas(case.shape, case.spacing),
        background=case.background,
        ignore=case.ignore,
        most_pieces=most_pieces(case.shape),
    )


def _matching(case: ResolvedCase, objects: Objects, labels: Labels, notes: list[str]) -> Matching | None:
    try:
        return Matching(case.truth, objects, labels.regions, case.shape) if case.truth else None
    except TooManyPiecesError:
        notes.append(f"no IoU of objects: the truth {_too_many(case)}")
        return None


def _too_many(case: ResolvedCase) -> str:
    return f"has more than {most_pieces(case.shape):,} pieces; cut the case into tiles"


def _shortened(values: np.ndarray) -> list[float]:
    """To six digits, and to nine decimals at most, below which only rounding errors lie."""
    before_point = np.floor(np.log10(np.fmax(np.abs(values), 1e-4))) + 1
    scale = 10.0 ** np.maximum(_DIGITS - before_point, 0)
    return (np.rint(values * scale) / scale + 0.0).tolist()  # adding 0 turns −0 into 0
