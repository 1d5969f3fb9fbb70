import copy
import gc
import math
import warnings
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from dubio import InputError
from dubio.errors import DubioWarning

torch = pytest.importorskip("torch")
from safetensors.torch import save_model  # noqa: E402
from torch import nn  # noqa: E402

from dubio.nn import Augmented, CheckpointEnsemble, Ensemble, MCDropout, PlainSoftmax  # noqa: E402


def network(seed=0, dropout=None, classes=3):
    torch.manual_seed(seed)
    layers = [nn.Conv2d(1, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), dropout or nn.Dropout2d(0.3)]
    return nn.Sequential(*layers, nn.Conv2d(8, classes, 3, padding=1))


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, images):
        return self.function(images)


class Functional(nn.Module):
    def forward(self, features):
        return nn.functional.dropout(features, 0.3, training=self.training)


@pytest.fixture
def images():
    return 3 * torch.randn(3, 1, 10, 12, generator=torch.Generator().manual_seed(1))


WRAPPERS = {
    "softmax": PlainSoftmax,
    "dropout": MCDropout,
    "augmented": lambda model: Augmented(model, augmentations=("flip", "rotate", "contrast")),
    "ensemble": lambda model: Ensemble([model, network(1)]),
    "checkpoints": lambda model: CheckpointEnsemble(model, [network(i).state_dict() for i in (1, 2)]),
}


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
class TestEveryMethod:
    def test_leaves_the_model_and_the_random_state_as_they_were(self, wrap, images):
        model = network()
        model[0].eval()
        sampler = wrap(model)
        modes, state = [layer.training for layer in model.modules()], copy.deepcopy(model.state_dict())
        random = torch.get_rng_state()
        result = sampler(images)
        assert [layer.training for layer in model.modules()] == modes
        torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)
        assert torch.equal(torch.get_rng_state(), random)
        assert not result.probabilities.requires_grad

    def test_restores_the_mode_after_an_error(self, wrap):
        model = network()
        with pytest.raises(RuntimeError):
            wrap(model)(torch.zeros(1, 5, 4, 4))
        assert all(layer.training for layer in model.modules())

    def test_an_image_does_not_depend_on_its_batch(self, wrap, images):
        sampler = wrap(network())
        torch.testing.assert_close(sampler(images).probabilities[2:], sampler(images[2:]).probabilities)


def test_the_measures_match_scipy(images):
    members = [network(seed).eval() for seed in range(4)]
    samples = softmax(np.stack([member(images).detach().numpy() for member in members]), 2)
    result = Ensemble([member.train() for member in members])(images)
    total, expected = entropy(samples.mean(0), axis=1), entropy(samples, axis=2).mean(0)
    np.testing.assert_allclose(result.probabilities, samples.mean(0), atol=1e-6)
    np.testing.assert_allclose(result.predictive, total, atol=1e-6)
    np.testing.assert_allclose(result.aleatoric, expected, atol=1e-6)
    np.testing.assert_allclose(result.epistemic, (total - expected) / math.log(3), atol=1e-6)


def test_one_pass_has_no_epistemic_part_and_one_channel_is_the_foreground():
    result = PlainSoftmax(nn.Identity())(torch.tensor([[0.0], [math.log(3)], [200.0]]))
    np.testing.assert_allclose(result.probabilities, [[0.5, 0.5], [0.25, 0.75], [0, 1]], atol=1e-7)
    np.testing.assert_allclose(result.predictive, [math.log(2), entropy([1, 3]), 0], atol=1e-6)
    assert result.epistemic is None


def test_replacing_a_map_keeps_what_is_known_of_the_samples(images):
    result = MCDropout(network(), samples=3)(images)._replace(epistemic=None)
    assert (result.epistemic, result.samples, len(result.masks)) == (None, 3, 3)


def test_samples_are_not_kept(images):
    model, outputs, most = network(), [], []

    def watch(layer, inputs, output):
        outputs.append(weakref.ref(output))
        most.append(sum(output() is not None for output in outputs))

    model.register_forward_hook(watch)
    gc.collect()
    result = MCDropout(model, samples=40)(images)
    assert len(most) == result.samples == 40
    assert max(most) <= 3
    assert len(result.masks) == 8


@pytest.mark.parametrize(
    "dropout",
    [
        nn.Dropout(0.3, inplace=True),
        nn.AlphaDropout(0.3),
        Functional(),
        Calling(lambda features: torch.dropout(features, 0.3, False)),
    ],
)
def test_every_kind_of_dropout_is_switched_on(dropout, images):
    assert MCDropout(network(dropout=dropout).eval())(images).epistemic.mean() > 1e-3


