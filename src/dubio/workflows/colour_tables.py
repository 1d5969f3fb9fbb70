"""The names and colours of a mask's labels, in the forms that 3D Slicer and ITK-SNAP load."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dubio.report.layers import class_colour
from dubio.sources.case_files import Convention

SLICER, ITK_SNAP = COLOUR_TABLES = ("labels-slicer.ctbl", "labels-itksnap.txt")
#: Both programs keep labels in 16 bits.
_LABELS = range(1, 2**16)


class LabelEntry(NamedTuple):
    label: int
    name: str
    #: As "#rrggbb".
    colour: str


def label_entries(classes: Mapping[int, int], convention: Convention) -> set[LabelEntry]:
    """For the labels of one mask, given the class of each. Their colours are the report's."""
    names, colours = dict(convention.class_names), dict(convention.class_colours)
    return {
        LabelEntry(label, names.get(own, f"class {own}"), class_colour(own, colours))
        for label, own in classes.items()
        if label in _LABELS and names
    }


def colour_tables(entries: Iterable[LabelEntry]) -> dict[str, str]:
    """The text of each table, by its file's name."""
    slicer = [f"# Color table file {SLICER}", "0 Background 0 0 0 0"]
    itk_snap = ["# ITK-SnAP Label Description File", '0 0 0 0 0 0 0 "Clear Label"']
    for label, name, colour in sorted(entries):
        words = name.replace('"', "'").split() or [str(label)]
        rgb = " ".join(map(str, bytes.fromhex(colour.removeprefix("#"))))
        slicer.append(f"{label} {'_'.join(words)} {rgb} 255")
        itk_snap.append(f'{label} {rgb} 1 1 1 "{" ".join(words)}"')
    return {SLICER: "\n".join(slicer) + "\n", ITK_SNAP: "\n".join(itk_snap) + "\n"}
