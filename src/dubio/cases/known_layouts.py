"""Opens a prediction as the layout of its folder says, where that settles what its values leave open."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from dubio.cases.class_stack import open_stack, reading_of, stack_axes
from dubio.cases.placement import long_sides
from dubio.formats import open_array
from dubio.formats.stored import StoredArray
from dubio.maps.axes import SPARE, runs_x_first
from dubio.maps.layout import Layout
from dubio.sources.case_files import CaseFiles, ClassSums
from dubio.sources.options import ReadOptions


def open_prediction(
    path: Path, files: CaseFiles, options: ReadOptions, stack: ExitStack
) -> tuple[StoredArray, ReadOptions]:
    """The array of one of the case's predictions, and the options with which to decide its layout."""
    if files.has_class_files:
        stored = open_stack(files.organs[files.predictions.index(path)], files.convention, options, stack)
        kind = "probabilities" if options.kind == "auto" else options.kind
        return stored, replace(options, kind=kind, axes=stack_axes(options.axes, stored))
    stored = stack.enter_context(open_array(path, key=options.key))
    if files.convention.holds_logits and options.kind == "auto":
        is_volume = len(long_sides(stored.shape)) == 3 and not runs_x_first(stored.axes)
        return stored, replace(options, kind="logits", axes=options.axes or ("ZYX" if is_volume else None))
    return stored, options


def known_layout(layout: Layout, files: CaseFiles, options: ReadOptions) -> Layout:
    """The layout, with what was decided for the source as a whole in place of this case's own verdict."""
    convention = files.convention
    if convention.holds_logits and options.kind == "auto":
        return replace(layout, inferred=(f"{convention.tool}'s cell probability, which is a logit",))
    if not files.has_class_files:
        return layout
    inferred = list(reading_of(convention, options))
    if options.axes is None:
        inferred.append(f"axes {layout.axes.replace(SPARE, '').replace('C', '')}")
    if layout.scale > 1:
        inferred.append(f"values scaled by {layout.scale:.0f}")
    return replace(layout, independent=convention.class_sums is ClassSums.MORE, inferred=tuple(inferred))
