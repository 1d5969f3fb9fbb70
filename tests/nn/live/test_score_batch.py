from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import dubio
from tests.accelerator import pretend_accelerator

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from dubio.nn import Ensemble, PlainSoftmax, score_batch  # noqa: E402


@pytest.fixture(params=[nullcontext, pretend_accelerator], ids=["cpu", "accelerator"])
def device(request):
    return request.param


@pytest.mark.parametrize(
    ("shape", "options"),
    [((24, 30), {}), ((24, 30), {"background": None, "ignore": 2}), ((4, 12, 14), {"spacing": (5, 1, 1)})],
)
def test_rows_equal_those_of_the_same_samples_in_files(device, shape, options, tmp_path):
    torch.manual_seed(0)
    members = [{2: nn.Conv2d, 3: nn.Conv3d}[len(shape)](1, 3, 3, padding=1) for _ in range(3)]
    images = torch.randn(3, 1, *shape) * torch.tensor([1, 3, 9]).view(3, 1, *[1] * len(shape))
    for name, image in zip("abc", images, strict=True):
        np.save(tmp_path / name, torch.stack([m(image).softmax(0) for m in members]).detach().numpy())
    expected = dubio.score(tmp_path, axes="SC" + "ZYX"[-len(shape) :], workers=1, **options)
    prediction = Ensemble(members)(images)
    with device() as copies:
        table = score_batch(prediction, cases=list("abc"), **options)
    assert max(copies or [0]) < 100
    shared = [name for name in expected if name != "source"]
    assert [name for name in table if not name.startswith("epistemic_")] == shared
    scores = [name for name in shared if table[name].dtype.kind == "f"]
    pd.testing.assert_frame_equal(table[scores], expected[scores], atol=2e-4)
    assert (
        table.drop(columns=scores)
        .filter(shared)
        .astype(str)
        .equals(expected[shared].drop(columns=scores).astype(str))
    )
    second = dubio.aggregate(prediction.epistemic[1], labels=prediction.probabilities[1].argmax(0), **options)
    assert {name: table[f"epistemic_{name}"][1] for name in second} == pytest.approx(second, abs=1e-5)


def test_one_broken_image_spoils_only_its_row(device):
    logits = torch.randn(3, 2, 8, 8, generator=torch.Generator().manual_seed(0))
    whole = score_batch(PlainSoftmax(nn.Identity())(logits))
    logits[1, 0, 2, 2] = torch.nan
    prediction = PlainSoftmax(nn.Identity())(logits)
    with device():
        table = score_batch(prediction)
    assert table.status.tolist() == ["ok", "invalid", "ok"]
    assert table.qfr.tolist() == pytest.approx([whole.qfr[0], np.nan, whole.qfr[2]], nan_ok=True)


def test_refusals():
    prediction = PlainSoftmax(nn.Identity())(torch.zeros(2, 2, 4, 4))
    with pytest.raises(dubio.InputError, match="Calibration"):
        score_batch(prediction._replace(epistemic=torch.full((2, 4, 4), 30.0)))
    with pytest.raises(dubio.InputError, match="list of 2 names"):
        score_batch(prediction, cases=["a"])
    with pytest.raises(dubio.InputError, match="PlainSoftmax"):
        score_batch(prediction.probabilities)
