"""Outputs of classifiers that had no part in choosing the monitor's weights, for benchmarks.classifiers.

    DUBIO_DATA=... python -m benchmarks.classifier_outputs FOLDER

Each gets a folder with reference.npz, test.npz and ood.npz. It needs the torch extra and scikit-learn.
"""

import os
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.linear_model import LogisticRegression
from torch import nn

DATA = Path(os.environ["DUBIO_DATA"]) / "classification"
Splits = dict[str, dict[str, np.ndarray]]


def cifar(name: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """So many images at random, and their labels."""
    with zipfile.ZipFile(DATA / f"{name}.zip") as archive:
        strips = sorted(each for each in archive.namelist() if each.endswith(".jpg"))
        images = np.concatenate([np.array(Image.open(archive.open(each))) for each in strips])
        labels = pd.read_csv(archive.open("index.csv"))["label"].to_numpy()
    chosen = np.random.default_rng(0).permutation(len(labels))[:count]
    return images.reshape(-1, 32, 32, 3)[chosen], labels[chosen]


@torch.no_grad()
def in_batches(network: Callable[[torch.Tensor], torch.Tensor], inputs: torch.Tensor) -> np.ndarray:
    return torch.cat([network(batch) for batch in inputs.split(100)]).numpy()


def resnet50() -> Splits:
    """A logistic regression on microsoft/resnet-50 at 80 pixels: CIFAR-10, against CIFAR-100."""
    from transformers import AutoModel

    model = AutoModel.from_pretrained("microsoft/resnet-50").eval()
    mean, spread = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[:, :, None, None]

    def embed(batch: torch.Tensor) -> torch.Tensor:
        pixels = nn.functional.interpolate(batch.permute(0, 3, 1, 2) / 255, size=80, mode="bilinear")
        return model((pixels - mean) / spread).pooler_output.flatten(1)

    sets = [cifar("cifar10_train", 2500), cifar("cifar10_test", 1000), cifar("cifar100_test", 600)]
    known, test, other = (in_batches(embed, torch.from_numpy(images)) for images, _ in sets)
    head = LogisticRegression(C=0.1, max_iter=300).fit(known[:1500], sets[0][1][:1500])
    splits = {
        "reference": {"embeddings": known[1500:], "labels": sets[0][1][1500:]},
        "test": {"embeddings": test, "labels": sets[1][1]},
        "ood": {"embeddings": other},
    }
    return {
        name: each | {"logits": head.decision_function(each["embeddings"])} for name, each in splits.items()
    }


def small_network(name: str, classes: int, trained_on: int, epochs: int) -> Splits:
    """A small convolutional network on the first classes of a set, against its other classes."""
    stored = np.load(DATA / f"{name}.npz")
    order = np.random.default_rng(0).permutation(len(stored["labels"]))
    images, labels = (
        torch.from_numpy(stored["images"][order, None] / np.float32(255)),
        stored["labels"][order],
    )
    known, other = np.flatnonzero(labels < classes), np.flatnonzero(labels >= classes)
    torch.manual_seed(0)
    body = nn.Sequential(
        *(nn.Conv2d(1, 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 64), nn.ReLU()),
    )
    head = nn.Linear(64, classes)
    optimiser = torch.optim.Adam([*body.parameters(), *head.parameters()], 2e-3)
    for _ in range(epochs):
        for rows in torch.from_numpy(known)[torch.randperm(trained_on)].split(32):
            optimiser.zero_grad()
            nn.functional.cross_entropy(
                head(body(images[rows])), torch.from_numpy(labels)[rows].long()
            ).backward()
            optimiser.step()
    splits = {}
    reference, test = np.array_split(known[trained_on:][:4000], 2)
    for split, rows in {"reference": reference, "test": test, "ood": other[:1000]}.items():
        embeddings = in_batches(body, images[rows])
        splits[split] = {"embeddings": embeddings, "logits": in_batches(head, torch.from_numpy(embeddings))}
        splits[split] |= {} if split == "ood" else {"labels": labels[rows]}
    return splits


MODELS = {
    "kmnist-7-of-10": lambda: small_network("kmnist_test", 7, 600, 20),
    "mnist-6-of-10": lambda: small_network("mnist_test", 6, 1000, 8),
    "resnet50-80px": resnet50,
}

if __name__ == "__main__":
    for model_name, make in MODELS.items():
        folder = Path(sys.argv[1]) / model_name
        folder.mkdir(parents=True, exist_ok=True)
        for split_name, arrays in make().items():
            cases = [f"{split_name}_{row}" for row in range(len(arrays["logits"]))]
            np.savez(folder / f"{split_name}.npz", cases=cases, **arrays)
