"""Ways in which a batch can differ from its reference that are no shift of the data, and yet raise flags."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from dubio.messages import Message, counted, listed, message, option
from dubio.monitor.aspects import Aspect
from dubio.monitor.orientation import turns
from dubio.monitor.parts import read_parts
from dubio.monitor.wide import WideGaussian
from dubio.table.class_names import read_cell
from dubio.table.columns import CLASS_NAMES
from dubio.table.evidence import feature_of
from dubio.table.geometry import SIZES, texts_in
from dubio.table.structure_rows import keys_in
from dubio.table.values import numbers_in

_MANY_CLASSES = 10
_TEXTS = ("stored_as", "labels_from", "image_stored_as")
_FLOAT = re.compile(r"b?float\d+")
#: A resolution is another when it lies beyond all of the reference's by this factor along a side.
_FACTORS = {"voxel_size": 1.25, "grid_size": 1.4}
#: From this ratio of its sides on, a voxel is no cube.
_OBLONG = 1.02
#: What tells classes apart.
_TRAITS = (
    "size",
    "share",
    "thickness",
    "compactness",
    *(f"{at}_{axis}" for at in ("place", "offset") for axis in "zyx"),
)
#: In mean squared spreads: a class is out of place beyond the first, and at home below the second.
_OUT_OF_PLACE, _AT_HOME = 4.0, 1.5
#: A class has moved when it is this far from its own place, and so many times as far as from another's.
_MOVED, _TIMES_AS_FAR = 1.0, 4.0
#: From this z on, most of a batch's images differ from the reference's.
_OTHER_IMAGES = 3.0
_FEWEST_CASES = 3
_CONSEQUENCE = "That alone can raise flags and look like drift."


@dataclass(frozen=True)
class Circumstances:
    """How the reference was stored and read, as far as its table said."""

    #: The values of each of `_TEXTS`, and the encoder's name.
    texts: dict[str, list[str]]
    #: For each of `_FACTORS`, its smallest, middle and largest value, as the table spells them.
    sizes: dict[str, list[str]]


def circumstances_of(table: pd.DataFrame) -> Circumstances:
    texts = {name: sorted(set(cells)) for name in (*_TEXTS, "encoder") if (cells := _cells(table, name))}
    sizes = {name: _ends_and_middle(cells) for name in _FACTORS if (cells := _size_cells(table, name))}
    return Circumstances(texts, sizes)


def differences(known: Circumstances, aspects: Mapping[str, Aspect], table: pd.DataFrame) -> list[Message]:
    """A sentence for each difference that these valid cases show, with its remedy."""
    found = []
    # Each matters only to some aspects.
    for name, aspect in zip(_TEXTS, ("map", None, "tone"), strict=True):
        if name not in known.texts or (aspect is not None and aspect not in aspects):
            continue
        if other := [cell for cell in _cells(table, name) if cell not in known.texts[name]]:
            found.append(_on_text(name, other, known.texts[name]))
    found += _on_resolution(known, table)
    if "shape" in aspects:
        found += _on_missing_spacing(known, table)
        found += _on_class_names(aspects["shape"], table)
        # On other images, a model that fails throughout is the likelier cause.
        found += [] if _has_other_images(aspects, table) else _on_class_order(aspects["shape"], table)
    return found


def on_names(known: Mapping[str, str], table: pd.DataFrame) -> list[Message]:
    """Notice a name that the reference gives to another label. Classes are compared by their labels."""
    labels = {name: key for key, name in known.items()}
    for text in sorted(set(texts_in(table, CLASS_NAMES))):
        for key, name in read_cell(text).items():
            if isinstance(name, str) and known.get(key) != name and name in labels:
                return [
                    message(
                        f"{name} is label {key} here and label {labels[name]} in the reference, so it is "
                        f"held against another class. {_CONSEQUENCE} Export both with the same labels."
                    )
                ]
    return []


def on_numbering(classes: int, table: pd.DataFrame) -> list[Message]:
    """Notice labels that were read as classes on one side, and as the numbers of objects on the other."""
    found = len(keys_in(table))
    if classes == 1 and found >= _MANY_CLASSES:
        remedy = ("If the labels number objects, pass ", option("objects", True), ".")
    elif found == 1 and classes >= _MANY_CLASSES:
        remedy = (
            "If the labels were taken as objects' numbers, name the classes with ",
            option("names"),
            ".",
        )
    else:
        return []
    lead = f"The number of classes is {found} here and {classes} in the reference. {_CONSEQUENCE} "
    return [message(lead, *remedy)]


def on_order_of_axes(aspects: Mapping[str, Aspect], table: pd.DataFrame, axes: str | None) -> list[Message]:
    """Places are compared in the patient's axes, but an image is measured in its stored slices."""
    if "texture" not in aspects:
        return []
    has_image = ~np.isnan(numbers_in(table, aspects["texture"].scores[:1])[:, 0])
    reordered = [rows for rows, turn in turns(table, axes) if [at for at, _ in turn] != [0, 1, 2]]
    if not (count := sum(int((rows & has_image).sum()) for rows in reordered)):
        return []
    return [
        message(
            f"The axes of {counted(count)} are stored in another order than the reference's, so the images' "
            f"texture is measured in other slices. {_CONSEQUENCE} Store all in one order, or pass ",
            option("evidence", "map,shape" if "map" in aspects else "shape"),
            ".",
        )
    ]


