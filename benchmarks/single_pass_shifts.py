"""Accuracy of digit classifiers, and their AUROC against other images and plain shifts of the digits.

dubio train natpn-small --data $DUBIO_DATA/classification/mnist_train.npz -o out/natpn-small
python -m benchmarks.single_pass_shifts out/natpn-small

The small recipes were chosen by validation accuracy, and by AUROC against some of these KMNIST and notMNIST
images, Fashion-MNIST and the same shifts of the validation digits. So no kind of shift here is new to them.
"""

import os
import sys
from pathlib import Path

import pandas as pd
import torch

import dubio.nn
from dubio.nn.data.places import read_images
from dubio.nn.data.shifts import SHIFTS
from dubio.nn.training.bench import Bench, Probe

DATA = Path(os.environ.get("DUBIO_DATA", "../shared/data"), "classification")
SHIFTED_DIGITS = 2000


def noisy(level):
    return lambda images, random: (images + level * torch.randn(images.shape, generator=random)).clamp(0, 1)


#: On pixels in [0, 1].
PLAIN_SHIFTS = {
    "inverted": lambda images, _: 1 - images,
    "noise 0.2": noisy(0.2),
    "noise 0.5": noisy(0.5),
    "shuffled pixels": lambda x, random: x.flatten(1)[:, torch.randperm(784, generator=random)].view_as(x),
    "turned by 90°": lambda images, _: images.rot90(1, (2, 3)),
    "upside down": lambda images, _: images.flip(2),
    "blurred 5×5": lambda images, _: torch.nn.functional.avg_pool2d(images, 5, 1, 2),
    "contrast 0.3": lambda images, _: 0.3 * images,
    "rolled by 8": lambda images, _: images.roll(8, 3),
}


def measure(model):
    def on_pixels(shift):
        return lambda images, random: model.normalize(shift(images * model.deviation + model.mean, random))

    test, kmnist, notmnist = (
        read_images(DATA / f"{name}_test.npz") for name in ("mnist", "kmnist", "notmnist")
    )
    digits = test.sample(SHIFTED_DIGITS, 0)
    probes = [
        Probe("KMNIST", kmnist, False),
        Probe("notMNIST", notmnist, False),
        Probe("digits ×255", digits, True, SHIFTS["oodom"]),
        *(Probe(name, digits, True, on_pixels(shift)) for name, shift in PLAIN_SHIFTS.items()),
    ]
    return pd.DataFrame(Bench(test, probes).measure(model)).T


if __name__ == "__main__":
    for folder in sys.argv[1:]:
        print(
            folder,
            measure(dubio.nn.load(folder)).to_string(na_rep="", float_format="{:.4f}".format),
            sep="\n",
        )
