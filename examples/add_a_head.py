"""Give a model of your own an epistemic map, in two ways. Run: python examples/add_a_head.py"""

import torch
from cells import cells, trained_model

from dubio.nn import DDU, Calibration, add_density

images, masks = cells(32, seed=0)
new, _ = cells(1, seed=2)
new[..., :24] += torch.randn(new[..., :24].shape)  # the left half is spoilt


def show(title, epistemic):
    spoilt, rest = epistemic[..., :20].mean(), epistemic[..., 28:].mean()
    print(f"{title}: {spoilt:.2f} on the spoilt half, {rest:.2f} on the rest")


# 1. The model is trained already: fit a density to one of its layers.
model = trained_model()
predict = add_density(model, images.split(8), layer="body.1", output="masks")
show("Fitted afterwards", predict(new).epistemic)

# 2. Train a head in your own loop. It takes features (N, D, *spatial) and targets (N, *spatial).
body, head = model.body, DDU(features=8, classes=2)  # NatPN, DUE and SNGP take the same calls
head.initialize(body(images), masks)
optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], 0.01)
for _ in range(40):
    batch = torch.randint(len(images), (2,))
    loss = head.loss(body(images[batch]), masks[batch])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

with torch.no_grad():
    head.finalize(body(images), masks)
    head.eval()
    # −log density is unbounded, and a map must lie in [0, 1].
    calibration = Calibration().fit(head(body(images)).epistemic)
    show("Trained with the model", calibration(head(body(new)).epistemic))
