"""The copy of Z that the kernels work on, and the rationing of that work."""

from collections.abc import Iterator

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.sparse import compressed
from lars_path.runtime.memory import aligned
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.iterative.columns import BAND, Columns, Places, copy_columns
from lars_path.solvers.iterative.descent import descend
from lars_path.solvers.iterative.gradients import conjugate_gradients

_BATCH = 2e9  # Values read between chances to interrupt.


class RoughCopy:
    """Unit columns of `n_rows`, in float32 or sparse.

    Attributes
    ----------
    change : ndarray
        The fit of the distance moved since it was last zeroed.
    precision : float
        The relative error of that.
    rate : float
        The factor by which each sweep must shrink the violation. It is 0 once they have failed to.
    visits_left, n_passes : float, int
        How many more columns may be read, and the passes made.
    """

    def __init__(self, columns: Columns, places: Places, n_rows: int):
        self._columns, self._places = columns, places
        values, p = columns[0], len(columns[1]) - 1
        fits = aligned(3, n_rows if places is None else n_rows + 2, values.dtype)
        fits[:] = 0.0
        self.change, self._room = fits[0], fits[1:]
        self.precision = 8 * float(np.finfo(values.dtype).eps)
        # A direct method costs about `direct` passes over Z, and iterating may cost as much.
        side = min(n_rows, p)
        direct = side / 4 if places is None else 100 + p * side**2 / (200 * len(values) + 1)
        self.visits_left, self.n_passes = p * (100 + min(direct, 3000)), 0
        self.rate = 0.0

    def descend(
        self, table: Floats, positive: bool, listed: Indices, aim: float, limit: float = np.inf
    ) -> tuple[float, int, int]:
        """Take a batch of sweeps. Return the last one's violation and turned signs, and a count."""
        most = self._most_passes(len(listed), limit)
        worst, turned, passes, visits = descend(
            self._columns, self._places, table, positive, self.change, self._room[0], listed, aim,
            self.rate, most,
        )  # fmt: skip
        if not (worst <= aim or passes == most):
            self.rate = 0.0
        self.n_passes += passes
        self.visits_left -= max(visits, 1)
        return worst, turned, passes

    def conjugate_gradients(
        self, table: Floats, positive: bool, active: Indices, aim: float, limit: float = np.inf
    ) -> bool:
        """Take a batch of steps, and say whether they came to an end by themselves."""
        most = self._most_passes(len(active), limit)
        passes = conjugate_gradients(
            self._columns, self._places, table, positive, self.change, self._room, active, aim, most
        )
        self.n_passes += passes
        self.visits_left -= passes * max(len(active), 1)
        return passes < most

    def _most_passes(self, count: int, limit: float) -> int:
        batch = max(_BATCH / (len(self._columns[0]) + 1), 100)
        return max(int(min(self.visits_left / max(count, 1), 50 + 4 * count, batch, limit)), 1)


def rough_copy(design: Design, to_unit: Floats) -> RoughCopy:
    """Copy the columns of Z, each multiplied by its entry of `to_unit`."""
    n, p = design.n_rows, design.n_columns
    if design.is_sparse:
        matrix, means = design.uncentred(factors=to_unit)
        starts, places, values = compressed(matrix)
        return RoughCopy((values, starts, np.outer(means, [1.0, 0.5])), places, n)
    padded = n + -n % BAND
    rows = aligned(p, padded, np.float32)
    for part, block in _column_blocks(design):
        copy_columns(block, to_unit[part], rows[part])
    return RoughCopy((rows.ravel(), padded * np.arange(p + 1), np.empty((0, 2))), None, padded)


def _column_blocks(design: Design) -> Iterator[tuple[slice, Floats]]:
    """All of Z if it is held as it is, and else a few columns at a time."""
    if design.is_materialised:
        return iter([(slice(None), design.columns())])
    index = np.arange(design.n_columns)
    return ((part, design.columns(index[part])) for part in design.column_slices(len(index)))
