"""Puts names and colours on a case's classes. The user's own come last, and so decide nothing."""

from dataclasses import replace
from typing import NamedTuple

from dubio.cases.numbering import VOID, Numbering
from dubio.formats.legends import Entry, Legend
from dubio.messages import Message, message, option
from dubio.sources.case_files import Convention

_NAMES = option("names")
_KEPT = message(
    _NAMES,
    " renames no organ file and no Slicer segment, whose numbers differ from run to run. "
    "It colours those that have a name in it.",
)
_UNUSED = message(
    _NAMES, " is not used for masks of one class: it has several labels, and none is that class's."
)
_FROM_ONE = message(
    _NAMES,
    " counts from 1, and has one label more than the model, whose first channel is class 0. "
    "If label 1 stands for that channel, lower every label by one.",
)


class Labelling(NamedTuple):
    """How the labels of a case's masks become its classes."""

    numbering: Numbering
    #: With background, if the model is known to have so many.
    classes: int | None
    #: Whether the tool counts from 1, with no predicted mask to show it.
    may_count_from_one: bool = False
    #: Whether the labels number objects, so that none is the class's.
    are_objects: bool = False

    def of_classes(self, legend: Legend) -> Legend:
        """A legend of the masks' labels, as one of the classes."""
        labels = set(legend.names) - set(self.numbering.void)
        if self._counts_from_one(labels):
            lowered = [entry._replace(label=entry.label - 1) for entry in legend.entries if entry.label > 0]
            return replace(legend, entries=tuple(lowered))
        if self.classes != 2:
            return legend
        foreground = 1 if self.numbering.foreground is None else self.numbering.foreground
        classes = {0: 1 - foreground, self._foreground_label(labels - {0}): foreground}
        entries = [
            entry._replace(label=classes[entry.label]) for entry in legend.entries if entry.label in classes
        ]
        return replace(legend, entries=tuple(entries))

    def is_miscounted_by(self, legend: Legend) -> bool:
        """Whether it names every label from 0 up, and those are more or fewer than the model's classes."""
        labels = set(legend.names) - set(self.numbering.void)
        is_a_list = len(labels) > 1 and labels == set(range(len(labels)))
        return is_a_list and self.classes not in (None, len(labels)) and not self._counts_from_one(labels)

    def _counts_from_one(self, labels: set[int]) -> bool:
        if self.numbering.counts_to is not None:
            return self.classes in labels or 0 not in labels
        return self.may_count_from_one and self.classes in labels

    def _foreground_label(self, labels: set[int]) -> int | None:
        """Binary masks hold 1 or 255 for their one class, and a table may give either."""
        if len(labels) == 1:
            return min(labels)
        return None if self.are_objects else next((label for label in (1, VOID) if label in labels), None)


def own_legend(convention: Convention, header: Legend) -> Legend:
    """What the case's files call its classes. A header that numbers them in its own way must come first."""
    if header.entries and (header.by_name or not convention.class_names):
        return header
    entries = tuple(Entry(label, name) for label, name in convention.class_names)
    return Legend(entries, by_name=convention.named_classes)


def with_names(
    convention: Convention, own: Legend, given: Legend | None, labelling: Labelling
) -> tuple[Convention, list[Message]]:
    """The convention with the classes' names and colours, and remarks on the names that were `given`."""
    names, colours, remarks = own.names, own.colours, []
    if given and own.by_name:
        chosen = {entry.name: entry.colour for entry in given.entries if entry.colour}
        colours |= {label: chosen[name] for label, name in names.items() if name in chosen}
        remarks.append(_KEPT)
    elif given:
        ours = labelling.of_classes(given)
        in_use = set(ours.names.values())
        names = {label: name for label, name in names.items() if name not in in_use} | ours.names
        colours |= ours.colours
        if labelling.classes == 2 and not any(ours.names) and len(set(given.names) - {0}) > 1:
            remarks.append(_UNUSED)
        elif (
            labelling.classes
            and sorted(given.names) == list(range(1, labelling.classes + 1))
            and 0 not in ours.names
        ):
            remarks.append(_FROM_ONE)
        elif labelling.is_miscounted_by(given):
            counts = f" lists {len(given.names)} classes, and the model has {labelling.classes}. "
            remarks.append(message(_NAMES, counts, "Check that no name has slipped to another's label."))
    named = replace(
        convention,
        class_names=tuple(sorted(names.items())),
        class_colours=tuple(sorted(colours.items())),
        named_classes=own.by_name,
    )
    return named, remarks
