"""Square roots of cross-products: a few rows with the inner products of many.

Products square the condition number. While the *floor*, the least eigenvalue of the correlations,
is `SAFE`, their Cholesky factor is an accurate root. Below that a root must come from the rows.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.base import Design
from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.arrays import slices
from lars_path.linalg.factors import cholesky, cosines_of, pivoted_cholesky
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices

SAFE = 1e-6  # Above this floor, squaring costs less than 1e-9.
_HELD = 2**23  # Values of residuals held at a time.


def floor_of(products: Floats) -> float:
    """Estimate the floor of the columns that vary."""
    lower = cholesky(_correlations(products))
    return 0.0 if lower is None else min(float(lapack.dpocon(lower, 1.0, uplo="L")[0]), 1.0)


def cholesky_root(products: Floats) -> Floats:
    """The root of products whose floor is safe."""
    lower: Any = cholesky(_correlations(products))
    return np.triu(lower.T) * np.sqrt(products.diagonal())


def triangle(rows: Floats) -> Floats:
    """The square R of the QR factorisation of any number of rows."""
    width = rows.shape[1]
    return lapack.dtpqrt(0, min(width, 32), np.zeros((width, width), order="F"), rows)[0]


def root_from_rows(loss: SquaredError) -> Floats:
    """The root of [Z y]."""
    if loss.design.n_rows > loss.design.n_columns + 1:
        root = _root_if_exactly_dependent(loss)
        if root is not None:
            return root
    compact = loss.factored(np.arange(loss.design.n_columns))
    return np.column_stack([compact.design.columns(), compact.response])


def _root_if_exactly_dependent(loss: SquaredError) -> Floats | None:
    """Spare the QR factorisation if a few columns, such as copies and indicators, are to blame.

    If the rows confirm that those are B C, for a safe basis B with root R, then theirs is R C.
    """
    design = loss.design
    gram, p = design.gram(), design.n_columns
    norms = np.sqrt(gram.diagonal())
    _, order, rank = pivoted_cholesky(_correlations(gram), SAFE)
    basis, others = (np.sort(part[norms[part] > 0]) for part in np.split(order, [rank]))
    inner = gram[np.ix_(basis, basis)]
    if not 4 * len(others) < len(basis) or floor_of(inner) < SAFE:
        return None
    root, factor = np.zeros((len(basis) + 1, p + 1)), cholesky_root(inner)
    root[:-1, basis] = factor
    for part in slices(len(others), 1 + _HELD // design.n_rows):
        columns = others[part]
        negated = np.zeros((len(columns), p))
        negated[np.arange(len(columns)), columns] = -1.0
        coefs, misses = _regress(design, 0.0, negated, basis, factor, gram[np.ix_(columns, basis)])
        if (misses > 8 * EPS * (norms[columns] + product(np.abs(coefs), norms[basis]))).any():
            return None
        root[:-1, columns] = product(factor, coefs.T)
    coefs, misses = _regress(
        design, loss.response, np.zeros((1, p)), basis, factor, loss.correlations[None, basis]
    )
    root[:, p] = np.append(product(factor, coefs[0]), misses)
    return root


def _regress(
    design: Design, y: Floats | float, coefs: Floats, basis: Indices, factor: Floats,
    products: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Fit the basis to each y - Z b, whose `products` with it are given, and refine by the rows.

    Return the basis's coefficients and the norms of what is left.
    """
    everything = np.arange(design.n_columns)
    coefs[:, basis] = lapack.dpotrs(factor, products.T)[0].T
    left = design.correlate(y - design.fitted(coefs, everything), basis)
    coefs[:, basis] += lapack.dpotrs(factor, left.T)[0].T
    return coefs[:, basis], np.linalg.norm(y - design.fitted(coefs, everything), axis=1)


def _correlations(products: Floats) -> Floats:
    """A constant column keeps only its diagonal, and so counts as independent."""
    correlations, _ = cosines_of(products)
    np.fill_diagonal(correlations, 1.0)
    return correlations
