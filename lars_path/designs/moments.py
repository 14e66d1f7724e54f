"""`Moments`: tall data reduced, chunk by chunk, to what a linear model needs of it."""

from collections.abc import Iterator
from copy import copy
from functools import partial
from typing import Any, Self

from lars_path.designs.cross_products import (
    CrossProducts,
    combine,
    measure,
    no_products,
    reweigh,
    spread_out,
)
from lars_path.designs.given_gram import missing_yty, read_gram
from lars_path.inputs.arrays import counted, is_dask, is_sparse
from lars_path.inputs.chunks import blame_chunk
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.matching import match_inputs, places_in, unite
from lars_path.inputs.pairing import reduce_chunks, require_pairable
from lars_path.inputs.schema import Schema, refuse_non_finite
from lars_path.inputs.tables import as_table, require_same_index
from lars_path.inputs.vectors import read_vector, read_weights
from lars_path.runtime.types import Floats


class Moments:
    """The means and cross-products of X and y, which fitting functions take in their place.

    They fill p x p numbers however many rows there are. Add rows with `update`, and merge
    moments with ``+`` or `sum`. Large offsets in the columns cost no accuracy.

    Parameters
    ----------
    X, y, weights : optional
        A first chunk of rows, as for `update`.
    categorical : sequence of names or positions, or "text", optional
        Text or numeric columns to treat as categories. Any chunk may bring new levels.

    Examples
    --------
    >>> moments = Moments([[1.0], [2.0]], [1.0, 3.0]).update([[6.0]], [5.0])
    >>> moments
    <Moments of 3 rows and 1 column>
    >>> moments.x_mean
    array([3.])
    """

    def __init__(
        self, X: Any = None, y: Any = None, *, weights: Any = None, categorical: Any = None
    ):
        self._categorical = list(categorical) if isinstance(categorical, Iterator) else categorical
        self._schema, self._summary = Schema(0), no_products(0, 0)
        self._n_chunks = 0
        if not (X is None and y is None and weights is None):
            self._absorb_rows(X, y, weights)
            self._n_chunks = 1

    @classmethod
    def from_gram(
        cls,
        gram: Any,
        xty: Any,
        n: float,
        *,
        yty: float | None = None,
        x_centre: Any = None,
        y_centre: float | None = None,
        names: Any = None,
    ) -> Self:
        """Make moments from inner products.

        The products are used as they are. For a model with an intercept, centre X and y before
        taking them; for one without, fit with ``intercept=False``.

        Parameters
        ----------
        gram : array or frame of shape (p, p)
            X'X.
        xty : array of shape (p,)
            X'y.
        n : float
            The number of rows, or their total weight.
        yty : float, optional
            y'y. Coefficients do not need it. Sums of squares, and all that rests on them, do.
        x_centre : array of shape (p,), optional
        y_centre : float, optional
            The means that were subtracted from X and y, which give the intercept its value.
        names : sequence of str, optional
            The columns' names. By default, those of a frame.

        Returns
        -------
        Moments
        """
        moments = cls()
        moments._summary, moments._schema = read_gram(gram, xty, n, yty, x_centre, y_centre, names)
        moments._n_chunks = 1
        return moments

    def update(self, X: Any, y: Any, weights: Any = None) -> Self:
        """Add a chunk of rows, in place. A chunk that is refused changes nothing.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (rows, p)
            It may be on disk or in Dask. Named columns are matched to earlier chunks by name.
        y : array or series of shape (rows,)
        weights : array of shape (rows,), optional
            By default each row has the weight 1.

        Returns
        -------
        Moments
            These same moments.
        """
        with blame_chunk(self._n_chunks):
            self._absorb_rows(X, y, weights)
        self._n_chunks += 1
        return self

    @property
    def n_rows(self) -> int:
        """The number of rows, including any of weight zero."""
        return self._summary.n_rows

    @property
    def n(self) -> float:
        """The number of rows that have weight, or the `n` that `from_gram` was given."""
        return self._summary.n

    @property
    def schema(self) -> Schema:
        """The columns, and the levels of the categorical ones."""
        return self._schema

    @property
    def total_weight(self) -> float:
        """The sum of the rows' weights."""
        return self._summary.weight

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables, with one for each level of a categorical column."""
        return self._schema.names

    @property
    def x_mean(self) -> Floats:
        """The weighted mean of each variable."""
        return self.require_weight().mean[:-1].copy()

    @property
    def y_mean(self) -> float:
        """The weighted mean of y."""
        return float(self.require_weight().mean[-1])

    def cross_products(self, schema: Schema) -> CrossProducts:
        """The summary, with the columns of another schema that has all of these."""
        return spread_out(self._summary, places_in(self._schema, schema), schema.n_columns)

    def reweighted(self, total_weight: float) -> Self:
        """These moments with every weight scaled. At 0, only the columns and levels remain."""
        return self._holding(reweigh(self._summary, total_weight))

    def require_weight(self) -> CrossProducts:
        """The summary, which must have some weight to define a mean."""
        if not self.total_weight:
            cause = "Every weight in these moments is zero" if self.n_rows else "Moments is empty"
            raise ValueError(f"{cause}. Add rows of positive weight with update(X, y).")
        return self._summary

    def require_yty(self, purpose: str) -> None:
        """Refuse moments that were given without y'y."""
        if not self._summary.knows_yty:
            raise missing_yty(purpose)

    def without_root(self) -> Self:
        """These moments with only their products, whose sums need no factorisation."""
        return self._holding(self._summary._replace(floor=0.0, root=None))

    def _holding(self, summary: CrossProducts) -> Self:
        other: Self = copy(self)
        other._summary = summary
        return other

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Moments):
            return NotImplemented
        total = copy(self)
        total._absorb(other._summary, other._schema)
        total._n_chunks += other._n_chunks
        return total

    def __radd__(self, zero: int) -> Self:
        """Let `sum` start from 0."""
        return copy(self) if isinstance(zero, int) and zero == 0 else NotImplemented

    def __repr__(self) -> str:
        n, p, weight = self.n_rows, self._schema.n_columns, self.total_weight
        weighted = "" if weight == n else f", total weight {weight:,.10g}"
        return f"<Moments of {counted(n, 'row')} and {counted(p, 'column')}{weighted}>"

    def _absorb_rows(self, X: Any, y: Any, weights: Any) -> None:
        if is_dask(X):
            reduced = reduce_to_moments(X, self._categorical, None, y=y, weights=weights)
            return self._absorb(reduced.cross_products(reduced.schema), reduced.schema)
        if _is_empty(X) and _is_empty(y):
            return
        matrix, schema = (X.matrix, X.schema) if isinstance(X, Coded) else self._read(X)
        require_same_index(X, y=y, weights=weights)
        n = matrix.shape[0]
        response = read_vector(y, "y", n)
        if weights is None or read_vector(weights, "weights", n).any():
            summary = measure(matrix, schema, response, read_weights(weights, n))
        else:
            refuse_non_finite(matrix, schema)
            summary = no_products(n, schema.n_columns)
        self._absorb(summary, schema)

    def _read(self, X: Any) -> tuple[Any, Schema]:
        """Code a chunk. A column that was categorical before is so again."""
        categorical = None if self.n_rows else self._categorical
        if (before := dict(self._schema.categories)) and not is_sparse(X):
            table = as_table(X, "X")
            inputs = match_inputs(Schema(table.shape[1], table.labels), self._schema)
            categorical = [j in before for j in inputs]
        return read_features(X, categorical)

    def _absorb(self, summary: CrossProducts, schema: Schema) -> None:
        if not summary.n_rows:
            return
        if self.n_rows:
            whole = unite(self._schema, schema)
            summary = spread_out(summary, places_in(schema, whole), whole.n_columns)
            summary, schema = combine(self.cross_products(whole), summary), whole
        self._summary, self._schema = summary, schema


def reduce_to_moments(X: Any, categorical: Any, progress: bool | None, **vectors: Any) -> Moments:
    """Take the moments of a Dask X and its y, weights and offset, in one pass on the workers."""
    if vectors["y"] is None:
        raise TypeError("y must be a dense sequence of numbers, not None.")
    require_pairable(X, vectors)
    return reduce_chunks(X, vectors, partial(_of_chunk, categorical), sum, progress)


def _of_chunk(categorical: Any, X: Any, y: Any, weights: Any = None, offset: Any = None) -> Moments:
    if offset is not None and not _is_empty(X):
        require_same_index(X, y=y, offset=offset)
        y = read_vector(y, "y", X.shape[0]) - read_vector(offset, "offset", X.shape[0])
    return Moments(X, y, weights=weights, categorical=categorical)


def _is_empty(data: Any) -> bool:
    return data == [] if isinstance(data, list) else getattr(data, "shape", ())[:1] == (0,)
