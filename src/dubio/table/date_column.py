"""A column that may hold dates, with where its cells come from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dubio.errors import InputError
from dubio.table.limits import quoted


@dataclass(frozen=True)
class DateColumn:
    name: str
    cells: Sequence[str]
    #: Each cell's file, if that is known.
    files: Sequence[str] = ()
    #: Each has a label for each cell, such as its site.
    writers: Sequence[Sequence[str]] = ()

    def distinct(self) -> list[str]:
        """Sorted, so that a message names the same cell whatever the order of the rows."""
        return sorted(set(self.cells))

    def cells_of_each_writer(self) -> Iterator[set[str]]:
        """Those of each file, each site and so on."""
        for labels in filter(None, (self.files, *self.writers)):
            found = defaultdict(set)
            for label, cell in zip(labels, self.cells, strict=True):
                found[label].add(cell)
            yield from found.values()

    def refusal(self, cell: str, problem: str) -> InputError:
        """It starts with the file that holds this cell."""
        return InputError(self.remark(problem), file=self._file_of(cell))

    def remark(self, text: str) -> str:
        return f"In the column {quoted(self.name)}, {text}"

    def cited(self, cell: str) -> str:
        """The cell in quotes, with its file if there are several."""
        return f"{quoted(cell)} in {self._file_of(cell)}" if len(set(self.files)) > 1 else quoted(cell)

    def _file_of(self, cell: str) -> str | None:
        return self.files[self.cells.index(cell)] if self.files else None
