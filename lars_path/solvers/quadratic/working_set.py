"""The groups that a solver looks at. The caller proves that the others may stay at zero."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.quadratic.projected import ProjectedData


class WorkingSet(ABC):
    """A growing list of `groups`, with their `columns`, `norms` and `penalty`, and a solver."""

    def __init__(self, data: ProjectedData, penalty: GroupPenalty):
        self.data, self.whole = data, penalty
        self.capacity = data.n_columns
        self.holds = np.zeros(len(penalty.sizes), dtype=bool)
        self.groups = self.columns = np.empty(0, dtype=np.intp)
        self.penalty, self.norms = penalty.subset(self.groups), np.empty(0)
        self._dense, self._n_dense = np.empty((0, data.n_rows)), 0

    @classmethod
    def on(cls, data: ProjectedData, penalty: GroupPenalty, groups: Indices) -> Self:
        """Make one with exactly these groups."""
        method = cls(data, penalty)
        method.include(groups)
        return method

    def include(self, groups: Indices) -> bool:
        """Add those of `groups` that are new, unless that would exceed the capacity."""
        groups = groups[~self.holds[groups]]
        if len(self.columns) + self.whole.sizes[groups].sum() > self.capacity:
            return False
        if len(groups):
            self.holds[groups] = True
            self.groups = np.concatenate([self.groups, groups])
            self.columns = self.whole.columns(self.groups)
            self.penalty, self.norms = self.whole.subset(self.groups), self.data.norms[self.columns]
            self._extend(groups)
        return True

    @property
    def dense(self) -> Floats:
        """The values of `columns`, one to a row."""
        old, new = self._n_dense, len(self.columns)
        if old < new:
            self._dense = self._with_room(self._dense, old, new)
            self._dense[old:new], self._n_dense = self.data.columns(self.columns[old:]), new
        return self._dense[:new]

    @abstractmethod
    def solve(self, lam: float, start: Floats) -> Floats | None:
        """The coefficients of `columns` at `lam`, or None if this method cannot find them."""

    def subgradients(self, lambdas: Floats, coefs: Floats) -> Floats:
        """``Z'r / lambda`` for all columns, given the solutions that were just returned."""
        if self.data.compressed:
            return self.data.correlations(self.columns, coefs) / lambdas[:, None]
        return self.data.correlate(self.residuals(coefs) / lambdas[:, None])

    def own_subgradient(self, lam: float, coefs: Floats) -> Floats:
        """The same for `columns` alone, at one solution."""
        return product(self.dense, self.residuals(coefs)) / lam

    def residuals(self, coefs: Floats) -> Floats:
        """``y - Z b``, for coefficients of `columns` along the last axis."""
        return self.data.y - product(coefs, self.dense)

    def _extend(self, groups: Indices) -> None:  # noqa: B027
        """Take in `groups`, which now end the list."""

    def _with_room(self, rows: Floats, used: int, needed: int) -> Floats:
        """The array, or a longer one that starts with the same rows."""
        if needed <= len(rows):
            return rows
        longer = np.empty((min(2 * needed, self.capacity), rows.shape[1]))
        longer[:used] = rows[:used]
        return longer
