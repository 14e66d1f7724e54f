"""Block coordinate descent on the working set: the quick method for the group lasso."""

from dataclasses import replace

import numpy as np

from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.curved.descent_kernels import descend
from lars_path.solvers.curved.penalty import Penalty
from lars_path.solvers.curved.reduced import Reduced
from lars_path.solvers.curved.working_set import WorkingSet

_TOLERANCE = 1e-12  # Of each group's own share of lambda.
_NEARLY_IN = 0.97  # A zero group this near its limit is swept too, as it may enter on the way.
_BATCH = 2e9  # Multiplications between chances to interrupt.


class BlockDescent(WorkingSet):
    """Holds each group's columns rotated onto their principal axes."""

    def __init__(self, data: Reduced, penalty: Penalty):
        super().__init__(data, penalty)
        self._rotated = np.empty((0, data.n_rows))
        self._curvatures = np.empty(0)
        # For each size of group: its columns, its rotated columns, and the rotations between.
        self._rotations: dict[int, tuple[Indices, Indices, Floats]] = {}

    def _extend(self, groups: Indices) -> None:
        added = np.arange(len(self.groups))[-len(groups) :]
        self._axes = replace(self.penalty, sizes=np.minimum(self.penalty.sizes, self.data.n_rows))
        old, new = len(self._curvatures), self._axes.sizes.sum()
        self._rotated = self._with_room(self._rotated, old, new)
        self._curvatures = np.concatenate([self._curvatures, np.empty(new - old)])
        for size in np.unique(self.penalty.sizes[added]):
            self._rotate(added[self.penalty.sizes[added] == size], int(size))
        self._scales = self.penalty.norms(self.data.norms[self.columns])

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
        """The solution on the working set, or None once Newton's method would be cheaper."""
        coefs = np.empty(len(self._curvatures))
        for plain, turned, rotations in self._rotations.values():
            coefs[turned] = np.einsum("gi,gij->gj", start[plain], rotations)
        if not self._descend(lam, coefs):
            return None
        solution = np.empty_like(start)
        for plain, turned, rotations in self._rotations.values():
            solution[plain] = np.einsum("gj,gij->gi", coefs[turned], rotations)
        # Rotating columns of very unlike scales into one another blurs the small ones.
        blur = self.penalty.norms(solution) @ self._scales
        size = self.data.response_norm + np.abs(solution) @ self.data.norms[self.columns]
        return solution if blur <= 1e3 * size else None

    def _descend(self, lam: float, coefs: Floats) -> bool:
        """Improve the rotated `coefs` in place. Each round is judged afresh from the data."""
        axes, columns = self._axes, self._rotated[: len(coefs)]
        limits = lam * axes.weights
        sweeps_left = 2000 + 3 * min(columns.shape)
        for round_ in range(1000):
            residual = self.data.y - product(coefs, columns)
            correlations = product(columns, residual)
            size = np.linalg.norm(self.data.y) + np.linalg.norm(axes.norms(coefs) * self._scales)
            tolerances = _TOLERANCE * limits + 4 * EPS * size * self._scales
            worst = np.max(axes.violations(lam, coefs, correlations) / tolerances)
            if worst <= 1 or sweeps_left <= 0:
                break
            near = axes.norms(correlations) > _NEARLY_IN * limits
            listed = np.flatnonzero(near | (axes.norms(coefs) > 0))
            index = axes.columns(listed)
            state = np.concatenate([coefs[index], residual])
            # The first round is rough: it only finds out which groups are in play.
            aim = max(0.1, 1e-2 * worst if round_ == 0 else 0.0)
            sweeps_left -= descend(
                columns,
                self._curvatures[index],
                np.column_stack([axes.starts[listed], axes.sizes[listed]]),
                np.column_stack([limits, aim * tolerances])[listed],
                state,
                int(np.clip(_BATCH / columns.size, 20, 300)),
            )
            coefs[index] = state[: len(index)]
        return bool(worst <= 1)
