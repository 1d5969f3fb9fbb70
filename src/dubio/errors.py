"""What dubio raises and warns with."""


class InputError(ValueError):
    """Something given to dubio cannot be used. The message names the input, the problem and the remedy."""


class AmbiguousInputError(InputError):
    """Two readings of an input remain. It stops a run, and the message names the option that decides."""


class DubioWarning(UserWarning):
    """The result stands, with a limit that its reader should know about."""
