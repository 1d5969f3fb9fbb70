"""Stands in for your images and your model in the other examples."""

import torch
from torch import nn


def cells(count, seed):
    """Noisy images (count, 1, 48, 48) of bright blobs, and their masks."""
    generator = torch.Generator().manual_seed(seed)
    field = nn.functional.interpolate(torch.randn(count, 1, 8, 8, generator=generator), 48, mode="bicubic")
    masks = field > 0.5
    return 2.0 * masks - 0.5 + 0.3 * torch.randn(field.shape, generator=generator), masks[:, 0].long()


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 8, 3, padding=1))
        self.classifier = nn.Conv2d(8, 2, 1)

    def forward(self, images):
        features = self.body(images)
        return {"masks": self.classifier(features), "features": features}


def trained_model():
    torch.manual_seed(0)
    model, (images, masks) = Model(), cells(32, seed=0)
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for batch in torch.randint(len(images), (60, 4)):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch])["masks"], masks[batch]).backward()
        optimizer.step()
    return model
