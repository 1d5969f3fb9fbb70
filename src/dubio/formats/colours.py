"""Masks and predictions that were saved as colour pictures."""

import numpy as np

from dubio.errors import InputError
from dubio.formats.stored import Role


def without_colour(values: np.ndarray, role: Role) -> np.ndarray:
    """One channel, if red, green and blue are equal. Otherwise they are a prediction's classes."""
    if values.shape[-1] == 3 and (values == values[..., :1]).all():
        return values[..., 0]
    if role == "mask":
        raise InputError(
            "is a colour picture, and colours do not say which class is which. "
            "Save the mask with one label in each pixel, as a grey or palette image."
        )
    return values


def grey_levels(indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """The values of a prediction stored with a palette of greys, as PNG optimisers do."""
    coloured = (palette != palette[:, :1]).any(axis=1)
    if coloured[indices].any():
        raise InputError(
            "is a colour palette image: a mask or a picture of a map, not a prediction. "
            "Export probabilities, and give masks with --labels."
        )
    return palette[:, 0][indices]