def _has_other_images(aspects: Mapping[str, Aspect], table: pd.DataFrame) -> bool:
    if "tone" not in aspects or not table.columns.isin(aspects["tone"].scores).any():
        return False
    tone = aspects["tone"]
    z = tone.z(tone.distance(read_parts(table, {"tone": tone.scores})[0]["tone"]))
    return bool(2 * (z > _OTHER_IMAGES).sum() > len(table))


def _on_class_names(shape: Aspect, table: pd.DataFrame) -> list[Message]:
    """Notice masks that have no class in common with the reference's, as organ files and label maps."""
    theirs = _classes(shape.scores)
    ours = _classes(table.columns[table.notna().any()])
    if not ours or not theirs or set(ours) & set(theirs):
        return []
    return [
        message(
            f"These masks have the classes {listed(ours, 3)}, and the reference's have {listed(theirs, 3)}. "
            f"{_CONSEQUENCE} Export both with the same names or numbers."
        )
    ]


def _classes(columns: Iterable[str]) -> list[str]:
    return [each.structure for each in map(feature_of, columns) if each and each.name == "size"]


def _cells(table: pd.DataFrame, name: str) -> list[str]:
    """The cells that are filled. Floats of any width are alike."""
    return ["float" if _FLOAT.fullmatch(cell) else cell for cell in texts_in(table, name) if cell]


def _size_cells(table: pd.DataFrame, name: str) -> list[str]:
    return [cell for cell in _cells(table, name) if SIZES.fullmatch(cell)]


def _sides(cell: str) -> list[float]:
    return [float(side) for side in cell.split("x")]


def _side(cell: str) -> float:
    """The geometric mean of sizes such as 10x96x96."""
    sides = _sides(cell)
    return float(prod(sides) ** (1 / len(sides)))


