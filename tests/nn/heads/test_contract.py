"""What every head promises."""

import copy
import io
import math

import pytest
import safetensors.torch
import torch

import dubio
from dubio.nn import DDU, DUE, SNGP, NatPN, Prediction, Softmax
from dubio.nn.heads import base
from dubio.nn.optimization.lone_head import fit_head

MAKERS = {
    "natpn-nsf": lambda d=4: NatPN(d, 3, flow_layers=1, flow_width=16),
    "natpn-radial": lambda d=4: NatPN(d, 3, flow="radial", flow_layers=4),
    "due": lambda d=4: DUE(d, 3),
    "ddu": lambda d=4: DDU(d, 3),
    "sngp": lambda d=4: SNGP(d, 3, random_features=128),
    "softmax": lambda d=4: Softmax(d, 3),
}


def blobs(count, seed=0):
    targets = torch.arange(count) % 3
    noise = torch.randn(count, 4, generator=torch.Generator().manual_seed(seed))
    return 2 * torch.eye(4)[targets] + 0.2 * noise, targets


@pytest.fixture(scope="module", params=MAKERS)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def trained(name):
    torch.manual_seed(0)
    head = MAKERS[name]()
    fit_head(head, *blobs(192), epochs=12, batch=48, rate=0.04)
    return head


@pytest.fixture
def head(trained):
    return copy.deepcopy(trained)


def test_it_learns_to_classify(head):
    features, targets = blobs(60, seed=1)
    result = head(features)
    assert isinstance(result, Prediction)
    assert (result.probabilities.argmax(1) == targets).all()
    torch.testing.assert_close(
        result.predictive, torch.distributions.Categorical(result.probabilities).entropy()
    )
    assert result.aleatoric is None or (result.aleatoric <= result.predictive + 1e-5).all()


def test_far_features_are_more_uncertain(head, name):
    near, far = head(blobs(60, seed=1)[0]), head(blobs(60, seed=2)[0] + torch.tensor([0, 0, 0, 6]))
    if name == "softmax":
        assert far.epistemic is None and far.aleatoric is None
    else:
        kind = "predictive" if name == "due" else "epistemic"
        assert (
            dubio.auroc(torch.cat([getattr(near, kind), getattr(far, kind)]).detach(), [0] * 60 + [1] * 60)
            > 0.95
        )


@pytest.mark.parametrize("spatial", [(5,), (3, 2), (2, 3, 2)])
def test_each_position_is_treated_as_an_image_is(head, spatial):
    features = torch.randn(2, 4, *spatial, generator=torch.Generator().manual_seed(0))
    place = tuple(side - 1 for side in spatial)
    for whole, alone in zip(head(features), head(features[(..., *place)]), strict=True):
        torch.testing.assert_close(
            None if whole is None else whole[(..., *place)], alone, atol=1e-4, rtol=1e-4
        )


def test_a_large_map_goes_in_chunks(head, monkeypatch):
    features, sizes, predict = blobs(50)[0].T.reshape(1, 4, 5, 10), [], head._predict
    expected = head(features)
    monkeypatch.setattr(base, "CHUNK", 16)
    monkeypatch.setattr(head, "_predict", lambda rows: sizes.append(len(rows)) or predict(rows))
    torch.testing.assert_close(head(features), expected, atol=1e-4, rtol=1e-4)
    assert sizes == [16, 16, 16, 2]


def test_negative_targets_are_left_out(head):
    features, targets = blobs(12)
    torch.manual_seed(0)
    expected = head.loss(features[:6], targets[:6])
    torch.manual_seed(0)
    masked = torch.where(torch.arange(12) < 6, targets, -1).view(1, 3, 4)
    torch.testing.assert_close(head.loss(features.T.reshape(1, 4, 3, 4), masked), expected)
    nothing = head.loss(features, torch.full((12,), -1))
    nothing.backward()
    assert nothing == 0


def test_it_is_repeatable_and_takes_an_empty_batch(head):
    features = blobs(9)[0]
    torch.testing.assert_close(head(features), head(features), atol=0, rtol=0)
    assert head(features[:0]).probabilities.shape == (0, 3)


def test_its_state_dict_is_all_of_it(head, name):
    fresh = MAKERS[name]().eval()
    fresh(blobs(3)[0])  # anything cached now must not survive the load
    fresh.load_state_dict(safetensors.torch.load(safetensors.torch.save(head.state_dict())))
    torch.testing.assert_close(fresh(blobs(9)[0]), head(blobs(9)[0]))


def test_it_can_be_copied_after_a_training_step(head):
    features, targets = blobs(9)
    head.train().loss(features, targets).backward()
    torch.optim.SGD(head.parameters(), 1e-3).step()
    torch.testing.assert_close(copy.deepcopy(head).eval()(features), head.eval()(features))


def test_it_keeps_out_of_half_precision(head):
    features, targets = blobs(9)
    features = features.bfloat16()
    expected = head(features.float())
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(head(features), expected)
        loss = head.loss(features, targets)
    assert loss.dtype == torch.float32 and loss.isfinite()
    torch.testing.assert_close(head.half()(features), expected)


def test_it_exports_for_any_batch_size(head):
    batch = torch.export.Dim("batch", min=2, max=100_000)
    program = torch.export.export(head, (blobs(5)[0],), dynamic_shapes=({0: batch},))
    assert "aten.digamma" not in str(program.graph)  # which ONNX lacks
    torch.testing.assert_close(program.module()(blobs(7, seed=1)[0]), head(blobs(7, seed=1)[0]))


def test_an_export_can_be_saved():
    head, stored = Softmax(4, 3).eval(), io.BytesIO()
    torch.export.save(torch.export.export(head, (blobs(5)[0],)), stored)
    assert stored.getvalue().count(b"dubio.nn.Prediction")


@pytest.mark.parametrize("scale", [255, 1e8])
def test_one_input_far_out_of_range(head, scale):
    features = torch.full((1, 4), float(scale), requires_grad=True)
    result = head(features)
    assert all(values is None or values.isfinite().all() for values in result)
    assert math.isclose(result.probabilities.sum().item(), 1, abs_tol=1e-5)
    head.train().loss(features, torch.tensor([1])).backward()
    assert features.grad.isfinite().all()


def test_one_latent_dimension(name):
    head, features = MAKERS[name](1), torch.linspace(-1, 1, 9)[:, None]
    fit_head(head, features, torch.arange(9) // 3, epochs=1)
    assert head(features).predictive.isfinite().all()


@pytest.mark.parametrize(
    ("features", "targets", "message"),
    [
        (torch.zeros(2, 5), torch.zeros(2).long(), r"shape \(N, 4, \*spatial\), not \(2, 5\)"),
        (torch.zeros(2, 4, 3), torch.zeros(3, 2).long(), r"integer targets of shape \(2, 3\)"),
        (torch.zeros(2, 4), torch.zeros(2), "integer targets"),
        (torch.zeros(2, 4), torch.tensor([0, 3]), "classes 0 to 2"),
    ],
)
def test_wrong_inputs_are_refused(features, targets, message):
    with pytest.raises(dubio.InputError, match=message):
        Softmax(4, 3).loss(features, targets)
