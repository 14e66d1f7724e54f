"""Block coordinate descent on the working set: the quick method for the group lasso."""

from dataclasses import replace

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.quadratic.descent import Sweeper
from lars_path.solvers.quadratic.group_newton import GroupNewton
from lars_path.solvers.quadratic.projected import ProjectedData
from lars_path.solvers.quadratic.working_set import WorkingSet

_TOLERANCE = 1e-12  # Of each group's own share of lambda.
_NEARLY_IN = 0.97  # A zero group this near its limit is swept too, as it may enter on the way.
_PROGRESS = 0.1  # A Hessian serves for as long as each step cuts the violation to this share.


class BlockDescent(WorkingSet):
    """Holds each group's columns rotated onto their principal axes."""

    def __init__(self, data: ProjectedData, penalty: GroupPenalty):
        super().__init__(data, penalty)
        self._rotated = np.empty((0, data.n_rows))
        self._curvatures = np.empty(0)
        # For each size of group: its columns, its rotated columns, and the rotations between.
        self._rotations: dict[int, tuple[Indices, Indices, Floats]] = {}
        self._newton: GroupNewton | None = None
        self._crawls = False  # Whether sweeps alone have proved too slow.

    def _extend(self, groups: Indices) -> None:
        added = np.arange(len(self.groups))[-len(groups) :]
        self._axes = replace(self.penalty, sizes=np.minimum(self.penalty.sizes, self.data.n_rows))
        old, new = len(self._curvatures), int(self._axes.sizes.sum())
        self._rotated = self._with_room(self._rotated, old, new)
        self._curvatures = np.concatenate([self._curvatures, np.empty(new - old)])
        for size in np.unique(self.penalty.sizes[added]):
            self._rotate(added[self.penalty.sizes[added] == size], int(size))
        self._scales = self.penalty.norms(self.norms)
        self._newton = None
        self._crawls &= new <= self.data.gram_capacity

    def _rotate(self, members: Indices, size: int) -> None:
        plain = self.penalty.columns(members).reshape(len(members), size)
        turned = self._axes.columns(members).reshape(len(members), -1)
        rotations, values, rows = np.linalg.svd(self.dense[plain], full_matrices=False)
        self._rotated[turned] = values[:, :, None] * rows
        self._curvatures[turned] = values**2
        if size in self._rotations:
            old_plain, old_turned, old_rotations = self._rotations[size]
            plain, turned = np.vstack([old_plain, plain]), np.vstack([old_turned, turned])
            rotations = np.vstack([old_rotations, rotations])
        self._rotations[size] = plain, turned, rotations

    def solve(self, lam: float, start: Floats) -> Floats | None:
        """The solution on the working set, or None once the dual method would be cheaper."""
        coefs = np.empty(len(self._curvatures))
        for plain, turned, rotations in self._rotations.values():
            coefs[turned] = np.einsum("gi,gij->gj", start[plain], rotations)
        if not self._descend(lam, coefs):
            return None
        solution = np.empty_like(start)
        for plain, turned, rotations in self._rotations.values():
            solution[plain] = np.einsum("gj,gij->gi", coefs[turned], rotations)
        # Rotating columns of very unlike scales into one another blurs the small ones.
        rounding = self.penalty.norms(solution) @ self._scales
        size = self.data.response_norm + np.abs(solution) @ self.norms
        return solution if rounding <= 1e3 * size else None

    def _descend(self, lam: float, coefs: Floats) -> bool:
        """Improve the rotated `coefs` in place. Each round is judged afresh from the data."""
        axes, columns = self._axes, self._rotated[: len(coefs)]
        sweeps, most_sweeps, previous = 0, 2000 + 3 * min(columns.shape), np.inf
        sweeper = Sweeper.of_rows(columns, self._curvatures, axes)
        may_factor = len(coefs) <= self.data.gram_capacity
        for round_ in range(1000):
            residual = self.data.y - product(coefs, columns)
            correlations = product(columns, residual)
            size = np.linalg.norm(self.data.y) + np.linalg.norm(axes.norms(coefs) * self._scales)
            tolerances = _TOLERANCE * lam * axes.weights + 4 * EPS * size * self._scales
            worst = np.max(axes.violations(lam, coefs, correlations) / tolerances)
            if worst <= 1 or sweeps >= most_sweeps:
                break
            near = axes.scores(correlations) > _NEARLY_IN * lam
            listed = np.flatnonzero(near | (axes.norms(coefs) > 0))
            # The first round is rough: it only finds out which groups are in play.
            aims = tolerances * max(0.1, 1e-2 * worst if round_ == 0 else 0.0)
            sweeps += sweeper.sweep(lam, listed, aims, coefs, residual, 2 if self._crawls else 300)
            # This many sweeps cost about as much as the factors that Newton's method would need.
            price = 60 + np.count_nonzero(coefs) ** 2 / (4 * self.data.n_rows)
            if may_factor and (self._crawls or sweeps > price):
                self._newton = self._newton or GroupNewton(columns, axes)
                is_stale = bool(worst > _PROGRESS * previous)
                may_factor = self._crawls = self._newton.improve(lam, coefs, residual, is_stale)
                sweeps, previous = sweeps + 30, worst
        return bool(worst <= 1)
