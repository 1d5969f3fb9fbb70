"""StarDist: numbered labels, and a `prob` that is a distance to the edge and no probability."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from dubio.errors import InputError, warn
from dubio.formats import list_keys
from dubio.messages import message
from dubio.progress import log
from dubio.sources import names
from dubio.sources.case_files import CaseFiles, Convention, MaskReading
from dubio.sources.options import ReadOptions
from dubio.sources.tools.beside_images import is_picture, leaves_unit_range, lone_case, with_images
from dubio.sources.tools.stardist_values import count_axes, holds_objects, is_distance_to_edge
from dubio.sources.tools.tool import Gathered, Tool

#: What its command line, napari, Fiji and people's scripts call each file.
_ROLES = {
    "labels": "stardist|(?:stardist[ _.-])?(?:labels?|masks?|instances)|label image",
    "prob": "(?:stardist[ _.-])?(?:probs?|probability|probabilities)|probability.?score image",
    "dist": "(?:stardist[ _.-])?(?:dists?|distances?)|distance image",
    "classes": "stardist class (?:labels|probabilities)",
}
_NAMED = {role: re.compile(f"(?:(.+?)[ _.-]+)??(?:{words})", re.IGNORECASE) for role, words in _ROLES.items()}
_OWN_WORD = re.compile("stardist|(?:label|score|distance) image$", re.IGNORECASE)
_WITNESSES = 3

_PROB_IS = "a distance to the object's edge, scaled to 1 at its centre, and no foreground probability"
_NO_LABELS = "StarDist has saved no labels for this image. Save those of predict_instances."

#: The files of one image, by their role.
_Files = dict[str, Path]


class StarDist(Tool):
    endings: ClassVar = {
        "prediction": "stardist(?:[ _.-]labels?)?|label image|labels?|masks?|instances",
        "labels": "stardist(?:[ _.-]labels?)?|label image",
    }

    def gather(self, files: list[Path], options: ReadOptions) -> Gathered:
        if options.kind not in ("auto", "masks") or options.labels is not None:
            return {}
        by_folder = defaultdict(list)
        for file in files:
            by_folder[file.parent].append(file)
        found: Gathered = {}
        for held in by_folder.values():
            found |= _gathered(held, options, is_lone=len(by_folder) == 1)
        return found

    def checked(self, cases: list[CaseFiles], options: ReadOptions) -> list[CaseFiles]:
        """Say what `prob` is, where a user has given it as the prediction."""
        if options.kind not in ("auto", "probabilities"):
            return cases
        by_folder = defaultdict(list)
        for case in cases:
            if not (case.problem or case.masks or case.organs or case.convention.tool):
                by_folder[case.predictions[0].parent].append(case)
        marked: dict[str, Convention] = {}
        for held in by_folder.values():
            if _are_prob(held[:_WITNESSES], options):
                warn(
                    f"{held[0].predictions[0]}: this looks like StarDist's prob, which is {_PROB_IS}. Its "
                    "map is high inside every object, so its scores do not measure doubt. Give the labels as "
                    "the SOURCE, named as in CASE.stardist.tif so that their numbers are taken as objects."
                )
                marked |= {case.name: replace(case.convention, tool="StarDist") for case in held}
        return [
            replace(case, convention=marked[case.name]) if case.name in marked else case for case in cases
        ]


def _are_prob(cases: list[CaseFiles], options: ReadOptions) -> bool:
    first = cases[0].predictions[0]
    if options.key == "prob":
        with suppress(InputError):  # scoring reports it
            if "dist" in list_keys(first):
                return True
    if _OWN_WORD.search(names.stem(first)) and _NAMED["prob"].fullmatch(names.stem(first)):
        return True
    masks = [(case.predictions[0], case.labels) for case in cases if case.labels]
    return any(is_distance_to_edge(prob, labels, options.key) for prob, labels in masks)


def _gathered(files: list[Path], options: ReadOptions, *, is_lone: bool) -> Gathered:
    images: dict[str, _Files] = defaultdict(dict)
    others = []
    for file in files:
        stem = names.stem(file)
        role = next((role for role in reversed(_NAMED) if _NAMED[role].fullmatch(stem)), None)
        if role and (match := _NAMED[role].fullmatch(stem)) and role not in images[match[1] or ""]:
            images[match[1] or ""][role] = file
        else:
            others.append(file)
    is_named = any(_OWN_WORD.search(names.stem(file)) for held in images.values() for file in held.values())
    if not any("labels" in held for held in images.values()) and not _have_rays(images):
        return {}
    is_evident = is_named or _have_rays(images) or _have_prob(images)
    if not (is_evident or _lie_beside_images(images, others)):
        return {}
    if probs := [held["prob"] for held in images.values() if {"prob", "labels"} <= set(held)]:
        log.info(f"{probs[0]}: StarDist's prob is {_PROB_IS}, so the labels are judged alone.")
    cases = {name: _case(name, held, is_lone, is_evident) for name, held in images.items()}
    passed_over = dict.fromkeys(file for held in images.values() for file in held.values())
    return passed_over | with_images(cases, others, options, _NO_LABELS)


def _have_rays(images: dict[str, _Files]) -> bool:
    """Whether some `dist` has one axis more than the file beside it."""
    pairs = [
        (held["dist"], held.get("prob") or held.get("labels")) for held in images.values() if "dist" in held
    ]
    return any(other and count_axes(dist) == count_axes(other) + 1 for dist, other in pairs[:_WITNESSES])


def _have_prob(images: dict[str, _Files]) -> bool:
    pairs = [held for held in images.values() if {"prob", "labels"} <= set(held)]
    return any(is_distance_to_edge(held["prob"], held["labels"], None) for held in pairs[:_WITNESSES])


def _lie_beside_images(images: dict[str, _Files], others: list[Path]) -> bool:
    """Whether X_labels numbers objects, and X is a picture that need not hold probabilities."""
    if any(set(held) != {"labels"} for held in images.values()):
        return False
    pictures = {names.stem(file): file for file in others if is_picture(file)}
    pairs = [
        (held["labels"], pictures[name])
        for name, held in images.items()
        if name in pictures and "label" in names.stem(held["labels"]).lower().removeprefix(name.lower())
    ]
    return any(holds_objects(labels) and leaves_unit_range(image) for labels, image in pairs[:_WITNESSES])


def _case(name: str, held: _Files, is_lone: bool, is_evident: bool) -> CaseFiles:
    """A plug-in's file has no image's name, so among several its folder names it."""
    file = held.get("labels") or held.get("prob") or min(held.values())
    case = lone_case(file)
    if not (name or is_lone):
        case = replace(case, name=names.cleaned(file.parent.name))
    if "labels" not in held:
        return replace(case, problem=message(f"{file}: {_NO_LABELS} Its prob is {_PROB_IS}."))
    return replace(case, masks=MaskReading.OBJECTS) if is_evident else case
