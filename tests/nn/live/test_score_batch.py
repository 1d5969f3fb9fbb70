"""A live prediction and the same one in files give the same rows, and a monitor of either checks both."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import dubio
from dubio.sources.tools.dubio_predict import write_notes
from tests.accelerator import DEVICES, accelerator, copies_to_the_host, needs_float64, placed

torch = pytest.importorskip("torch")
from torch import nn  # noqa: E402

from dubio.nn import Ensemble, MCDropout, PlainSoftmax, add_density, score_batch  # noqa: E402

CONVOLUTIONS = {2: nn.Conv2d, 3: nn.Conv3d}
REFERENCE_CASES = 30
#: The last new images are this much brighter than any of the reference.
STRANGE_CASES, STRANGE_GAIN = 4, 20


@pytest.fixture(params=[None, DEVICES[0]], ids=["host", "accelerator"])
def device(request):
    return request.param


def network(dimensions, seed=0):
    torch.manual_seed(seed)
    convolution = CONVOLUTIONS[dimensions]
    return nn.Sequential(convolution(1, 4, 3, padding=1), nn.Dropout(0.3), convolution(4, 3, 1)).eval()


def noise(count, shape, seed=0):
    """Images whose contrast differs, so that their scores do."""
    generator = torch.Generator().manual_seed(seed)
    gains = 3 + 3 * torch.rand(count, 1, *[1] * len(shape), generator=generator)
    return gains * torch.randn(count, 1, *shape, generator=generator)


def names_of(images):
    return [f"case-{index:02}" for index in range(len(images))]


def save_each(folder, arrays):
    for name, array in zip(names_of(arrays), arrays, strict=True):
        np.save(folder / name, array.numpy())


# Each of these predicts the images and saves the prediction. It returns that, and the files' leading axes.


def plain(images, folder):
    prediction = PlainSoftmax(network(images.ndim - 2))(images)
    save_each(folder, prediction.probabilities)
    return prediction, "C"


def density(images, folder):
    familiar = noise(4, images.shape[2:], seed=9)
    prediction = add_density(network(images.ndim - 2), familiar, layer="0")(images)
    for name, probabilities, epistemic in zip(
        names_of(images), prediction.probabilities, prediction.epistemic, strict=True
    ):
        np.savez(folder / name, probabilities=probabilities.numpy(), epistemic=epistemic.numpy())
    write_notes(folder, folder / "images", 0, None, spacings={}, invalid={})
    return prediction, "C"


def ensemble(images, folder):
    members = [network(images.ndim - 2, seed) for seed in range(3)]
    return _sampled(Ensemble(members), members, images, folder)


def dropout(images, folder):
    model = network(images.ndim - 2)
    return _sampled(MCDropout(model, samples=10), [model], images, folder)


def _sampled(sampler, models, images, folder):
    samples = []
    for model in models:
        model.register_forward_hook(lambda _model, _images, logits: samples.append(logits.softmax(1)))
    prediction = sampler(images)
    save_each(folder, torch.stack(samples, 1))
    return prediction, "SC"


def live_and_from_files(method, images, folder, device=None, **options):
    folder.mkdir(exist_ok=True)
    prediction, leading = method(images, folder)
    from_files = dubio.score(folder, axes=leading + "ZYX"[5 - images.ndim :], workers=1, **options)
    return scored_on(device, prediction, cases=names_of(images), **options), from_files


def scored_on(device, prediction, **options):
    if device is None:
        return score_batch(prediction, **options)
    with accelerator(device):
        return score_batch(placed(prediction, device), **options)


def epistemic_columns(table):
    return [name for name in table if name.startswith("epistemic_")]


def assert_same_rows(live, from_files):
    """Equal in every column, its place and its type. A live prediction comes from no `source`."""
    assert_frame_equal(live, from_files.drop(columns="source"), rtol=1e-5, atol=2e-4)


EVERY_SETTING = pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((24, 30), {}),
        ((24, 30), {"background": None, "ignore": 2, "scores": ["avg", "qfr"]}),
        ((4, 12, 14), {"spacing": (5, 1, 1)}),
    ],
)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((1, 12, 14), {"spacing": (5, 1, 2)}),
        ((12, 1, 14), {"spacing": (5, 1, 2)}),
        ((12, 14), {"spacing": (5, 1, 2)}),
        ((12, 14), {"background": 1, "ignore": 2}),
        ((12, 14), {"evidence": "map"}),
        ((12, 14), {"evidence": ["map", "shape"], "scores": "avg"}),
    ],
)
def test_shape_is_measured_as_in_files(device, shape, options, tmp_path):
    live, from_files = live_and_from_files(plain, noise(3, shape), tmp_path, device, **options)
    assert ("shape.classes" in live) == (options.get("evidence") != "map")
    assert_same_rows(live, from_files)


@EVERY_SETTING
@pytest.mark.parametrize("method", [plain, density])
def test_one_pass_gives_the_table_of_its_files(method, device, shape, options, tmp_path):
    live, from_files = live_and_from_files(method, noise(3, shape), tmp_path, device, **options)
    assert bool(epistemic_columns(live)) == (method is density)
    assert_same_rows(live, from_files)


@EVERY_SETTING
@pytest.mark.parametrize("method", [ensemble, dropout])
def test_samples_give_the_table_of_their_files_and_mutual_information(
    method, device, shape, options, tmp_path
):
    live, from_files = live_and_from_files(method, noise(3, shape), tmp_path, device, **options)
    rows = []
    for name in live["case"]:
        samples = np.load(tmp_path / f"{name}.npy")
        axes = "SC" + "ZYX"[-len(shape) :]
        information = dubio.uncertainty(samples, axes=axes, measure="mutual_information")
        rows.append(dubio.aggregate(information, labels=samples.mean(0).argmax(0), **options))
    extra = pd.DataFrame(rows).add_prefix("epistemic_")
    end = from_files.columns.get_loc("measure")
    assert_same_rows(live, pd.concat([from_files.iloc[:, :end], extra, from_files.iloc[:, end:]], axis=1))


def test_a_mask_and_a_score_of_ones_own_are_noted_as_in_files(tmp_path):
    def median(values, labels):
        return float(np.median(values))

    def first_is_a_mask(images, folder):
        probabilities = torch.cat([images, -images], 1).softmax(1)
        probabilities[0] = probabilities[0].round()
        save_each(folder, probabilities)
        return PlainSoftmax(nn.Identity(), kind="probabilities")(probabilities), "C"

    images = noise(2, (12, 14))
    live, from_files = live_and_from_files(first_is_a_mask, images, tmp_path, scores=["avg", median])
    assert live["note"].str.contains("as in a mask").tolist() == [True, False]
    assert_same_rows(live, from_files)


@needs_float64
def test_an_accelerator_sends_only_sums_and_masks_to_the_host(tmp_path):
    prediction, _ = ensemble(noise(3, (24, 30)), tmp_path)
    with accelerator() as device, copies_to_the_host() as copies:
        score_batch(placed(prediction, device), evidence="map")
    assert 0 < max(copies) < 100
    with accelerator() as device, copies_to_the_host() as copies:
        score_batch(placed(prediction, device))
    assert [size for size in copies if size >= 100] == [24 * 30] * 3


@pytest.fixture(scope="module")
def tables(request, tmp_path_factory):
    """For one method, the reference's tables and the new cases', each live and then from files."""
    folder, new = tmp_path_factory.mktemp("predictions"), noise(12, (20, 20), seed=1)
    new[-STRANGE_CASES:] *= STRANGE_GAIN
    reference = live_and_from_files(request.param, noise(REFERENCE_CASES, (20, 20)), folder / "reference")
    return reference, live_and_from_files(request.param, new, folder / "new")


@pytest.fixture(params=["fresh", "loaded"])
def fit(request, tmp_path):
    """`Monitor.fit`, with or without a trip through the monitor's file."""

    def fit_and_load(table):
        dubio.Monitor.fit(table).save(tmp_path / "monitor.json")
        return dubio.Monitor.load(tmp_path / "monitor.json")

    return dubio.Monitor.fit if request.param == "fresh" else fit_and_load


