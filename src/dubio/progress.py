"""Progress bars and remarks, which stay out of the way of results."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

#: Says what was inferred, resumed or skipped, as text or a `Message`. The command line prints its records.
log = logging.getLogger("dubio")


def log_first(lines: Iterable[object], most: int) -> None:
    """Log the first few distinct lines, and how many more there are."""
    distinct = list(dict.fromkeys(lines))
    for line in distinct[:most]:
        log.info(line)
    if len(distinct) > most:
        log.info(f"({len(distinct) - most} more such lines are not shown.)")


@contextmanager
def progress(title: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar by so many steps. The bar shows only on a terminal's stderr."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)