def test_a_scripted_model_is_sampled_too(images):
    with warnings.catch_warnings(action="ignore"):  # TorchScript is deprecated, and still in use
        scripted = torch.jit.script(network().eval())
    assert MCDropout(scripted)(images).epistemic.mean() > 1e-3
    assert not any(layer.training for layer in scripted.modules())


def test_dropout_has_the_rate_and_scale_of_training():
    # The logit is 0 three times in ten, and otherwise 2 / 0.7.
    result = MCDropout(nn.Dropout(0.3), samples=50, kind="logits")(torch.full((1, 1, 400), 2.0))
    assert result.probabilities[0, 1].mean() == pytest.approx(
        0.15 + 0.7 / (1 + math.exp(-2 / 0.7)), abs=0.005
    )


def test_the_seed_chooses_the_masks(images):
    first, again, other = (MCDropout(network(), seed=seed)(images).predictive for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize("absent", [nn.Identity(), nn.Dropout(0.0)])
def test_a_model_without_dropout_is_refused_or_given_some(absent, images):
    model = network(dropout=absent)
    with pytest.raises(InputError, match="no dropout"):
        MCDropout(model)(images)
    assert MCDropout(model, layers=["2"], rate=0.3)(images).epistemic.mean() > 1e-3
    assert not model[2]._forward_hooks


def test_dropout_that_never_reaches_the_scores_is_refused(images):
    class WithAuxiliaryHead(nn.Module):
        def __init__(self):
            super().__init__()
            self.masks, self.auxiliary = network(dropout=nn.Identity()), nn.Dropout(0.5)

        def forward(self, images):
            return self.masks(images), self.auxiliary(images)

    model = WithAuxiliaryHead()
    for layers in ([], ["auxiliary"]):
        with pytest.raises(InputError, match=r"no dropout that reaches.*layers="):
            MCDropout(model, output=0, layers=layers)(images)
    with pytest.raises(InputError, match="no dropout that reaches"):
        MCDropout(model, output=0)(torch.cat([images, torch.nan * images]))
    followed = MCDropout(model, output=0, layers=["masks.2"], rate=0.3)(images)
    assert followed.epistemic.mean() > 1e-3


@pytest.mark.parametrize("value", [0, torch.nan])
def test_an_image_that_dropout_cannot_change_is_not_refused(value):
    result = MCDropout(nn.Dropout(0.5))(torch.full((1, 2, 4, 4), float(value)))
    assert not (result.epistemic > 1e-6).any()


@pytest.mark.parametrize(("shape", "passes"), [((5, 7), 16), ((3, 5, 7), 32)])
def test_augmentations_are_undone(shape, passes):
    logits = torch.randn(2, 3, *shape, generator=torch.Generator().manual_seed(0))
    roll = (lambda values: values.roll(2, -1), lambda values: values.roll(-2, -1))
    result = Augmented(nn.Identity(), augmentations=("flip", "rotate", roll))(logits)
    torch.testing.assert_close(result.probabilities, logits.softmax(1))
    assert result.samples == passes
    assert result.epistemic.max() < 1e-5


def test_mirroring_averages_two_passes(images):
    model = network().eval()
    expected = (model(images).softmax(1) + model(images.flip(-1)).flip(-1).softmax(1)) / 2
    torch.testing.assert_close(Augmented(model, augmentations="mirror")(images).probabilities, expected)


def test_a_classifier_keeps_its_class_order(images):
    model = Calling(lambda images: torch.stack([images.mean((1, 2, 3)), images.std((1, 2, 3))], 1))
    torch.testing.assert_close(Augmented(model)(images).probabilities, model(images).softmax(1))


def test_checkpoints_equal_an_ensemble_of_the_same_states(images, tmp_path):
    members = [network(seed) for seed in (1, 2)]
    members[1](images)  # moves its batch-norm statistics
    save_model(members[1], tmp_path / "late.safetensors")
    sampler = CheckpointEnsemble(network(), [members[0].state_dict(), tmp_path / "late.safetensors"])
    torch.testing.assert_close(sampler(images).epistemic, Ensemble(members)(images).epistemic)


@pytest.mark.parametrize(
    ("pack", "output"),
    [
        (lambda logits: {"aux": -logits, "out": logits}, None),
        (lambda logits: {"seg": logits}, None),
        (lambda logits: SimpleNamespace(logits=logits), None),
        (lambda logits: {"depth": -logits, "seg": logits}, "seg"),
        (lambda logits: (-logits, logits), 1),
        (lambda logits: [[logits]], lambda returned: returned[0][0]),
    ],
)
def test_class_scores_are_found_in_what_a_model_returns(pack, output, images):
    logits = torch.cat([images, -images], 1)
    torch.testing.assert_close(
        PlainSoftmax(Calling(pack), output=output)(logits).probabilities, logits.softmax(1)
    )


@pytest.mark.parametrize("classes", [1, 3])
def test_probabilities_never_get_a_second_softmax(classes, images):
    plain = network(classes=classes)
    model = nn.Sequential(plain, nn.Softmax(1) if classes > 1 else nn.Sigmoid())
    with pytest.raises(InputError, match="look like probabilities"):
        PlainSoftmax(model)(images)
    result = PlainSoftmax(model, kind="probabilities")(images)
    torch.testing.assert_close(result.probabilities, PlainSoftmax(plain)(images).probabilities)
    with pytest.raises(InputError, match="not probabilities"):
        PlainSoftmax(plain, kind="probabilities")(images)


@pytest.mark.parametrize("shape", [(1, 1), (32, 1)])
def test_what_may_be_sigmoids_is_not_taken_as_logits_in_silence(shape):
    logits = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    with pytest.warns(DubioWarning, match="may be probabilities"):
        guessed = PlainSoftmax(nn.Sigmoid())(logits)
    assert torch.equal(guessed.predictive, PlainSoftmax(nn.Sigmoid(), kind="logits")(logits).predictive)


def test_a_function_supplies_a_missing_class_axis(images):
    result = PlainSoftmax(Calling(lambda x: x[:, 0]), output=lambda y: y[:, None])(images)
    torch.testing.assert_close(result.probabilities[:, 1], images[:, 0].sigmoid())


def test_half_precision_is_accumulated_in_single(images):
    with torch.autocast("cpu", torch.bfloat16):
        result = MCDropout(network(), samples=3)(images)
    torch.testing.assert_close(result.probabilities.sum(1), torch.ones(3, 10, 12))


def test_a_segmentation_models_pytorch_model():
    with warnings.catch_warnings(action="ignore"):
        smp = pytest.importorskip("segmentation_models_pytorch")
    torch.manual_seed(0)
    model = smp.FPN("resnet18", encoder_weights=None, in_channels=1, classes=3)
    result = MCDropout(model, samples=3)(torch.randn(1, 1, 32, 64))
    assert result.epistemic.shape == (1, 32, 64)
    assert result.epistemic.mean() > 1e-3
    assert model.encoder.bn1.num_batches_tracked == 0


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda m, x: PlainSoftmax(Calling(lambda x: {"a": x, "b": x}))(x), "keys 'a', 'b'.*output="),
        (lambda m, x: PlainSoftmax(Calling(lambda x: (x, x)))(x), "tuple of 2"),
        (lambda m, x: PlainSoftmax(m, output=0)(x), "output=0 is not in"),
        (lambda m, x: PlainSoftmax(Calling(lambda x: x.argmax(1)))(x), "int64 tensor"),
        (lambda m, x: PlainSoftmax(Calling(lambda x: x[:, 0]))(x), "give it a class axis"),
        (lambda m, x: MCDropout(Calling(lambda x: m(x).movedim(1, -1)))(x), "classes come last"),
        (lambda m, x: PlainSoftmax(m[0])(x[0]), "also for one image"),
        (lambda m, x: PlainSoftmax(nn.Softmax(1))(x[0, :, 0, :3]), "look like probabilities"),
        (lambda m, x: PlainSoftmax(m)(x.numpy()), "a tensor"),
        (lambda m, x: PlainSoftmax(m.state_dict()), "must be a torch.nn.Module"),
        (lambda m, x: MCDropout(m, samples=1), "at least 2"),
        (lambda m, x: MCDropout(m, layers=["decoder"]), "no layer named 'decoder'"),
        (lambda m, x: Augmented(m, augmentations=["flips"]), "Did you mean 'flip'"),
        (lambda m, x: Ensemble(m), "at least two"),
        (lambda m, x: Ensemble([m, m]), "at least two"),
        (lambda m, x: Ensemble([m, network(classes=4)])(x), "same classes"),
        (lambda m, x: CheckpointEnsemble(m, [m.state_dict(), m.state_dict()]), "does not copy"),
        (lambda m, x: CheckpointEnsemble(m, ["a.pt", "b.pt"]), "a.pt: is not a .safetensors"),
        (lambda m, x: CheckpointEnsemble(m, [m.state_dict(), {}])(x), "Checkpoint 2 is not a state"),
    ],
)
def test_refusals_name_the_remedy(use, message, images):
    with pytest.raises(InputError, match=message):
        use(network(), images)
