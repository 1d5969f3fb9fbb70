"""Score tables of the real data, each with a column `split`. DUBIO_DATA names the data's folder.

With DUBIO_TABLES naming a folder, tables are kept there between runs. Empty it when scoring changes.
"""

import os
from pathlib import Path

import pandas as pd

import dubio

DATA = Path(os.environ.get("DUBIO_DATA", Path(__file__).parents[2] / "shared" / "data"))
READING = {
    "camvid": {"kind": "uncertainty", "labels": "{source}/../labels", "background": None, "ignore": 11},
    "heart": {},
    "hippocampus": {},
    "nuclei": {},
    "pranet": {},
    "teeth": {},
    "worms": {"axes": "SYX"},
}
#: Release 1.0's default was chosen on the first four tasks, and never saw the later three.
FIRST, LATER = ("camvid", "hippocampus", "nuclei", "worms"), ("heart", "pranet", "teeth")
PAPER = ("ARC-BC", "LIDC-Mal", "WORM-Nem")


def segmentation_table(task: str, data: Path = DATA, encoder: str | None = None) -> pd.DataFrame:
    """With truth, images where a split has them, and each case's group in `family`."""
    folder = os.environ.get("DUBIO_TABLES")
    kept = Path(folder, f"{task}-{Path(encoder or 'plain').name}.parquet") if folder else None
    if kept and kept.exists():
        return pd.read_parquet(kept)
    home = data / "segmentation" / task
    outputs = "uncertainty" if task == "camvid" else "predictions"
    parts = []
    for split in (home / "reference", home / "test", *sorted(home.glob("ood_*"))):
        images = {"images": split / "images", "encoder": encoder} if (split / "images").exists() else {}
        scored = dubio.score(split / outputs, truth=split / "truth", **images, **READING[task])
        parts.append(pd.concat([scored, pd.Series(split.name, scored.index, name="split")], axis=1))
    table = pd.concat(parts, ignore_index=True).copy()
    table["family"] = table["case"]
    if (home / "groups.csv").exists():
        groups = pd.read_csv(home / "groups.csv", dtype=str).drop_duplicates("case").set_index("case")
        table["family"] = table["case"].map(groups["group"]).fillna(table["case"])
    if kept:
        table.to_parquet(kept)
    return table


def paper_table(name: str, data: Path = DATA) -> pd.DataFrame:
    return pd.read_csv(data / "paper_scores" / f"{name}.csv")


def reference_and_rest(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    is_reference = table["split"] == "reference"
    return table[is_reference], table[~is_reference]
