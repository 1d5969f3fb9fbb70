"""Words for the feature of shape, image or embedding in which a case stands out most."""

from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

import numpy as np

from dubio.table.class_names import called
from dubio.table.evidence import Feature, feature_of

#: For each feature, what a rise means and what a fall means. {much} takes "much " or nothing.
_PHRASES = {
    "classes": ("the mask has more classes", "the mask has fewer classes"),
    "size": ("{it} is {much}larger", "{it} is {much}smaller"),
    "share": (
        "{it} is {much}larger beside the other classes",
        "{it} is {much}smaller beside the other classes",
    ),
    "thickness": ("{it} is {much}thicker", "{it} is {much}thinner"),
    "compactness": ("{it} is {much}more compact", "{it} is {much}more ragged or drawn out"),
    "pieces": ("{it} is {much}more broken into pieces", "{it} is in fewer pieces"),
    "place_z": ("{it} lies in {much}later slices", "{it} lies in {much}earlier slices"),
    "place_y": ("{it} lies {much}lower in the image", "{it} lies {much}higher in the image"),
    "place_x": ("{it} lies {much}further right in the image", "{it} lies {much}further left in the image"),
    "offset": ("{it} lies elsewhere among the other classes",) * 2,
    "brightness": ("the image is {much}brighter", "the image is {much}darker"),
    "contrast": ("the image has {much}more contrast", "the image has {much}less contrast"),
    "level": ("the image is {much}brighter for its contrast", "the image is {much}darker for its contrast"),
    "percentile": ("the image's greys are spread differently",) * 2,
    "tilt_y": (
        "the image is {much}brighter towards the bottom",
        "the image is {much}brighter towards the top",
    ),
    "tilt_x": (
        "the image is {much}brighter towards the right",
        "the image is {much}brighter towards the left",
    ),
    "rim": ("the image is {much}brighter at its rim", "the image is {much}darker at its rim"),
    "colour": ("the image is {much}more colourful", "the image is {much}less colourful"),
    "balance": ("the image's colours or channels are balanced differently",) * 2,
    "range": ("the image's colours or channels are balanced differently",) * 2,
    "noisy": ("the image is {much}noisier", "the image is {much}blurrier"),
    "sharp": ("the image is {much}sharper", "the image is {much}blurrier or less noisy"),
    "detail": ("the image has {much}more small detail", "the image has {much}less small detail"),
    "evenness": ("{much}less of the image is flat", "{much}more of the image is flat or blurred"),
    "peaks": (
        "the image has more sharp spots or edges",
        "the image has fewer sharp spots or edges",
    ),
    "noise": ("the image is {much}grainier", "the image is {much}less grainy"),
    "direction": ("the image has more upright streaks", "the image has more level streaks"),
    "inside": ("the image is {much}brighter inside {it}", "the image is {much}darker inside {it}"),
    "variation": ("the image varies {much}more inside {it}", "the image varies {much}less inside {it}"),
    "grain": ("the image is {much}rougher inside {it}", "the image is {much}smoother inside {it}"),
    "edge": (
        "the outline of {it} lies on {much}stronger edges",
        "the outline of {it} follows edges {much}less",
    ),
    "step": (
        "more of the outline of {it} is bright on the inside",
        "more of the outline of {it} is dark on the inside",
    ),
}
#: These are the easiest to act on, so they are named if they stand out half as much as any other.
_PLAIN = ("size", "pieces", "brightness", "contrast", "colour", "detail_0", "edge")
_VAGUE = {
    "shape": "the mask's shape is unusual as a whole for {against}",
    "tone": "the image's tones are unusual as a whole for {against}",
    "texture": "the image's texture is unusual as a whole for {against}",
    "fit": "the mask fits the image in a way that is unusual for {against}",
    "embedding": "the encoder sees other content in the image than in {against}",
}
_FINEST = "image.detail_0"
#: In spreads of the reference.
_UNUSUAL, _MUCH = 2.0, 5.0


def milder(words: str) -> str:
    """A clause for a case that is not unusual as a whole, which it must not contradict."""
    return words.replace(" unusual as a whole for ", " a little unusual for ")


def clause(
    aspect: str,
    scores: Sequence[str],
    z: np.ndarray,
    against: str,
    names: Mapping[str, str | int],
    beyond: Collection[str] = (),
) -> str:
    """From one case's standardised features. `names` are its classes', by their keys.

    `beyond` has the keys of the classes that lie beyond the edge of its scan.
    """
    place = int(_leading(scores, z))
    feature, rise = _features(tuple(scores))[0][place], z[place] > 0
    if aspect == "embedding" or abs(z[place]) < _UNUSUAL:
        return _VAGUE[aspect].format(against=against)
    it = called(feature.structure, names).name
    if feature.name == "present" and feature.structure in beyond:
        return f"the scan ends before {it}, which is rare in {against}"
    if feature.name == "present":
        return f"{it} is {'present, which is' if rise else 'absent, which is'} rare in {against}"
    name = feature.name
    if name == "detail_0":  # noise is everywhere, and sharpness only at edges
        evenness = dict(zip(scores, z, strict=True)).get("image.evenness_0", 0)
        name = "noisy" if evenness > -1 else "sharp"
    return f"{feature_phrase(name, it, rise=rise, much=abs(z[place]) >= _MUCH)} than in {against}"


def feature_phrase(name: str, it: str, *, rise: bool, much: bool = False) -> str:
    phrase = (_PHRASES.get(name) or _PHRASES[name.rpartition("_")[0]])[0 if rise else 1]
    return phrase.format(it=it, much="much " if much else "")


def is_noise_or_blur(scores: Sequence[str], z: np.ndarray) -> np.ndarray:
    """For each row of standardised features, whether its clause is on noise or blur."""
    return (np.array(scores)[_leading(scores, z)] == _FINEST) & (np.abs(z).max(axis=1) >= _UNUSUAL)


def _leading(scores: Sequence[str], z: np.ndarray) -> np.ndarray:
    """The place of the feature to word, along the last axis."""
    _, emphasis = _features(tuple(scores))
    # Much noise or blur moves every other measure of texture, some of them further.
    is_the_cause = (np.array(scores) == _FINEST) & (np.abs(z) >= _MUCH)
    return np.argmax(np.where(is_the_cause, np.inf, np.abs(z) * emphasis * (np.abs(z) >= _UNUSUAL)), axis=-1)


@lru_cache(maxsize=16)
def _features(scores: tuple[str, ...]) -> tuple[list[Feature], np.ndarray]:
    features = [feature for feature in map(feature_of, scores) if feature]
    emphasis = {"present": 4.0, "classes": 0.5} | dict.fromkeys(_PLAIN, 2.0)
    return features, np.array([emphasis.get(feature.name, 1.0) for feature in features])
