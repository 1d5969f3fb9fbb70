"""The work that a thread, a helper process or a Dask worker does for one case, or for a few small ones."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from dubio.cases.resolve import resolve
from dubio.cases.resolved import ResolvedCase
from dubio.errors import AmbiguousInputError, InputError, wording
from dubio.evidence.rows import Row, invalid_row, kinds_to_monitor, lacking, rows_of
from dubio.extras import MissingExtraError
from dubio.messages import Message, as_unicode
from dubio.out_of_memory import OutOfMemoryError, is_out_of_memory, out_of_memory
from dubio.sources import tools
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ObjectOptions, ReadOptions
from dubio.table.evidence import KINDS
from dubio.table.selection import Selection


@dataclass(frozen=True)
class CaseResult:
    """A case's row, and what the run as a whole needs to know of it."""

    row: Row
    #: Why it is invalid. Its note has the command line's wording, so that a table is the same from either.
    refusal: Message | None = None
    #: How its axes and values were inferred, and what else was. Each line is said once for all cases.
    read_as: Message | None = None
    remarks: tuple[Message, ...] = ()
    #: Whether the prediction holds only 0 and 1.
    hard: bool = False
    #: The columns of its objects, if they were asked for.
    objects: dict[str, np.ndarray] | None = None
    #: Whether it is invalid for lack of memory, which the cases beside it may have taken.
    ran_out_of_memory: bool = False


def score_case(files: CaseFiles, options: ReadOptions, scores: Selection = None) -> CaseResult:
    """The case's row, which is `invalid` on bad input. What would go wrong for every case is raised."""
    try:
        return score_together([files], options, scores)[0]
    except (AmbiguousInputError, MissingExtraError):
        raise
    except Exception as error:
        if is_out_of_memory(error):
            being_read = error.file if isinstance(error, OutOfMemoryError) else None
            cause = out_of_memory(being_read or files.predictions[0])
            return replace(refused(files, wording(cause)), ran_out_of_memory=True)
        if not isinstance(error, InputError):
            raise
        return refused(files, wording(error))


def score_together(files: Sequence[CaseFiles], options: ReadOptions, scores: Selection) -> list[CaseResult]:
    """The results of cases that fit in memory together. A refusal of any is raised.

    Each step is taken for all of them before the next. Its code then stays in the processor's caches, which
    saves a small case a third of its time.
    """
    with ExitStack() as stack:
        opened = [stack.enter_context(ExitStack()) for _ in files]
        cases = [own.enter_context(resolve(each, options)) for own, each in zip(opened, files, strict=True)]
        if len(cases) > 1:  # a lone one may be a giant, whose map is not kept
            for case in cases:
                case.totals()  # which makes its map
        results = []
        for place, row in enumerate(rows_of(files, cases, scores, options)):
            results.append(_result(files[place], cases[place], row, options, scores))
            opened[place].close()  # its image may be far larger than its prediction
        return results


def _result(
    files: CaseFiles, case: ResolvedCase, row: Row, options: ReadOptions, scores: Selection
) -> CaseResult:
    row |= _origin(files)
    objects = _objects(files, case, options, scores, row) if isinstance(options, ObjectOptions) else None
    remarks = (*case.remarks, *tools.remarks_on(row, case.convention), *lacking(row, options))
    return CaseResult(row, None, case.layout.read_as, remarks, case.totals().hard, objects)


def _objects(
    files: CaseFiles, case: ResolvedCase, options: ReadOptions, scores: Selection, row: Row
) -> dict[str, np.ndarray]:
    """Measure them, and add to the case's row what they say of it."""
    from dubio.evidence.objects import measure

    found = measure(case, kinds_to_monitor(options, scores) or KINDS, has_image=files.image is not None)
    row |= found.cells | {"note": "; ".join(filter(None, [row["note"], *found.notes]))}
    return {name: np.array(values) for name, values in found.columns.items()}


def refused(files: CaseFiles, cause: Message) -> CaseResult:
    """The result of a case that cannot be scored."""
    return CaseResult(invalid_row(files.name, cause.command_line) | _origin(files), cause)


def _origin(files: CaseFiles) -> Row:
    group = {} if files.group is None else {"group": files.group}
    return group | {"source": as_unicode(files.source)}
