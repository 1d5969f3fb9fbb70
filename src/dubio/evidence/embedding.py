"""The evidence in what a pretrained encoder sees in a case's raw image."""

import threading
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from dubio.cases.oriented import Oriented
from dubio.errors import within
from dubio.evidence.encoder_files import Stamp, stamp_of
from dubio.evidence.thumbnails import thumbnails
from dubio.extras import require
from dubio.messages import option

if TYPE_CHECKING:
    from dubio.evidence.encoder import Encoder

#: Threads take turns to load and run an encoder: torch has threads of its own, and one pass is in memory.
_TURN = threading.Lock()


def embed(image: Oriented, spacing: tuple[float, ...] | None, encoder: str) -> np.ndarray:
    """One finite float32 vector, whose length depends on the encoder only."""
    pictures = thumbnails(image, spacing)
    with _TURN, within(option("encoder", encoder)):
        return _loaded(encoder, stamp_of(encoder)).embed(pictures)


def check_encoder(encoder: str) -> str:
    """Load the encoder or refuse it, and return a fingerprint of its weights."""
    with _TURN, within(option("encoder", encoder)):
        return _loaded(encoder, stamp_of(encoder)).fingerprint


@lru_cache(maxsize=2)
def _loaded(name: str, stamp: Stamp) -> "Encoder":
    """With another `stamp`, a folder is loaded again."""
    require("torch", extra="torch", purpose="an encoder")
    from dubio.evidence.encoder import Encoder

    return Encoder(name)
