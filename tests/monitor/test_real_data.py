import numpy as np
import pytest

import dubio
from benchmarks.score_tables import PAPER, READING, paper_table, reference_and_rest, segmentation_table


@pytest.fixture(scope="module")
def tables(data):
    return {task: segmentation_table(task, data) for task in READING} | {
        n: paper_table(n, data) for n in PAPER
    }


def checked(table, **options):
    reference, rest = reference_and_rest(table)
    return dubio.Monitor.fit(reference, **options).check(rest).assign(split=rest["split"], dice=rest["dice"])


def test_the_default_reaches_its_targets(tables, data):
    results = {task: checked(table) for task, table in tables.items()}
    for tasks, least_auroc, most_eaurc in ((READING, 0.94, 0.015), (PAPER, 0.89, 0.06)):
        aurocs, eaurcs = [], []
        for result in (results[task] for task in tasks):
            for split in result["split"].unique():
                rows = result[result["split"].isin(["test", split])]
                if split != "test":
                    aurocs.append(dubio.auroc(rows["novelty"], rows["split"] == split))
                if split != "test" or tasks is READING:
                    eaurcs.append(dubio.eaurc(rows["priority"], 1 - rows["dice"]))
        assert np.mean(aurocs) >= least_auroc
        assert np.mean(eaurcs) <= most_eaurc

    flagged = results["nuclei"].groupby("split")["flagged"].mean()
    assert flagged["ood_he"] >= 0.7
    assert flagged["test"] <= 0.1
    grouped = checked(tables["camvid"], groups=data / "segmentation/camvid/groups.csv")
    assert grouped.groupby("split")["flagged"].mean()["test"] <= 0.05


@pytest.mark.parametrize(
    ("name", "scores", "published"),
    [("LIDC-Mal", "paper", 0.86), ("LIDC-Mal", "spatial", 0.67), ("WORM-Nem", "intensity", 0.98)],
)
def test_the_mixture_gives_the_published_figures_that_do_not_hang_on_the_seed(data, name, scores, published):
    result = checked(paper_table(name, data), method="gmm", scores=scores)
    assert dubio.auroc(result["novelty"], result["split"] == "ood") == pytest.approx(published, abs=0.03)
