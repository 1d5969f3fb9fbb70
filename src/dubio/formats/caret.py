"""The table of labels that TotalSegmentator puts in an extension of a NIfTI header, as Caret's XML."""

import struct
from collections.abc import Iterator
from xml.etree import ElementTree

from dubio.formats.legends import Legend, header_entry
from dubio.formats.limits import LABEL_TABLE_BYTES, in_words
from dubio.formats.streams import Stream, read_bytes

_MOST_EXTENSIONS = 64
#: An extension begins with its length and a code. The code says nothing here: TotalSegmentator's is 0.
_PREFIX = 8
_PEEK = 512

_DAMAGED = Legend(note="the table of labels in the header is damaged, so it gives no names")
_HUGE = Legend(
    note=f"the table of labels in the header is over {in_words(LABEL_TABLE_BYTES)}, so it gives no names"
)


def read_legend(stream: Stream, start: int, end: int, byte_order: str) -> Legend | None:
    """The table among the extensions between a header, which ends at `start`, and its values at `end`."""
    if not start + 4 < end <= stream.capacity or read_bytes(stream, start, 1) == b"\0":
        return None
    tables = list(_tables(stream, start + 4, end, byte_order))
    if not tables:
        return None
    offset, size = tables[-1]  # a header that was copied from another mask has that one's table first
    if not 0 < size <= end - offset:
        return _DAMAGED
    if size > LABEL_TABLE_BYTES:
        return _HUGE
    try:
        return _parsed(read_bytes(stream, offset, size).rstrip(b"\0").decode())
    except (ElementTree.ParseError, KeyError, ValueError):
        return _DAMAGED


def _tables(stream: Stream, offset: int, end: int, byte_order: str) -> Iterator[tuple[int, int]]:
    """Where the text of each of Caret's extensions begins, and how long it claims to be."""
    for _ in range(_MOST_EXTENSIONS):
        if offset + _PREFIX >= end:
            return
        beginning = read_bytes(stream, offset, min(_PEEK, end - offset))
        (size,) = struct.unpack_from(f"{byte_order}i", beginning)
        if b"CaretExtension" in (beginning[:size] if size > _PREFIX else beginning):
            yield offset + _PREFIX, size - _PREFIX
        if size < _PREFIX:
            return
        offset += size


def _parsed(text: str) -> Legend | None:
    # Only a document type can declare entities, which may expand without bound. A NUL could hide one.
    if "<!DOCTYPE" in text or "\0" in text:
        return _DAMAGED
    entries = [
        header_entry(label, element.text or "", (element.get(part, "") for part in ("Red", "Green", "Blue")))
        for element in ElementTree.fromstring(text).iterfind("VolumeInformation[1]/LabelTable/Label")
        if (label := int(element.attrib["Key"]))
    ]
    if len({entry.label for entry in entries}) < len(entries):
        return _DAMAGED
    return Legend(tuple(entries)) if entries else None
