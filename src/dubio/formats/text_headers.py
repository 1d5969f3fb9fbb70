"""What NRRD and MetaImage share: a text header, with the values after it or in a file that it names."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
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
    """The file of values that a header names. Bytes of `name` that are not UTF-8 come as surrogates."""
    path = header.parent / name
    if path.is_file():
        return path
    # Windows writes accents in a code page of its own, and macOS stores them apart from their letters.
    wanted = _composed(name.replace("\\", "/"))
    path = header.parent / wanted
    with suppress(OSError):
        for file in path.parent.iterdir():
            if _composed(file.name) == path.name and file.is_file():
                return file
    if name.split()[:1] == ["LIST"] or "%" in name:
        raise InputError("spreads its values over a list of files. Save it again as a single file.")
    raise InputError(f"keeps its values in {path}, and there is no such file. Copy it beside the header.")


def _decoded(text: bytes) -> str:
    """UTF-8 if it is that, and otherwise what Windows writes in western Europe."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("cp1252", errors="replace")


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", _decoded(name.encode(errors="surrogateescape")))
