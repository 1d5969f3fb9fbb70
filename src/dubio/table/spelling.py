"""Names that look the same are the same, whatever a web page or a word processor left in them."""

import unicodedata

#: A soft hyphen, a zero-width space, a word joiner, a byte-order mark, and the marks of writing direction.
_INVISIBLE = (
    "\u00ad\u180e\u200b\u2060\ufeff\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
)
_DELETED = dict.fromkeys(map(ord, _INVISIBLE))
#: Within a Persian or Indic word, these change how it looks.
_JOINERS = "\u200c\u200d"
_BLANK = _INVISIBLE + _JOINERS + "".join(filter(str.isspace, map(chr, range(0x3001))))


def trimmed(text: str) -> str:
    """Without spaces of any width at either end."""
    return text.strip(_BLANK)


def as_seen(text: str) -> str:
    """Trimmed, with nothing invisible, one plain space between words, and accents composed."""
    visible = " ".join(trimmed(text).translate(_DELETED).split())
    return unicodedata.normalize("NFC", visible)
