"""Folders of two discs in a noisy image, with a model's probabilities for them and their masks."""

import numpy as np
from scipy import ndimage, special

SIDE = 48
IMAGES = "{source}/../images"


def write_phantoms(folder, count, seed, *, noise=0.03, radius=8, doubt=1.0, side=SIDE, store=None):
    """Returns the folder of predictions. `store` changes each case's probabilities before they are saved."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:side, :side] * SIDE / side
    for number in range(count):
        centres = np.array([[16, 14], [32, 34]]) + rng.normal(0, 1.2, (2, 2))
        radii = np.array([radius, 0.6 * radius]) * rng.uniform(0.85, 1.15, 2)
        depth = [size - np.hypot(y - cy, x - cx) for (cy, cx), size in zip(centres, radii, strict=True)]
        truth = np.argmax([0 * y, *depth], axis=0)
        image = ndimage.gaussian_filter(0.3 + 0.2 * truth, 0.8) + rng.normal(0, noise, y.shape)
        logits = np.array([0 * y, *depth]) + rng.normal(0, 0.3, (3, side, side))
        logits[1:] = np.maximum(logits[1:], -3)
        probabilities = np.float32(special.softmax(3 * logits / (doubt * rng.uniform(0.8, 1.25)), axis=0))
        files = {
            "predictions": store(probabilities) if store else probabilities,
            "masks": np.uint8(probabilities.argmax(axis=0)),
            "images": np.float32(image),
            "truth": np.uint8(truth),
        }
        for part, array in files.items():
            (folder / part).mkdir(parents=True, exist_ok=True)
            np.save(folder / part / f"case_{seed}_{number:02}.npy", array)
    return folder / "predictions"
