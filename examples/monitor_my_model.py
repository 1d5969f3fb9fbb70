"""Review a model of your own, then monitor it in its loop. Run: python examples/monitor_my_model.py"""

from pathlib import Path

import numpy as np
import pandas as pd
import torch
from cells import cells, trained_model

import dubio
from dubio.nn import Augmented, predict_folder, score_batch

# Yours go here. This model returns a dict, so `output` says where its logits are.
model = trained_model()
predict = Augmented(model, augmentations=["flip"], output="masks")

# Ordinary images that the model was not trained on, and new ones, of which the last two are noisy.
ordinary, _ = cells(60, seed=1)
new, _ = cells(6, seed=2)
new[-2:] += torch.randn(new[-2:].shape)
names = ["a", "b", "c", "d", "noisy_1", "noisy_2"]
home = Path("my-model")
for folder, images, cases in (("ordinary", ordinary, range(100, 160)), ("new", new, names)):
    (home / folder).mkdir(parents=True, exist_ok=True)
    for case, image in zip(cases, images, strict=True):
        np.save(home / folder / f"{case}.npy", image[0])

# From folders of images, or data loaders, to a report with pictures.
reference = predict_folder(predict, home / "ordinary", home / "predicted_ordinary")
predicted = predict_folder(predict, home / "new", home / "predicted_new")
dubio.review(predicted, reference=reference, output=home / "review")
print(f"The report is in {home / 'review'}.")

# Or with no files, inside an inference loop.
monitor = dubio.Monitor.fit(pd.concat(score_batch(predict(batch)) for batch in ordinary.split(20)))
checked = monitor.check(score_batch(predict(new), cases=names))
print(checked[["case", "p_value", "flagged", "reason"]].to_string(index=False))
