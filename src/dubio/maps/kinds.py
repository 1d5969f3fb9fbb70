"""What an array's values can be. This module loads no NumPy, so that `dubio --help` need not."""

from dubio.errors import InputError
from dubio.messages import option

KINDS = ("auto", "probabilities", "logits", "scores", "uncertainty", "confidence", "masks")
#: The kinds that have one value a pixel, and name no class.
FINISHED = ("uncertainty", "confidence")

# For advice.
AS_PROBABILITIES = option("kind", "probabilities")
AS_LOGITS = option("kind", "logits")
AS_SCORES = option("kind", "scores")
AS_FINISHED_MAP = option("kind", "uncertainty")
AS_CONFIDENCE = option("kind", "confidence")
AS_MASKS = option("kind", "masks")


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(option("kind", kind), f": choose one of {', '.join(KINDS)}.")
