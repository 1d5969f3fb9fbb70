"""A model in onnxruntime, held against the same model in torch."""

import warnings

import onnxruntime
import torch


def exported(model, example, path, **options):
    """A function like the model, which gives a dict of tensors. The batch may have any size."""
    names = [name for name, values in model(example)._asdict().items() if values is not None]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporters warn of their own deprecations, and of shape checks
        torch.onnx.export(
            model,
            (example,),
            path,
            input_names=["inputs"],
            output_names=names,
            dynamic_axes={"inputs": {0: "batch"}},
            verbose=False,
            **options,
        )
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings)

    def run(inputs):
        results = session.run(names, {"inputs": inputs.numpy()})
        return dict(zip(names, map(torch.from_numpy, results), strict=True))

    return run


@torch.no_grad()
def largest_gap(model, run, inputs):
    """Of all outputs: absolute, or relative where a value is above 1. NaN if either side has one."""
    expected, gaps = model(inputs)._asdict(), []
    for name, values in run(inputs).items():
        assert values.shape == expected[name].shape
        gaps.append(((values - expected[name]).abs() / expected[name].abs().clamp_min(1)).max())
    return float(torch.stack(gaps).max())
