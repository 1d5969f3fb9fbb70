"""What tools add to a case's name."""

import re
import unicodedata
from pathlib import Path

from dubio.formats import split_suffix

_PREDICTION = (
    "probabilities|probability|probs?|softmax|logits|uncertainty|entropy|preds?|predictions?|trans|seg"
)
_MASK = (
    "gtFine_labelTrainIds|gtCoarse_labelTrainIds|labelTrainIds|leftImg8bit|masks?|labels?|seg|segmentation"
)
_TAGS = {
    "prediction": f"{_PREDICTION}|probabilities stage \\d|leftImg8bit|0000",
    "labels": f"{_MASK}|simple segmentation|simple segmentation stage \\d|preds?|predictions?|trans",
    "truth": f"{_MASK}|gt|truth",
    "images": "leftImg8bit|0000|img|image|raw",
}
_ENDINGS = {role: re.compile(f"(.+?)[_.-](?:{tags})", re.IGNORECASE) for role, tags in _TAGS.items()}
_POSTFIX = re.compile(f"_(?:{_PREDICTION})", re.IGNORECASE)
_ILASTIK_PROBABILITIES = re.compile(r".+_Probabilities( Stage \d)?")
_ILASTIK_SEGMENTATION = re.compile(r".+_Simple Segmentation( Stage \d)?")


def stem(path: Path) -> str:
    """The file name without its suffixes. Accents are composed, since macOS stores them apart."""
    parts = split_suffix(path.name)
    return unicodedata.normalize("NFC", parts[0] if parts else path.stem)


def suffix(path: Path) -> str:
    parts = split_suffix(path.name)
    return parts[1].lower() if parts else ""


def in_own_folder(path: Path) -> bool:
    """Whether this is MONAI's NAME/NAME_trans.nii.gz, with a postfix that cannot be part of a name."""
    return bool((name := folder_name(path)) and _POSTFIX.fullmatch(stem(path)[len(name) :]))


def folder_name(path: Path) -> str | None:
    """NAME, for NAME/NAME_postfix.nii.gz with any word as MONAI's `output_postfix`."""
    name, _, postfix = stem(path).rpartition("_")
    return name if postfix.isalpha() and name == unicodedata.normalize("NFC", path.parent.name) else None


def case_name(path: Path) -> str:
    return stem(path).rpartition("_")[0] if in_own_folder(path) else stem(path)


def shortenings(name: str, role: str) -> list[str]:
    """`name`, then what is left of it as each ending that is usual for `role` comes off."""
    names = [name]
    while match := _ENDINGS[role].fullmatch(names[-1]):
        names.append(match[1])
    return names


def is_ilastik_probabilities(path: Path) -> bool:
    return bool(_ILASTIK_PROBABILITIES.fullmatch(stem(path)))


def is_ilastik_segmentation(path: Path) -> bool:
    return bool(_ILASTIK_SEGMENTATION.fullmatch(stem(path)))


def has_cityscapes_labels(path: Path | None) -> bool:
    return path is not None and "_labeltrainids." in path.name.lower()
