"""The parts of a file's name."""

import re
import unicodedata
from functools import lru_cache
from pathlib import Path

from dubio.formats import split_suffix
from dubio.messages import as_unicode

#: A pattern for the words that people add to a case's name, to mark the file of its prediction.
PREDICTION_WORDS = (
    "probabilities|probability|probs?|softmax|logits|uncertainty|entropy|preds?|predictions?|seg"
)
#: The same for its raw image, where the masks lie beside it.
IMAGE_WORDS = "img|image"


def cleaned(name: str) -> str:
    """A name from the file system as plain text. Accents are composed, since macOS stores them apart."""
    return unicodedata.normalize("NFC", as_unicode(name))


def stem(path: Path) -> str:
    """The file name without its suffixes."""
    return _stem(path.name)


@lru_cache(maxsize=2**14)  # a search asks some twenty times for each file
def _stem(name: str) -> str:
    parts = split_suffix(name)
    return cleaned(parts[0] if parts else Path(name).stem)


def without_image_word(name: str) -> str:
    """X, for X_img."""
    return re.sub(f"[_.-](?:{IMAGE_WORDS})$", "", name, flags=re.IGNORECASE)


def suffix(path: Path) -> str:
    """The suffixes in lower case, or "" if no reader takes the file."""
    parts = split_suffix(path.name)
    return parts[1] if parts else ""
