"""Fills a plan's statistics for a batch of maps. Only the statistics ever leave the device."""

import numpy as np
import torch
from torch import Tensor

from dubio.maps.tensors import sums_by_class
from dubio.scores.statistics import ClassSums, Pairs, Plan, Statistics, Tail
from dubio.scores.tensors import local

#: Labels that span more than this are numbered first, which costs a sort.
DENSE_SPAN = 2**12


def measure(
    maps: Tensor,
    labels: Tensor | None,
    plan: Plan,
    *,
    background: int | None,
    ignore: int | None,
    thick: int | None,
) -> list[Statistics]:
    """`maps` is (N, *spatial), float32 in [0, 1], with two or three spatial axes. `labels` is int64."""
    holes = labels is not None and ignore is not None
    maps = maps.masked_fill(labels == ignore, -1) if labels is not None and ignore is not None else maps
    batch = [Statistics(background=background) for _ in maps]
    flat = maps.flatten(1)
    _add_totals(batch, flat, plan)
    _add_local(batch, _planes(maps, thick), plan, holes)
    if plan.classes:
        assert labels is not None
        _add_classes(batch, maps, labels, plan, thick)
    if plan.quantiles or plan.foreground_rank:
        _add_ranks(batch, flat, plan)
    return batch


def _planes(maps: Tensor, thick: int | None) -> Tensor:
    """Thick slices join the batch, each case's in a run."""
    return maps if thick is None else maps.movedim(thick + 1, 1).flatten(0, 1)


def _add_totals(batch: list[Statistics], flat: Tensor, plan: Plan) -> None:
    wide, thresholds = flat.double(), [0.0, *plan.thresholds]
    columns = [wide.amax(1)]
    if plan.means:
        harmless = wide.masked_fill(flat < 0, 1)
        columns += [harmless.log().sum(1), harmless.reciprocal().masked_fill(flat < 0, 0).sum(1)]
    else:
        columns += [wide.new_zeros(len(flat))] * 2
    for threshold in thresholds:
        reached = flat >= float(np.float32(threshold))
        kept = wide * reached
        squares = kept.square().sum(1) if plan.squares else wide.new_zeros(len(flat))
        columns += [reached.sum(1).to(wide), kept.sum(1), squares]
    for s, (maximum, logs, reciprocals, *tails) in zip(batch, torch.stack(columns, 1).tolist(), strict=True):
        s.maximum, s.logs, s.reciprocals = maximum, logs, reciprocals
        s.above = {
            t: Tail(int(tails[3 * i]), *tails[3 * i + 1 : 3 * i + 3]) for i, t in enumerate(thresholds)
        }
        s.count, s.total, s.squares = s.above[0.0][:3]


def _add_local(batch: list[Statistics], planes: Tensor, plan: Plan, holes: bool) -> None:
    names, sides, cases = sorted(plan.weights), sorted(plan.patches), len(batch)
    mass = planes.new_zeros((len(names), cases), dtype=torch.float64)
    start = 0
    for weights in local.window_weights(planes, names) if names else ():
        band = planes[:, start : start + weights[names[0]].shape[1]].clamp_min(0)
        start += band.shape[1]
        mass += torch.stack(
            [(band * weights[name]).reshape(cases, -1).sum(1, dtype=mass.dtype) for name in names]
        )
    maxima = [local.patch_maxima(planes, side, holes).reshape(cases, -1).amax(1) for side in sides]
    pairs = local.pair_sums(planes).reshape(cases, -1, 4).sum(1).unbind(1) if plan.pairs else ()
    columns = [*mass, *maxima, *pairs]
    if not columns:
        return
    for s, row in zip(batch, torch.stack(columns, 1).tolist(), strict=True):  # one copy to the host
        s.mass = dict(zip(names, row, strict=False))
        s.patches = dict(zip(sides, row[len(names) :], strict=False))
        if plan.pairs:
            s.pairs = Pairs(int(row[-4]), *row[-3:])


def _add_classes(
    batch: list[Statistics], maps: Tensor, labels: Tensor, plan: Plan, thick: int | None
) -> None:
    lowest, highest = torch.stack(labels.aminmax()).tolist()
    if highest - lowest < DENSE_SPAN:
        known, numbers = np.arange(lowest, highest + 1), labels - lowest
    else:
        found, numbers = labels.unique(return_inverse=True)
        known = np.array(found.tolist())
    maps, numbers = _planes(maps, thick), _planes(numbers, thick)

    def by_class(region: Tensor) -> list[ClassSums]:
        own = numbers.masked_fill(~region, -1).reshape(len(batch), -1)
        sizes = sums_by_class(own, len(known)).cpu().numpy()
        totals = sums_by_class(own, len(known), maps.reshape(own.shape)).cpu().numpy()
        return [
            ClassSums(known[n > 0], n[n > 0], total[n > 0]) for n, total in zip(sizes, totals, strict=True)
        ]

    for s, sums in zip(batch, by_class(maps >= 0), strict=True):
        s.classes = sums
    for rim in plan.rims:
        for s, sums in zip(batch, by_class((maps >= 0) & local.interior(numbers, rim)), strict=True):
            s.interiors[rim] = sums


def _add_ranks(batch: list[Statistics], flat: Tensor, plan: Plan) -> None:
    ranks = [plan.ranks(s.count, int(s.foreground.sizes.sum())) if s.count else [] for s in batch]
    most = max(map(len, ranks))
    if not most:
        return
    places = torch.tensor([own + [1] * (most - len(own)) for own in ranks], device=flat.device) - 1
    ordered = flat.sort(1, descending=True).values.double()
    totals = _sums_up_to(ordered, places)
    squares = _sums_up_to(ordered.square(), places) if plan.squares else torch.zeros_like(totals)
    found = torch.stack([totals, squares, ordered.gather(1, places)], 2).tolist()
    for s, own, tails in zip(batch, ranks, found, strict=True):
        s.top = {rank: Tail(rank, *tail) for rank, tail in zip(own, tails, strict=False)}


def _sums_up_to(rows: Tensor, places: Tensor) -> Tensor:
    """Each row's sums from its start to each of its `places`. As in `_box_sums`, cumsum is avoided."""
    positions = torch.arange(rows.shape[1], device=rows.device)
    return torch.stack([(rows * (positions <= last)).sum(1) for last in places.split(1, 1)], 1)