def _ends_and_middle(cells: list[str]) -> list[str]:
    ordered = sorted(cells, key=lambda cell: (_side(cell), cell))
    return [ordered[0], ordered[len(ordered) // 2], ordered[-1]]


def _on_text(name: str, other: list[str], known: list[str]) -> Message:
    cases, ours, theirs = counted(len(other)), listed(sorted(set(other))), listed(known)
    if name == "labels_from":
        sides = (
            ("these cases", "the reference") if "masks" in set(other) else ("the reference", "these cases")
        )
        return message(
            f"Labels come from mask files for {sides[0]}, and from the most probable class for {sides[1]}. "
            f"{_CONSEQUENCE} Give ",
            option("labels"),
            " for both or for neither.",
        )
    what = "predictions" if name == "stored_as" else "images"
    return message(
        f"The {what} of {cases} are stored as {ours}, and the reference's as {theirs}. {_CONSEQUENCE} "
        "Export both alike."
    )


def _on_resolution(known: Circumstances, table: pd.DataFrame) -> list[Message]:
    """By voxel size where both have one. A grid's size may only show another field of view."""
    for name, factor in _FACTORS.items():
        if name in known.sizes and (cells := _size_cells(table, name)):
            least, middle, most = known.sizes[name]
            low, high = _side(least) / factor, _side(most) * factor
            other = [cell for cell in cells if not low <= _side(cell) <= high]
            if 2 * len(other) < len(cells):
                return []
            what = "voxels" if name == "voxel_size" else "a grid"
            return [
                message(
                    f"The resolution differs: {counted(len(other))} with {what} of about "
                    f"{_ends_and_middle(other)[1]}, against {middle} in the reference. {_CONSEQUENCE} "
                    "If they were only resized, export both at one resolution."
                )
            ]
    return []


def _on_missing_spacing(known: Circumstances, table: pd.DataFrame) -> list[Message]:
    """Notice oblong voxels whose size only one side knows. The other side's shapes are measured as cubes."""
    if "grid_size" not in known.sizes or "shape.classes" not in table:
        return []
    cells = _size_cells(table, "voxel_size")
    if "voxel_size" in known.sizes:
        size, sides = known.sizes["voxel_size"][1], ("the reference", "these cases")
        differs = len(cells) < table["shape.classes"].count()
    elif cells:
        size, sides, differs = _ends_and_middle(cells)[1], ("these cases", "the reference"), True
    else:
        return []
    steps = _sides(size)
    if not differs or max(steps) < _OBLONG * min(steps):
        return []
    return [
        message(
            f"The voxel size is about {size} for {sides[0]}, and unknown for {sides[1]}. "
            f"{_CONSEQUENCE} Give ",
            option("spacing"),
            f" for {sides[1]}.",
        )
    ]


def _on_class_order(shape: Aspect, table: pd.DataFrame) -> list[Message]:
    """Notice classes that, in most cases, have the size and place of another class of the reference."""
    model, columns = shape.model, {name: place for place, name in enumerate(shape.scores)}
    assert isinstance(model, WideGaussian)
    classes = [each for each in _classes(shape.scores) if _is_common(table, each)]
    traits = [name for name in _TRAITS if all(f"shape.{name}.{each}" in columns for each in classes)]
    if not classes or not traits:
        return []
    names = np.array([[f"shape.{trait}.{each}" for trait in traits] for each in classes])
    places = np.vectorize(columns.get)(names)
    medians = table.reindex(columns=names.ravel()).astype(float).median().to_numpy().reshape(names.shape)
    mean, weight = model.mean[places], model.weight[places]
    if len(classes) == 1:
        return _on_inversion(medians[0, 0], mean[0, 0], weight[0, 0])
    # costs[i, j]: how far class i of the batch is from class j of the reference.
    costs = np.nan_to_num(((medians[:, None] - mean) * weight) ** 2).mean(axis=2)
    costs[:, ~weight.any(axis=1)] = np.inf
    nearest = costs.argmin(axis=1)
    least = costs.min(axis=1)
    moved = np.flatnonzero(
        (costs.diagonal() > np.maximum(_MOVED, _TIMES_AS_FAR * least)) & (least < _AT_HOME)
    )
    # A mask that is only shifted puts classes in their neighbours' places too, but they do not trade places.
    while not np.isin(moved, nearest[moved]).all():
        moved = moved[np.isin(moved, nearest[moved])]
    if len(moved) < 2:
        return []
    pairs = listed(f"{classes[ours]} looks like its {classes[nearest[ours]]}" for ours in moved)
    return [
        message(
            f"The classes seem to be in another order than in the reference: class {pairs}. {_CONSEQUENCE} "
            "Check that both come from one model, and number their classes alike."
        )
    ]


def _is_common(table: pd.DataFrame, structure: str) -> bool:
    column = f"shape.size.{structure}"
    return column in table and table[column].count() >= max(_FEWEST_CASES, len(table) / 2)


def _on_inversion(size: float, mean: float, weight: float) -> list[Message]:
    """Notice a lone class whose size is the one that the background has in the reference."""
    of_background = np.log(max(1 - np.exp(size), 1e-12))
    if size < np.log(0.5) and mean < np.log(0.5):
        return []
    if ((size - mean) * weight) ** 2 <= _OUT_OF_PLACE or ((of_background - mean) * weight) ** 2 >= _AT_HOME:
        return []
    return [
        message(
            "The classes seem to be in another order than in the reference: foreground and background look "
            f"swapped. {_CONSEQUENCE} If both are of the same class, the model has failed on these."
        )
    ]
