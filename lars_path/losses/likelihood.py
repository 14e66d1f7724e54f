"""A loss bound to its data: what solvers minimise.

Here eta never includes the offset. It has one row for each of k points, and ``n_outputs * n``
columns, class by class.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator

from lars_path.losses.base import Family
from lars_path.runtime.types import Floats, Indices

CERTAIN = 36.0  # The log odds at which a probability rounds to 1, which stand in for infinity.

quietly = np.errstate(all="ignore")


@dataclass(frozen=True)
class Curvature:
    """The Hessian in eta at one point, weights applied.

    Attributes
    ----------
    diagonal : array of shape (n_outputs * n,)
        Its diagonal, or an upper bound of it.
    product : function, optional
        What `apply` does, unless the Hessian is diagonal.
    deficit : function, optional
        Multiplies each row of an array by L, if the Hessian is ``diag(diagonal) - L L'``.
    """

    diagonal: Floats
    product: Callable[[Floats], Floats] | None = None
    deficit: Callable[[Floats], Floats] | None = None

    @property
    def is_diagonal(self) -> bool:
        """Whether `diagonal` is the whole Hessian."""
        return self.product is None

    def apply(self, vectors: Floats) -> Floats:
        """Multiply each row of `vectors` by the Hessian."""
        return vectors * self.diagonal if self.product is None else self.product(vectors)


class Likelihood:
    """The weighted sum of a loss over independent rows.

    Attributes
    ----------
    family : Family
    y : as `Loss.read` returned it
    weights : array of shape (n,)
    offset : array of shape (n_outputs * n,) or None
    strata : array of codes or None
    """

    def __init__(
        self,
        family: Family,
        y: Any,
        weights: Floats,
        offset: Floats | None = None,
        strata: Indices | None = None,
    ) -> None:
        self.family, self.loss, self.y = family, family.loss, y
        self.weights, self.offset, self.strata = weights, offset, strata
        self.n_rows, self.n_outputs = len(weights), family.n_outputs
        self._is_weighted, self._dropped = bool((weights != 1).any()), np.flatnonzero(weights == 0)

    def __len__(self) -> int:
        return self.n_rows

    def reweighted(self, weights: Floats | None) -> Self:
        """Return the same response under other weights, which may leave a class with none."""
        weights = np.ones(self.n_rows) if weights is None else np.array(weights, dtype=float)
        return type(self)(self.family, self.y, weights, self.offset, self.strata)

    def __getitem__(self, rows: Any) -> Self:
        """Return the likelihood of some of the rows."""
        offset, strata = self.offset, None if self.strata is None else self.strata[rows]
        if offset is not None:
            offset = offset.reshape(self.n_outputs, -1)[:, rows].ravel()
        return type(self)(self.family, self.y[rows], self.weights[rows], offset, strata)

    @quietly
    def value(self, eta: Floats) -> Floats:
        """Return the loss at each point, and inf where it overflows."""
        total = self._total(eta)
        return np.where(np.isfinite(total), total, np.inf)

    @quietly
    def gradient(self, eta: Floats) -> Floats:
        """Return the gradient at each point, as a new array."""
        return self._weigh(self._at_each(self.loss.gradient, eta))

    @quietly
    def hessian(self, eta: Floats) -> Curvature:
        """Return the Hessian at the one point of a 1-D eta."""
        diagonal = self.loss.hessian(self.y, self._with_offset(eta))
        return Curvature(self._weigh(np.maximum(diagonal, np.zeros(self.n_rows))))

    def deviance(self, eta: Floats) -> Floats:
        """Return twice the loss in excess of the least that any eta could have."""
        return 2 * (self.value(eta) - self._saturated_total)

    @quietly
    def row_deviances(self, eta: Floats) -> Floats:
        """Return each row's deviance, shape (k, n), before its weight and even if that is 0."""
        excess = self._row_values(eta) - self._saturated
        return 2 * np.where(np.isnan(excess), np.inf, np.maximum(excess, 0.0))

    def null_deviance(self, intercept: bool) -> float:
        """Return the deviance of the offset and, if there is one, the best intercept."""
        start = self.start() if intercept else np.zeros(self.n_outputs)
        return float(self.deviance(start.repeat(self.n_rows)[None])[0])

    @quietly
    def minus_two_log_likelihood(self, deviance: Floats) -> Floats:
        """Return what AIC and BIC add their penalty to. Weights count as repeated rows."""
        deviance = np.maximum(deviance, 0.0)
        y, weights = self.y, self.weights
        if self.weights_are_exposures:
            y, weights = (weights * y).round(), np.ones(self.n_rows)
        own = self.loss.minus_two_log_likelihood(y, weights, deviance)
        return deviance + 2 * self._saturated_total if own is None else own

    @property
    def weights_are_trials(self) -> bool:
        """Whether y holds proportions, whose weights count trials whatever the user says."""
        return self.family.name == "binomial" and bool((self.y % 1).any())

    @property
    def weights_are_exposures(self) -> bool:
        """Whether y holds Poisson rates: it is not counts, but times the weights it is."""
        if self.family.name != "poisson" or not (self.y % 1).any():
            return False
        counts = self.weights * self.y
        return np.allclose(counts, counts.round(), rtol=1e-6, atol=1e-6)

    @property
    def n_observations(self) -> float:
        """The n of BIC."""
        return float(self.weights.sum())

    @property
    def is_degenerate(self) -> bool:
        """Whether new weights left nothing to fit: one class, no count or no event.

        Then the fit at every lambda is `start` alone.
        """
        return bool(np.isinf(self._best_intercept))

    def start(self) -> Floats:
        """Return the best intercepts when there is nothing else, shape (n_outputs,)."""
        best = self._best_intercept
        return np.array([np.sign(best) * CERTAIN if np.isinf(best) else best])

    def orderings(self, direction: Floats) -> tuple[Indices, Indices]:
        """Return the pairs that decide whether the loss never rises along a direction of eta.

        It never does if ``direction[higher] >= direction[lower]`` for all of them, where the
        index -1 stands for zero. If one of these is strict as well, it falls for ever.
        """
        return self._orderings

    def ordering_total(self) -> Floats:
        """Return a sum, with positive factors, of ``e[higher] - e[lower]`` for all pairs."""
        size = self.n_outputs * self.n_rows
        higher, lower = (np.bincount(side + 1, minlength=size + 1) for side in self._orderings)
        return (higher - lower)[1:].astype(float)

    @cached_property
    @quietly
    def _orderings(self) -> tuple[Indices, Indices]:
        not_down, not_up = (
            np.flatnonzero((self.weights > 0) & ~self.loss.falls_for_ever(self.y, len(self), sign))
            for sign in (-1.0, 1.0)
        )
        return np.r_[not_down, np.full_like(not_up, -1)], np.r_[np.full_like(not_down, -1), not_up]

    @cached_property
    @quietly
    def _best_intercept(self) -> float:
        known = self.loss.start(self.y, self.weights, self.offset)
        return self._search_intercept() if known is None else float(known)

    def _search_intercept(self) -> float:
        """Find where the summed gradient changes sign, by doubling and then by bisection."""

        def slope(intercept: float) -> float:
            return self.gradient(np.full((1, self.n_rows), intercept)).sum()

        sign = -np.sign(slope(0.0))
        if not self.family.has_intercept or not abs(sign) > 0:
            return 0.0
        near, far = 0.0, sign
        while sign * slope(far) < 0 and abs(far) < 1e150:
            near, far = far, 4 * far
        for _ in range(55):
            middle = (near + far) / 2
            near, far = (middle, far) if sign * slope(middle) < 0 else (near, middle)
        return near

    @cached_property
    @quietly
    def _saturated(self) -> Floats:
        return self.loss.saturated(self.y, self.n_rows)

    @cached_property
    @quietly
    def _saturated_total(self) -> float:
        return float(self._weigh(np.array(self._saturated, dtype=float)).sum())

    def _total(self, eta: Floats) -> Floats:
        return self._weigh(self._row_values(eta)).sum(axis=-1)

    def _row_values(self, eta: Floats) -> Floats:
        return self._at_each(self.loss.value, eta)

    def _with_offset(self, eta: Floats) -> Floats:
        return eta if self.offset is None else eta + self.offset

    def _at_each(self, function: Callable[[Any, Floats], Any], eta: Floats) -> Floats:
        """Evaluate a method of the loss at each point, into an array that is ours to change."""
        eta = self._with_offset(eta)
        if not self.loss.broadcasts:
            return np.array([function(self.y, point.copy()) for point in eta], dtype=float)
        return np.require(function(self.y, eta), float, ["W", "O"])

    def _weigh(self, rows: Floats) -> Floats:
        """Apply the weights in place. A row of weight 0 gives 0, even if it overflowed."""
        if self._is_weighted:
            rows *= self.weights
            rows[..., self._dropped] = 0.0
        return rows


