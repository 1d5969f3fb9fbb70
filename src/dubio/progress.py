"""Progress bars and remarks, which stay out of the way of results."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Says what was inferred, resumed or skipped, as text or a `Message`. The command line prints its records.
log = logging.getLogger("dubio")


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
