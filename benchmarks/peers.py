"""The aggregation paper's sixteen scores by aggrigator, its authors' library, and by vectorised NumPy."""

import warnings

import numpy as np

THRESHOLDS, QUANTILES, SIDES = (0.3, 0.5, 0.7), (0.6, 0.75, 0.9), (10, 20, 50)


def by_aggrigator(values: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from aggrigator.methods import AggregationMethods as methods
        from aggrigator.spatial_decomposition import spatial_decomposition
        from aggrigator.uncertainty_maps import UncertaintyMap

        u = UncertaintyMap(values, labels)
        weights = {"mor": "moran", "eds": "eds", "ent": "entropy"}
        return {
            "avg": methods.mean(u),
            **{f"ata_{t}": methods.above_threshold_mean(u, t) for t in THRESHOLDS},
            **{f"aqa_{q}": methods.above_quantile_mean(u, q) for q in QUANTILES},
            **{f"plm_{side}": methods.patch_aggregation(u, side) for side in SIDES},
            "bca": methods.class_mean_w_equal_weights(u),
            "ica": methods.class_mean_weighted_by_occurrence(u),
            "qfr": methods.above_quantile_mean_fg_ratio(u),
            **{name: spatial_decomposition(u, 3, weight)[3] for name, weight in weights.items()},
        }


def by_numpy(u: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Whole-array operations on shifted views, one sort, and one summed-area table."""
    height, width = u.shape
    ordered, n = np.sort(u, axis=None), u.size
    sizes, totals = np.bincount(labels.ravel())[1:], np.bincount(labels.ravel(), u.ravel())[1:]
    table = np.pad(u.cumsum(0, dtype=float).cumsum(1), (1, 0))

    def window(array: np.ndarray) -> list[list[np.ndarray]]:
        padded = np.pad(array, 1, mode="reflect")
        return [[padded[y : y + height, x : x + width] for x in range(3)] for y in range(3)]

    w = [[value - u for value in row] for row in window(u)]
    mean = sum(map(sum, w)) / 9
    d = [[value - mean for value in row] for row in w]
    spread = sum(value * value for row in d for value in row)
    products = sum(d[i][j] * d[i][j + 1] + d[j][i] * d[j + 1][i] for i in range(3) for j in range(2))
    flat = spread <= (1e-6 * u) ** 2
    moran = np.where(flat, 1, (0.75 * products / np.where(flat, 1, spread)).clip(0, 1))

    def sobel(rows: list) -> list:
        slopes = [(b - a, c - a, c - b) for a, b, c in rows]
        return [(3 * a + b, a + 2 * b + c, b + 3 * c) for a, b, c in zip(*slopes, strict=True)]

    across, down = sobel(w), sobel(list(zip(*w, strict=True)))
    edges = sum((across[x][y] ** 2 + down[y][x] ** 2 > 0.04).view("u1") for x in range(3) for y in range(3))
    bins = np.minimum((u * 4).astype("u1"), 3)
    shares = np.arange(10, dtype="f") / 9
    terms = -shares * np.log(np.maximum(shares, 1e-9)) / np.float32(np.log(4))
    entropy = sum(terms[sum(map(sum, window((bins == b).view("u1"))))] for b in range(4))

    total = u.sum(dtype=float)
    return {
        "avg": total / n,
        **{f"ata_{t}": ordered[ordered.searchsorted(np.float32(t)) :].mean() for t in THRESHOLDS},
        **{f"aqa_{q}": ordered[int(np.ceil(q * (n - 1))) :].mean() for q in QUANTILES},
        **{
            f"plm_{s}": (table[s:, s:] - table[:-s, s:] - table[s:, :-s] + table[:-s, :-s]).max() / s**2
            for s in SIDES
        },
        "bca": (totals[sizes > 0] / sizes[sizes > 0]).mean(),
        "ica": totals.sum() / sizes.sum(),
        "qfr": ordered[-sizes.sum() :].mean(),
        "mor": (u * moran).sum(dtype=float) / total,
        "eds": (u * edges).sum(dtype=float) / total / 9,
        "ent": (u * entropy).sum(dtype=float) / total,
    }
