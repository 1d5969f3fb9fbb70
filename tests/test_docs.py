"""Runs the commands and code in the manual, page by page, and follows its links."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest

import dubio
from dubio.serve import listening
from dubio.sources.mark_store import STORE, store_marks
from dubio.table.marks import Mark

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SURFACE = (ROOT / "tests" / "public_surface.txt").read_text("utf-8")
BLOCK = re.compile(
    r"(<!-- not run -->\s*)?^```(python|bash)\n(.*?)^```(?:\s*<!-- prints -->\s*```text\n(.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
COUNT = re.compile(r"(?<![\d.])(\d+)(?![\d.%])")


def blocks(page):
    """Whether each is run, its language, its code, and the lines that the page says it prints."""
    return [(not skipped, *rest) for skipped, *rest in BLOCK.findall(page.read_text("utf-8"))]


def commands(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words for words in lines if words]


def check_printed(shown, printed):
    """The demo's model trains a little differently on each processor, so a count may be off by a few."""
    for line in shown.splitlines():
        parts = COUNT.split(line)
        found = re.search(r"(\d+)".join(map(re.escape, parts[::2])), printed)
        assert found, f"{line}\n{printed}"
        assert list(map(int, found.groups())) == pytest.approx(list(map(int, parts[1::2])), abs=4), found[0]


def reject_the_top_six(server):
    """What the tutorial's reader does while the server runs."""
    cases = pd.read_csv("batch/review.csv")["case"].head(6)
    assert sorted(cases) == ["dim_01", "dim_02", "dim_03", "dim_04", "dim_05", "wrong_bead"]
    store_marks(
        Path("batch", STORE), [Mark(case, "", "", "", "rejected", "Ann", "", "", "") for case in cases]
    )


@pytest.mark.parametrize(
    "page", [p for p in PAGES if any(run for run, *_ in blocks(p))], ids=lambda p: p.name
)
def test_examples_run(page, demo, cli, tmp_path, monkeypatch, capsys):
    shutil.copytree(demo, tmp_path / "dubio-demo")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(listening, "USUAL_PORT", 0)
    monkeypatch.setattr(listening.Listening, "run", reject_the_top_six)
    for name, text in re.findall(
        r"<!-- file: (\S+) -->\s*```\w+\n(.*?)```", page.read_text("utf-8"), re.DOTALL
    ):
        Path(name).write_text(text, "utf-8")
    names = {"__name__": "__main__"}
    for run, language, code, shown in blocks(page):
        if run and language == "python":
            exec(compile(code, page.name, "exec"), names)
            check_printed(shown, capsys.readouterr().out)
        elif run and code != "dubio demo\n":  # the fixture has run that
            for program, *words in commands(code):
                assert program == "dubio"
                outcome = cli(*words)
                assert outcome.code == 0, f"{words}: {outcome.err}"
            check_printed(shown, outcome.out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_that_need_your_own_data_use_real_flags(page, cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    for _, language, code, _ in blocks(page):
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
    linked = re.findall(r"([\w-]+\.md)\)", PAGES[0].read_text("utf-8"))
    assert set(linked) == {page.name for page in PAGES[1:]}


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


def test_the_manual_names_all_of_nn():
    manual = "".join(page.read_text("utf-8") for page in PAGES[2:])
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    names = set(re.findall(r"^dubio\.nn\.(\w+)", SURFACE, re.MULTILINE))
    assert len(names) > 10
    assert names - set(re.findall(r"\w+", code)) == set()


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