def assert_same_verdicts(checked, expected):
    assert expected["flagged"][-STRANGE_CASES:].all() and not expected["flagged"].all()
    assert_frame_equal(checked[expected.columns], expected, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("tables", [plain, density, ensemble, dropout], indirect=True)
def test_a_monitor_of_either_checks_the_other(tables, fit):
    (live_reference, file_reference), (live, from_files) = tables
    expected = dubio.Monitor.fit(file_reference).check(from_files)
    assert_same_verdicts(fit(live_reference).check(from_files), expected)
    assert_same_verdicts(fit(file_reference).check(live), expected)


@pytest.mark.parametrize("tables", [ensemble], indirect=True)
def test_a_live_monitor_judges_samples_in_files_as_one_without_epistemic_scores(tables, fit, caplog):
    caplog.set_level("INFO", logger="dubio")
    (reference, _), (_, from_files) = tables
    absent = epistemic_columns(reference)
    monitor, without = fit(reference), dubio.Monitor.fit(reference.drop(columns=absent))
    checked = monitor.check(from_files)
    assert "no epistemic map" in caplog.text
    assert_frame_equal(checked, without.check(from_files).assign(without_epistemic=True))
    assert monitor.drift(checked) == without.drift(checked)
    shapley = monitor.explain(from_files)
    assert tuple(shapley) == monitor.scores and set(monitor.scores) & set(absent)
    assert_frame_equal(shapley[list(without.scores)], without.explain(from_files))
    assert shapley.sum(axis=1).tolist() == pytest.approx((checked["novelty"] - monitor.baseline).tolist())


@pytest.mark.parametrize("tables", [ensemble], indirect=True)
def test_a_live_monitor_judges_live_rows_by_their_epistemic_scores_too(tables, fit, caplog):
    caplog.set_level("INFO", logger="dubio")
    (reference, _), _ = tables
    monitor, absent = fit(reference), epistemic_columns(reference)
    assert not monitor.drift(monitor.check(reference)).drifted
    checked = monitor.check(reference.assign(**{name: 2 * reference[name] for name in absent}))
    assert checked["flagged"].all() and monitor.drift(checked).drifted
    assert "no epistemic map" not in caplog.text
    with pytest.raises(dubio.InputError, match="epistemic_avg"):
        monitor.check(reference.drop(columns="epistemic_avg"))


@pytest.mark.parametrize("tables", [density], indirect=True)
def test_a_monitor_of_a_density_refuses_cases_that_lost_their_epistemic_map(tables):
    (reference, _), (_, from_files) = tables
    with pytest.raises(dubio.InputError, match="epistemic_"):
        dubio.Monitor.fit(reference).check(from_files.drop(columns=epistemic_columns(from_files)))


@pytest.mark.parametrize("tables", [ensemble], indirect=True)
def test_a_monitor_checks_a_batch_of_nothing_but_broken_images(tables, tmp_path):
    (reference, _), _ = tables
    prediction, _ = ensemble(torch.full((2, 1, 20, 20), torch.nan), tmp_path)
    checked = dubio.Monitor.fit(reference).check(score_batch(prediction))
    assert checked["reason"].str.contains("NaN").all() and not checked["flagged"].any()


def test_one_broken_image_spoils_only_its_row(device):
    logits = torch.randn(3, 2, 8, 8, generator=torch.Generator().manual_seed(0))
    whole = score_batch(PlainSoftmax(nn.Identity())(logits))
    logits[1, 0, 2, 2] = torch.nan
    prediction = PlainSoftmax(nn.Identity())(logits)
    table = scored_on(device, prediction)
    assert table.status.tolist() == ["ok", "invalid", "ok"]
    assert table.qfr.tolist() == pytest.approx([whole.qfr[0], np.nan, whole.qfr[2]], nan_ok=True)


def test_scores_may_come_from_an_iterator():
    prediction = PlainSoftmax(network(2))(noise(2, (8, 8)))
    assert_frame_equal(
        score_batch(prediction, scores=iter(["avg", "bca"])), score_batch(prediction, scores=["avg", "bca"])
    )


def test_refusals():
    prediction = PlainSoftmax(nn.Identity())(torch.zeros(2, 2, 4, 4))
    with pytest.raises(dubio.InputError, match="Calibration"):
        score_batch(prediction._replace(epistemic=torch.full((2, 4, 4), 30.0)))
    with pytest.raises(dubio.InputError, match="list of 2 names"):
        score_batch(prediction, cases=["a"])
    with pytest.raises(dubio.InputError, match="save the predictions"):
        score_batch(prediction, evidence="map,image")
    with pytest.raises(dubio.InputError, match="PlainSoftmax"):
        score_batch(prediction.probabilities)
