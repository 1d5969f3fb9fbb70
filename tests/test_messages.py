"""One message has two wordings: flags for the command line, and keywords for Python."""

import ast
import pickle
import re
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
import typer

import dubio
from dubio.cli.app import app
from dubio.errors import AmbiguousInputError, InputError, naming, warn, within, wording
from dubio.messages import Message, message, option
from dubio.sources.options import Reading, ReadOptions

SOURCE = Path(dubio.__file__).parent
COMMANDS = typer.main.get_command(app).commands


@pytest.mark.parametrize(
    ("given", "command_line", "python"),
    [
        (option("kind"), "--kind", "kind="),
        (option("kind", "logits"), "--kind logits", 'kind="logits"'),
        (option("background", None), "--background none", "background=None"),
        (option("background", 1), "--background 1", "background=1"),
        (option("ensemble", True), "--ensemble", "ensemble=True"),
        (option("output", Path("my out")), "-o 'my out'", 'output="my out"'),
        (message("Pass ", option("ignore", 255), "."), "Pass --ignore 255.", "Pass ignore=255."),
    ],
)
def test_an_option_in_both_wordings(given, command_line, python):
    assert given == Message(command_line, python)


def test_a_refusal_keeps_both_wordings_under_a_file_name_and_between_processes():
    with pytest.raises(AmbiguousInputError) as caught, within("suite.toml"), naming("b.npy"), naming("a.npy"):
        raise AmbiguousInputError("pass ", option("axes", "CYX"))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert type(copy) is AmbiguousInputError
    assert str(copy) == 'suite.toml: a.npy: pass axes="CYX"'
    assert wording(copy).command_line == "suite.toml: a.npy: pass --axes CYX"


def test_a_warning_points_at_the_callers_line():
    with pytest.warns(dubio.DubioWarning, match="scores=") as caught:
        warn("Name it in ", option("scores"))
    assert caught[0].filename == __file__


def test_a_file_named_like_a_flag_is_quoted_as_it_is(tmp_path, cli):
    path = tmp_path / "a --kind logits.npy"
    np.save(path, np.random.default_rng(0).normal(size=(1, 6, 7)))
    with pytest.raises(InputError, match=r'a --kind logits\.npy: .*kind="logits"'):
        dubio.score(path)
    assert re.search(r"logits\.npy: .*--kind logits", cli("score", path, "-o", tmp_path / "t.csv").err)


def nodes_outside_the_command_line():
    for path in SOURCE.rglob("*.py"):
        if "cli" not in path.relative_to(SOURCE).parts:
            yield from ((path.name, node) for node in ast.walk(ast.parse(path.read_text("utf-8"))))


def test_only_the_command_line_spells_flags():
    flags = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts}
    nodes = list(nodes_outside_the_command_line())
    docstrings = {id(node.value) for _, node in nodes if isinstance(node, ast.Expr)}
    spelled = [
        (name, node.value)
        for name, node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in docstrings
        if flags.intersection(re.findall(r"--[\w-]+", node.value))
    ]
    assert spelled == []


def test_every_option_that_a_message_advises_is_a_flag():
    advised = {
        node.args[0].value
        for _, node in nodes_outside_the_command_line()
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "option"
        if isinstance(node.args[0], ast.Constant)
    }
    flags = {flag for command in COMMANDS.values() for each in command.params for flag in each.opts}
    assert {"kind", "scores"} <= advised
    assert {option(name).command_line for name in advised} <= flags


@pytest.mark.parametrize("name", ["score", "fit", "review", "evaluate"])
def test_every_command_that_reads_has_every_reading_option(name):
    options = [each.name for each in fields(ReadOptions)]
    assert list(Reading.__annotations__) == options
    assert {*options, "scores"} <= {each.name for each in COMMANDS[name].params}
