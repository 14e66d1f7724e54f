"""The exact leave-one-out residuals of ridge regression, without refitting.

For a linear smoother with hat matrix H, leaving out row i turns its residual e into
e / (1 - H[i, i]) (Allen 1974). With s = lambda / (d^2 + lambda), both parts are sums that
cancel nothing as lambda falls:

    e = e(0) + U (s c),    1 - H[i, i] = slack(0) + U^2 s.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, qr

from lars_path.designs.base import Design
from lars_path.inputs.arrays import TILE, slices
from lars_path.linalg.factors import cholesky
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.least_squares import squared_lengths
from lars_path.solvers.ridge import Spectrum

_LITTLE_SLACK = 1e-2  # Below this, 1 - leverage has lost digits and is found another way.
_ORTHOGONAL = 100.0  # A condition number up to which Z V / d is orthonormal as it stands.
_BLOCK = 2**22  # Residuals, or squares of U, held at a time.
_BAND = 2**16  # Values of U that are squared at a time, in cache.


class Observations(NamedTuple):
    """The rows that have weight, each multiplied by the square root of it."""

    design: Design  # If it is sparse, it has every row of X.
    y: Floats
    ones: Floats | None  # The intercept's column, if there is one.
    numbers: Indices  # Where the rows stand in X.

    def fitted(self, coefs: Floats) -> Floats:
        """Z b, for each row b of `coefs`."""
        fitted = self.design.fitted(coefs)
        return fitted if len(self.y) == self.design.n_rows else fitted[:, self.numbers]


@dataclass(frozen=True)
class LeaveOneOut:
    """What the residuals need of the rows."""

    spectrum: Spectrum
    left: Floats  # U
    projections: Floats  # U'y, for this very U: rounding turns the least directions a little.
    residuals: Floats  # At lambda = 0.
    slack: Floats  # 1 - leverage at lambda = 0: exactly zero for a row that is interpolated.

    def undetermined(self) -> Indices:
        """The rows that the unpenalised terms fit alone, and that the others cannot predict."""
        room = self.slack + squared_lengths(self.left.T)
        return np.flatnonzero(room <= (64 * EPS) ** 2 * len(room))

    def sum_of_squares(self, lambdas: Floats) -> Floats:
        """The sum of squared leave-one-out residuals at each lambda."""
        blocks = np.array_split(lambdas, 1 + len(lambdas) * len(self.slack) // _BLOCK)
        return np.concatenate([squared_lengths(self.errors(block).T) for block in blocks])

    def errors(self, lambdas: Floats) -> Floats:
        """Each row's residual from the fit to all the others, at each lambda."""
        # An interpolated row is 0 / 0 at lambda = 0, so take the largest s out of both parts.
        spectrum = self.spectrum
        least = spectrum.span()[0]
        relative = 1 / (1 + (spectrum.values**2 - least) / (least + lambdas[:, None]))
        largest = spectrum.shrinkage(lambdas).max(axis=1, initial=0.0, keepdims=True)
        common = np.where(self.slack > 0, largest, 1.0)
        residuals = product(relative * self.projections, self.left.T)
        residuals *= common
        residuals += self.residuals
        slack = self._combine_squares(relative)
        slack *= common
        slack += self.slack
        residuals /= slack
        return residuals

    def _combine_squares(self, weights: Floats) -> Floats:
        """U^2 times each row of `weights`. A large U is squared afresh, a band at a time."""
        if self.left.size <= _BLOCK:
            return product(weights, self._squares.T)
        bands = slices(len(self.left), max(256, _BAND // self.left.shape[1]))
        return np.hstack([product(weights, self.left[band].T ** 2) for band in bands])

    @cached_property
    def _squares(self) -> Floats:
        return self.left**2


def leave_one_out(spectrum: Spectrum, rows: Observations) -> LeaveOneOut:
    """Find U, and each row's residual and slack at lambda = 0."""
    y, n = rows.y, len(rows.y)
    condition = np.sqrt(np.divide(*spectrum.span()[::-1]))
    fixed = [] if rows.ones is None else [rows.ones / np.sqrt(np.square(rows.ones).sum())]
    if spectrum.left is None:
        basis = _fitted_directions(spectrum, rows, fixed)
        if spectrum.unpenalised or condition > _ORTHOGONAL:
            basis = _orthonormalise(basis)
    else:
        basis = np.vstack([*fixed, spectrum.left.T]).T
    left = np.asfortranarray(basis[:, basis.shape[1] - len(spectrum.values) :])
    if basis.shape[1] >= n:
        return LeaveOneOut(spectrum, left, product(y, left), *np.zeros((2, n)))  # It interpolates.

    def unexplained(vectors: Floats) -> Floats:
        return vectors - product(basis, product(basis.T, vectors))

    # Projecting twice is enough (Kahan and Parlett).
    residuals, slack = unexplained(unexplained(y)), 1 - squared_lengths(basis.T)
    all_tight, unrefined = np.flatnonzero(slack < _LITTLE_SLACK), residuals.copy()
    for part in slices(len(all_tight), 1 + _BLOCK // n):
        # The slack of row i is the squared length of what the fit leaves of the i-th unit vector.
        tight = all_tight[part]
        units = unexplained(np.equal.outer(np.arange(n), tight) - product(basis, basis[tight].T))
        units[:, squared_lengths(units) <= (64 * EPS * min(condition, 1e6)) ** 2 * n] = 0
        slack[tight], residuals[tight] = squared_lengths(units), product(unrefined, units)
    return LeaveOneOut(spectrum, left, product(y, left), residuals, slack)


def _fitted_directions(spectrum: Spectrum, rows: Observations, fixed: list[Floats]) -> Floats:
    """The `fixed` columns, the unpenalised columns, and U = Z V / d."""
    directions, first = spectrum.directions, len(fixed)
    units = np.equal.outer(spectrum.unpenalised, np.arange(directions.shape[1]))
    coefs = np.vstack([units, directions / spectrum.values[:, None]])
    n, width = len(rows.y), first + len(coefs)
    require_memory(
        8.0 * n * width,
        f"Leave-one-out on {n:,} rows in {width:,} directions",
        "Use 'gcv', or a few folds: lp.cross_validate(lp.ridge, X, y), or RidgeCV(cv=10).",
    )
    transposed = np.empty((width, n))
    transposed[:first] = np.reshape(fixed, (first, n))
    for part in slices(len(coefs), max(64, TILE // n)):
        transposed[first:][part] = rows.fitted(coefs[part])
    return transposed.T


def _orthonormalise(columns: Floats) -> Floats:
    """Overwrite the columns with Gram-Schmidt's result.

    If they are nearly orthonormal, their products lose nothing, and are quicker than reflections.
    """
    gram = gram_of(columns)
    if np.abs(gram - np.eye(len(gram))).sum(axis=0).max() < 0.5:
        return blas.dtrsm(
            1.0, cholesky(gram), columns, side=1, lower=True, trans_a=1, overwrite_b=True
        )
    basis, triangle = qr(columns, mode="economic", overwrite_a=True, check_finite=False)
    basis *= np.copysign(1.0, triangle.diagonal())
    return basis
