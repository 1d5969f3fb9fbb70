"""A resolved case's map: its bands as often as they are wanted, and the sums over all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from dubio.cases.agreement import Agreement, best_of
from dubio.cases.bands import Band, MapSource, Pass
from dubio.cases.missing import on_holes, share_in_words
from dubio.cases.numbering import NumberedMask
from dubio.errors import InputError
from dubio.maps.kinds import AS_CONFIDENCE, AS_FINISHED_MAP
from dubio.maps.overlap import Overlap
from dubio.messages import message, option

_ALL_ZERO = "are 0 in every class, as if never written, and count as certain background"
_EQUAL_LOGITS = "have one logit for every class, as if never written, and count as wholly uncertain"
_FINISHED = message(
    " If the values are the winning class's probability, pass ",
    AS_CONFIDENCE,
    ". If high values mean doubt, pass ",
    AS_FINISHED_MAP,
    ".",
)


@dataclass(frozen=True)
class Totals:
    """What shows only once every band has been seen."""

    #: None for a finished map.
    overlap: Overlap | None = None
    #: Whether the prediction holds only 0 and 1.
    hard: bool = False
    notes: tuple[str, ...] = ()


class MapReader:
    """Reads no more than it must: a lone band is kept, and the first whole pass takes every sum.

    That pass also compares `masks`, the ways to take the predicted mask, with the argmax.
    """

    def __init__(self, source: MapSource, masks: Sequence[NumberedMask], *, is_cropped: bool = False) -> None:
        """`is_cropped` is for a tool that leaves all classes 0 outside the part that it has predicted."""
        self.source, self._masks, self._is_cropped = source, masks, is_cropped
        self._first: Pass | None = None
        self._kept: Band | None = None
        self._totals: Totals | None = None

    def bands(self) -> Iterator[Band]:
        """One pass over the case."""
        if self._kept:
            return iter([self._kept])
        return iter(Pass(self.source)) if self._first else self._first_pass()

    def best_mask(self) -> NumberedMask:
        """The way to take the mask that agrees best with the argmax."""
        return best_of(self._finished_pass().agreements).mask

    def agreements(self) -> list[Agreement]:
        """Of each way to take the mask. Those after one that fits perfectly may be left out."""
        return self._finished_pass().agreements

    def early_agreement(self) -> Agreement:
        """How the labels agree with the argmax, going by no more than the first band."""
        if (seen := self._first) is None:
            seen = Pass(self.source, self._masks)
            next(iter(seen))
        return seen.agreements[0]

    def totals(self) -> Totals:
        """The sums over the case. A mask that contradicts the argmax is refused here."""
        self._totals = self._totals or self._sum_up(self._finished_pass())
        return self._totals

    def _sum_up(self, first: Pass) -> Totals:
        pixels = prod(self.source.predictions.shape)
        notes = on_holes(first.holes, pixels)
        if first.suspects:
            said = message(
                f"{share_in_words(first.suspects, pixels)} may hold a mark for no data: see ",
                option("nodata"),
            )
            notes += (said.command_line,)
        if first.reducer is None:
            return Totals(notes=notes)
        notes += self._notes_on(first.agreements[0]) if self.source.labels else ()
        if (blanks := int(first.reducer.blanks.max())) and not self._is_cropped:
            are_logits = self.source.predictions.layout.kind == "logits"
            notes += (f"{share_in_words(blanks, pixels)} {_EQUAL_LOGITS if are_logits else _ALL_ZERO}",)
        hard = first.reducer.hard or self.source.predictions.are_scaled_masks()
        return Totals(first.reducer.overlap, hard, notes)

    def _first_pass(self) -> Iterator[Band]:
        first = Pass(self.source, self._masks, overlap=True)
        *earlier, last = first.regions
        yield from map(first.band, earlier)
        band = first.band(last)
        self._first = first
        self._kept = None if earlier else band
        yield band

    def _finished_pass(self) -> Pass:
        if self._first is None:
            for _ in self._first_pass():
                pass
        assert self._first is not None
        return self._first

    def _notes_on(self, agreement: Agreement) -> tuple[str, ...]:
        """Note a mask that differs much from the argmax, and refuse one that cannot belong to it."""
        predictions = self.source.predictions
        if agreement.mismatched:
            raise InputError(
                f"this mask does not match the most probable classes in {predictions.first.path.name}: "
                f"{agreement.differing} of {agreement.pixels} pixels differ. Check that the two belong "
                "together and number their classes alike.",
                _FINISHED if predictions.channels == 1 else "",
                file=agreement.mask.stored.path,
            )
        return ("the mask differs much from the most probable classes",) if agreement.dice < 0.5 else ()
