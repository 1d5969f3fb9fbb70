"""The text of a monitor's file. Every field and every `kind` in it is declared here, and nowhere else.

Renaming a class of the monitor changes nothing in the file. Fields that are not declared are passed over,
so an optional field can be added without a new format version.
"""

import base64
import json
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, PlainValidator

from dubio.errors import InputError, wording
from dubio.monitor.aspects import Aspect
from dubio.monitor.classifier.memory import Memory
from dubio.monitor.classifier.model import ClassifierMonitor
from dubio.monitor.density import Density
from dubio.monitor.differences import Circumstances
from dubio.monitor.fitting import FittedMonitor
from dubio.monitor.gaussian import Gaussian
from dubio.monitor.integrity import try_out
from dubio.monitor.joint import JointMonitor
from dubio.monitor.mixture import Mixture
from dubio.monitor.objects.lessons import Lesson
from dubio.monitor.objects.model import ObjectMonitor
from dubio.monitor.objects.norms import Norms
from dubio.monitor.priority import Doubt, Priority
from dubio.monitor.quality import Quality
from dubio.monitor.scaling import Beta, Linear, Quantile
from dubio.monitor.signoff.outcomes import Outcomes, StructureOutcomes
from dubio.monitor.single import SingleMonitor
from dubio.monitor.structures.model import Calibration, StructureModel
from dubio.monitor.structures.norms import Norm
from dubio.monitor.structures.quality import StructureQuality
from dubio.monitor.structures.usual import Usual
from dubio.monitor.version_1 import FirstPriority
from dubio.monitor.wide import WideGaussian
from dubio.validation import validated

#: Version 1 has only the layout `_Single`. Version 2 adds `_Joint`, which has `aspects`, and
#: `_Classifier`, which has `classes`.
FORMAT = 2
MAKE_ONE = "Make one with: dubio fit REFERENCE -o monitor.json"


def _array(value: Any) -> np.ndarray:
    try:
        array = np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        array = np.empty(0)
    if not (array.ndim and array.size and np.isfinite(array).all()):
        raise InputError("an array holds something other than finite numbers.")
    return array


def _halves(value: Any) -> np.ndarray:
    """A matrix of float16, with each row as little-endian bytes in base64."""
    try:
        array = np.array([np.frombuffer(base64.b64decode(row, validate=True), "<f2") for row in value])
    except (TypeError, ValueError):
        array = np.empty(0)
    if not (array.ndim == 2 and array.size and np.isfinite(array).all()):
        raise InputError("the embeddings are not rows of finite numbers.")
    return array


Array = Annotated[Any, PlainValidator(_array)]
Halves = Annotated[Any, PlainValidator(_halves)]


class _Part(BaseModel):
    """A JSON object. Its fields, `kind` aside, are the arguments of the class that it `stores`."""

    model_config = ConfigDict(strict=True, defer_build=True)
    stores: ClassVar[type]

    def build(self) -> Any:
        """The object that was stored."""
        fields = {name: _built(value) for name, value in self}
        del fields["kind"]
        return self.stores(**fields)


