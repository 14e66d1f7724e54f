"""Whether a loss has a minimum over the span of some columns.

It has none exactly if it falls for ever along some direction, a direction of recession (Albert
and Anderson 1984). Those form a cone, which `Likelihood.orderings` describes, so a linear
programme decides (Konis 2007). Few of its constraints matter, and they are added as they fail.
"""

from typing import Any

import numpy as np
from scipy import sparse

from lars_path.linalg.factors import eigen, pivoted_cholesky
from lars_path.losses.likelihood import Likelihood
from lars_path.runtime.blas import gram_of
from lars_path.runtime.types import Floats, Indices

_TOLERANCE = 1e-9  # Margins this small, with columns and coefficients of size 1, are ties.
_MAX_ROUNDS = 200


def find_separation(
    likelihood: Likelihood,
    Z: Any,
    *,
    intercept: bool = False,
    positive: Any = False,
    eta: Floats | None = None,
) -> str | None:
    """Say why the loss has no minimum in the coefficients of Z, or return None if it has one.

    Parameters
    ----------
    likelihood : Likelihood
    Z : array or sparse matrix of shape (n, p)
        The columns that are free to move.
    intercept : bool
        Whether a constant column is free too.
    positive : bool or mask of shape (p,)
        The columns whose coefficients may only rise.
    eta : array of shape (n_outputs * n,), optional
        A fit by these columns, the nearer to the optimum the better. It often settles the
        question with no linear programme.
    """
    total = likelihood.ordering_total()
    if not total.any() or likelihood.is_degenerate:
        return None
    if eta is not None and separates(likelihood, eta):
        return likelihood.loss.separation
    is_positive = np.broadcast_to(positive, Z.shape[1])
    if intercept and likelihood.family.has_intercept:
        stack = sparse.hstack if sparse.issparse(Z) else np.hstack
        Z, is_positive = stack([Z, np.ones((Z.shape[0], 1))]), np.r_[is_positive, False]
    if not Z.shape[1]:
        return None
    Z = _scaled(Z, likelihood.weights > 0)
    if not sparse.issparse(Z):
        if eta is not None and Z.shape[1] < len(Z) and _is_near_optimum(likelihood, Z, eta):
            return None
        if not is_positive.any() and _spans_all_rows(Z[likelihood.weights > 0]):
            Z, is_positive = sparse.eye_array(len(Z), format="csr"), np.zeros(len(Z), bool)
    return likelihood.loss.separation if _recedes(likelihood, Z, is_positive, total) else None


def separates(likelihood: Likelihood, eta: Floats) -> bool:
    """Whether a fit is itself a direction in which the loss falls for ever."""
    margins = _margins(eta, *likelihood.orderings(eta))
    return bool(margins.size and (margins > 0).all())


def _scaled(Z: Any, counts: Any) -> Any:
    """Return Z with zeros in the rows that do not count, and with columns of largest entry 1."""
    if sparse.issparse(Z):
        Z = sparse.diags_array(counts * 1.0) @ sparse.csr_array(Z)
        largest = abs(Z).max(axis=0).toarray().ravel()
        return Z @ sparse.diags_array(1 / np.where(largest > 0, largest, 1.0))
    Z = Z * (1.0 * counts[:, None])
    largest = np.maximum(Z.max(axis=0), -Z.min(axis=0))
    Z /= np.where(largest > 0, largest, 1.0)
    return Z


def _margins(direction: Floats, higher: Indices, lower: Indices) -> Floats:
    padded = np.append(direction, 0.0)
    return padded[higher] - padded[lower]


def _spans_all_rows(Z: Floats) -> bool:
    if Z.shape[1] < len(Z):
        return False
    gram = gram_of(Z.T)
    return pivoted_cholesky(gram, 1e-11 * gram.max())[2] == len(Z)


