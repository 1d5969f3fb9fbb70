"""What to evaluate: the sources of each data set, and the names of its shifts."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dubio.messages import as_unicode
from dubio.sources.options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One data set. Each split is a list of sources, unless `table` holds them all with a column `split`."""

    name: str
    options: ReadOptions
    scores: Any = None
    groups: Any = None
    reference: list[Any] = field(default_factory=list)
    test: list[Any] = field(default_factory=list)
    shifts: dict[str, list[Any]] = field(default_factory=dict)
    series: dict[str, list[list[Any]]] = field(default_factory=dict)
    table: str | None = None

    @property
    def paths(self) -> list[Any]:
        """Every source that is a path."""
        levels = [level for levels in self.series.values() for level in levels]
        splits = [self.reference, self.test, *self.shifts.values(), *levels, [self.table, self.groups]]
        return [source for split in splits for source in split if isinstance(source, str | os.PathLike)]


def as_list(sources: Any) -> list[Any]:
    """None, one source or several, as a list."""
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


def named_shifts(ood: Any, test: Sequence[Any], ensemble: bool) -> dict[str, list[Any]]:
    """A mapping's own names, or for each source the part of its path that sets it apart from the others."""
    if isinstance(ood, Mapping):
        return {as_unicode(str(name)): as_list(sources) for name, sources in ood.items()}
    sources = as_list(ood)
    shifts = [sources] if ensemble and sources else [as_list(source) for source in sources]
    paths = [_parts(next(iter(each), None)) for each in (test, *shifts)]
    uses = Counter(part for parts in paths for part in set(parts))
    names = []
    for number, parts in enumerate(paths[1:], 1):
        own = [part for part in parts if uses[part] == 1]
        if own and own[-1] not in ("reference", "test", "none", "*"):
            names.append(as_unicode(own[-1]))
        else:
            names.append("ood" if len(shifts) == 1 else f"ood_{number}")
    if len(set(names)) < len(names):
        names = [f"ood_{number}" for number in range(1, len(names) + 1)]
    return dict(zip(names, shifts, strict=True))


def _parts(source: Any) -> tuple[str, ...]:
    """The names along a source's path, without a file's suffix."""
    if not isinstance(source, str | os.PathLike):
        return ()
    path = Path(source).absolute()
    is_folder = os.path.isdir(path)  # noqa: PTH112 (never raises)
    return (*path.parent.parts, path.name if is_folder else path.stem)
