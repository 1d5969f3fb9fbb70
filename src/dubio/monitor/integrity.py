"""Checks that the parts of a loaded monitor fit together, so that it fails now and not in a later check."""

from typing import Any

import numpy as np
import pandas as pd

from dubio.monitor.aspects import Aspect
from dubio.monitor.classifier.memory import DISTANCES
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.density import Density
from dubio.monitor.fitting import FittedMonitor
from dubio.monitor.gaussian import Gaussian
from dubio.monitor.joint import JointMonitor
from dubio.monitor.orientation import are_axes
from dubio.monitor.single import SingleMonitor
from dubio.monitor.structures.checks import ORDINARY
from dubio.monitor.structures.model import SIGNS, VARIANTS, StructureModel
from dubio.monitor.structures.usual import MEASURES
from dubio.monitor.wide import WideGaussian
from dubio.table.classifier import SCORES
from dubio.table.columns import RANGE
from dubio.table.evidence import aspect_of


def try_out(monitor: FittedMonitor) -> None:
    """Raise a ValueError, or whatever running each part once raises."""
    if isinstance(monitor, ClassifierMonitor):
        _try_classifier(monitor)
        return
    if monitor.ranges.shape != (len(monitor.scores), len(RANGE)):
        raise ValueError("ranges does not match scores")
    with np.errstate(divide="raise", invalid="raise"):
        if isinstance(monitor, SingleMonitor):
            _try_single(monitor)
        else:
            _try_joint(monitor)
    if monitor.without_epistemic:
        try_out(monitor.without_epistemic)


def _try_classifier(monitor: ClassifierMonitor) -> None:
    size, memory, classes = monitor.size, monitor.memory, len(monitor.classes)
    if set(monitor.held_out) - set(SCORES) != set(DISTANCES if memory else ()):
        raise ValueError("held_out does not match the scores and the embeddings")
    columns: list[Any] = list(monitor.held_out.values())
    if outcomes := monitor.outcomes:
        columns += [outcomes.dice, outcomes.rejected, outcomes.groups]
    if any(np.shape(column) != (size,) for column in columns) or monitor.groups > size:
        raise ValueError("held_out and outcomes do not have one value for each case")
    if not classes == len(set(monitor.classes)) == len(monitor.predictions):
        raise ValueError("predictions does not match classes")
    if memory and (len(memory.predicted) != len(memory.embeddings) or max(memory.predicted) >= classes):
        raise ValueError("predicted does not match the embeddings and classes")
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        if monitor.priority(monitor.held_out).shape != (size,):
            raise ValueError("held_out has no score to judge by")


def _try_single(monitor: SingleMonitor) -> None:
    if monitor.held_out.ndim != 1 or (np.diff(monitor.held_out) < 0).any():
        raise ValueError("held_out is not a sorted list")
    _check_widths(monitor.density, len(monitor.scores))
    values = monitor.ranges.T
    novelty = monitor.density.novelty(values)
    if monitor.priority:
        monitor.priority(values, novelty)
    if monitor.quality:
        monitor.quality.estimate(values, 0.5)


def _try_joint(monitor: JointMonitor) -> None:
    for name, aspect in monitor.aspects.items():
        _check_aspect(name, aspect, monitor.size)
    if not set(monitor.left_out) <= set(monitor.strays) < set(range(monitor.size)):
        raise ValueError("strays does not match held_out")
    if any(len(sizes) != 3 for sizes in monitor.circumstances.sizes.values()):
        raise ValueError("sizes are not in threes")
    for doubt in filter(None, (monitor.priority.doubt, monitor.priority.doubt_of_empty)):
        if "map" not in monitor.aspects or doubt.percentiles.shape != (101,):
            raise ValueError("doubt does not match the map")
        _check_widths(doubt, len(monitor.aspects["map"].scores))
    if monitor.patient_axes is not None and not are_axes(monitor.patient_axes):
        raise ValueError("patient_axes names no three directions")
    if monitor.structures:
        _check_structures(monitor.structures, monitor)
    _check_outcomes(monitor)
    if monitor.objects:
        monitor.objects.try_out()
    cases = pd.DataFrame(monitor.ranges.T[:2], columns=monitor.scores)
    usual_sizes = {name: middle for name, (_, middle, _) in monitor.circumstances.sizes.items()}
    monitor.check(cases.assign(**usual_sizes), 0.5).structures()