def _is_near_optimum(likelihood: Likelihood, Z: Floats, eta: Floats) -> bool:
    """Prove that an optimum exists, from a short Newton step u.

    ``gradient + Hessian @ u`` is orthogonal to Z. For the built-in losses, if u spans less than 1
    it is also a combination of all the orderings with no factor zero, so none can be strict. The
    step is trusted only if no direction has all but lost the curvature it had at the start.
    """
    start = likelihood.start().repeat(len(Z))
    at_start, here = (_curvature_of(likelihood, Z, point) for point in (start, eta))
    if not (np.isfinite(at_start).all() and np.isfinite(here).all()):
        return False
    values, vectors = eigen(at_start)
    is_curved = values > 1e-13 * values[0]
    basis = vectors[:, is_curved] / np.sqrt(values[is_curved])
    for null in vectors[:, ~is_curved].T:
        moved = (null.reshape(-1, Z.shape[1]) @ Z.T).ravel()
        if np.abs(_margins(moved, *likelihood.orderings(moved))).max() > _TOLERANCE:
            return False
    if not is_curved.any():
        return True  # No direction changes any ordering.
    values, vectors = eigen(basis.T @ here @ basis)
    if values[-1] < 1e-7:
        return False
    basis = basis @ vectors
    gradient = (likelihood.gradient(eta[None]).reshape(-1, len(Z)) @ Z).ravel()
    step = (basis @ (gradient @ basis / values)).reshape(-1, Z.shape[1]) @ Z.T
    return bool(np.abs(step[:, likelihood.weights > 0]).max() < 0.1)


def _curvature_of(likelihood: Likelihood, Z: Floats, eta: Floats) -> Floats:
    """Return the Hessian in the coefficients of Z, class by class."""
    curvature: Any = likelihood.hessian(eta)
    if likelihood.n_outputs == 1:
        return curvature.apply(Z.T) @ Z
    classes = range(likelihood.n_outputs)
    return np.block([[Z.T * curvature.block(a, b) @ Z for b in classes] for a in classes])


def _recedes(likelihood: Likelihood, Z: Any, is_positive: Any, total: Floats) -> bool:
    """Maximise the sum of the margins, with none negative, over coefficients from -1 to 1."""
    from scipy.optimize import linprog

    n, p = Z.shape
    gain = (total.reshape(-1, n) @ Z).ravel()
    lowest = np.tile(np.where(is_positive, 0.0, -1.0), likelihood.n_outputs)
    bounds = np.column_stack([lowest, np.ones(len(gain))])
    coefficients = np.maximum(np.sign(gain), lowest)
    constraints = sparse.csr_array((0, len(gain)))
    options = {"primal_feasibility_tolerance": _TOLERANCE / 10, "presolve": False}
    for _ in range(_MAX_ROUNDS):
        direction = (coefficients.reshape(-1, p) @ Z.T).ravel()
        higher, lower = likelihood.orderings(direction)
        margins = _margins(direction, higher, lower)
        if gain @ coefficients < 100 * _TOLERANCE:
            return False
        violated = np.flatnonzero(margins < -_TOLERANCE * max(1.0, np.abs(direction).max()))
        if not violated.size:
            return True
        # The worst alone would be much alike, so take them evenly from the worst down.
        violated = violated[np.argsort(margins[violated])]
        chosen = violated[:: 1 + len(violated) // (3 * len(gain) + 100)]
        rows = _rows(Z, lower[chosen], len(gain)) - _rows(Z, higher[chosen], len(gain))
        constraints = sparse.vstack([constraints, rows])
        zeros = np.zeros(constraints.shape[0])
        result = linprog(-gain, constraints, zeros, bounds=bounds, options=options)
        if result.x is None:
            result = linprog(-gain, constraints, zeros, bounds=bounds, method="highs-ipm")
        if result.x is None:
            break
        coefficients = result.x
    raise ArithmeticError(
        "Could not decide whether the unpenalised fit exists, since the columns are nearly "
        "dependent. Use a positive lambda, or drop columns that nearly repeat others."
    )


def _rows(Z: Any, entries: Indices, width: int) -> Any:
    """Return the matrix from coefficients to these entries of eta, with zeros for the entry -1."""
    classes, rows = np.divmod(entries, Z.shape[0])
    block = sparse.coo_array(Z[rows])
    kept = entries[block.row] >= 0
    columns = block.col + classes[block.row] * Z.shape[1]
    places = block.row[kept], columns[kept]
    return sparse.csr_array((block.data[kept], places), shape=(len(entries), width))
