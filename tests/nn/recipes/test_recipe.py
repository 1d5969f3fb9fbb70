import pytest

import dubio
from dubio.nn.recipes.reading import BUILT_IN_RECIPES, read_recipe
from dubio.nn.recipes.sections import Recipe


@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN_RECIPES.glob("*.toml")))
def test_built_in_recipes_read_back_from_their_tables(name):
    recipe = read_recipe(name)
    assert read_recipe(recipe.to_table()) == recipe != Recipe()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("natpn-mnist", (16, 512, 0, 20, 1e-3, 5e-3, 5e-4)),
        ("due-mnist", (16, 512, 0, 20, 1e-3, 1e-4, 5e-4)),
        ("natpn-cifar", (64, 128, 200, 20, 1e-5, 5e-3, 1e-5)),
        ("due-cifar", (64, 128, 200, 20, 1e-4, 1e-4, 1e-5)),
        ("natpn-camelyon", (128, 32, 5, 1, 5e-6, 1e-5, 1e-6)),
        ("due-camelyon", (128, 32, 5, 1, 1e-5, 5e-3, 1e-6)),
    ],
)
def test_the_papers_table_6(name, expected):
    recipe = read_recipe(name)
    joint, encoder, head = recipe.training, recipe.training.encoder, recipe.training.head
    sizes = (recipe.encoder.latent, joint.batch, recipe.pretraining.epochs, joint.epochs)
    assert (*sizes, encoder.rate, head.rate, encoder.floor) == expected
    assert (encoder.schedule, head.schedule, recipe.head.name) == ("cosine", "constant", name.split("-")[0])


def test_defaults_follow_the_papers_findings():
    natpn, due = read_recipe({}), read_recipe({"head": {"name": "due"}})
    assert (natpn.reset, natpn.final_batch_norm, natpn.lipschitz) == (True, True, 5)
    assert (due.reset, due.final_batch_norm, due.lipschitz) == (False, False, 4)
    assert (natpn.training.scheme, natpn.head.options["flow"]) == ("joint", "nsf")


def test_a_base_is_found_beside_the_file_and_keeps_what_is_not_changed(tmp_path):
    (tmp_path / "parent.toml").write_text(
        'base = "natpn-tiny"\nhead.budget = "exp"\ntraining.encoder.rate = 1'
    )
    (tmp_path / "child.toml").write_text('base = "parent.toml"\n[head]\nflow_layers = 7')
    recipe = read_recipe(tmp_path / "child.toml")
    assert recipe.head.options.items() >= {"budget": "exp", "flow_layers": 7, "flow_width": 32}.items()
    assert (recipe.training.encoder.rate, recipe.training.encoder.schedule) == (1.0, "cosine")
    other = recipe.changed({"head.name": "softmax", "encoder.name": "resnet18"})
    assert (other.head.options, other.encoder.width, other.encoder.latent) == ({}, None, 8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\nepocs = 3", "training.epocs is not a known key. Did you mean 'epochs'"),
        ("[trainig]", "Did you mean 'training'"),
        ("training.head.lr = 3", "training.head.lr is not a known key"),
        ("head.kernel = 'rbf'", "head.kernel is not a known key"),
        ("head = {name = 'due', kernel = 'matern'}", r"in \[head\], kernel cannot be 'matern'"),
        ("head.name = 'nat'", "Did you mean 'natpn'"),
        ("head = 'due'", "head must be a table"),
        ("training.epochs = '3'", "training.epochs must be a whole number"),
        ("training.epochs = true", "training.epochs must be a whole number"),
        ("encoder.width = 2.5", "encoder.width must be a whole number"),
        ("training.encoder.rate = nan", r"in \[training.encoder\], rate cannot be nan"),
        ("segmentation.patch = [8, 1.5]", "segmentation.patch must be a whole number, not 1.5"),
        ("segmentation.patch = [8, 0]", r"in \[segmentation\], patch cannot be 0"),
        ("segmentation.layers = 'up0'", "segmentation.layers must be a list"),
        ("data.validation = 20", "validation cannot be 20"),
        ("pretraining.share = 0", "share cannot be 0"),
        ("base = 'mine.toml'", "its own base"),
        ("base = 'natpn-smal'", "Did you mean 'natpn-small'"),
        ("[head", "is not TOML"),
    ],
)
def test_a_slip_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(dubio.InputError, match=rf"mine\.toml: .*{message}"):
        read_recipe(tmp_path / "mine.toml")
