"""What a monitor keeps of how its reference turned out. Any Dice and risk can be asked for later."""

from dataclasses import dataclass

import numpy as np

#: Stands for a Dice or a mark that is not known, since a monitor's file holds only finite numbers.
UNKNOWN = -1
#: So many structures are kept, in whole groups of cases and from at least so many cases.
_MOST_STRUCTURES, _FEWEST_CASES = 50_000, 400
#: Structures are many, so their numbers are kept to so many decimals.
DECIMALS = 5


@dataclass(frozen=True)
class Outcomes:
    """A row for each reference case, in the order of each aspect's `held_out`."""

    dice: np.ndarray
    #: 1 where a reviewer rejected the case, and 0 where it was accepted.
    rejected: list[int]
    groups: list[int]
    #: The places of the cases in which nothing was predicted.
    empty: list[int]
    #: The scores of its map, or 0 if it has none.
    of_map: np.ndarray | None = None

    @property
    def has_dice(self) -> np.ndarray:
        return self.dice != UNKNOWN

    @property
    def has_mark(self) -> np.ndarray:
        return np.array(self.rejected) != UNKNOWN

    def known(self, good: float | None) -> np.ndarray:
        """Without a Dice that counts as `good`, only marks tell."""
        return self.has_mark | (self.has_dice & (good is not None))

    def failed(self, good: float | None) -> np.ndarray:
        return (np.array(self.rejected) == 1) | (self.has_dice & (self.dice < (good or 0)))


@dataclass(frozen=True)
class StructureOutcomes:
    """A row for each of some reference cases, and a column for each class."""

    #: Their places among the reference's cases.
    cases: list[int]
    #: 1 where the structure was predicted.
    present: list[list[int]]
    #: Its estimated loss of Dice, by a regression that did not see its case or, if lower, as a new one's.
    scores: np.ndarray
    dice: np.ndarray


def case_outcomes(
    dice: np.ndarray, rejected: np.ndarray, groups: np.ndarray, empty: np.ndarray, of_map: np.ndarray | None
) -> Outcomes | None:
    """From arrays that are NaN where unknown. None if nothing is known."""
    if np.isnan(dice).all() and np.isnan(rejected).all():
        return None
    return Outcomes(
        np.nan_to_num(dice, nan=UNKNOWN),
        np.nan_to_num(rejected, nan=UNKNOWN).astype(int).tolist(),
        groups.tolist(),
        np.flatnonzero(empty).tolist(),
        None if of_map is None else np.nan_to_num(of_map),
    )


def structure_outcomes(
    usable: np.ndarray,
    groups: np.ndarray,
    present: np.ndarray,
    scores: np.ndarray,
    dice: np.ndarray,
    seed: int,
) -> StructureOutcomes:
    """Of the `usable` cases, or of a random choice of their groups."""
    turns = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
    most = max(_FEWEST_CASES, _MOST_STRUCTURES // present.shape[1])
    cases = np.flatnonzero(usable & (turns <= np.sort(turns[usable])[:most][-1]))
    # Dice is rounded down, so that no bad structure becomes good.
    floored = np.floor(dice[cases] * 10**DECIMALS + 1e-6) / 10**DECIMALS
    return StructureOutcomes(
        cases.tolist(),
        present[cases].astype(int).tolist(),
        np.nan_to_num(scores[cases]).round(DECIMALS),
        np.nan_to_num(floored, nan=UNKNOWN),
    )
