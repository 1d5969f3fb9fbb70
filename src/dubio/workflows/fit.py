"""From sources to a monitor's file."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from dubio.evidence.rows import kinds_to_monitor
from dubio.monitor.density import DensityFitter
from dubio.monitor.fitting import fit_monitor
from dubio.run.batch import Running
from dubio.sources.given import Sources
from dubio.sources.groups import check_groups_file, group_labels
from dubio.sources.options import ReadOptions
from dubio.sources.review_marks import marks_on_reference, read_marks
from dubio.table.selection import Selection
from dubio.workflows.monitor import Monitor
from dubio.workflows.outputs import claim_file
from dubio.workflows.score import score_sources
from dubio.workflows.unused_options import warn_of_unused


def fit_to_file(
    sources: Sources,
    output: Path,
    options: ReadOptions,
    running: Running,
    fitter: DensityFitter,
    *,
    scores: Selection,
    groups: Path | None,
    marks: list[Path] | None,
) -> tuple[Monitor, pd.DataFrame]:
    """Score a reference, and fit and save a monitor. Returns it with the score table."""
    output = output.expanduser()
    check_groups_file(groups)
    marked = read_marks(marks)
    with claim_file(output, [sources, groups, marks, options.names]) as journal:
        scored = score_sources(sources, options, scores, replace(running, journal=journal))
        warn_of_unused(options, running, scored)
        table = scored.table
        kinds = kinds_to_monitor(options, scores)
        labels, rejected = group_labels(table, groups), marks_on_reference(table, marked)
        monitor = Monitor(fit_monitor(table, fitter, scores, labels, kinds, scored.objects, rejected))
        monitor.save(output)
    return monitor, table
