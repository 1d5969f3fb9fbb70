"""Recipes, studies and suites share one reader, and its limits."""

import pytest

from dubio.errors import InputError
from dubio.nn.recipes.reading import read_recipe
from dubio.validation import read_toml

PAST = {
    "key": ".".join(["a"] * 30_000) + " = 1",
    "table": "[" + " . ".join(["'a'", '"\\""'] * 15_000) + "]",
    "quoted key": '"' + "+." * 30_000 + '" = 1',
    "lists": "a = " + "[" * 30_000,
    "inline tables": "a = " + "{a = " * 101 + "1" + "}" * 101,
    "number": "a = 0x" + "f" * 30_000,
    "size": "#" * (2**20 + 1),
}


@pytest.mark.parametrize("kind", PAST)
def test_past_a_limit(tmp_path, cli, kind):
    path = tmp_path / "s.toml"
    path.write_text(PAST[kind])
    outcome = cli("evaluate", path, "-o", tmp_path / "out")
    assert outcome.code == 2 and "s.toml: " in outcome.err and "limit of" in outcome.err
    with pytest.raises(InputError, match=r"s\.toml: .*limit of"):
        read_recipe(path)


def test_a_long_line_of_paths_is_no_deep_key(tmp_path):
    paths = [f"../1.2.840.113619.2.55.3.{number}.nii.gz" for number in range(2000)]
    (tmp_path / "s.toml").write_text(f"test = {paths}\r\n", encoding="utf-8-sig", newline="")
    assert read_toml(tmp_path / "s.toml") == {"test": paths}


def test_recipes_in_python_and_their_bases(tmp_path):
    with pytest.raises(InputError, match="limit of 100 levels"):
        read_recipe({"a." * 5000 + "a": 1})
    for number in range(102):
        (tmp_path / f"{number}.toml").write_text(f'base = "{number + 1}.toml"')
    with pytest.raises(InputError, match="bases are nested past the limit"):
        read_recipe(tmp_path / "0.toml")


def test_a_path_that_is_too_long_for_the_system(tmp_path, cli):
    long = "a" * 5000
    with pytest.raises(InputError, match="no such file"):
        read_recipe({"base": long})
    (tmp_path / "s.toml").write_text(f'[datasets.a]\nreference = "{long}"\ntest = "{long}"\nood = "{long}b"')
    assert cli("evaluate", tmp_path / "s.toml", "-o", tmp_path / "out").code == 2
