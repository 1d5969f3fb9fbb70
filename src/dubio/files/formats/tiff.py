"""TIFF."""

from contextlib import ExitStack
from pathlib import Path

import tifffile

from dubio.files.formats.stored import Role, StoredArray


def open_stored(path: Path, stack: ExitStack, key: str | None, role: Role) -> StoredArray:
    series = stack.enter_context(tifffile.TiffFile(path)).series[0]
    return StoredArray(
        shape=series.shape,
        dtype=series.dtype,
        read=lambda region: series.asarray(maxworkers=1)[region],
        axes="".join({"S": "C"}.get(a, a if a in "CZYXT" else "?") for a in series.axes),
        spacing=(None,) * len(series.shape),
    )
