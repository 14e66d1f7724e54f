"""What inference asks of the solvers: a least-squares fit, and the lasso at one lambda."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.squared_error import SquaredError
from lars_path.linalg.orthogonal import OrthogonalBasis
from lars_path.problems.records import Problem
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.homotopy import Rules, trace_path

DEPENDENT = 1e-6  # A column this near the span of others, for its norm, is taken to lie in it.


class Refit(NamedTuple):
    """Least squares on some columns."""

    factor: Floats  # The triangle R with R'R = G, their Gram matrix.
    inverse: Floats  # Of G: the covariance of `coef` if the noise has unit variance.
    coef: Floats


def refit(problem: Problem, columns: Indices) -> Refit:
    """Fit least squares by QR, and refuse dependent columns."""
    k = len(columns)
    if not k:
        return Refit(np.empty((0, 0)), np.empty((0, 0)), np.empty(0))
    triangle, aliased = triangulate(problem, columns)
    if len(aliased):
        raise dependence_error(problem, *aliased)
    factor = np.ascontiguousarray(triangle[:, :k])
    root = lapack.dtrtri(factor)[0]
    return Refit(factor, gram_of(root.T), product(root, triangle[:, k]))


def triangulate(problem: Problem, columns: Indices) -> tuple[Floats, Indices]:
    """The R of some columns and y, and those of the columns that earlier ones determine."""
    small, k = problem.loss.restrict(columns, accurate=True), len(columns)
    rows = np.column_stack([small.design.columns(), small.response])
    triangle = np.triu(lapack.dgeqrf(np.pad(rows, ((0, max(k - len(rows), 0)), (0, 0))))[0][:k])
    is_dependent = np.square(triangle.diagonal()) <= DEPENDENT**2 * small.design.squared_norms
    if not is_dependent.any():
        return triangle, columns[:0]
    basis = OrthogonalBasis(rows[:, :k], columns[:0])  # QR is unsure of all but the first.
    first = is_dependent.argmax()
    return triangle, columns[[j == first or not basis.add(j, DEPENDENT) for j in range(k)]]


def dependence_error(problem: Problem, *columns: int) -> ValueError:
    """The error for coefficients that the data cannot tell from others."""
    names = [repr(problem.setup.spec.schema.name(column)) for column in columns]
    others = f" (the first of {len(names):,})" if len(names) > 1 else ""
    factors = ", ".join(f"{name}: inf" for name in names)
    return ValueError(
        f"Column {names[0]} of X is a linear combination of others in the model{others}, so their "
        f"coefficients are not unique. Leave {'them' if others else 'it'} out, as "
        f"penalty_factor={{{factors}}} does."
    )


def lasso_coefs(loss: SquaredError, penalty: Floats, lam: float, positive: bool = False) -> Floats:
    """The lasso's coefficients at `lam`."""
    knots = trace_path(loss, penalty, Rules(positive=positive, stop_lambda=lam))
    coef = np.zeros(len(penalty))
    coef[knots.used] = knots.coefs[-1]
    return coef
