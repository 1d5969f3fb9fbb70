"""Plants one confident fault in a prediction."""

import numpy as np
from scipy import ndimage

FAULTS = ("missing", "split", "swapped", "leaking", "island", "bulging")
#: What each adds, as a share of the structure's size. A leak takes its Dice below 0.7, and a bulge does not.
_ADDED = {"leaking": 1.0, "bulging": 0.6, "island": 0.05}
#: The gap that splits a structure, as a share of its length.
_GAP = 0.1


def planted(
    mask: np.ndarray,
    fault: str,
    labels: tuple[int, ...],
    spacing: tuple[float, ...],
    rng: np.random.Generator,
) -> np.ndarray:
    """A copy of the mask with the fault in the first of `labels`. A swap exchanges it with the second."""
    faulty, own = mask.copy(), mask == labels[0]
    places = np.moveaxis(np.indices(mask.shape, np.float32), 0, -1) * np.float32(spacing)
    if fault == "swapped":
        faulty[own], faulty[mask == labels[1]] = labels[1], labels[0]
    elif fault in ("missing", "split"):
        faulty[own if fault == "missing" else _gap(own, rng)] = 0
    elif fault == "island":
        faulty[_island(own, mask == 0, places, rng)] = labels[0]
    else:
        faulty[_bulge(own, _ADDED[fault], places, rng)] = labels[0]
    return faulty


def sure_of(probabilities: np.ndarray, faulty: np.ndarray, fault: str, labels: tuple[int, ...]) -> np.ndarray:
    """The probabilities (classes, *grid) of a model that predicts the faulty mask, and is sure of it."""
    changed = probabilities.copy()
    if fault == "swapped":
        changed[list(labels)] = probabilities[list(labels[::-1])]
    elif fault == "missing":
        changed[0] += 0.9999 * probabilities[labels[0]]
        changed[labels[0]] *= 0.0001
    else:  # with a thin rim of doubt, as along any outline
        pixels = np.float32(faulty != probabilities.argmax(axis=0))
        weight = ndimage.gaussian_filter(pixels, (0, 0.45, 0.45)[-pixels.ndim :])
        changed *= 1 - weight
        changed[0 if fault == "split" else labels[0]] += weight
    return changed


def _gap(own: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A layer across the axis along which the structure has most pixels, somewhere in its middle third."""
    inside = np.argwhere(own)
    axis = int(np.ptp(inside, axis=0).argmax())
    along = np.indices(own.shape)[axis] - int(np.quantile(inside[:, axis], rng.uniform(1 / 3, 2 / 3)))
    return own & (along >= 0) & (along < max(1, round(_GAP * np.ptp(inside[:, axis]))))


def _bulge(own: np.ndarray, share: float, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """It grows from the structure's far end in some direction, over whatever lies there."""
    end = places[own][(places[own] @ rng.normal(size=own.ndim)).argmax()]
    return _nearest(places, end, ~own, share * own.sum())


def _island(own: np.ndarray, empty: np.ndarray, places: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A blob in the background, at least the structure's own mean radius away from it."""
    radius = np.sqrt(places[own].var(axis=0).sum())
    away = ndimage.distance_transform_edt(~own, sampling=places[(1,) * own.ndim])
    free = empty & (away >= min(radius, away.max() / 2))
    return _nearest(places, rng.choice(places[free]), free, max(4, _ADDED["island"] * own.sum()))


def _nearest(places: np.ndarray, centre: np.ndarray, allowed: np.ndarray, count: float) -> np.ndarray:
    distance = np.where(allowed, ((places - centre) ** 2).sum(axis=-1), np.inf)
    last = int(min(count, allowed.sum() / 2))
    return distance <= np.partition(distance.ravel(), last)[last]
