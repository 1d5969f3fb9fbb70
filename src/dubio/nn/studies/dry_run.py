"""Says what a study has left to do, and how long that would take here."""

from collections import defaultdict
from collections.abc import Sequence

from dubio.maps.tensors import best_device
from dubio.messages import counted
from dubio.nn.randomness import digest
from dubio.nn.recipes.sections import Recipe
from dubio.nn.studies.inputs import Inputs
from dubio.nn.studies.plan import Arm
from dubio.nn.studies.runs import Runs
from dubio.nn.studies.timing import same_work, time_run
from dubio.nn.training.features import Features
from dubio.nn.training.procedure import pretraining_settings
from dubio.progress import progress

#: A run's recipe and seed.
Run = tuple[Recipe, int]
UNITS = {"day": 86_400, "hour": 3_600, "minute": 60, "second": 1}


def duration(seconds: float) -> str:
    """To two figures, in the largest unit of which there are five."""
    unit = next((unit for unit, length in UNITS.items() if seconds >= 5 * length), "second")
    return counted(max(round(float(f"{seconds / UNITS[unit]:.2g}")), 1), unit)


def forecast(arms: Sequence[Arm], seeds: range, runs: Runs, inputs: Inputs) -> str:
    """The lines of a dry run. Runs that two variants have in common count once."""
    models = [recipe for arm in arms if not arm.is_baseline for recipe in arm.candidates.values()]
    recipes = {digest(recipe.to_table()): recipe for recipe in models}
    every = [(recipe, seed) for recipe in recipes.values() for seed in seeds]
    left = [run for run in every if runs.recorded(*run) is None]
    lines = [
        f"{counted(len(every), 'run')}: {counted(len(recipes), 'model')} with {counted(len(seeds), 'seed')}. "
        f"{len(every) - len(left):,} done, {len(left):,} to do."
    ]
    if inputs.downloads:
        lines.append(f"To download first: {', '.join(inputs.downloads)}.")
    if left and inputs.can_be_timed:
        parts = _estimate(left, runs)
        total = f"Time on this machine's {best_device().type.upper()}: about {duration(sum(parts.values()))}"
        shares = [f"{name} {duration(seconds)}" for name, seconds in parts.items() if seconds]
        lines.append(f"{total} ({', '.join(shares)})." if len(shares) > 1 else f"{total}.")
        lines.append("That is scaled up from a few steps under the present load, and leaves out downloads.")
    return "\n".join(lines)


def _estimate(left: list[Run], runs: Runs) -> dict[str, float]:
    """Seconds for each kind of work. What runs share is counted for the first of them."""
    alike: dict[str, list[Run]] = defaultdict(list)
    for recipe, seed in left:
        alike[digest(same_work(recipe).to_table())].append((recipe, seed))
    parts = dict.fromkeys(("features", "pretraining", "training and testing"), 0.0)
    pretrained = {digest(*pretraining_settings(recipe), seed) for recipe, seed in runs.finished()}
    embedded: set[str] = set()
    tried_heads = set()
    with progress("Timing", len(alike)) as advance:
        for group in alike.values():
            trial = same_work(group[0][0])
            if trial.head.name not in tried_heads:  # its first trial also pays for imports
                tried_heads.add(trial.head.name)
                time_run(trial, runs.data, runs.bench)
            seconds = time_run(trial, runs.data, runs.bench)
            pretrainings = {digest(*pretraining_settings(recipe), seed) for recipe, seed in group}
            if seconds.features is not None and seconds.features.fingerprint not in embedded:
                embedded.add(seconds.features.fingerprint)
                parts["features"] += _unknown_images(seconds.features, group, runs) * seconds.for_each_image
            parts["pretraining"] += len(pretrainings - pretrained) * seconds.pretraining
            parts["training and testing"] += len(group) * seconds.rest
            pretrained |= pretrainings
            advance(1)
    return parts


def _unknown_images(features: Features, group: list[Run], runs: Runs) -> int:
    """How many these runs would pass through their frozen backbone. Each seed may draw other images."""
    limit, seeds = group[0][0].data.limit, {seed for _, seed in group}
    training = features.missing(runs.data)
    if limit:
        training = min(training, sum(features.missing(runs.data.sample(limit, seed)) for seed in seeds))
    others = sum(features.missing(probe.data, probe.shift) for probe in runs.bench.others)
    return training + features.missing(runs.bench.test) + others
