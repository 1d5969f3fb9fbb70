"""Monitor a model of your own inside its inference loop. Run: python examples/monitor_my_model.py"""

import pandas as pd
import torch
from cells import cells, trained_model

import dubio
from dubio.nn import Augmented, score_batch

# Yours go here. This model returns a dict, so `output` says where its logits are.
model = trained_model()
predict = Augmented(model, augmentations=["flip"], output="masks")

# Fit the monitor on ordinary images that the model was not trained on.
reference, _ = cells(60, seed=1)
monitor = dubio.Monitor.fit(pd.concat(score_batch(predict(batch)) for batch in reference.split(20)))

# New images arrive, and the last two are noisy.
images, _ = cells(6, seed=2)
images[-2:] += torch.randn(images[-2:].shape)
names = ["a", "b", "c", "d", "noisy_1", "noisy_2"]

prediction = predict(images)
checked = monitor.check(score_batch(prediction, cases=names))
print(checked[["case", "p_value", "flagged", "reason"]].to_string(index=False))
