"""Score tables of the real data, each with a column `split`. DUBIO_DATA names the data's folder."""

import os
from pathlib import Path

import pandas as pd

import dubio

DATA = Path(os.environ.get("DUBIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
READING = {
    "camvid": {"kind": "uncertainty", "labels": "{source}/../labels", "background": None, "ignore": 11},
    "hippocampus": {},
    "nuclei": {},
    "worms": {"axes": "SYX"},
}
PAPER = ("ARC-BC", "LIDC-Mal", "WORM-Nem")


def segmentation_table(task: str, data: Path = DATA) -> pd.DataFrame:
    home = data / "segmentation" / task
    outputs = "uncertainty" if task == "camvid" else "predictions"
    parts = [
        dubio.score(split / outputs, truth=split / "truth", **READING[task]).assign(split=split.name)
        for split in (home / "reference", home / "test", *sorted(home.glob("ood_*")))
    ]
    return pd.concat(parts, ignore_index=True)


def paper_table(name: str, data: Path = DATA) -> pd.DataFrame:
    return pd.read_csv(data / "paper_scores" / f"{name}.csv")


def reference_and_rest(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    is_reference = table["split"] == "reference"
    return table[is_reference], table[~is_reference]
