"""What NRRD and MetaImage share: a text header, with the values after it or in a file that it names."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

from dubio.errors import InputError
from dubio.formats.limits import HEADER_BYTES, in_words


def header_lines(file: IO[bytes]) -> Iterator[bytes]:
    """The file's next lines, up to the limit for a header. It is left just after the last line taken."""
    while line := file.readline(HEADER_BYTES):
        if file.tell() >= HEADER_BYTES:
            raise InputError(f"has no header that ends within {in_words(HEADER_BYTES)}. Export it again.")
        yield line


def data_path(header: Path, name: str) -> Path:
    """The file of values that a header names."""
    if name.split()[:1] == ["LIST"] or "%" in name:
        raise InputError("spreads its values over a list of files. Save it again as a single file.")
    path = header.parent / name
    if not path.is_file():
        raise InputError(f"keeps its values in {path}, and there is no such file. Copy it beside the header.")
    return path
