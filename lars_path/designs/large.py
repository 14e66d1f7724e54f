"""What the designs of an X that must not be copied whole have in common."""

from collections.abc import Iterator

from lars_path.designs.base import Design
from lars_path.designs.standardise import Scaling
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices

_MOST_COPIED = 2**25  # Values of a subset that is fetched, to save a pass for each product.
_NARROW = 1024  # Up to this many columns, tall data is read once into its Gram matrix.


class LargeDesign(Design):
    """Z = sqrt(w) (X - origin - offset) * multiplier, of which solvers get only chosen columns."""

    in_memory = False
    kind: str  # What errors call X.
    to_dense: str  # The code that makes it an ordinary array.

    def __init__(self, root_weights: Floats, scaling: Scaling, progress: bool | None):
        self.n_rows, self.n_columns = len(root_weights), len(scaling.origin)
        self.root_weights, self._scaling, self._progress = root_weights, scaling, progress
        self.squared_norms = scaling.squared_norms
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
        return ColumnView(self, index, self._scaling.of(index))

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


class ColumnView(LargeDesign):
    """Some columns of a large design, whose products are passes over that."""

    def __init__(self, whole: LargeDesign, index: Indices, scaling: Scaling):
        super().__init__(whole.root_weights, scaling, progress=False)
        self._whole, self._index = whole, index.copy()
        self.kind, self.to_dense = whole.kind, whole.to_dense

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return Z[rows, index]."""
        return self._whole.tile(rows, self._index[index])

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Return vectors @ Z[:, index]."""
        return self._whole.correlate(vectors, self._in_whole(index))

    def fitted(self, coefs: Floats, index: Indices | None = None) -> Floats:
        """Return Z[:, index] b for each row b of `coefs`."""
        return self._whole.fitted(coefs, self._in_whole(index))

    def gram_block(self, index: Indices, curvature: Floats | None = None) -> Floats:
        """Compute the Gram matrix of some columns."""
        return self._whole.gram_block(self._index[index], curvature)

    def _in_whole(self, index: Indices | None) -> Indices:
        return self._index if index is None else self._index[index]
