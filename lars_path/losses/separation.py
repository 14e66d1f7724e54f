"""Whether a loss has a minimum over the span of some columns.

It has none exactly if it falls for ever along some direction, a direction of recession (Albert
and Anderson 1984). Those form a cone, which `Likelihood.orderings` describes, so a linear
programme decides (Konis 2007). Few of its constraints matter, and they are added as they fail.
"""

from typing import Any, Protocol

import numpy as np
from scipy import sparse

from lars_path.linalg.factors import eigen, pivoted_cholesky
from lars_path.losses.likelihood import Likelihood
from lars_path.runtime.blas import gram_of
from lars_path.runtime.types import Floats, Indices, Mask

_TOLERANCE = 1e-9  # Margins this small, with columns and coefficients of size 1, are ties.
_MAX_ROUNDS = 200


class Span(Protocol):
    """The etas that some columns can make. There is a coefficient for each column and class."""

    is_positive: Mask  # The coefficients that may only rise.
    is_tall: bool  # Whether the Hessian in the coefficients is cheap.

    def eta(self, coefs: Floats) -> Floats:
        """The eta of these coefficients, where one of size 1 gives an eta of about that size."""

    def correlate(self, vector: Floats) -> Floats:
        """The transpose of `eta`."""

    def rows(self, entries: Indices) -> Any:
        """The sparse matrix from the coefficients to these entries of eta."""

    def hessian(self, eta: Floats) -> Floats:
        """The Hessian of the loss in the coefficients."""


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
    if not _may_recede(likelihood):
        return None
    return separation_in(likelihood, _MatrixSpan(likelihood, Z, intercept, positive), eta)


def separation_in(likelihood: Likelihood, span: Span, eta: Floats | None) -> str | None:
    """As `find_separation`, for columns that are known by their products."""
    if not (_may_recede(likelihood) and len(span.is_positive)):
        return None
    if eta is not None and separates(likelihood, eta):
        return likelihood.loss.separation
    if eta is not None and span.is_tall and _is_near_optimum(likelihood, span, eta):
        return None
    return likelihood.loss.separation if _recedes(likelihood, span) else None


def _may_recede(likelihood: Likelihood) -> bool:
    return not likelihood.is_degenerate and bool(likelihood.ordering_total().any())


def separates(likelihood: Likelihood, eta: Floats) -> bool:
    """Whether a fit is itself a direction in which the loss falls for ever."""
    margins = _margins(eta, *likelihood.orderings(eta))
    return bool(margins.size and (margins > 0).all())


class _MatrixSpan:
    """The `Span` of an array or a sparse matrix."""

    def __init__(self, likelihood: Likelihood, Z: Any, intercept: bool, positive: Any):
        is_positive, counts = np.broadcast_to(positive, Z.shape[1]), likelihood.weights > 0
        if intercept and likelihood.family.has_intercept:
            stack = sparse.hstack if sparse.issparse(Z) else np.hstack
            Z, is_positive = stack([Z, np.ones((Z.shape[0], 1))]), np.r_[is_positive, False]
        Z = _scaled(Z, counts) if Z.shape[1] else Z
        if not (sparse.issparse(Z) or is_positive.any()) and _spans_all_rows(Z[counts]):
            Z, is_positive = sparse.eye_array(len(Z), format="csr"), np.zeros(len(Z), bool)
        self._likelihood, self._Z = likelihood, Z
        self.is_positive = np.tile(is_positive, likelihood.n_outputs)
        self.is_tall = not sparse.issparse(Z) and Z.shape[1] < len(Z)

    def eta(self, coefs: Floats) -> Floats:
        return (coefs.reshape(-1, self._Z.shape[1]) @ self._Z.T).ravel()

    def correlate(self, vector: Floats) -> Floats:
        return (vector.reshape(-1, self._Z.shape[0]) @ self._Z).ravel()

    def rows(self, entries: Indices) -> Any:
        classes, rows = np.divmod(entries, self._Z.shape[0])
        block = sparse.coo_array(self._Z[rows])
        places = block.row, block.col + classes[block.row] * self._Z.shape[1]
        return sparse.csr_array((block.data, places), shape=(len(entries), len(self.is_positive)))

    def hessian(self, eta: Floats) -> Floats:
        curvature: Any = self._likelihood.hessian(eta)
        Z, classes = self._Z, range(self._likelihood.n_outputs)
        if len(classes) == 1:
            return curvature.apply(Z.T) @ Z
        return np.block([[Z.T * curvature.block(a, b) @ Z for b in classes] for a in classes])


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


def _is_near_optimum(likelihood: Likelihood, span: Span, eta: Floats) -> bool:
    """Prove that an optimum exists, from a short Newton step u.

    ``gradient + Hessian @ u`` is orthogonal to Z. For the built-in losses, if u spans less than 1
    it is also a combination of all the orderings with no factor zero, so none can be strict. The
    step is trusted only if no direction has all but lost the curvature it had at the start.
    """
    at_start, here = span.hessian(likelihood.start().repeat(len(likelihood))), span.hessian(eta)
    if not (np.isfinite(at_start).all() and np.isfinite(here).all()):
        return False
    values, vectors = eigen(at_start)
    is_curved = values > 1e-13 * values[0]
    basis = vectors[:, is_curved] / np.sqrt(values[is_curved])
    for null in vectors[:, ~is_curved].T:
        moved = span.eta(null)
        if np.abs(_margins(moved, *likelihood.orderings(moved))).max() > _TOLERANCE:
            return False
    if not is_curved.any():
        return True  # No direction changes any ordering.
    values, vectors = eigen(basis.T @ here @ basis)
    if values[-1] < 1e-7:
        return False
    basis = basis @ vectors
    gradient = span.correlate(likelihood.gradient(eta[None])[0])
    step = span.eta(basis @ (gradient @ basis / values)).reshape(-1, len(likelihood))
    return bool(np.abs(step[:, likelihood.weights > 0]).max() < 0.1)


def _recedes(likelihood: Likelihood, span: Span) -> bool:
    """Maximise the sum of the margins, with none negative, over coefficients from -1 to 1."""
    from scipy.optimize import linprog

    gain, lowest = span.correlate(likelihood.ordering_total()), span.is_positive - 1.0
    bounds = np.column_stack([lowest, np.ones(len(gain))])
    coefficients = np.maximum(np.sign(gain), lowest)
    constraints = sparse.csr_array((0, len(gain)))
    options = {"primal_feasibility_tolerance": _TOLERANCE / 10, "presolve": False}
    for _ in range(_MAX_ROUNDS):
        direction = span.eta(coefficients)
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
        rows = _rows(span, lower[chosen]) - _rows(span, higher[chosen])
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


def _rows(span: Span, entries: Indices) -> Any:
    """The rows of these entries of eta, with zeros for the entry -1."""
    return sparse.diags_array(1.0 * (entries >= 0)) @ span.rows(np.maximum(entries, 0))
