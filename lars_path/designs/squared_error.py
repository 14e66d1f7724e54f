"""Squared error on a design, 0.5 |y - Z b|^2, as the least-squares solvers take it.

Like the rows of Z, y is centred and multiplied by the square roots of the weights.
"""

from typing import Any, cast

import numpy as np
from scipy.linalg import lapack

from lars_path.designs.base import Design, GramDesign, PlainDesign
from lars_path.runtime.types import Floats, Indices


class SquaredError:
    """A design and a response. Beside a `GramDesign` that may be None, given Z'y and y'y.

    Attributes
    ----------
    design : Design
    correlations : ndarray of shape (n_columns,)
        Z'y.
    total_squares : float
        y'y.
    """

    _compact: SquaredError | None = None

    def __init__(
        self, design: Design, response: Any, correlations: Floats | None = None,
        total_squares: float | None = None,
    ):  # fmt: skip
        if correlations is None:
            correlations = design.correlate(response[None])[0]
        if total_squares is None:
            total_squares = float(np.einsum("i,i", response, response))
        self.design, self._response = design, response
        self.correlations, self.total_squares = correlations, total_squares

    @property
    def response(self) -> Floats:
        """The response y, or rows that are made up for it."""
        return self.compact().response if self._response is None else self._response

    def residuals(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return y - Z[:, index] b for each row b of `coefs`."""
        fitted = self.design.fitted(coefs, index)
        return np.subtract(self.response, fitted, out=fitted)

    def on(self, design: Design, index: Indices | slice = slice(None)) -> SquaredError:
        """Return the same response on another form of the design, or of its columns `index`."""
        response = self.response if design.has_rows else None
        return SquaredError(design, response, self.correlations[index], self.total_squares)

    def compact(self) -> SquaredError:
        """Return the same error in at most p + 1 rows that are held as an array, computed once.

        They are R of the QR factorisation of [Z y], so nothing is lost to squaring.
        """
        if self._compact is None and self._response is None:
            rows = cast(GramDesign, self.design).make_up_rows(self.correlations, self.total_squares)
            self._compact = squared_error_of(*rows)
        elif self._compact is None:
            if self.design.n_rows <= self.design.n_columns:
                self.design.allow_copy(self.design.n_columns)
            self._compact = self.factored(np.arange(self.design.n_columns))
        return self._compact

    def restrict(self, index: Indices, *, accurate: bool = False) -> SquaredError:
        """Return the error on these (sorted) columns, in a small form apart from the user's X.

        Unless `accurate`, it may hold only inner products.
        """
        design = self.design
        if not accurate:
            return self.on(design.restrict(index), index)
        if not design.has_gram and design.n_rows <= 2 * len(index):
            design.allow_copy(len(index))
        return (self._compact or self).factored(index)

    def factored(self, index: Indices) -> SquaredError:
        """Compute the compact form of some columns."""
        design, width = self.design, len(index) + 1
        if design.n_rows <= width:
            return squared_error_of(design.columns(index), self.response)
        factor = np.zeros((width, width), order="F")
        for rows in design.row_slices(width):
            more = np.column_stack([design.tile(rows, index), self.response[rows]])
            factor = lapack.dtpqrt(0, min(width, 32), factor, more, overwrite_a=True)[0]
        return squared_error_of(factor[:, :-1], factor[:, -1])


def squared_error_of(matrix: Floats, response: Floats) -> SquaredError:
    """Return 0.5 |response - matrix b|^2."""
    return SquaredError(PlainDesign(matrix), response)
