"""Exports every head and kind of encoder with both of torch's ONNX exporters, and runs them in onnxruntime.

python -m benchmarks.onnx_export [--torchscript | --dynamo] [NAME | MODEL_FOLDER ...]

It prints the largest gap to torch on familiar inputs, and on inputs 10 and 1,000 times as large.
"""

import contextlib
import io
import logging
import sys
import tempfile
from pathlib import Path

import torch

import dubio.nn
from dubio.nn.heads import HEADS
from dubio.nn.heads.kernels import KERNELS
from dubio.nn.optimization.lone_head import fit_head
from tests.nn.exported import exported, largest_gap
from tests.nn.small import recipe, stripes, write_stripes

LONE_HEADS = {
    "natpn-nsf": ("natpn", {"flow_layers": 2}),
    "natpn-radial": ("natpn", {"flow": "radial"}),
    "natpn-mixture": ("natpn", {"flow": "radial", "flow_base": "mixture"}),
    **{f"due-{kernel}": ("due", {"kernel": kernel}) for kernel in KERNELS},
    **{name: (name, {}) for name in ("ddu", "sngp", "softmax")},
}
BOUNDED = {"encoder.constraint": "bi-lipschitz"}
CLASSIFIERS = {
    "cnn+natpn": {"encoder.final_batch_norm": True},
    "mlp+due": {"encoder.name": "mlp", "head.name": "due"},
    "spectral-cnn+due": {**BOUNDED, "head.name": "due", "encoder.reconstruction": 0.1},
    "spectral-mlp+ddu": {**BOUNDED, "encoder.name": "mlp", "head.name": "ddu"},
    "spectral-resnet+sngp": {**BOUNDED, "encoder.name": "narrow-resnet18", "head.name": "sngp"},
    "wide-resnet+softmax": {"encoder.name": "wide-resnet-28-10", "head.name": "softmax"},
}


def model_and_inputs(name, folder):
    torch.manual_seed(0)
    if name in CLASSIFIERS:
        dubio.nn.train(recipe(CLASSIFIERS[name]), write_stripes(folder / "data.npz"), folder / name)
        return dubio.nn.load(folder / name), torch.from_numpy(stripes(64, seed=1)[0])[:, None] / 255
    if name not in LONE_HEADS:
        model = dubio.nn.load(name)
        return model, torch.rand(8, *model.shape)
    kind, options = LONE_HEADS[name]
    labels = torch.arange(320) % 5
    features = 2 * torch.eye(16)[labels] + 0.3 * torch.randn(320, 16)
    head = HEADS[kind](16, 5, **options)
    fit_head(head, features[64:], labels[64:], epochs=10, batch=64, rate=0.01)
    return head.eval(), features[:64]


def main():
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    exporters = [name for name in ("torchscript", "dynamo") if f"--{name}" in sys.argv]
    names = [name for name in sys.argv[1:] if not name.startswith("--")] or [*LONE_HEADS, *CLASSIFIERS]
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            model, inputs = model_and_inputs(name, Path(folder))
            for exporter in exporters or ("torchscript", "dynamo"):
                with contextlib.redirect_stdout(io.StringIO()):
                    run = exported(model, inputs[:3], f"{folder}/model.onnx", dynamo=exporter == "dynamo")
                batches = (inputs[:1], inputs, 10 * inputs, 1000 * inputs)
                alone, *gaps = (largest_gap(model, run, batch) for batch in batches)
                figures = "  ".join(f"{gap:.0e}" for gap in gaps)
                print(f"{name:22}{exporter:13}{figures}   one input: {alone:.0e}", flush=True)


if __name__ == "__main__":
    main()
