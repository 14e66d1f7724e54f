"""The search for separation on a design that is too large to copy, by passes over it."""

from typing import Any

import numpy as np
from scipy import sparse

from lars_path.designs.base import Design
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.continuation.local_likelihood import Fitting
from lars_path.solvers.continuation.predictor import LinearPredictor


class DesignSpan:
    """The `Span` of a design's columns, and perhaps of an intercept."""

    def __init__(self, design: Design, fitting: Fitting, intercept: bool, positive: bool):
        self._fitting, count, roots = fitting, fitting.likelihood.n_outputs, design.root_weights
        outputs, sources = np.divmod(np.arange(count * design.n_columns), design.n_columns)
        self._predictor = LinearPredictor(design, roots[None][:intercept], sources, outputs, count)
        deviations = np.sqrt(design.squared_norms / np.square(roots).sum())
        self._scales = np.append(1 / deviations[sources], np.ones(count * intercept))
        self.is_positive = positive & (np.arange(len(self._scales)) < len(sources))
        self.is_tall = design.n_columns < design.n_rows

    def eta(self, coefs: Floats) -> Floats:
        """The eta of these coefficients."""
        return self._fitting.eta(self._predictor.fitted(self._scales * coefs[None]))[0]

    def correlate(self, vector: Floats) -> Floats:
        """The transpose of `eta`."""
        return self._scales * self._predictor.correlate(self._fitting.eta(vector[None].copy()))[0]

    def rows(self, entries: Indices) -> Any:
        """The sparse matrix from the coefficients to these entries of eta."""
        design, (outputs, columns) = self._predictor.design, self._predictor.places_in_table()
        classes, rows = np.divmod(entries, design.n_rows)
        table, index = np.ones((len(rows), design.n_columns + 1)), np.arange(design.n_columns)
        for part in design.row_slices(len(index)):
            if (is_in := (rows >= part.start) & (rows < part.stop)).any():
                tile = design.tile(part, index)[rows[is_in] - part.start]
                table[is_in, :-1] = tile * self._fitting.per_root[rows[is_in], None]
        return sparse.csr_array(table[:, columns] * self._scales * (outputs == classes[:, None]))

    def hessian(self, eta: Floats) -> Floats:
        """The Hessian of the loss in the coefficients."""
        curvature = self._fitting.likelihood.hessian(eta)
        gram = self._predictor.gram(curvature, self._fitting.per_root**2, np.float64)
        return gram * self._scales * self._scales[:, None]