def _built(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _built(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_built(each) for each in value]
    return value.build() if isinstance(value, _Part) else value


class _Linear(_Part):
    stores = Linear
    kind: Literal["linear"] = "linear"
    centre: Array
    spread: Array


class _Quantile(_Part):
    stores = Quantile
    kind: Literal["quantile"] = "quantile"
    quantiles: Array


class _Beta(_Part):
    stores = Beta
    kind: Literal["beta"] = "beta"
    a: Array
    b: Array


class _Gaussian(_Part):
    stores = Gaussian
    kind: Literal["gaussian"] = "gaussian"
    mean: Array
    spread: Array
    precision: Array
    rise: Array
    offset: FiniteFloat
    typical: Array


class _Mixture(_Part):
    stores = Mixture
    kind: Literal["mixture"] = "mixture"
    constants: Array
    means: Array
    precisions: Array
    background: Array


class _Density(_Part):
    stores = Density
    kind: Literal["density"] = "density"
    scaling: _Linear | _Quantile | _Beta = Field(discriminator="kind")
    model: _Gaussian | _Mixture = Field(discriminator="kind")


class _FirstPriority(_Part):
    stores = FirstPriority
    kind: Literal["priority"] = "priority"
    places: list[int]
    mean: Array
    spread: Array
    gate: FiniteFloat
    rate: FiniteFloat


class _Quality(_Part):
    stores = Quality
    kind: Literal["quality"] = "quality"
    coefficients: Array
    errors: Array
    folds: list[int]


class _Single(_Part):
    stores = SingleMonitor
    kind: Literal["dubio monitor"] = "dubio monitor"
    method: str
    scaling: str
    scores: list[str]
    settings: dict[str, list[str]]
    ranges: Array
    density: _Density
    held_out: Array
    groups: int
    design_effect: FiniteFloat = Field(ge=1)
    priority: _FirstPriority | None
    quality: _Quality | None
    without_epistemic: "_Single | None" = None


class _Wide(_Part):
    stores = WideGaussian
    kind: Literal["wide gaussian"] = "wide gaussian"
    mean: Array
    weight: Array
    directions: Array
    rest: FiniteFloat = Field(gt=0)
    typical: Array


class _Aspect(_Part):
    stores = Aspect
    kind: Literal["aspect"] = "aspect"
    scores: list[str]
    model: _Density | _Wide = Field(discriminator="kind")
    centre: FiniteFloat
    scale: FiniteFloat = Field(gt=0)
    held_out: Array


class _Doubt(_Part):
    stores = Doubt
    kind: Literal["doubt"] = "doubt"
    weights: Array
    offset: FiniteFloat
    percentiles: Array


class _Priority(_Part):
    stores = Priority
    kind: Literal["joint priority"] = "joint priority"
    doubt: _Doubt | None
    doubt_of_empty: _Doubt | None
    z_of_empty: dict[str, FiniteFloat]
    gate: FiniteFloat
    rate: FiniteFloat
    shape_rate: FiniteFloat


class _Circumstances(_Part):
    stores = Circumstances
    kind: Literal["circumstances"] = "circumstances"
    texts: dict[str, list[str]]
    sizes: dict[str, list[str]]


class _Norm(_Part):
    stores = Norm
    kind: Literal["norm"] = "norm"
    middle: Array
    weight: Array
    weight_if_cut: Array


class _Usual(_Part):
    stores = Usual
    kind: Literal["usual structures"] = "usual structures"
    cases: int = Field(gt=0)
    steps: Array | None
    millimetres: Annotated[FiniteFloat, Field(gt=0)] | None
    centres: Array
    log_size: Array
    log_doubt: Array
    following: Array
    pieces: Array
    norms: dict[str, _Norm]
    present: Array
    cut: Array
    viewed: Array
    missing: Array


class _Calibration(_Part):
    stores = Calibration
    kind: Literal["calibration"] = "calibration"
    gates: Array
    held_out: Array


class _StructureQuality(_Part):
    stores = StructureQuality
    kind: Literal["quality of structures"] = "quality of structures"
    errors: Array
    scales: Array
    of_present: _Quality
    of_absent: _Quality | None


class _StructureOutcomes(_Part):
    stores = StructureOutcomes
    kind: Literal["outcomes of structures"] = "outcomes of structures"
    cases: list[Annotated[int, Field(ge=0)]]
    present: list[list[Literal[0, 1]]]
    scores: Array
    dice: Array


class _Structures(_Part):
    stores = StructureModel
    kind: Literal["structures"] = "structures"
    keys: list[str] = Field(min_length=1)
    names: dict[str, str]
    usual: _Usual
    calibrations: dict[str, _Calibration]
    oddness_weight: FiniteFloat
    quality: _StructureQuality | None
    outcomes: _StructureOutcomes | None = None


class _ObjectNorms(_Part):
    stores = Norms
    kind: Literal["usual objects"] = "usual objects"
    labels: list[int]
    centres: Array
    spreads: Array
    doubt: FiniteFloat


class _Lesson(_Part):
    stores = Lesson
    kind: Literal["lesson"] = "lesson"
    kinds: list[str]
    knots: Array
    weights: Array


class _Objects(_Part):
    stores = ObjectMonitor
    kind: Literal["objects"] = "objects"
    norms: _ObjectNorms
    kinds: list[str]
    lessons: list[_Lesson]


class _Outcomes(_Part):
    stores = Outcomes
    kind: Literal["outcomes"] = "outcomes"
    dice: Array
    rejected: list[Literal[-1, 0, 1]]
    groups: list[Annotated[int, Field(ge=0, lt=2**31)]]
    empty: list[Annotated[int, Field(ge=0, lt=2**31)]]
    of_map: Array | None = None


class _Joint(_Part):
    stores = JointMonitor
    kind: Literal["dubio monitor"] = "dubio monitor"
    scaling: str
    settings: dict[str, list[str]]
    circumstances: _Circumstances
    strays: list[int]
    left_out: list[int]
    groups: int
    design_effect: FiniteFloat = Field(ge=1)
    priority: _Priority
    quality: _Quality | None
    ranges: Array
    aspects: dict[str, _Aspect] = Field(min_length=1)
    structures: _Structures | None = None
    objects: _Objects | None = None
    outcomes: _Outcomes | None = None
    patient_axes: str | None = None
    without_epistemic: "_Joint | None" = None


class _Memory(_Part):
    stores = Memory
    kind: Literal["memory"] = "memory"
    predicted: list[Annotated[int, Field(ge=0)]]
    embeddings: Halves


class _Classifier(_Part):
    stores = ClassifierMonitor
    kind: Literal["dubio monitor"] = "dubio monitor"
    classes: list[str] = Field(min_length=2)
    settings: dict[str, list[str]]
    is_chosen: bool
    predictions: list[Annotated[int, Field(ge=0)]]
    groups: int = Field(ge=1)
    design_effect: FiniteFloat = Field(ge=1)
    held_out: dict[str, Array] = Field(min_length=1)
    outcomes: _Outcomes | None = None
    memory: _Memory | None = None


_PARTS = {part.stores: part for part in _Part.__subclasses__()}


def to_text(monitor: FittedMonitor) -> str:
    """JSON with one field on each line."""
    document = {"format": FORMAT, **_stored(monitor)}
    lines = [f"  {json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in document.items()]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _stored(value: Any) -> Any:
    """A value as JSON holds it. An optional field that is None is left out."""
    if isinstance(value, np.ndarray) and value.dtype == np.float16:
        return [base64.b64encode(row.astype("<f2").tobytes()).decode() for row in value]
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {name: _stored(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_stored(each) for each in value]
    if type(value) not in _PARTS:
        return value
    stored = {}
    for name, field in _PARTS[type(value)].model_fields.items():
        if name == "kind":
            stored[name] = field.default
        elif field.is_required() or getattr(value, name) is not None:
            stored[name] = _stored(getattr(value, name))
    return stored


def from_text(text: str | bytes) -> FittedMonitor:
    """The monitor that `to_text` wrote, in this release or an earlier one."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not a monitor, or is cut short (it is not JSON). {MAKE_ONE}") from error
    if not isinstance(document, dict) or document.get("kind") != _Single.model_fields["kind"].default:
        raise InputError(f"is not a monitor. {MAKE_ONE}")
    if document.get("format") not in (1, FORMAT):
        raise InputError(
            f"has format version {document.get('format')}, and this dubio reads versions 1 and {FORMAT}. "
            "Upgrade dubio, or fit the monitor again."
        )
    layout = _Classifier if "classes" in document else _Joint if "aspects" in document else _Single
    try:
        monitor = validated(layout, document).build()
        try_out(monitor)
    except (TypeError, ValueError, IndexError, ArithmeticError) as error:
        cause = wording(error).python.rstrip(".")
        raise InputError(f"is damaged ({cause}). Restore it, or fit the monitor again.") from error
    return monitor
