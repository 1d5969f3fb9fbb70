"""Gets the cells of a table of class names from the reader of score tables."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from dubio.errors import InputError
from dubio.table import delimited, files

_LABEL = re.compile(rb"(?i)(?:^|(?<=[,;\t|\xbf]))([\" ]*)label(?=[\" ]*(?:[,;\t|\r\n]|$))")


def read_cells(path: Path, key: str) -> pd.DataFrame:
    """The text of each cell, indexed by line number."""
    if path.suffix.lower() == ".parquet":
        frame = files._read_parquet(path).astype(object).map(files._as_text)
        return frame.set_axis(range(1, len(frame) + 1))
    # That reader knows a header by its column `case`, so it is given a copy in which `label` is called so.
    lines = path.read_bytes().splitlines(keepends=True)
    header = next(
        (line.removeprefix(b"\xef\xbb\xbf").strip() for line in lines if _LABEL.search(line)), b"label"
    )
    renamed = [_LABEL.sub(rb"\1case", line) if line.rstrip().endswith(header) else line for line in lines]
    with TemporaryDirectory() as folder:
        copy = Path(folder, "names.csv")
        copy.write_bytes(b"".join(renamed))
        try:
            cells = delimited.read_cells(copy)
        except InputError as error:
            raise InputError(re.sub(r"\bcase\b", key, str(error))) from None
    return cells.rename(columns={"case": key})
