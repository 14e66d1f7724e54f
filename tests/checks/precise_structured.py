"""The generalized lasso at one lambda in 120-digit decimals, by an active set on its dual."""

from decimal import Decimal, localcontext

import numpy as np

decimals = np.vectorize(Decimal, otypes=[object])


def solve(matrix, sides):
    """Gauss-Jordan elimination, for a positive definite matrix."""
    table = np.column_stack([matrix, sides])
    for k in range(len(table)):
        row = table[k] / table[k, k]
        table -= np.outer(table[:, k], row)
        table[k] = row
    return table[:, len(table) :]


def box_minimum(Q, c, bound):
    """Minimise 0.5 u'Qu - c'u with |u| <= bound (Stark and Parker 1995)."""
    u, free, tiny = 0 * c, [], Decimal("1e-60") * max(abs(c), default=0)
    while True:
        pull = c - Q @ u
        pull[(abs(u) == bound) & (pull * u > 0)] = 0
        if max(abs(pull), default=0) <= tiny:
            return u
        free.append(int(np.argmax(abs(pull))))
        while free:
            move = solve(Q[np.ix_(free, free)], (c - Q @ u)[free])[:, 0]
            walls = [bound.copy_sign(m) for m in move]
            shares = [(w - v) / m if m else 2 for w, v, m in zip(walls, u[free], move, strict=True)]
            first = int(np.argmin(shares))
            u[free] += min(shares[first], 1) * move
            if shares[first] > 1:
                break
            u[free.pop(first)] = walls[first]


def precise_coef(X, y, D, lam, weights, l2=0.0):
    with localcontext(prec=120):
        X, y, D, weights = map(decimals, (X, y, D, weights))
        gram = (X.T * weights) @ X + decimals(l2 * np.eye(X.shape[1]))
        solved = solve(gram, np.column_stack([X.T @ (weights * y), D.T]))
        unpenalised, effects = solved[:, 0], solved[:, 1:]
        dual = box_minimum(D @ effects, D @ unpenalised, +Decimal(float(lam)))
        return (unpenalised - effects @ dual).astype(float)
