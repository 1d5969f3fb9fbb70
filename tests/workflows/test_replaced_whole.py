"""Files that belong together are all the old ones or all the new ones, whatever happens."""

import errno
import itertools
import os
import shutil
import sqlite3
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dubio import atomic
from dubio.errors import InputError
from dubio.workflows.outputs import claim_folder

OLD = {"a": b"old a", "b": b"old b", "stale": b"old", "mine": b"mine"}
NEW = {"a": b"new a", "b": b"new b", "added": b"new", "mine": b"mine"}
STEPS = ("mkdir", "link", "symlink", "replace", "rename", "unlink", "rmdir", "fsync")
posix = pytest.mark.skipif(os.name != "posix", reason="uses links and resource limits")


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*") if path.exists()}


def is_tidy(folder):
    return not any(path.is_symlink() or path.is_dir() for path in Path(folder).iterdir())


def replace_old_by_new(folder, before_each_step, *, has_links):
    folder.mkdir()
    for name, content in OLD.items():
        (folder / name).write_bytes(content)

    def watched(step):
        def call(*arguments, **options):
            before_each_step()
            if not has_links and step.__name__ == "symlink":
                raise OSError(errno.EPERM, "Operation not permitted")
            return step(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        watching = {name: watched(getattr(os, name)) for name in STEPS}
        for name, step in watching.items():
            patch.setattr(os, name, step)
        with atomic.replacing_together(folder, removing=["stale", "absent"]) as draft:
            for name in ("a", "b", "added"):
                atomic.write_text(draft / name, NEW[name].decode())


@posix
@pytest.mark.parametrize("has_links", [True, False])
def test_a_kill_at_any_step(tmp_path, has_links):
    moments, copying = [], []

    def copy_the_folder():
        if not copying:
            copying.append(True)
            moments.append(shutil.copytree(tmp_path / "out", tmp_path / str(len(moments)), symlinks=True))
            copying.clear()

    replace_old_by_new(tmp_path / "out", copy_the_folder, has_links=has_links)
    assert contents(tmp_path / "out") == NEW and is_tidy(tmp_path / "out")
    assert contents(moments[0]) == OLD and contents(moments[-1]) == NEW
    for folder in moments:
        found = contents(folder)
        assert found in (OLD, NEW) or not has_links
        assert found.items() <= OLD.items() or found.items() <= NEW.items()
        with claim_folder(folder, [], []):
            assert contents(folder) in ([found] if has_links else [OLD, NEW]) and is_tidy(folder)


@posix
@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("mishap", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space")], ids=repr)
def test_a_failure_at_any_step(tmp_path, has_links, mishap):
    for failing in itertools.count():
        steps, folder, said = itertools.count(), tmp_path / str(failing), ""

        def fail_once(steps=steps, failing=failing):
            if next(steps) == failing:
                raise mishap

        try:
            with suppress(KeyboardInterrupt):
                replace_old_by_new(folder, fail_once, has_links=has_links)
        except InputError as error:
            said = str(error)
        if "are still in" in said:
            atomic.settle_interrupted(folder)
        assert contents(folder) in ([OLD] if "No file in" in said else [OLD, NEW])
        assert not any(path.is_symlink() for path in folder.iterdir())
        if next(steps) <= failing:
            break
    assert failing > 20


def test_a_folder_with_a_files_name_is_kept(tmp_path):
    (tmp_path / "a" / "mine").mkdir(parents=True)
    with (
        pytest.raises(InputError, match="a: cannot be written"),
        atomic.replacing_together(tmp_path) as draft,
    ):
        atomic.write_text(draft / "a", "new")
    assert [path.name for path in tmp_path.rglob("*")] == ["a", "mine"]


@contextmanager
def files_limited_to(size):
    import resource

    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name in ("ref", "one", "two"):
        cases = [f"{name}{number}" for number in range(20)]
        table = pd.DataFrame({"case": cases, "avg": rng.random(20), "dice": rng.random(20)})
        table.to_csv(f"{name}.csv", index=False)


@posix
def test_a_review_under_a_limit_on_file_size(tables, cli):
    assert cli("review", "one.csv", "--reference", "ref.csv", "-o", "out").code == 0
    Path("out/objects.csv").write_text('\ufeff"rank";"case";"object"\n', encoding="utf-8")
    Path("out/notes.txt").write_text("mine")
    second = ["review", "two.csv", "--reference", "one.csv", "-o", "out"]
    with closing(sqlite3.connect("out/marks.db", isolation_level=None)) as marks:
        marks.execute("create table marks (name)")
        before = contents("out")
        with files_limited_to(20_000):
            outcome = cli(*second)
        assert outcome.code == 2 and f"{Path('out/report.html')}: cannot be written" in outcome.err
        assert "No file in out was replaced" in outcome.err
        assert contents("out") == before and is_tidy("out")
        assert cli(*second).code == 0
        marks.execute("insert into marks values ('fails if the file has moved')")
    after = contents("out")
    assert all(
        after[name] != before[name] for name in ("review.csv", "report.html", "monitor.json", "marks.db")
    )
    assert "objects.csv" not in after and after["earlier-objects-1.csv"] == before["objects.csv"]
    assert after["notes.txt"] == b"mine" and is_tidy("out")


def test_a_users_file_with_a_tables_name_survives(tables, cli):
    Path("out").mkdir()
    for name in ("review.csv", "objects.csv"):
        Path("out", name).write_text("mine")
    assert cli("review", "one.csv", "-o", "out").code == 0
    assert contents("out")["earlier-review-1.csv"] == contents("out")["objects.csv"] == b"mine"


def test_so_does_one_with_the_name_of_a_monitor_or_an_evaluations_table(tables, cli):
    Path("out").mkdir()
    for name in ("monitor.json", "cases.csv"):
        Path("out", name).write_text("mine")
    for _ in range(2):
        assert cli("review", "one.csv", "--reference", "ref.csv", "-o", "out").code == 0
        assert (
            cli(
                "evaluate", "--reference", "ref.csv", "--test", "one.csv", "--ood", "two.csv", "-o", "out"
            ).code
            == 0
        )
    kept = {name: content for name, content in contents("out").items() if name.startswith("earlier")}
    assert kept == {"earlier-monitor-1.json": b"mine", "earlier-cases-1.csv": b"mine"}


@posix
def test_an_evaluation_is_replaced_as_a_whole(tables, cli):
    command = ["evaluate", "--reference", "ref.csv", "-o", "out", "--test"]
    assert cli(*command, "one.csv", "--ood", "two.csv").code == 0
    Path("out/gradual.csv").write_text("mine")
    before = contents("out")
    with files_limited_to(20_000):
        assert "No file in out was replaced" in cli(*command, "two.csv").err
    assert contents("out") == before
    assert cli(*command, "two.csv").code == 0
    assert "roc.csv" in before and "roc.csv" not in contents("out")
    assert contents("out")["gradual.csv"] == b"mine"
