"""Runs the commands and code in the manual, page by page, and follows its links."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pytest

import dubio

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SURFACE = (ROOT / "tests" / "public_surface.txt").read_text("utf-8")
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page):
    return [
        (not skipped, language, code) for skipped, language, code in BLOCK.findall(page.read_text("utf-8"))
    ]


def commands(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(run for run, *_ in blocks(p))], ids=lambda p: p.name
)
def test_examples_run(page, demo, cli, tmp_path, monkeypatch):
    shutil.copytree(demo, tmp_path / "dubio-demo")
    monkeypatch.chdir(tmp_path)
    for name, text in re.findall(
        r"<!-- file: (\S+) -->\s*```\w+\n(.*?)```", page.read_text("utf-8"), re.DOTALL
    ):
        Path(name).write_text(text, "utf-8")
    names = {"__name__": "__main__"}
    for run, language, code in blocks(page):
        if run and language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif run:
            for program, *words in commands(code):
                assert program == "dubio"
                outcome = cli(*words)
                assert outcome.code == 0, f"{words}: {outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_that_need_your_own_data_use_real_flags(page, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    for _, language, code in blocks(page):
        if language == "python":
            compile(code, page.name, "exec")
            continue
        for words in (words for words in commands(code) if words[0] == "dubio"):
            offered = re.sub(r"\x1b\[[\d;]*m", "", cli(words[1], "--help").out)
            assert {word for word in words if word.startswith("--")} <= set(re.findall(r"--[\w-]+", offered))


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text("utf-8"))) == {p.name for p in PAGES[1:]}


def spelled_as_code(*pages):
    """The words between backticks, outside the blocks of code."""
    prose = re.sub(
        r"```.*?```",
        "",
        "".join((ROOT / "docs" / page).read_text("utf-8") for page in pages),
        flags=re.DOTALL,
    )
    return set(" ".join(re.findall(r"`([^`]+)`", prose)).split())


def test_the_page_of_commands_names_every_flag_and_function_and_no_other():
    named = spelled_as_code("commands.md")
    flags = {*re.findall(r"^dubio \w+ (--[\w-]+)", SURFACE, re.MULTILINE), "--help", "--version"}
    assert {word for word in named if word.startswith("--")} == flags
    functions = {f"dubio.{name}" for name in [*dubio.__all__, "nn"]}
    assert {word for word in named if word.startswith("dubio.")} == functions


def test_every_public_column_and_score_can_be_looked_up():
    named = spelled_as_code("formats.md", "scores.md")
    columns = re.findall(r"^(?:column|measure) (?:of [a-z ]+ |structure\.)?(\w+)", SURFACE, re.MULTILINE)
    assert len(columns) > 100
    assert set(columns) - named == set()
    families = re.findall(r"^score (\w+)", SURFACE, re.MULTILINE)
    assert set(families) - named - {word.split("_")[0] for word in named} == set()


def test_docstring_examples():
    modules = {importlib.import_module(getattr(dubio, name).__module__) for name in dubio.__all__}
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


def test_the_files_that_the_architecture_names_exist():
    named = re.findall(r"`([\w/]+/\w+\.py)`", (ROOT / "docs" / "architecture.md").read_text("utf-8"))
    assert len(named) > 20
    assert [
        name for name in named if not ((ROOT / name).exists() or (ROOT / "src/dubio" / name).exists())
    ] == []
