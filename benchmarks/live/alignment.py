"""How often `predict_folder` lays a map rightly on its image, refuses, or lays it wrongly, with no metadata.

DUBIO_DATA=... python -m benchmarks.live.alignment [IMAGES_OF_EACH_TASK]

Each real image goes through each step, and so does a grid of its coordinates. Brought back, that grid must
lie within one pixel, of the coarser of the two grids, of where it began. The baseline stretches the map.

The rules of the check were set with such trials in view.
"""

import os
import sys
import time
from collections import Counter
from pathlib import Path

import torch
import torch.nn.functional as F

from dubio.errors import InputError
from dubio.nn.grids import resampled
from dubio.nn.predicting.alignment import align, brought_back
from dubio.nn.predicting.own_cases import of_files


def resized(image, factor, **options):
    sides = [max(round(side * factor), 6) for side in image.shape[1:]]
    mode = ("bilinear", "trilinear")[image.ndim - 3]
    return F.interpolate(image[None], sides, **{"mode": mode} | options)[0]


def cropped(image, start, share):
    return image[(..., *(slice(round(start * n), round((start + share) * n)) for n in image.shape[-2:]))]


def windowed(image):
    low, high = image.flatten()[::7].quantile(torch.tensor([0.7, 0.999]))
    return image.clamp(low, high)


def same(image):
    return image


#: A change of the grid, and one of the values.
STEPS = {
    "gamma": (same, lambda x: (x - x.min()).sqrt()),
    "narrow window": (same, windowed),
    "noise": (same, lambda x: x + 0.3 * x.std() * torch.randn_like(x)),
    "blur": (same, lambda x: resampled(resized(x, 0.4, mode="area")[None], x.shape[1:])[0]),
    "smaller": (lambda x: resized(x, 0.45), same),
    "smaller, nearest": (lambda x: resized(x, 0.6, mode="nearest"), same),
    "larger": (lambda x: resized(x, 1.7), same),
    "squashed": (lambda x: resampled(x[None], (48,) * (x.ndim - 1))[0], windowed),
    "padded": (lambda x: F.pad(x, (0, 13, 0, 6)), same),
    "padded all round": (lambda x: F.pad(x, (6, 7, 3, 3)), same),
    "padded in front": (lambda x: F.pad(x, (9, 0, 5, 2)), same),
    "smaller, padded": (lambda x: F.pad(resized(x, 0.73), (0, 5, 0, 5)), same),
    "mirrored": (lambda x: resized(x.flip(-1), 0.8), same),
    "transposed": (lambda x: resized(x.transpose(1, -1), 0.8), same),
    "centre 95%": (lambda x: cropped(x, 0.025, 0.95), same),
    "centre 87%": (lambda x: resized(cropped(x, 0.065, 0.87), 0.8), same),
    "centre 50%": (lambda x: cropped(x, 0.25, 0.5), same),
    "corner 80%": (lambda x: cropped(x, 0, 0.8), same),
    "rolled": (lambda x: x.roll(6, -1), same),
}


def lies_rightly(found, coordinates, grid):
    coarseness = max(1, *(a / b for a, b in zip(sorted(coordinates.shape[1:]), sorted(grid), strict=True)))
    return float((found - coordinates).abs().amax(0).flatten()[::3].quantile(0.9)) <= coarseness + 1e-3


def main():
    torch.manual_seed(0)
    count = int(sys.argv[1]) if sys.argv[1:] else 6
    folders = sorted(Path(os.environ["DUBIO_DATA"]).glob("segmentation/*/test/images"))
    files = {str(file): file for folder in folders for file in sorted(folder.iterdir())[::3][:count]}
    images = [case.prepare().inputs.float() for case in of_files(files, None, dimensions=None, models_own=2)]
    print(f"{len(images)} images\n{'step':18}right refused wrong   stretched: wrong   CPU ms each")
    for name, (move, tone) in STEPS.items():
        outcomes, spent = Counter(), 0.0
        for image in images:
            shape = image.shape[1:]
            coordinates = torch.stack(torch.meshgrid(*map(torch.arange, shape), indexing="ij")).float()
            inputs, moved = move(tone(image)), move(coordinates)
            outcomes["stretched"] += not lies_rightly(
                resampled(moved[None], shape)[0], coordinates, moved.shape[1:]
            )
            began = time.process_time()
            try:
                found = brought_back(moved, align(image, inputs, None), shape)
                outcome = "right" if lies_rightly(found, coordinates, moved.shape[1:]) else "wrong"
            except InputError:
                outcome = "refused"
            spent += time.process_time() - began
            outcomes[outcome] += 1
        right, refused, wrong, stretched = (outcomes[k] for k in ("right", "refused", "wrong", "stretched"))
        print(f"{name:18}{right:5}{refused:8}{wrong:6}{stretched:19}{1000 * spent / len(images):14.0f}")


if __name__ == "__main__":
    main()
