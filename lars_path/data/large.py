"""What the designs of an X that must not be copied whole have in common."""

from collections.abc import Iterator

import numpy as np

from lars_path.data.design import Design, PlainDesign
from lars_path.data.standardise import Rows, Scaling
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices

_HARMLESS = 2**22  # A dense copy of this many values is no larger than a few working blocks.
_NARROW = 1024  # Up to this many columns, tall data is read once into its Gram matrix.


class LargeDesign(Design):
    """Z = sqrt(w) (X - origin - offset) * multiplier, of which solvers get only chosen columns."""

    kind: str  # What errors call X.
    to_dense: str  # The code that makes it an ordinary array.

    def __init__(self, rows: Rows, scaling: Scaling, progress: bool | None):
        self.n_rows, self.n_columns = len(rows.response), len(scaling.origin)
        self._rows, self._scaling, self._progress = rows, scaling, progress
        self.squared_norms, self.correlations = scaling.squared_norms, scaling.correlations
        self.total_squares = rows.total_squares
        self._n_chosen = 0  # Columns that a solver has asked for, and so may keep.

    @property
    def response(self) -> Floats:
        """The response, y."""
        return self._rows.response

    @property
    def root_weights(self) -> Floats:
        """The factor of each row, sqrt(w)."""
        return self._rows.root_weights

    @property
    def has_cheap_gram(self) -> bool:
        """On tall data, the Gram matrix is smaller than a pool of dense columns."""
        return super().has_cheap_gram or self.n_columns <= min(self.n_rows, _NARROW)

    @property
    def is_small(self) -> bool:
        """Whether a dense copy of it all is harmless."""
        return self.n_rows * self.n_columns <= _HARMLESS

    def columns(self, index: Indices | None = None) -> Floats:
        """Return Z[:, index]. All of Z is refused, unless it is small."""
        if index is None:
            self._refuse_bulk(self.n_columns)
        else:
            self._n_chosen += len(index)
        return super().columns(index)

    def restrict(self, index: Indices, *, accurate: bool = False) -> Design:
        """Return a small design of these columns that does not refer to the user's X."""
        if self._gram is None and self.n_rows <= 2 * len(index) and len(index) > self._n_chosen:
            self._refuse_bulk(len(index))
        return super().restrict(index, accurate=accurate)

    def compact(self) -> PlainDesign:
        """Reduce tall data to p + 1 rows. Wide data would have to be copied."""
        if self.n_rows <= self.n_columns and self._n_chosen < self.n_columns:
            self._refuse_bulk(self.n_columns)
        return super().compact()

    def _refuse_bulk(self, count: int) -> None:
        if self.n_rows * count > _HARMLESS and 2 * count > self.n_columns:
            raise TypeError(
                f"This method needs dense data in memory, but X is {self.kind} of "
                f"{self.n_rows:,} x {self.n_columns:,}, and a copy would take "
                f"{8e-9 * self.n_rows * count:,.2f} GB. Pass {self.to_dense} if that fits, or use "
                "lp.lasso, lp.lars or lp.elastic_net(l2=...), which make none."
            )

    def _row_slices(self, width: int) -> Iterator[slice]:
        return self._reporting(super()._row_slices(width), self.n_rows, " rows")

    def _reporting(self, parts: Iterator[slice], total: int, unit: str) -> Iterator[slice]:
        with Progress(self._progress, "Reading X", total, unit) as bar:
            for part in parts:
                bar.update(part.start)
                yield part


def scaling_of(scaling: Scaling, index: Indices | slice) -> Scaling:
    """The scaling of some columns."""
    return Scaling(*(np.ascontiguousarray(values[index]) for values in scaling))
