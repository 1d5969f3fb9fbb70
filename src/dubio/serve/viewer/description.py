"""What the page is told of a held case and of a place in it. Places are on the case's finest grid."""

from math import ceil, prod
from typing import Any

import numpy as np

from dubio.cases.held import HeldCase
from dubio.cases.held_array import HeldArray
from dubio.cases.held_image import HeldImage
from dubio.report.anatomy import screen_planes
from dubio.report.focus import Structure
from dubio.report.heat import HEAT_COLOURS
from dubio.report.layers import CLASS_COLOURS, class_colour, grey_window
from dubio.serve.viewer.places import Place, place_of_case, place_of_structure

#: A mask with more labels than this numbers its objects, and the legend lists only the first.
MOST_IN_LEGEND = 500
_SAMPLED_PIXELS = 2**17
#: In Hounsfield units, the darkest of an image with air in it lies between these. Padding is the lower.
_AIR = (-3100, -900)
_HEADERS_DIFFER = (
    "The headers of the image and the prediction give different orientations, so the planes are shown as "
    "stored, with no letters."
)


def described(case: HeldCase, structures: list[Structure], worst: Structure | None) -> dict[str, Any]:
    """`structures` are the case's rows of the structure table, and it opens on the `worst`."""
    meaning = case.meaning
    stated = {case.orientation, case.image.orientation if case.image else None} - {None}
    orientation = next(iter(stated)) if len(stated) == 1 else None
    planes = screen_planes(len(case.shape), orientation)
    return {
        "shape": case.finest,
        "predictedShape": case.predicted_shape,
        "spacing": _spacing(case),
        "planes": [plane._asdict() for plane in planes],
        "layers": [(name, layer.dtype.name) for name, layer in case.layers.items()],
        "image": case.image and _image(case.image),
        "background": meaning.background,
        "ignore": meaning.ignore,
        "legend": _legend(case, structures),
        "labelOf": {each.label: meaning.label_of(each.label) for each in structures},
        "palette": CLASS_COLOURS,
        "heat": HEAT_COLOURS.ravel().tolist(),
        "place": structure_in(case, worst) if worst else in_words(case, place_of_case(case)),
        "warnings": [_HEADERS_DIFFER] if len(stated) > 1 else [],
    }


def structure_in(case: HeldCase, structure: Structure) -> dict[str, Any]:
    """Its place or, if it has none, the case's."""
    state = "" if structure.size else " is not predicted"
    if (place := place_of_structure(case, structure)) is None:
        return in_words(case, place_of_case(case), f"{structure.name}{state}, and has no known place")
    return in_words(case, place, structure.name + state) | {"label": case.meaning.label_of(structure.label)}


def in_words(case: HeldCase, place: Place, subject: str = "") -> dict[str, Any]:
    zoom = np.divide(case.finest, case.shape)
    ends = np.array([(piece.start, piece.stop) for piece in place.box]) * zoom[:, None]
    profiles = place.profiles
    sums = [each.round(3).tolist() for each in profiles.sums] if profiles else []
    return {
        "subject": subject,
        "words": f"The box marks {place.marks}: {_spans(case, place)}." if place.marks else "",
        "isMarked": place.marks is not None,
        "axis": place.axis,
        "box": np.rint(ends).astype(int).tolist(),
        "point": ((np.array(place.point) + 0.5) * zoom).astype(int).tolist(),
        "label": None,
        "profiles": profiles and {"of": profiles.of, "sums": sums, "missed": place.missed},
    }


def _spans(case: HeldCase, place: Place) -> str:
    """In the prediction's indices, as the tables give them."""
    spans = []
    for name, piece, side, full in zip(
        "zyx"[-len(case.shape) :], place.box, case.predicted_shape, case.shape, strict=True
    ):
        first, last = (int((index + 0.5) * side / full) for index in (piece.start, piece.stop - 1))
        spans.append(f"{name} {first}–{last}" if last > first else f"{name} {first}")
    return ", ".join(spans)


def _spacing(case: HeldCase) -> list[float]:
    steps, shape = case.meaning.spacing, case.shape
    if steps is None and case.image and case.image.spacing:
        steps, shape = case.image.spacing, case.image.channels[0].shape
    return (np.multiply(steps or 1.0, shape) / case.finest).tolist()


def _legend(case: HeldCase, structures: list[Structure]) -> list[dict[str, Any]]:
    """The classes that either mask or the structure table has."""
    meaning = case.meaning
    listed = {meaning.label_of(each.label): each.name for each in structures if each.label is not None}
    names = meaning.class_names | listed
    labels = set(listed).union(*case.present.values()) - {meaning.background, meaning.ignore}
    return [
        {
            "label": label,
            "name": names.get(label, f"class {label}"),
            "colour": class_colour(label, meaning.class_colours),
            "isPredicted": label in case.present.get("labels", ()),
        }
        for label in sorted(label for label in labels if label is not None)[:MOST_IN_LEGEND]
    ]


def _image(image: HeldImage) -> dict[str, Any]:
    dtype = image.channels[0].dtype
    samples = [_sample(channel) for channel in image.channels]
    low, high = (float(end) for end in grey_window(samples[0]))
    is_ct = len(samples) == 1 and _AIR[0] <= low <= _AIR[1] and 0 < high < 2**15
    return {
        "type": dtype.name,
        "isColoured": image.is_coloured,
        # A window carries over by its values only between images whose values mean the same.
        "units": "8 bits" if dtype == np.uint8 else "HU" if is_ct else None,
        "windows": [_window(each, dtype) for each in samples],
        "colourWindow": _window(np.concatenate(samples[:3]), dtype) if len(samples) >= 3 else None,
    }


def _sample(channel: HeldArray) -> np.ndarray:
    """The finite values among some that are spread evenly."""
    step = ceil((prod(channel.shape) / _SAMPLED_PIXELS) ** (1 / len(channel.shape)))
    values = channel.read((slice(0, None, step),) * len(channel.shape)).astype(np.float64).ravel()
    return values[np.isfinite(values)]


def _window(values: np.ndarray, dtype: np.dtype) -> list[float]:
    """Eight-bit images keep their brightness, so that a dim one looks dim."""
    return [0, 255] if dtype == np.uint8 else [float(end) for end in grey_window(values.clip(-1e300, 1e300))]
