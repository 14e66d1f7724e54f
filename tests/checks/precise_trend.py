"""The trend filter in 70-digit decimals, by the textbook normal equations of the dual."""

from decimal import Decimal, localcontext
from itertools import pairwise

import numpy as np


def difference_rows(x, order):
    """Row i of D, as its order + 2 entries from column i on."""
    rows = [np.array([Decimal(1)])] * len(x)
    for j in range(1, order + 2):
        rows = [np.append(0, b) - np.append(a, 0) for a, b in pairwise(rows)]
        if j <= order:
            rows = [row * j / (x[i + j] - x[i]) for i, row in enumerate(rows)]
    return rows


def solve_banded(band, side):
    """Solve a positive definite system whose row i is band[i] from the diagonal on."""
    for i, row in enumerate(band):
        for s in range(1, len(row)):
            factor = row[s] / row[0]
            side[i + s] -= factor * side[i]
            for t in range(s, len(row)):
                band[i + s][t - s] -= factor * row[t]
    for i in reversed(range(len(band))):
        later = sum(band[i][s] * side[i + s] for s in range(1, len(band[i])))
        side[i] = (side[i] - later) / band[i][0]
    return side


def precise_trend(x, y, weights, order, signs, lam):
    """The fit whose D b has `signs`, its largest |u| / lam, and whether it keeps those signs."""
    with localcontext(prec=70):
        x, y, w = (np.array([Decimal(float(v)) for v in values]) for values in (x, y, weights))
        rows, width, lam = difference_rows(x, order), order + 2, Decimal(float(lam))

        def pull(fit, i, dual):
            fit[i : i + width] -= rows[i] * dual / w[i : i + width]

        def overlap(i, j):
            shared = max(width - (j - i), 0)
            return sum(rows[i][j - i :] * rows[j][:shared] / w[j : j + shared], Decimal(0))

        fit, free = y.copy(), np.flatnonzero(signs == 0).tolist()
        for i in np.flatnonzero(signs):
            pull(fit, i, lam * int(signs[i]))
        band = [[overlap(i, j) for j in free[k : k + width]] for k, i in enumerate(free)]
        duals = solve_banded(band, [rows[i] @ fit[i : i + width] for i in free])
        for i, dual in zip(free, duals, strict=True):
            pull(fit, i, dual)
        kept = all(
            int(signs[i]) * (rows[i] @ fit[i : i + width]) > 0 for i in np.flatnonzero(signs)
        )
        return fit.astype(float), float(max(map(abs, duals), default=0) / lam), kept
