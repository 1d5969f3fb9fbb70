"""Every uncertainty method against every score and monitor, on four segmentation tasks.

    python -m benchmarks.live [--out DIR] [--tasks nuclei worms] [--seed 0] [--members 2]
    python -m benchmarks.live --layers [--constraint bi-lipschitz]

Models and score tables are kept in DIR, so a run that is interrupted goes on where it stopped. Delete DIR
after changing a recipe or the code.

The U-Nets are small and briefly trained, with dropout. All methods but the deep ensemble share one for each
task, and the heads are fitted to it frozen, although NatPN, DUE and SNGP are made for joint training. AUROC
is the mean over the shifts, and E-AURC over the test sets, alone and with each shift. Monitors read the
entropy map's scores, and the epistemic map's where there is one.

The layers of `unet-small` were chosen from the table of --layers, on these same shifts. No choice there is
best everywhere, and the bi-Lipschitz constraint, which was tried on worms alone, did not help.
"""

import argparse
from pathlib import Path

import pandas as pd
import torch

from benchmarks.live import layers
from benchmarks.live.methods import inference_times, methods
from benchmarks.live.tables import judged, score_tables, without_epistemic
from benchmarks.live.tasks import TASKS, Task
from dubio.table.files import write_table

MONITORS = ["default", "gmm-all", "gmm-int", "gmm-spa"]
SCORES = ["avg", "bca", "qfr", "soft_dice_loss", "pairwise_dice_loss", "epistemic_avg"]


def compare_methods(task: Task, options: argparse.Namespace) -> pd.DataFrame:
    home = options.out / task.name / f"residual-{options.seed}"
    makers = methods(task, options.seed, options.out, options.members)
    makers = {name: make for name, make in makers.items() if name in (options.methods or makers)}
    tables = score_tables(task, makers, home / "tables")
    if "dropout" in tables:  # as in the aggregation paper, which has no map of mutual information
        tables["dropout, entropy only"] = without_epistemic(tables["dropout"])
    times, results = inference_times(task, makers), []
    for name, table in tables.items():
        path = home / "judged" / f"{name}.csv"
        if not path.exists():
            write_table(judged(task, table, everything=True), path)
        results.append(pd.read_csv(path).assign(method=name, milliseconds=times[name.split(",")[0]]))
    return pd.concat(results)


def compare_layers(task: Task, options: argparse.Namespace) -> pd.DataFrame:
    home = options.out / task.name / f"{options.constraint}-{options.seed}"
    tables = score_tables(
        task, layers.variants(task, options.seed, options.out, options.constraint), home / "layers"
    )
    tables = {"no density": without_epistemic(next(iter(tables.values()))), **tables}
    return pd.concat(judged(task, table).assign(method=name) for name, table in tables.items())


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}")


def report(results: pd.DataFrame) -> None:
    default = results[results.ranking == "default"]
    means = default.groupby("method", sort=False)[["dice", "auroc", "eaurc", "rising"]].mean()
    if "milliseconds" in results and "dropout" in means.index:
        times = default.pivot_table("milliseconds", "method", "task", sort=False)
        means["time"] = (times / times.loc["dropout"]).mean(axis=1)
        show("CPU milliseconds for an image", times)
    show("The default monitor: means, with time as a share of dropout's", means)
    for metric in ("dice", "auroc", "eaurc"):
        show(metric, default.pivot_table(metric, "method", ["task", "setting"], sort=False))
    chosen = [name for name in MONITORS + SCORES if name in set(results.ranking)]
    for metric in ("auroc", "eaurc", "rising") if len(chosen) > 1 else ():
        show(
            f"Mean {metric} by monitor and score",
            results.pivot_table(metric, "method", "ranking", sort=False)[chosen],
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("out/live"))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--methods", nargs="+", help="only these")
    parser.add_argument("--seed", type=int, default=0, help="of the U-Net that the methods share")
    parser.add_argument("--members", type=int, default=2, help="of the deep ensemble")
    parser.add_argument("--layers", action="store_true", help="compare layers and latent sizes for DDU")
    parser.add_argument("--constraint", default="residual", choices=["none", "residual", "bi-lipschitz"])
    options = parser.parse_args()
    torch.set_grad_enabled(False)  # the trainer turns it on for itself
    compare = compare_layers if options.layers else compare_methods
    results = pd.concat(compare(TASKS[name], options) for name in options.tasks)
    path = (
        options.out / f"{f'layers-{options.constraint}' if options.layers else 'methods'}-{options.seed}.csv"
    )
    write_table(results, path)
    report(results)
    print(f"\nEvery score and setting is in {path}.")


if __name__ == "__main__":
    main()
