"""Draws synthetic fluorescence micrographs of nuclei and one calibration bead, with their true masks."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SIDE = 128
FAULTS = ("blurred", "dim", "debris")
NUCLEI, BEAD = 1, 2
NAMES = {0: "background", NUCLEI: "nucleus", BEAD: "calibration bead"}

_PIXELS = np.mgrid[:SIDE, :SIDE]


@dataclass(frozen=True)
class Micrograph:
    image: np.ndarray  # uint8
    truth: np.ndarray  # uint8: the labels in NAMES


def draw(random: np.random.Generator, fault: str | None = None) -> Micrograph:
    """One field of view, in good order or with one of `FAULTS` at a random strength."""
    from_bead = _bead(random)
    light, nuclei = _nuclei(random, taken=from_bead < 1.5)
    light[from_bead < 1] = random.uniform(1.3, 1.5)
    truth = np.where(from_bead < 1, BEAD, NUCLEI * nuclei)
    strength = random.uniform(0.4, 1)
    if fault == "debris":
        light += _debris(random, round(45 * strength))
    if fault == "dim":
        light *= 0.6 - 0.4 * strength
    light = ndimage.gaussian_filter(light, 4.5 * strength if fault == "blurred" else random.uniform(0.7, 1.1))
    light += 0.07 + np.tensordot(random.normal(0, 0.03, 2), _PIXELS / SIDE - 0.5, 1)  # uneven background
    counts = random.poisson(150 * light.clip(0)) / 150 + random.normal(0, 0.012, light.shape)
    return Micrograph(np.round(255 * counts.clip(0, 1)).astype(np.uint8), truth.astype(np.uint8))


def _bead(random: np.random.Generator) -> np.ndarray:
    """Each pixel's distance from the bead's centre, in radii. It lies at about the same place every time."""
    centre = random.normal((0.3 * SIDE, 0.7 * SIDE), 3)
    return np.hypot(*(_PIXELS - centre[:, None, None])) / random.uniform(9, 11)


def _nuclei(random: np.random.Generator, taken: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    light, truth = np.zeros((SIDE, SIDE)), np.zeros((SIDE, SIDE), bool)
    wobble, chromatin = 0.07 * _texture(random, 4), 1 + 0.17 * _texture(random, 1.3)
    for _ in range(random.integers(14, 28)):
        radius, stretch = random.uniform(5.5, 9), random.uniform(1, 1.25)
        distance = _ellipse(random, radius * stretch, radius / stretch) + wobble
        if not (truth | taken)[distance < 1.15].any():
            inside = distance < 1
            truth |= inside
            light[inside] = random.uniform(0.32, 0.75) * (chromatin * (1 - 0.3 * distance**2))[inside]
    return light, truth


def _debris(random: np.random.Generator, pieces: int) -> np.ndarray:
    """Specks and a few fibres."""
    light = np.zeros((SIDE, SIDE))
    for _ in range(pieces):
        fibre = random.random() < 0.15
        length = random.uniform(12, 35) if fibre else random.uniform(1.5, 4)
        light[_ellipse(random, length, random.uniform(1, 2.5)) < 1] += random.uniform(0.15, 0.6)
    return light


def _ellipse(random: np.random.Generator, length: float, width: float) -> np.ndarray:
    """Each pixel's distance from a random centre, which is 1 on an ellipse at a random angle."""
    down, across = np.arange(SIDE) - random.uniform(0, SIDE, (2, 1))
    angle = random.uniform(0, np.pi)
    along = np.add.outer(down * np.sin(angle), across * np.cos(angle)) / length
    aside = np.add.outer(down * np.cos(angle), -across * np.sin(angle)) / width
    return np.sqrt(along**2 + aside**2)


def _texture(random: np.random.Generator, scale: float) -> np.ndarray:
    """Smooth noise with mean 0 and standard deviation 1."""
    noise = ndimage.gaussian_filter(random.normal(size=(SIDE, SIDE)), scale)
    return (noise - noise.mean()) / noise.std()
