"""What the designs of an X that must not be copied whole have in common."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.standardise import Rows, ScaledDesign, Scaling
from lars_path.inputs.arrays import find_non_finite
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices

_MOST_COPIED = 2**25  # Values of a subset that is fetched, to save a pass for each product.
_NARROW = 1024  # Up to this many columns, tall data is read once into its Gram matrix.


class LargeDesign(ScaledDesign):
    """A design of which solvers get only some columns. With `view`, it has only those of X."""

    in_memory = False
    kind: str  # What errors call X.
    to_dense: str  # The code that makes it an ordinary array.

    def __init__(
        self, matrix: Any, root_weights: Floats, scaling: Scaling, progress: bool | None = False,
        view: Indices | None = None,
    ):  # fmt: skip
        super().__init__(matrix, root_weights, scaling)
        if view is not None:
            self.n_columns, self.squared_norms = len(view), self.squared_norms[view]
        self._progress, self._view = progress, view
        self._n_chosen = 0  # Columns that a solver has asked for, and so may keep.

    @property
    def has_cheap_gram(self) -> bool:
        """On tall data, the Gram matrix is smaller than a pool of dense columns."""
        return super().has_cheap_gram or self.n_columns <= min(self.n_rows, _NARROW)

    def columns(self, index: Indices | None = None) -> Floats:
        """Return Z[:, index]. All of Z is refused, unless it is small."""
        if index is None:
            self._refuse_bulk(self.n_columns)
        else:
            self._n_chosen += len(index)
        return super().columns(index)

    def subset(self, index: Indices) -> Design:
        """Return a copy of these columns if they are few, and else a view of them."""
        is_few = 4 * len(index) <= self.n_columns and self.n_rows * len(index) <= _MOST_COPIED
        if is_few or self.is_harmless_to_copy(len(index)):
            return super().subset(index)
        view = self._in_matrix(index).copy()
        return type(self)(self.matrix, self.root_weights, self._scaling, view=view)

    def _in_matrix(self, index: Indices | None) -> Indices:
        """The columns of X behind some columns of the design, or behind them all."""
        index = np.arange(self.n_columns) if index is None else index
        return index if self._view is None else self._view[index]

    def allow_copy(self, count: int) -> None:
        """Refuse to copy most of X, unless a solver has needed that many columns already."""
        if count > self._n_chosen:
            self._refuse_bulk(count)

    def _refuse_bulk(self, count: int) -> None:
        if not self.is_harmless_to_copy(count) and 2 * count > self.n_columns:
            raise TypeError(
                f"This method needs dense data in memory, but X is {self.kind} of "
                f"{self.n_rows:,} x {self.n_columns:,}, and a copy would take "
                f"{8e-9 * self.n_rows * count:,.2f} GB. Pass {self.to_dense} if that fits, or use "
                "lp.lasso, lp.lars or lp.elastic_net(l2=...), which make none."
            )

    def row_slices(self, width: int) -> Iterator[slice]:
        """Cut the rows into runs, and report the progress through them."""
        return self._reporting(super().row_slices(width), self.n_rows, " rows")

    def _reporting(self, parts: Iterator[slice], total: int, unit: str) -> Iterator[slice]:
        with Progress(self._progress, "Reading X", total, unit) as bar:
            for part in parts:
                bar.update(part.start)
                yield part


def sum_block(kind: type[ScaledDesign], block: Any, roots: Floats, response: Floats) -> Floats:
    """Sum some of the rows: the fields of ColumnSums, then sum(w) and sum(sqrt(w) response)."""
    sums = np.zeros((7, block.shape[1]))
    if weight := float(np.square(roots).sum()):
        sums[:5] = kind.sum_columns(block, Rows(roots, weight, response, 0.0, 0.0))
        sums[5], sums[6] = weight, (roots * response).sum()
    elif found := find_non_finite(block):  # It is refused even in a row without weight.
        sums[2, found[1]] = np.nan
    return sums


@np.errstate(invalid="ignore", over="ignore")  # Bad values are reported once all is summed.
def merge_sums(parts: Sequence[Floats]) -> Floats:
    """Add up results of `sum_block` about their weighted mean. Moving to it cancels nothing."""
    origins, total, squares, cross, spread, weights, responses = sums = np.stack(parts, axis=1)
    heaviest, shares = origins[weights[:, 0].argmax()], weights / (weights[:, 0].sum() or 1.0)
    origin = heaviest + (shares * (origins - heaviest)).sum(axis=0)
    shifts = np.where(weights > 0, origins - origin, 0.0)
    squares += shifts * (2 * total + weights * shifts)
    total += weights * shifts
    cross += responses * shifts
    spread += np.abs(shifts)
    return np.vstack([origin, sums[1:].sum(axis=1)])
