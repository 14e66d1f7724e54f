"""The exact leave-one-out residuals of ridge regression, without refitting.

For a linear smoother with hat matrix H, leaving out row i turns its residual e into
e / (1 - H[i, i]) (Allen 1974). With s = lambda / (d^2 + lambda), both parts are sums that
cancel nothing as lambda falls:

    e = e(0) + U (s c),    1 - H[i, i] = slack(0) + U^2 s.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr

from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.least_squares import squared_lengths
from lars_path.solvers.ridge import Spectrum

_LITTLE_SLACK = 1e-2  # Below this, 1 - leverage has lost digits and is found another way.
_ORTHOGONAL = 100.0  # A condition number up to which Z V / d is orthonormal as it stands.
_BLOCK = 2**22  # Residuals held at a time.


class Observations(NamedTuple):
    """The rows that have weight, each multiplied by the square root of it."""

    Z: Floats
    y: Floats
    ones: Floats | None  # The intercept's column, if there is one.
    numbers: Indices  # Where the rows stand in X.


@dataclass(frozen=True)
class LeaveOneOut:
    """What the residuals need of the rows."""

    spectrum: Spectrum
    left: Floats  # U
    squares: Floats  # U^2
    projections: Floats  # U'y, for this very U: rounding turns the least directions a little.
    residuals: Floats  # At lambda = 0.
    slack: Floats  # 1 - leverage at lambda = 0: exactly zero for a row that is interpolated.

    def undetermined(self) -> Indices:
        """The rows that the unpenalised terms fit alone, and that the others cannot predict."""
        room = self.slack + self.squares.sum(axis=1)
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
        residuals = _combine(relative * self.projections, self.left)
        residuals *= common
        residuals += self.residuals
        slack = _combine(relative, self.squares)
        slack *= common
        slack += self.slack
        residuals /= slack
        return residuals


def _combine(weights: Floats, columns: Floats) -> Floats:
    """Each row of `weights` times the transpose of `columns`; one row goes the faster way."""
    if len(weights) == 1:
        return product(columns, weights[0])[None]
    return product(weights, columns.T)


def leave_one_out(spectrum: Spectrum, rows: Observations) -> LeaveOneOut:
    """Find U, and each row's residual and slack at lambda = 0."""
    Z, y, ones, _ = rows
    if spectrum.left is not None:
        return _interpolating(spectrum, spectrum.left, y)
    fixed = np.column_stack([*([] if ones is None else [ones]), Z[:, list(spectrum.unpenalised)]])
    left = product(Z, (spectrum.directions / spectrum.values[:, None]).T)
    condition = np.sqrt(np.divide(*spectrum.span()[::-1]))
    if spectrum.unpenalised or condition > _ORTHOGONAL:
        basis = _orthonormalise(np.column_stack([fixed, left]))
        fixed, left = np.hsplit(basis, [fixed.shape[1]])
        left = np.ascontiguousarray(left)
    else:
        fixed /= np.sqrt(squared_lengths(fixed))
    if fixed.shape[1] + left.shape[1] >= len(y):
        return _interpolating(spectrum, left, y)

    def unexplained(vectors: Floats) -> Floats:
        for basis in (fixed, left, fixed, left):  # Twice is enough (Kahan and Parlett).
            vectors = vectors - product(basis, product(basis.T, vectors))
        return vectors

    squares, residuals = left**2, unexplained(y)
    slack = 1 - squares.sum(axis=1) - squared_lengths(fixed.T)
    tight = np.flatnonzero(slack < _LITTLE_SLACK)
    # The slack of row i is the squared length of what the fit leaves of the i-th unit vector.
    units = unexplained(np.equal.outer(np.arange(len(y)), tight).astype(float))
    units[:, squared_lengths(units) <= (64 * EPS * min(condition, 1e6)) ** 2 * len(y)] = 0
    slack[tight], residuals[tight] = squared_lengths(units), product(residuals, units)
    return LeaveOneOut(spectrum, left, squares, product(y, left), residuals, slack)


def _interpolating(spectrum: Spectrum, left: Floats, y: Floats) -> LeaveOneOut:
    """For a fit that leaves no residual and no slack at lambda = 0."""
    return LeaveOneOut(spectrum, left, left**2, product(y, left), *np.zeros((2, len(y))))


def _orthonormalise(columns: Floats) -> Floats:
    """Gram-Schmidt's result, by Householder reflections."""
    basis, triangle = qr(columns, mode="economic", check_finite=False)
    return basis * np.copysign(1.0, triangle.diagonal())