def _check_structures(model: StructureModel, monitor: JointMonitor) -> None:
    usual, width = model.usual, len(model.keys)
    arrays = [usual.log_size, usual.log_doubt, usual.following, usual.pieces, usual.present, usual.cut]
    arrays += [array for norm in usual.norms.values() for array in vars(norm).values()]
    expected: list[tuple[np.ndarray, tuple[int, ...]]] = [(array, (width,)) for array in arrays]
    expected += [(usual.centres, (width, 3)), (usual.viewed, (2, width)), (usual.missing, (2, width))]
    if usual.steps is not None:
        expected.append((usual.steps, (3,)))
    if model.quality:
        expected += [(model.quality.errors, (2, width)), (model.quality.scales, (2, width))]
    for each in model.calibrations.values():
        expected += [(each.gates, (len(ORDINARY),)), (each.held_out, (monitor.size,))]
    if any(array.shape != shape for array, shape in expected) or len(set(model.keys)) < width:
        raise ValueError("structures does not match its classes")
    bounds = [
        (usual.missing, usual.viewed),
        (usual.viewed, usual.cases),
        (usual.cut, usual.present),
        (usual.present, usual.cases),
    ]
    if any(((count < 0) | (count > most)).any() for count, most in bounds):
        raise ValueError("structures has counts that cannot be")
    if usual.steps is not None and usual.steps.min() <= 0:
        raise ValueError("structures has a voxel of no size")
    if set(model.calibrations) != set(VARIANTS) or set(usual.norms) != set(MEASURES):
        raise ValueError("structures lacks a part")
    if (
        "shape.classes" not in monitor.scores
        or min(each.gates.min() for each in model.calibrations.values()) <= 0
    ):
        raise ValueError("structures does not match the shape")
    for quality in (model.quality.of_present, model.quality.of_absent) if model.quality else ():
        if quality:
            quality.estimate(np.zeros((1, SIGNS + 1)), 0.5)


def _check_outcomes(monitor: JointMonitor) -> None:
    size, model = monitor.size, monitor.structures
    expected: list[tuple[Any, tuple[int, ...]]] = []
    if of_cases := monitor.outcomes:
        expected += [(each, (size,)) for each in (of_cases.dice, of_cases.rejected, of_cases.groups)]
        if "map" in monitor.aspects:
            expected.append((of_cases.of_map, (size, len(monitor.aspects["map"].scores))))
    if model and (known := model.outcomes):
        if model.quality is None or max(known.cases) >= size:
            raise ValueError("the outcomes of structures do not match the rest")
        shape = (len(known.cases), len(model.keys))
        expected += [(each, shape) for each in (known.present, known.scores, known.dice)]
    if any(np.shape(values) != shape for values, shape in expected):
        raise ValueError("outcomes does not match the reference")


def _check_aspect(name: str, aspect: Aspect, size: int) -> None:
    if {aspect_of(score) for score in aspect.scores} != {name}:
        raise ValueError(f"{name} does not match scores")
    model = aspect.model
    if not (
        isinstance(model, Density) and isinstance(model.model, Gaussian)
        if name == "map"
        else isinstance(model, WideGaussian)
    ):
        raise ValueError(f"{name} has another aspect's model")
    if aspect.held_out.shape != (size,) or aspect.held_out.min() < 0:
        raise ValueError("held_out is not a distance for each case")
    _check_widths(model, len(aspect.scores))


def _check_widths(part: object, width: int) -> None:
    """An array of length 1 would broadcast, and so pass a trial."""
    if isinstance(part, Density):
        _check_widths(part.scaling, width)
        _check_widths(part.model, width)
    for name, array in vars(part).items():
        is_by_score = isinstance(array, np.ndarray) and name not in ("constants", "percentiles")
        if is_by_score and array.shape[0 if name == "quantiles" else -1] != width:
            raise ValueError(f"{name} does not match scores")
