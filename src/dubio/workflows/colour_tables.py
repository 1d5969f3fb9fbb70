"""The names and colours of a mask's labels, in the forms that 3D Slicer and ITK-SNAP load."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dubio.cases.resolved import ResolvedCase
from dubio.report.layers import class_colour

SLICER, ITK_SNAP = COLOUR_TABLES = ("labels-slicer.ctbl", "labels-itksnap.txt")
#: Both programs keep labels in 16 bits.
_LABELS = range(2**16)


class LabelEntry(NamedTuple):
    label: int
    name: str
    #: As "#rrggbb".
    colour: str


def label_entries(classes: Mapping[int, int], case: ResolvedCase) -> set[LabelEntry]:
    """For the labels of one mask, given the class of each. Their colours are the report's."""
    names, colours = dict(case.convention.class_names), dict(case.convention.class_colours)
    return {
        LabelEntry(label, names.get(own, f"class {own}"), class_colour(own, colours))
        for label, own in classes.items()
        if label in _LABELS and names and (label or hides_a_class(classes, case))
    }


def hides_a_class(classes: Mapping[int, int], case: ResolvedCase) -> bool:
    """Whether label 0, which viewers do not draw, is a class and not the background."""
    has_background = case.background == 0 and not case.convention.no_background_remark
    return classes.get(0) == 0 and not has_background


def colour_tables(entries: Iterable[LabelEntry]) -> dict[str, str]:
    """The text of each table, by its file's name."""
    slicer = {0: "0 Background 0 0 0 0"}
    itk_snap = {0: '0 0 0 0 0 0 0 "Clear Label"'}
    for label, name, colour in sorted(entries):
        words = name.replace('"', "'").split() or [str(label)]
        rgb = " ".join(map(str, bytes.fromhex(colour.removeprefix("#"))))
        opacity, visibility = (255, "1 1 1") if label else (0, "0 0 0")
        slicer[label] = f"{label} {'_'.join(words)} {rgb} {opacity}"
        itk_snap[label] = f'{label} {rgb} {visibility} "{" ".join(words)}"'
    return {
        SLICER: "\n".join([f"# Color table file {SLICER}", *slicer.values(), ""]),
        ITK_SNAP: "\n".join(["# ITK-SnAP Label Description File", *itk_snap.values(), ""]),
    }
