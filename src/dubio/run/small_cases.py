"""Scores small cases in batches. Run as a program, it does that for the parent in `processes`."""

import io
import logging
import pickle
import sys
from collections.abc import Sequence

from dubio.cases.memory import memory_needed
from dubio.progress import log
from dubio.run.helpers import INSTALL
from dubio.run.one_case import CaseResult, score_case, score_together
from dubio.sources.case_files import CaseFiles
from dubio.sources.options import ReadOptions
from dubio.table.selection import Selection

#: Larger cases spend most of their time in kernels, which threads share well, and need the memory budget.
_SMALL_BYTES = 4 * 2**20
#: Those of a whole batch are open at once, and macOS allows 256.
_FEW_FILES = 7

#: None stands for a case that is left to the threads.
Results = list[CaseResult | None]


def is_small(case: CaseFiles, options: ReadOptions) -> bool:
    """One whose header cannot be read is not."""
    return len(case.paths) <= _FEW_FILES and 0 < memory_needed(case, options) < _SMALL_BYTES


def score_small(cases: Sequence[CaseFiles], options: ReadOptions, scores: Selection) -> Results:
    """The results of those cases that are small, and find the memory that they need."""
    small = {place: case for place, case in enumerate(cases) if is_small(case, options)}
    try:
        found = score_together(list(small.values()), options, scores)
    except Exception:  # only on its own does a case show whose fault that is
        found = [score_case(case, options, scores) for case in small.values()]
    results = {place: each for place, each in zip(small, found, strict=True) if not each.ran_out_of_memory}
    return [results.get(place) for place in range(len(cases))]


def _serve() -> None:
    """Answer each batch on stdin, until that ends or anything is raised.

    Only the parent can speak to the user, so a batch that warns, logs or prints is left to it. So is a
    refused case, which the parent may be able to read with a codec that its program has registered.
    """
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr = said = io.StringIO()
    log.addHandler(logging.StreamHandler(said))
    log.setLevel(logging.INFO)
    while True:
        try:
            cases, options, scores = pickle.load(requests)
        except EOFError:
            return
        said_before = said.tell()
        found = score_small(cases, options, scores)
        results = [None if each is None or each.refusal else each for each in found]
        pickle.dump(results if said.tell() == said_before else [None] * len(cases), answers)
        answers.flush()


if __name__ == "__main__" and sys.argv[1:] == [INSTALL]:
    _serve()
