"""What a straight path keeps: its knots, and the means to solve at any of them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from lars_path.inputs.options import Limits
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.faces import Faces, States
from lars_path.solvers.structured.graph import Graph, GraphFaces


@dataclass(frozen=True)
class KnotLog:
    """The knots of the primal path. Those at which only the dual bends are left out."""

    lambdas: Floats
    norms: Floats  # norm1(D b)
    df: Indices  # The nullity of the rows of D in which D b is zero.
    df_below: Indices  # The same on the segment below each knot.
    start: States  # The signs of D b above the first knot,
    rows: Indices  # and a log of their changes: the row of each,
    signs: States  # and its new sign.
    offsets: Indices  # Knot k makes the changes offsets[k]:offsets[k + 1].
    stopped_by: str | None = None

    def signs_at(self, step: float) -> States:
        """The signs of D b. At a knot, they are zero in each row that enters or leaves."""
        first, last = self.offsets[int(step)], self.offsets[int(step) + 1]
        latest = np.arange(len(self.start))
        np.maximum.at(latest, self.rows[:last], len(latest) + np.arange(last))
        signs = np.append(self.start, self.signs[:last])[latest]
        if step == int(step):
            signs[self.rows[first:last]] = 0
        return signs

    def losses(self, last: float) -> Floats:
        """Twice the smooth part of the objective at each knot, given that at the last.

        Optimality gives d(loss) = -2 lambda d(norm), and the norm is linear between knots.
        """
        drops = (self.lambdas[:-1] + self.lambdas[1:]) * np.diff(self.norms)
        return last + np.append(np.cumsum(drops[::-1])[::-1], 0.0)

    def cut(self, limits: Limits) -> KnotLog:
        """End the path at the first limit that it meets above lambda = 0."""
        floor, steps = self.lambdas[0] * (limits.stop_ratio or 0.0), np.arange(len(self.lambdas))
        for_each = limits_met(limits, steps, self.lambdas, self.lambdas[0], self.df_below)
        last = int(np.argmax(np.any(for_each, axis=0) | (self.lambdas == 0)))
        if max(self.lambdas[last], floor) == 0:
            return self
        reason = next(name for name, met in zip(limits._fields, for_each, strict=True) if met[last])
        kept = np.arange(last + 1)
        lambdas, norms = self.lambdas[kept], self.norms[kept]
        df, df_below = self.df[kept], self.df_below[kept]
        offsets = self.offsets[: last + 2].copy()
        if lambdas[-1] < floor:  # The path ends inside a segment.
            norms[-1] = np.interp(floor, lambdas[:-3:-1], norms[:-3:-1])
            lambdas[-1], offsets[-1] = floor, offsets[-2]
            df[-1] = df_below[-1] = df_below[-2]
        changes = self.rows[: offsets[-1]], self.signs[: offsets[-1]], offsets
        return KnotLog(lambdas, norms, df, df_below, self.start, *changes, reason)


def limits_met(limits: Limits, step: Any, lam: Any, largest: float, df_below: Any) -> tuple:
    """Whether a knot, or each of many, meets each of the three limits."""
    stop_ratio, max_steps, max_features = limits
    return (
        lam <= largest * (stop_ratio or 0.0),
        step >= (np.inf if max_steps is None else max_steps),
        df_below > (np.inf if max_features is None else max_features),
    )


@dataclass(frozen=True)
class SignalSolutions:
    """A signal on a line or a graph, whose signs determine its fit in linear time."""

    faces: Faces
    y: Floats  # Less the baseline.
    weights: Floats
    baseline: Any = 0.0  # A part of y that D does not penalise.

    def coef(self, signs: States, lam: float) -> Floats:
        """The fit at `lam`, where D b has `signs`."""
        return self.baseline + self.faces.fit(signs, self.y, self.weights, lam, 0.0).coef


@dataclass(frozen=True)
class StoredSolutions:
    """The coefficients and a dual at every knot, where solving afresh would take O(p^3)."""

    lambdas: Floats
    coefs: Floats
    duals: Floats
    matrix: sparse.csr_array  # D
    precisions: Floats  # How well each coefficient is known, beside the others.

    def coef(self, signs: States, lam: float) -> Floats:
        """The coefficients, with the zeros and equalities that `signs` implies made exact."""
        (graph, rows), coef = self._edges, self.between(self.coefs, lam)
        return GraphFaces(graph).fit(signs[rows], coef, self.precisions, 0.0, 0.0).coef

    @cached_property
    def _edges(self) -> tuple[Graph, Indices]:
        return Graph.within(self.matrix)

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


type Solutions = SignalSolutions | StoredSolutions
