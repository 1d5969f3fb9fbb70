import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dubio
from dubio.nn.studies import runs, summary
from dubio.nn.studies.paper_table import as_markdown
from dubio.nn.studies.plan import BUILT_IN_STUDIES, SCALES, read_study
from tests.nn.small import write_stripes

RECIPE = """
encoder = { name = "mlp", width = 4, depth = 1, latent = 2 }
head = { name = "natpn", flow = "radial", flow_layers = 1 }
data.channels = 3
pretraining.epochs = 0
training = { epochs = 2, warmup_epochs = 0, finetune_epochs = 0, encoder.rate = 0.05 }
"""


@pytest.fixture
def study(tmp_path, cli):
    (tmp_path / "quick.toml").write_text(RECIPE)
    data = write_stripes(tmp_path / "stripes.npz")

    def run(text, *options):
        (tmp_path / "mine.toml").write_text(f'recipes = ["quick.toml"]\nseeds = 2\n{text}')
        return cli("study", tmp_path / "mine.toml", "--data", data, "-o", tmp_path / "out", *options)

    return run


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN_STUDIES.glob("*.toml")))
def test_built_in_studies_vary_something_at_every_scale(name):
    for scale in SCALES:
        if scale == "features" and name in ("constraints", "reconstruction"):
            with pytest.raises(dubio.InputError, match=r"cannot learn.*Choose a scale that trains it"):
                read_study(name, scale, {})
            continue
        _, plan, arms = read_study(name, scale, {})
        recipes = [repr(recipe) for arm in arms for recipe in arm.candidates.values()]
        assert len(set(recipes)) == len(recipes) > 1
        assert plan.seeds == {"small": 3, "features": 5, "paper": 5}[scale]


def test_the_table_holds_means_and_standard_errors(study, tmp_path):
    done = study('pictures = "reconstructions"\ngrid.encoder.reconstruction = [0, 1]')
    assert done.code == 0 and "8 images held out" in done.err and "±" in done.out
    table = pd.read_csv(tmp_path / "out" / "mine.csv", index_col="variant")
    each = pd.read_csv(tmp_path / "out" / "mine-runs.csv").set_index(["variant", "set"]).sort_index()
    assert list(table.index) == ["reconstruction 0", "reconstruction 1"]
    for column, name in (("brier", "test"), ("shifted_brier", "cmnist")):
        first, second = each.loc[("reconstruction 1", name), "brier"]
        found = table.loc["reconstruction 1", [column, f"{column}_se"]].astype(float)
        np.testing.assert_allclose(found, [(first + second) / 2, abs(first - second) / 2])
    paper = table.loc["reconstruction 1", ["brier_paper", "brier_paper_se"]]
    assert "{:.2f} ± {:.2f}".format(*paper) in (tmp_path / "out" / "mine-table.md").read_text("utf-8")
    for picture in ("mine.png", "mine-pictures.png"):
        with Image.open(tmp_path / "out" / picture) as image:
            assert np.asarray(image).std() > 10


def test_the_papers_table_marks_each_methods_best():
    names = {
        "recipe": ["a", "a", "a", "b"],
        "variant": ["x|<i>", "y", "z", "x"],
        "chosen": ["", "c 2", "", ""],
    }
    figures = {"accuracy": [0.5, 0.75, np.nan, 0.25], "brier_paper": [20, 30, np.nan, 9]}
    errors = {"accuracy_se": [0.01, 0.002, np.nan, np.nan], "brier_paper_se": [1, 2, np.nan, np.nan]}
    table = pd.DataFrame({**names, "runs": [2, 2, 0, 1], "diverged": [0, 0, 2, 0], **figures, **errors})
    assert as_markdown(table, "T").splitlines()[2:8] == [
        "| Method | Variant | Accuracy (↑) | Brier score (↓) |",
        "| --- | --- | --: | --: |",
        r"| a | x\|\<i\> | 50.00 ± 1.00 | **20.00 ± 1.00** |",
        "|  | y (c 2) | **75.00 ± 0.20** | 30.00 ± 2.00 |",
        "|  | z (2 of 2 diverged) | – | – |",
        "| b | x | 25.00 | 9.00 |",
    ]


def test_only_missing_runs_are_trained(study, tmp_path, monkeypatch):
    seeds, fit = [], runs.fit
    monkeypatch.setattr(
        runs, "fit", lambda *given, **options: seeds.append(options["seed"]) or fit(*given, **options)
    )
    monkeypatch.setattr("dubio.nn.studies.plots.plot_table", lambda *_: None)
    first = study("")
    assert study("").out == first.out and seeds == [0, 1]
    study("", "--seeds", 3)
    assert seeds == [0, 1, 2]
    write_stripes(tmp_path / "stripes.npz", seed=5)
    study("", "--seeds", 1)
    assert seeds == [0, 1, 2, 0]


def test_a_choice_is_made_on_validation_data_and_divergence_is_counted(study, tmp_path):
    wild = '{ name = "wild", set.pretraining = { epochs = 3, optimizer = "sgd", rate = 1e20 } }'
    assert study(f'variants = [{wild}, {{ name = "tuned", choose.training.epochs = [1, 9] }}]').code == 0
    table = pd.read_csv(tmp_path / "out" / "mine.csv", index_col="variant")
    assert table[["runs", "diverged"]].to_numpy().tolist() == [[0, 2], [2, 0]]
    each = pd.read_csv(tmp_path / "out" / "mine-runs.csv").query("set == 'validation'")
    assert table.loc["tuned", "chosen"] == each.groupby("candidate")["brier"].mean().idxmin()
    figures = {"a": (0.1, 0.9), "b": (0.2, 0.0)}
    candidates = {
        name: [{"validation": {"brier": v}, "test": {"brier": t}}] for name, (v, t) in figures.items()
    }
    assert summary.best_on_validation({"diverged": [{}], **candidates}) == "a"


def test_the_toy_study_needs_no_data(tmp_path, cli):
    (tmp_path / "toy.toml").write_text(
        'recipes = ["natpn-toy"]\npictures = "toy"\nseeds = 1\ngrid.encoder.latent = [1, 2]\n'
        "set.training = { epochs = 3, warmup_epochs = 0, finetune_epochs = 0, encoder.rate = 0.01 }"
    )
    assert cli("study", tmp_path / "toy.toml", "-o", tmp_path).code == 0
    line, plane = pd.read_csv(tmp_path / "toy.csv")["spread"]
    assert line == 0 < plane <= 1
    assert (tmp_path / "toy-pictures.png").exists()
    assert "Give them with --data" in cli("study", "kernel", "-o", tmp_path).err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid.encoder.latnet = [2]", "encoder.latnet is not a known key. Did you mean 'latent'"),
        ("grid.encoder.latent = 2", "encoder.latent must be a list"),
        ("[paper]\nseed = 2", "Did you mean 'seeds'"),
        ("variants = [{ nme = 'a' }]", "variants.nme is not a known key"),
        ("variants = [{ name = 'a' }, { name = 'a' }]", "the same name"),
        ("heads = ['due']", "no recipe is left"),
    ],
)
def test_a_slip_is_named_before_any_training(study, tmp_path, text, message):
    done = study(text)
    assert done.code == 2 and message in done.err
    assert not (tmp_path / "out").exists()


def test_an_unknown_study_lists_the_known():
    with pytest.raises(dubio.InputError, match=r"Did you mean 'kernel'.*toy-collapse"):
        read_study("kernels", "small", {})
