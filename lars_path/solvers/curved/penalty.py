"""The penalty of a curved path."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lars_path.runtime.types import Floats, Indices, Mask


@dataclass(frozen=True)
class Penalty:
    """``P(b) = sum_g weights[g] |b_g| + 0.5 ridge[g] |b_g|^2``, in Euclidean norms.

    Group g is the next ``sizes[g]`` columns. With `positive`, P is infinite unless b >= 0.
    Only groups of one column may have a ridge term or be kept positive.
    """

    sizes: Indices
    weights: Floats
    ridge: Floats
    positive: bool = False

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

    def subset(self, groups: Indices) -> "Penalty":
        """The penalty on the columns of `groups`, in that order."""
        return Penalty(self.sizes[groups], self.weights[groups], self.ridge[groups], self.positive)

    def columns(self, groups: Indices) -> Indices:
        """The columns of `groups`, in that order."""
        if self.singletons:
            return groups
        sizes = self.sizes[groups]
        shifts = self.starts[groups] - (np.cumsum(sizes) - sizes)
        return np.repeat(shifts, sizes) + np.arange(sizes.sum())

    def spread(self, by_group: Floats) -> Floats:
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
        norms = self.norms(by_column)
        return by_column / self.spread(np.where(norms > 0, norms, 1.0))

    def pulls(self, correlations: Floats) -> Floats:
        """What must exceed ``lambda * weights[g]`` for group g to leave zero."""
        return correlations if self.positive else self.norms(correlations)

    def scores(self, correlations: Floats) -> Floats:
        """The lambda at which each group's pull would be on its limit."""
        return self.pulls(correlations) * self.per_weight

    def parity(self, norms: Floats) -> float:
        """The lambda from which every ridge term exceeds its column's squared norm, or else 0."""
        return float(np.max(norms**2 / self.ridge, initial=0.0)) if self.ridge.all() else 0.0

    def gradient(self, coefs: Floats) -> Floats:
        """The gradient of P on the non-zero groups, and zero elsewhere."""
        return self.spread(self.weights) * self.directions(coefs) + self.spread(self.ridge) * coefs

    def violations(self, lam: float | Floats, coefs: Floats, correlations: Floats) -> Floats:
        """Each group's distance from the optimality condition ``Z'r in lambda dP(b)``."""
        outside = np.maximum(self.pulls(correlations) - lam * self.weights, 0)
        inside = self.norms(correlations - lam * self.gradient(coefs))
        return np.where(self.norms(coefs) > 0, inside, outside)


class Grouping(NamedTuple):
    """A penalty on columns in the user's order: column j is in group ``labels[j]``."""

    labels: Indices
    weights: Floats
    ridge: Floats
    positive: bool = False

    def arrange(self, chosen: Mask) -> tuple[Indices, Indices, Penalty]:
        """The chosen columns sorted by group, the groups among them, and their penalty."""
        columns = np.flatnonzero(chosen)
        order = columns[np.argsort(self.labels[columns], kind="stable")]
        groups, sizes = np.unique(self.labels[order], return_counts=True)
        return (
            order,
            groups,
            Penalty(sizes, self.weights[groups], self.ridge[groups], self.positive),
        )