class CoupledLikelihood(Likelihood):
    """A user's loss that couples the rows, and so gives only its total."""

    def __init__(self, family: Family, y: Any, weights: Floats, *others: Any) -> None:
        if np.ptp(weights) > 0:
            raise ValueError(
                f"{family.name}.value returns a total, so rows cannot be weighted or held out. "
                "Return one number for each row, or apply the weights inside the loss."
            )
        super().__init__(family, y, weights, *others)

    def __getitem__(self, rows: Any) -> Self:
        raise ValueError(f"{self.family.name} couples the rows, so it cannot be split by rows.")

    @quietly
    def hessian(self, eta: Floats) -> Curvature:
        """Return the Hessian. An operator hides its diagonal, so its norm stands in."""
        matrix, weight = self.loss.hessian(self.y, self._with_offset(eta).copy()), self.weights[0]
        if not isinstance(matrix, LinearOperator) and np.ndim(matrix) < 2:
            return Curvature(self.weights * np.maximum(matrix, 0.0))
        diagonal = _norm(matrix) if isinstance(matrix, LinearOperator) else matrix.diagonal()

        def product(vectors: Floats) -> Floats:
            if isinstance(matrix, LinearOperator):  # A user's matvec may not expect columns.
                return weight * np.reshape([matrix @ v for v in vectors], vectors.shape)
            return weight * np.asarray(matrix @ vectors.T).T

        return Curvature(self.weights * np.ravel(diagonal), product)

    def row_deviances(self, eta: Floats) -> Floats:
        """Refuse, since the rows have no values of their own."""
        raise ValueError(f"{self.family.name} couples the rows, so a row has no deviance.")

    @cached_property
    def _orderings(self) -> tuple[Indices, Indices]:
        """Nothing is known of the directions in which the loss falls, so allow none."""
        rows, zero = np.arange(self.n_rows), np.full(self.n_rows, -1)
        return np.r_[rows, zero], np.r_[zero, rows]

    @cached_property
    def _saturated_total(self) -> float:
        return 0.0

    def _total(self, eta: Floats) -> Floats:
        return self.weights[0] * self._at_each(self.loss.value, eta)


def _norm(operator: LinearOperator) -> float:
    """Estimate the largest eigenvalue by the power method, and double it to be above it."""
    vector, norm = np.random.default_rng(0).normal(size=operator.shape[0]), 0.0
    for _ in range(12):
        vector = operator @ (vector / (np.linalg.norm(vector) or 1.0))
        norm = float(np.linalg.norm(vector))
    return 2 * norm
