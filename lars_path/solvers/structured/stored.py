"""A path whose solutions are stored, since solving for one afresh would take O(p^3)."""

from dataclasses import dataclass

import numpy as np

from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.events import States
from lars_path.solvers.structured.graph import Graph


@dataclass(frozen=True)
class StoredSolutions:
    """The coefficients and a dual at every knot."""

    lambdas: Floats
    coefs: Floats
    duals: Floats
    graph: Graph  # The rows of D that are edges,
    edge_rows: Indices  # and which they are.
    precisions: Floats  # How well each coefficient is known, beside the others.

    def coef(self, signs: States, lam: float) -> Floats:
        """The coefficients, with the zeros and equalities that `signs` implies made exact."""
        coef = self.between(self.coefs, lam)
        return self.graph.fuse(signs[self.edge_rows], coef, self.precisions, np.zeros(len(coef)))

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """A dual on the straight line between those that the path had at its knots."""
        return self.between(self.duals, lam)

    def between(self, values: Floats, lam: float) -> Floats:
        """Interpolate `values`, which have a row for each knot."""
        below = int(np.searchsorted(-self.lambdas, -lam))
        if self.lambdas[below] == lam:
            return values[below]
        share = (lam - self.lambdas[below]) / (self.lambdas[below - 1] - self.lambdas[below])
        return values[below] + share * (values[below - 1] - values[below])
