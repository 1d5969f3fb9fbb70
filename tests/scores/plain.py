"""Each score in plain float64 NumPy and SciPy, straight from its definition. Shares no code with dubio."""

import math
from fractions import Fraction

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, stats


def windows(u, valid):
    """(*shape, 3, 3[, 3]), in which ignored pixels take the centre's value."""
    view = [sliding_window_view(np.pad(a, 1, mode="reflect"), (3,) * u.ndim) for a in (u, valid)]
    return np.where(view[1], view[0], u.reshape(u.shape + (1,) * u.ndim))


def weight(u, name, valid=None):
    w = windows(u, np.ones(u.shape, bool) if valid is None else valid)
    axes, n = tuple(range(u.ndim, 2 * u.ndim)), 3**u.ndim
    if name == "ent":
        bins = np.minimum((w * 4).astype(int), 3)
        return stats.entropy([(bins == b).sum(axes) for b in range(4)], base=4)
    if name == "eds":
        squares = 0
        for along in axes:
            gradient = w
            for axis in axes:
                taps = [-1, 0, 1] if axis == along else [1, 2, 1]
                gradient = ndimage.correlate1d(gradient, taps, axis, mode="nearest")
            squares = squares + (gradient / (4 if u.ndim == 3 else 1)) ** 2
        return (np.sqrt(squares) > 0.2 + 1e-6).mean(axes)  # 8-bit maps tie with 0.2
    d = w - w.mean(axes, keepdims=True)
    pairs = [(d.take([0, 1], axis), d.take([1, 2], axis)) for axis in axes]
    count, spread = u.ndim * 2 * n // 3, (d**2).sum(axes)
    flat = spread <= (1e-6 * u) ** 2
    spread = np.where(flat, 1, spread)
    if name == "mor":
        value = n / count * sum((a * b).sum(axes) for a, b in pairs) / spread
    else:
        value = 1 - (n - 1) / (2 * count) * sum(((a - b) ** 2).sum(axes) for a, b in pairs) / spread
    return np.where(flat, 1, value.clip(0, 1))


def best_patch(u, valid, side):
    shape = [min(side, length) for length in u.shape]
    totals, sizes = u * valid, valid.astype(float)
    for axis, length in enumerate(shape):
        totals, sizes = (sliding_window_view(a, length, axis).sum(-1) for a in (totals, sizes))
    return (totals / np.maximum(sizes, 1)).max()


def score(name, u, labels=None, background=0, ignore=None, thick=None):
    u = np.asarray(u, float)
    valid = np.ones(u.shape, bool) if ignore is None else labels != ignore
    v = u[valid]
    planes = [(u, valid)]
    if thick is not None:
        planes = list(zip(np.moveaxis(u, thick, 0), np.moveaxis(valid, thick, 0), strict=True))
    family, *parameters = name.split("_")

    def mean_of(region):
        return u[region & valid].mean() if (region & valid).any() else v.max()

    if family in ("mor", "eds", "ent", "gea"):
        return sum((p * weight(p, family, ok))[ok].sum() for p, ok in planes) / v.sum() if v.any() else 0
    if family == "plm":
        return max(best_patch(p, ok, int(parameters[0])) for p, ok in planes)
    if family in ("ata", "ats", "atv", "atd"):
        tail = v[v.astype("f") >= np.float32(parameters[0])]
        if not tail.size:
            return 0
        return {"ata": tail.mean(), "ats": tail.sum(), "atv": tail.size / v.size, "atd": tail.std()}[family]
    if family in ("aqa", "aqd"):
        tail = np.sort(v)[math.ceil(Fraction(parameters[0]) * (v.size - 1)) :]
        return tail.mean() if family == "aqa" else tail.std()
    if family == "quantile":
        return np.quantile(v, float(parameters[0]))
    if family in ("bca", "ica", "qfr", "foreground"):
        front = valid & (labels != background)
        if family == "foreground":
            return front.sum() / v.size
        if not front.any():
            return v.max()
        if family == "bca":
            return np.mean([u[labels == c].mean() for c in np.unique(labels[front])])
        return u[front].mean() if family == "ica" else np.sort(v)[-front.sum() :].mean()
    if family == "sca":
        return mean_of(labels == int(parameters[0]))
    if family == "wca":
        classes, weights = np.array([p.split(":") for p in parameters], float).T
        return np.average([mean_of(labels == c) for c in classes], weights=weights)
    if family in ("boundary", "interior"):
        mask = labels == int(parameters[0])
        structure = ndimage.generate_binary_structure(u.ndim, 1 if "faces" in parameters else u.ndim)
        if thick is not None:
            structure = structure.take([1], thick)
        inside = ndimage.binary_erosion(mask, structure, int(parameters[1]) if len(parameters) > 1 else 1)
        return mean_of(inside if family == "interior" else mask & ~inside)
    if family in ("moran", "geary"):
        d = np.where(valid, u - v.mean(), np.nan)
        lines = [np.moveaxis(d, axis, 0) for axis in range(u.ndim) if axis != thick]
        a, b = (
            np.concatenate([line[part].ravel() for line in lines]) for part in (slice(-1), slice(1, None))
        )
        if v.std() <= 1e-6 * v.mean() or np.isnan(a * b).all():
            return 1
        return (
            np.nanmean(a * b) / v.var()
            if family == "moran"
            else np.nanmean((a - b) ** 2) / (2 * v.var(ddof=1))
        )
    plain = {
        "avg": np.mean,
        "max": np.max,
        "sum": np.sum,
        "std": np.std,
        "gmean": stats.gmean,
        "hmean": stats.hmean,
    }
    with np.errstate(divide="ignore"):
        return plain[family](v)
