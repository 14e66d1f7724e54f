"""The penalty of the lasso, the elastic net, ridge regression and the group lasso."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.types import Floats, Indices, Mask


@dataclass(frozen=True)
class GroupPenalty:
    """``P(b) = sum_g weights[g] |b_g| + 0.5 ridge[g] |b_g|^2``, in Euclidean norms.

    Group g is the next ``sizes[g]`` columns. With `positive`, P is infinite unless b >= 0.
    Only groups of one column may have a ridge term or be kept positive. The last `n_free`
    columns, such as an intercept, have neither a penalty nor that constraint.
    """

    sizes: Indices
    weights: Floats
    ridge: Floats
    positive: bool = False
    n_free: int = 0

    @cached_property
    def is_one_sided(self) -> Mask:
        """The groups that must not be negative."""
        return self.positive & (np.arange(len(self.sizes)) < len(self.sizes) - self.n_free)

    @cached_property
    def has_kink(self) -> Mask:
        """The groups that can rest at zero."""
        return (self.weights > 0) | self.is_one_sided

    @cached_property
    def starts(self) -> Indices:
        """The first column of each group."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def singletons(self) -> bool:
        """Whether every group is one column."""
        return bool((self.sizes == 1).all())

    @cached_property
    def per_weight(self) -> Floats:
        """The reciprocals of the weights, and 0 for an unpenalised group."""
        return 1 / np.where(self.weights > 0, self.weights, np.inf)

    def subset(self, groups: Indices) -> GroupPenalty:
        """The penalty on the columns of `groups`, in that order. Free ones must come last."""
        n_free = self.n_free and int(np.count_nonzero(groups >= len(self.sizes) - self.n_free))
        parts = self.sizes[groups], self.weights[groups], self.ridge[groups]
        return GroupPenalty(*parts, self.positive, n_free)

    def with_free(self, count: int) -> GroupPenalty:
        """The penalty with so many free columns after these."""
        parts = (self.sizes, 1), (self.weights, 0), (self.ridge, 0)
        sizes, weights, ridge = (np.append(part, np.full(count, fill)) for part, fill in parts)
        return GroupPenalty(sizes, weights, ridge, self.positive, count)

    def columns(self, groups: Indices) -> Indices:
        """The columns of `groups`, in that order."""
        if self.singletons:
            return groups
        sizes = self.sizes[groups]
        shifts = self.starts[groups] - (np.cumsum(sizes) - sizes)
        return np.repeat(shifts, sizes) + np.arange(sizes.sum())

    def spread(self, by_group: NDArray[Any]) -> NDArray[Any]:
        """Each group's value, repeated for its columns. Works along the last axis."""
        return by_group if self.singletons else np.repeat(by_group, self.sizes, axis=-1)

    def sums(self, by_column: Floats) -> Floats:
        """Each group's sum, along the last axis."""
        return by_column if self.singletons else np.add.reduceat(by_column, self.starts, axis=-1)

    def combine(self, factors: Floats, rows: Floats, index: Indices) -> Floats:
        """Each group's sum of ``factors[j] * rows[index[j]]``, in one pass over those rows."""
        if self.singletons:
            return rows[index] * factors[:, None]
        from scipy.sparse import csr_array

        bounds, shape = np.append(self.starts, len(index)), (len(self.sizes), len(rows))
        return csr_array((factors, index, bounds), shape) @ rows

    def norms(self, by_column: Floats) -> Floats:
        """Each group's Euclidean norm, along the last axis."""
        return np.abs(by_column) if self.singletons else np.sqrt(self.sums(by_column**2))

    def directions(self, by_column: Floats) -> Floats:
        """Each group scaled to unit length; a zero group stays zero."""
        if self.singletons:
            return np.sign(by_column)
        norms = self.norms(by_column)
        return by_column / self.spread(np.where(norms > 0, norms, 1.0))

    def dual_norms(self, correlations: Floats) -> Floats:
        """What must exceed ``lambda * weights[g]`` for group g to leave zero."""
        if self.positive:
            return np.where(self.is_one_sided, correlations, np.abs(correlations))
        return self.norms(correlations)

    def scores(self, correlations: Floats) -> Floats:
        """The lambda at which each group's dual norm would be on its limit."""
        return self.dual_norms(correlations) * self.per_weight

    def parity(self, norms: Floats) -> float:
        """The lambda from which every ridge term exceeds its column's squared norm, or else 0."""
        return float(np.max(norms**2 / self.ridge, initial=0.0)) if self.ridge.all() else 0.0

    def value(self, coefs: Floats) -> Floats:
        """P, along the last axis."""
        norms = self.norms(coefs)
        return ((self.weights + 0.5 * self.ridge * norms) * norms).sum(axis=-1)

    def hessian(self, coefs: Floats) -> tuple[Indices, Indices, Floats]:
        """The rows, columns and values of the Hessian of the norms, where no group is zero.

        With u = b_g / |b_g|, a group's block is ``weight (I - u u') / |b_g|``.
        """
        groups, u = self.spread(np.arange(len(self.sizes))), self.directions(coefs)
        widths = self.sizes[groups]
        i = np.repeat(np.arange(len(coefs)), widths)
        j = self.columns(groups)
        lengths = self.norms(coefs)
        across = (self.weights / np.where(lengths > 0, lengths, 1.0))[groups]
        return i, j, across[i] * ((i == j) - u[i] * u[j])

    def gradient(self, coefs: Floats) -> Floats:
        """The gradient of P on the non-zero groups, and zero elsewhere."""
        return self.spread(self.weights) * self.directions(coefs) + self.spread(self.ridge) * coefs

    def violations(self, lam: float | Floats, coefs: Floats, correlations: Floats) -> Floats:
        """Each group's distance from the KKT condition ``Z'r in lambda dP(b)``."""
        outside = np.maximum(self.dual_norms(correlations) - lam * self.weights, 0)
        inside = self.norms(correlations - lam * self.gradient(coefs))
        return np.where(self.norms(coefs) > 0, inside, outside)


class Grouping(NamedTuple):
    """A penalty on columns in the user's order: column j is in group ``labels[j]``."""

    labels: Indices
    weights: Floats
    ridge: Floats
    positive: bool = False

    def for_outputs(self, count: int, together: bool) -> Grouping:
        """The penalty on `count` copies of the columns, whose groups are joined or each apart."""
        if together:
            return self._replace(labels=np.tile(self.labels, count))
        labels = (self.labels + len(self.weights) * np.arange(count)[:, None]).ravel()
        weights, ridge = np.tile(self.weights, count), np.tile(self.ridge, count)
        return Grouping(labels, weights, ridge, self.positive)

    def arrange(self, chosen: Mask) -> tuple[Indices, Indices, GroupPenalty]:
        """The chosen columns sorted by group, the groups among them, and their penalty."""
        columns = np.flatnonzero(chosen)
        order = columns[np.argsort(self.labels[columns], kind="stable")]
        groups, sizes = np.unique(self.labels[order], return_counts=True)
        return (
            order,
            groups,
            GroupPenalty(sizes, self.weights[groups], self.ridge[groups], self.positive),
        )
