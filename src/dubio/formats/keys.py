"""Which of a container's arrays is meant."""

from collections.abc import Callable, Sequence

from dubio.errors import AmbiguousInputError, InputError
from dubio.formats.stored import Role
from dubio.messages import listed, option

#: The names that nnU-Net, ilastik and dubio itself write, then the plain words for a mask or an image.
_USUAL = {
    "prediction": ("probabilities", "softmax", "exported_data"),
    "mask": ("exported_data", "labels", "label", "mask", "segmentation", "seg", "truth"),
    "image": ("image", "images", "raw", "data", "exported_data"),
}
_MOST_LISTED = 12


def choose_key(names: Sequence[str], key: str | None, role: Role, axes_of: Callable[[str], int]) -> str:
    """`key` if given, else a usual name, else the only array with two axes or more."""
    if not names:
        raise InputError("holds no array. Export it again.")
    if key is not None:
        found = key if key in names else key.strip("/")
        if found not in names:
            choices = listed(names, _MOST_LISTED)
            raise InputError(f"has no array named {key!r}. Give ", option("key"), f" one of: {choices}.")
        return found
    if usual := [name for name in _USUAL[role] if name in names]:
        return usual[0]
    if len(names) == 1:
        return names[0]
    candidates = [name for name in names if axes_of(name) >= 2] or names
    if len(candidates) == 1:
        return candidates[0]
    several = f"holds several arrays: {listed(candidates, _MOST_LISTED)}."
    if role == "prediction":
        raise AmbiguousInputError(f"{several} Name the prediction with ", option("key"), ".")
    raise InputError(f"{several} Save the {role} alone, or under the name {role!r}.")
