import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

import dubio
from dubio.workflows.reopen import reopen
from tests.cases.made import argmax, probabilities, save
from tests.export.exports import exported, listing, reviewed


def made(seed):
    return probabilities(3, 12, 16, seed=seed)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A project with relative paths, in a folder whose name is like a glob. It is then moved."""
    home = tmp_path_factory.mktemp("made [1]")
    for seed, name in enumerate("abcd"):
        save(home / f"p/{name}.npy", made(seed))
        save(home / f"truth_p/{name}.png", argmax(made(seed)))
        save(home / f"images/{name}.png", argmax(made(seed)))
    (home / "p/broken.npy").write_text("no array")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        reviewed("p/*.npy", "review", truth="truth_{source}", images="{source}/../images")
    return home.rename(home.with_name("moved"))


@pytest.fixture
def project(original, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy = shutil.copytree(original, tmp_path / "copy [2]", copy_function=shutil.copy)
    (copy / "review/.dubio.journal").unlink()
    return copy


def ranked(project):
    return pd.read_csv(project / "review/review.csv")["case"].tolist()[1:]  # the broken one is first


def visible(folder):
    return {path.name for path in Path(folder).iterdir() if not path.name.startswith(".")}


def test_a_copied_project_is_exported_from_anywhere(cli, project):
    done = cli("export", project / "review", "--top", 2, "-o", "out")
    assert (done.code, done.out) == (0, "Wrote out/export.csv and the files of 2 cases.\n")
    table = listing(Path("out"))
    assert (table.index.tolist(), table["rank"].tolist()) == (ranked(project)[:2], ["2", "3"])
    for name, row in table.iterrows():
        assert Path(row["truth"]) == project / f"truth_p/{name}.png"
        assert Path(row["image"]).samefile(project / f"images/{name}.png")
        np.testing.assert_array_equal(tifffile.imread(row["mask"]), argmax(made("abcd".index(name))))


def test_a_case_that_has_gone_or_changed_is_named_and_the_others_go_on(cli, project):
    (project / "p/a.npy").unlink()
    save(project / "p/b.npy", made(9))
    save(project / "p/c.npy", made(2)[:, ::-1])  # whose mean uncertainty is the same
    (project / "images/d.png").unlink()
    done = cli("export", project / "review", "-o", "out")
    notes = listing(Path("out"))["note"]
    assert (done.code, len(visible("out"))) == (3, 3)
    assert "Warning: d: the image that the review read is no longer there" in done.err
    assert "3 of 4 cases could not be exported" in done.err
    assert "*.npy: the prediction for a is no longer there. Put back" in notes["a"]
    assert "b.npy: has changed since the review (its mask differs). Put back" in notes["b"]
    assert "c.npy: has changed since the review (its mask differs)" in notes["c"]


def test_the_default_is_announced(cli, project):
    def taken():
        done = cli("export", project / "review", "-o", "out")
        return listing(Path("out")).index.tolist(), done.err

    cases, said = taken()
    assert cases == ranked(project) and "4 cases of highest rank" in said
    table = pd.read_csv(project / "review/review.csv")
    table = table.copy().assign(
        flagged=table["case"] == "b", decision=np.where(table["case"] == "c", "review", "accept")
    )
    table.to_csv(project / "review/review.csv", index=False)
    cases, said = taken()
    assert cases == ["b"] and "1 case that the review flagged" in said
    summary = project / "review/summary.json"
    summary.write_text(json.dumps(json.loads(summary.read_text()) | {"sign_off": {"to_review": 1}}))
    cases, said = taken()
    assert cases == ["c"] and "sign-off" in said


def test_marks_choose_cases(cli, project):
    def taken(*flags):
        assert cli("export", project / "review", "-o", "out", "--marked", *flags).code == 0
        return set(listing(Path("out")).index)

    (project / "review/marks.csv").write_text("case,mark\na,rejected\nb,accepted\nbroken,rejected\n")
    Path("more.csv").write_text("case,mark\nb,rejected\n")
    assert taken("rejected") == {"a"}
    assert taken("rejected", "--marks", "more.csv", "--marks", project / "review/marks.csv") == {"a", "b"}
    before = visible("out")
    Path("more.csv").write_text("case,mark\nb,accepted\n")
    done = cli("export", project / "review", "-o", "out", "--marked", "rejected", "--marks", "more.csv")
    assert (done.code, visible("out")) == (2, before)
    assert "No valid case is marked rejected, so out is left as it is" in done.err


def test_a_second_export_clears_the_first_and_keeps_the_users_files(cli, project):
    cli("export", project / "review", "-o", "out")
    corrected = Path(listing(Path("out"))["mask"].iloc[0])
    corrected.write_text("corrected in a viewer")
    Path("out/export.csv").write_text("my own")
    done = cli("export", project / "review", "--top", 1, "-o", "out")
    assert done.code == 0 and "export.csv does not come from this export" in done.err
    row = listing(Path("out")).iloc[0]
    assert (corrected.read_text(), Path("out/earlier-export-1.csv").read_text()) == (
        "corrected in a viewer",
        "my own",
    )
    assert row["mask"].endswith("_mask-2.tif") and len(visible("out")) == 5


def test_a_failure_leaves_the_earlier_export(cli, project, monkeypatch):
    cli("export", project / "review", "--top", 1, "-o", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}

    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(tifffile, "imwrite", full)
    done = cli("export", project / "review", "-o", "out")
    assert done.code == 2 and "No space left" in done.err
    assert {path: path.read_bytes() for path in Path("out").iterdir() if path.suffix != ".lock"} == {
        path: held for path, held in before.items() if path.suffix != ".lock"
    }


@pytest.mark.parametrize(
    ("gone", "flags", "said"),
    [
        ("review/summary.json", (), "dubio 1.0 wrote none. Run dubio review"),
        ("review", (), "Give the folder that dubio review wrote"),
        ("p", (), "*.npy: the review read it, and it is no longer there"),
        ("", ("--top", 0), "--top 0: give a number"),
        ("", ("--top", 1, "--marked", "rejected"), "either --top or --marked"),
        ("", ("--marked", "accepted"), "the only choice is rejected"),
        ("", ("--marked", "rejected"), "has no marks.csv"),
        ("", ("--marks", "m.csv"), "Add --marked rejected"),
        ("", ("-o", "copy [2]/p"), "inputs are read from there"),
    ],
)
def test_refusals(cli, project, gone, flags, said):
    if gone:
        (project / gone).rename("elsewhere")
    done = cli("export", project / "review", "-o", "out", *flags)
    assert done.code == 2 and said in done.err
    assert not Path("out").exists()


@pytest.mark.parametrize("is_listed", [False, True])
@pytest.mark.parametrize(("gone", "noted"), [("truth", "ab"), ("truth/a.png", "a")])
def test_a_case_whose_truth_has_gone_is_exported(cli, tmp_path, monkeypatch, is_listed, gone, noted):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate("ab"):
        save(Path(f"p/{name}.npy"), made(seed))
        save(Path(f"truth/{name}.png"), argmax(made(seed)))
        save(Path(f"images/{name}.png"), argmax(made(seed)))
    Path("cases.csv").write_text("case,prediction,truth\na,p/a.npy,truth/a.png\nb,p/b.npy,truth/b.png\n")
    reviewed(
        "cases.csv" if is_listed else "p", "review", images="images", truth=None if is_listed else "truth"
    )
    Path(gone).rename("elsewhere")
    assert cli("export", "review", "-o", "out").code == 0
    for name, row in listing(Path("out")).iterrows():
        assert row["mask"] and row["image"]
        assert ("the truth that the review read" in row["note"]) == (name in noted) == (not row["truth"])


def test_the_references_folders_are_refused(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(22):
        folder = "ordinary" if seed else "new"
        save(Path(f"{folder}/{seed}.npy"), made(seed))
        save(Path(f"{folder}_truth/{seed}.png"), argmax(made(seed)))
    reviewed("new", "review", reference="ordinary/*.npy", truth="{source}_truth", evidence="map")
    for output in ("ordinary", "ordinary_truth"):
        done = cli("export", "review", "-o", output)
        assert done.code == 2 and "inputs are read from there" in done.err
    shutil.rmtree("ordinary")
    assert cli("export", "review", "-o", ".").code == 0


def test_score_tables_lead_to_no_files(project):
    table = pd.read_csv(project / "review/review.csv")
    table[table["case"] != "a"].to_csv("scores.csv", index=False)
    with pytest.raises(dubio.InputError, match="review of score tables"):
        reopen(reviewed("scores.csv", "of-tables"))
    mixed = reopen(reviewed(["scores.csv", project / "p/a.npy"], "mixed"))
    assert (set(mixed.cases), set(mixed.lost)) == ({"a"}, set("bcd"))
    assert "score table" in str(mixed.lost["b"])


def test_any_name_gives_a_safe_file_of_its_own(tmp_path):
    names = ["../../up", "Case", "case", "a/b", "a_b", "CON", "=1+1", "肝臓", "é" * 300]
    paths = [save(tmp_path / f"p/{seed}.npy", made(seed)) for seed in range(len(names))]
    pd.DataFrame({"case": names, "prediction": paths}).to_csv(tmp_path / "cases.csv", index=False)
    table = exported(tmp_path / "cases.csv", tmp_path)
    assert len({name.lower() for name in visible(tmp_path / "out") if name.isascii()}) == 2 * len(names) + 1
    for name, path in table["mask"].items():
        np.testing.assert_array_equal(tifffile.imread(path), argmax(made(names.index(name.lstrip("'")))))
