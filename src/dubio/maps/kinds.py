"""What an array's values can be. This module loads no NumPy, so that `dubio --help` need not."""

from dubio.errors import InputError
from dubio.messages import option

KINDS = ("auto", "probabilities", "logits", "uncertainty", "masks")

# For advice.
AS_PROBABILITIES = option("kind", "probabilities")
AS_LOGITS = option("kind", "logits")
AS_FINISHED_MAP = option("kind", "uncertainty")
AS_MASKS = option("kind", "masks")


def check_kind(kind: str) -> None:
    if kind not in KINDS:
        raise InputError(option("kind", kind), f": choose one of {', '.join(KINDS)}.")
