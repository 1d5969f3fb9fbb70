"""Words for what is odd about a structure."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dubio.maps.axes import OPPOSITE_SIDE
from dubio.monitor.phrases import feature_phrase
from dubio.monitor.structures.checks import ORDINARY, own_part
from dubio.monitor.structures.measured import FIT, FORM
from dubio.monitor.structures.model import Judged
from dubio.monitor.structures.usual import PLACE
from dubio.table.class_names import Cell, called

_MOST_CLAUSES = 2
#: From this soft Dice loss on, doubt is worth saying whatever is usual for the class.
_MUCH_DOUBT = 0.25
#: These only echo a fault that one of the others names.
_VAGUE = ("form", "fit", "doubt")
_FORMS = {
    "compactness": ("is more compact", "is more ragged"),
    "sprawl": ("is more bent, hollow or lobed", "is rounder"),
    "elongation": ("is more drawn out", "is less drawn out"),
    "exposure": ("borders more on background", "borders more on other structures"),
}
_IN_THE_PATIENT = {
    "R": "to the patient's right",
    "L": "to the patient's left",
    "A": "to the front",
    "P": "to the back",
    "S": "towards the head",
    "I": "towards the feet",
}
_IN_THE_IMAGE = (
    ("in later slices", "in earlier slices"),
    ("down", "up"),
    ("right in the image", "left in the image"),
)


@dataclass(frozen=True)
class Wording:
    judged: Judged
    #: From `StructureModel.levels`.
    levels: np.ndarray
    #: For each case, the names of its classes.
    names: Sequence[Cell]
    patient_axes: str | None
    #: What the cases that were fitted on are called: "reference cases".
    others: str

    def of_all(self, typical: str) -> np.ndarray:
        """A reason for each case and class."""
        measured, compared = self.judged.measured, self.judged.compared
        usual = self.judged.usual
        absent = [f"absent, as in {self._count(usual.cases - count)}" for count in usual.present.tolist()]
        why = np.where(measured.present, typical, np.array(absent, object))
        why[measured.absent & ~compared.in_view] = "absent, and beyond the edge of the scan"
        is_doubted = (self.judged.doubt >= _MUCH_DOUBT) & ~np.isnan(measured["mass"])
        is_notable = np.any([values >= ORDINARY[name] for name, values in self.judged.checks.items()], axis=0)
        for case, place in np.argwhere(is_notable | is_doubted | self.levels.any(axis=0)).tolist():
            why[case, place] = self.of(case, place, is_doubted=is_doubted[case, place])
        return why

    def of(self, case: int, place: int, *, is_doubted: bool = False) -> str:
        """A sentence that starts with the structure's name."""
        at, name = (case, place), self.name(case, place)
        strength = {check: values[at] / ORDINARY[check] for check, values in self.judged.checks.items()}
        level = dict(zip(ORDINARY, self.levels[:, case, place], strict=True))
        if self.judged.measured.absent[at]:
            return f"{name} {self._absent(at, strength['missing'] >= 1)}"
        if strength["unexpected"] >= 1:
            return f"{name} is present, which it is in {self._count(self.judged.usual.present[place])}"
        found = [check for check in ORDINARY if strength[check] >= 1]
        found.sort(key=lambda check: (check in _VAGUE, -level[check], -strength[check]))
        clauses = list(dict.fromkeys(self._clause(check, at) for check in found if check not in _VAGUE))
        clauses = clauses or [self._clause(check, at) for check in found if check != "doubt"]
        if is_doubted or "doubt" in found:
            clauses = [*clauses[:1], self._doubt(at)]
        return f"{name} {', and '.join(clauses[:_MOST_CLAUSES])}"

    def name(self, case: int, place: int) -> str:
        return called(self.judged.measured.keys[place], self.names[case]).name

    def _count(self, count: float, among: float | None = None) -> str:
        return f"{count:.0f} of {self.judged.usual.cases if among is None else among:.0f} {self.others}"

    def _absent(self, at: tuple[int, int], is_rare: bool) -> str:
        usual, place = self.judged.usual, at[1]
        if not is_rare:
            return "is absent, but the model is not sure of that"
        present, missing = usual.present[place], usual.missing[1, place]
        if present + missing == usual.cases or not self.judged.compared.surrounded[at]:
            return f"is missing; it is present in {self._count(present)}"
        viewed = usual.viewed[1, place]
        return (
            f"is missing; it is present in {self._count(viewed - missing, viewed)} that show its surroundings"
        )

    def _clause(self, check: str, at: tuple[int, int]) -> str:
        if check == "cut":
            usual, place = self.judged.usual, at[1]
            return f"is cut off by the border, as in {self._count(usual.cut[place], usual.present[place])}"
        if check in ("scatter", "parting"):
            return self._pieces(at)
        if check in ("larger", "smaller", "swollen"):
            ratio = self.judged.compared.size_ratio[at]
            return (
                f"is {ratio:.{int(ratio < 10)}f} times its expected size"
                if ratio >= 1
                else f"has {max(ratio, 0.01):.0%} of its expected size"
            )
        return {"place": self._place, "form": self._form, "fit": self._fit}[check](at)

    def _pieces(self, at: tuple[int, int]) -> str:
        measured = self.judged.measured
        pieces, usually = measured["pieces"][at], round(self.judged.usual.pieces[at[1]])
        if pieces <= usually:
            return f"is in {pieces:.0f} pieces that are more even or farther apart than usual"
        stray = "has a stray island: it " if pieces == usually + 1 and measured["parting"][at] < 0.35 else ""
        return f"{stray}is in {pieces:.0f} pieces, usually {usually}"

    def _place(self, at: tuple[int, int]) -> str:
        compared = self.judged.compared
        other = self._in_place_of(at)
        if other != at[1] and (
            compared.measured.absent[at[0], other] or self._in_place_of((at[0], other)) != other
        ):
            return f"lies where {self.name(at[0], other)} usually does"
        axis = int(np.argmax([abs(compared.z[each][at]) for each in PLACE]))
        shift = compared.displacement[at][axis]
        direction = _IN_THE_IMAGE[axis][int(shift < 0)]
        if self.patient_axes:
            letter = self.patient_axes[axis]
            direction = _IN_THE_PATIENT[OPPOSITE_SIDE[letter] if shift < 0 else letter]
        unit, usual = "mm", self.judged.usual
        if usual.millimetres is None:
            unit, shift = "pixels", shift / usual.steps_of(compared.measured)[at[0], axis]
        distance = float(f"{abs(shift):.2g}")
        return f"lies {distance:g} {unit} further {direction} than the structures around it suggest"

    def _in_place_of(self, at: tuple[int, int]) -> int:
        usual = self.judged.usual
        return usual.class_at(usual.centres[at[1]] + self.judged.compared.displacement[at])

    def _form(self, at: tuple[int, int]) -> str:
        z = {name: self.judged.compared.z[name][at] for name in FORM}
        name = max(z, key=lambda name: abs(z[name]))
        return f"{_FORMS[name][int(z[name] < 0)]} than usual"

    def _fit(self, at: tuple[int, int]) -> str:
        case, present = slice(at[0], at[0] + 1), self.judged.measured.present
        z = {name: own_part(self.judged.compared.z[name][case], present[case])[0, at[1]] for name in FIT}
        name = max(z, key=lambda name: abs(z[name]))
        return f"fits the image oddly: {feature_phrase(name, 'it', rise=z[name] > 0)} than usual"

    def _doubt(self, at: tuple[int, int]) -> str:
        measured = self.judged.measured
        usual = self.judged.usual.doubt[at[1]]
        return doubt_clause(measured["soft_dice_loss"][at], measured["uncertainty"][at], usual)


def doubt_clause(soft_dice_loss: float, uncertainty: float, usual: float = np.nan) -> str:
    """`usual` is of the first of the two that is not NaN."""
    if np.isnan(soft_dice_loss):
        said, usually = f"has a mean uncertainty of {uncertainty:.2f}", usual
    else:
        said, usually = (
            f"has a Dice of about {1 - soft_dice_loss:.2f} by the model's own confidence",
            1 - usual,
        )
    return said if np.isnan(usual) else f"{said}, usually {usually:.2f}"
