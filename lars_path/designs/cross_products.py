"""The weighted means and centred cross-products of [X y], and how two sets of rows combine.

With d the difference of two sets' means, and V and W their weights (Chan, Golub and LeVeque 1983),

    products = products_1 + products_2 + d d' V W / (V + W).

Every term is positive semi-definite, so nothing cancels, however large the means are.

Where columns are nearly dependent, a square root of the products is kept too (see
square_roots.py), so that ill-conditioned fits are as exact as from X.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.base import GramDesign
from lars_path.designs.square_roots import SAFE, cholesky_root, floor_of, root_from_rows, triangle
from lars_path.designs.squared_error import SquaredError
from lars_path.designs.standardise import ColumnSums, Rows, Scaling, refuse_column, weigh_rows
from lars_path.designs.storage import choose_design
from lars_path.inputs.arrays import LARGEST
from lars_path.inputs.schema import Schema
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices, Mask


class CrossProducts(NamedTuple):
    """All that a linear model needs of some rows. The last column is y. Arrays are never changed.

    A mean is kept in two parts, since one float cannot hold it when it dwarfs the spread.
    """

    n_rows: int
    n: float  # The rows that have weight, or the n that came with a Gram matrix.
    weight: float
    mean: Floats
    remainder: Floats
    products: Floats
    varies: Mask  # Tells a constant column from one whose squares underflow.
    floor: float  # About the least eigenvalue of the varying columns' correlations, or less.
    root: Floats | None  # Rows with these products, unless the floor is safe or none were seen.
    knows_yty: bool = True  # Or else the least that it can be stands in for it.


def no_products(n_rows: int, n_columns: int) -> CrossProducts:
    """The summary of rows that have no weight."""
    _require_room(n_columns)
    width = n_columns + 1
    zeros = np.zeros(width)
    products = np.zeros((width, width))
    return CrossProducts(n_rows, 0, 0.0, zeros, zeros, products, np.zeros(width, bool), 1.0, None)


def measure(matrix: Any, schema: Schema, y: Floats, weights: Floats | None) -> CrossProducts:
    """Take the summary of one chunk: a pass for its means, and a pass for products about them."""
    _require_room(schema.n_columns)
    width = schema.n_columns + 1
    rows = weigh_rows(y, weights, intercept=True)
    kind, matrix = choose_design(matrix)
    sums = kind.sum_columns(matrix, rows)
    for column in np.flatnonzero(~(sums.squares <= LARGEST**2))[:1].tolist():
        refuse_column(matrix, column, schema.name(column))

    offset = sums.total / rows.total_weight
    squares = np.maximum(sums.squares - sums.total * offset, 0.0)
    centring = Scaling(sums.origin, offset, np.ones(width - 1), squares)
    products = np.empty((width, width))
    design = kind(matrix, rows.root_weights, centring)
    products[:-1, :-1] = design.gram()
    products[-1] = products[:, -1] = np.append(sums.cross, rows.total_squares)

    y_offset = np.average(y - rows.mean, weights=weights)
    means = _two_sum(np.append(sums.origin, rows.mean), np.append(offset, y_offset))
    varies = np.append(sums.spread, rows.total_squares) > 0
    count = len(y) if weights is None else int(np.count_nonzero(weights))
    floor, root = floor_of(products) if count > width else 0.0, None
    if floor < SAFE:
        root = root_from_rows(SquaredError(design, rows.response, sums.cross, rows.total_squares))
    return CrossProducts(len(y), count, rows.total_weight, *means, products, varies, floor, root)


def combine(first: CrossProducts, second: CrossProducts) -> CrossProducts:
    """The summary of both sets of rows."""
    heavy, light = (first, second) if first.weight >= second.weight else (second, first)
    n_rows, weight = first.n_rows + second.n_rows, first.weight + second.weight
    if not light.weight:
        return heavy._replace(n_rows=n_rows)
    apart = (light.mean - heavy.mean) + (light.remainder - heavy.remainder)
    share = light.weight / weight
    between = apart * np.sqrt(heavy.weight * share)
    products = np.outer(between, between)
    products += heavy.products
    products += light.products
    means = _two_sum(heavy.mean, heavy.remainder + share * apart)
    varies = heavy.varies | light.varies | (apart != 0)
    floor, root = _combine_roots(heavy, light, between, products)
    n, knows_yty = heavy.n + light.n, heavy.knows_yty and light.knows_yty
    return CrossProducts(n_rows, n, weight, *means, products, varies, floor, root, knows_yty)


def _combine_roots(
    first: CrossProducts, second: CrossProducts, between: Floats, products: Floats
) -> tuple[float, Floats | None]:
    """The floor and root of a sum. Each part is at least its floor times its diagonal."""
    if _lacks_root(first) or _lacks_root(second):
        return 0.0, None
    squares = products.diagonal()
    least = first.floor * first.products.diagonal() + second.floor * second.products.diagonal()
    floor = float((least[squares > 0] / squares[squares > 0]).min(initial=1.0))
    if floor >= SAFE:
        return floor, None
    rows = np.vstack([_root_of(first), _root_of(second), between])
    if len(rows) < 1.5 * len(squares):
        return floor, rows
    floor = floor_of(products)
    return floor, None if floor >= SAFE else triangle(rows)


def reweigh(summary: CrossProducts, weight: float) -> CrossProducts:
    """The summary of the same rows, with their weights scaled to this total."""
    if not weight:
        return no_products(1, len(summary.mean) - 1)
    factor = weight / summary.weight
    root = None if summary.root is None else summary.root * np.sqrt(factor)
    return summary._replace(weight=weight, products=summary.products * factor, root=root)


def spread_out(summary: CrossProducts, places: Indices, n_columns: int) -> CrossProducts:
    """Move the columns of X to these places among `n_columns`. The others are all zero."""
    if np.array_equal(places, np.arange(n_columns)):
        return summary
    places = np.append(places, n_columns)
    _require_room(n_columns)
    products = np.zeros((n_columns + 1, n_columns + 1))
    products[np.ix_(places, places)] = summary.products
    moved: dict[str, Any] = {"products": products}
    for field in ("mean", "remainder", "varies", "root"):
        if (values := getattr(summary, field)) is not None:
            moved[field] = np.zeros((*values.shape[:-1], n_columns + 1), values.dtype)
            moved[field][..., places] = values
    return summary._replace(**moved)


def stand_in_sums(summary: CrossProducts, intercept: bool) -> tuple[ColumnSums, Rows]:
    """What standardising asks of the data. Two rows stand in for y: its mean, and the rest."""
    root, y_mean, y_squares = np.sqrt(summary.weight), summary.mean[-1], summary.products[-1, -1]
    response = np.array([0.0 if intercept else root * y_mean, np.sqrt(y_squares)])
    rows = Rows(
        np.array([root, 0.0]), summary.weight, response,
        float(y_mean) if intercept else 0.0, float(y_squares + response[0] ** 2),
    )  # fmt: skip
    sums = ColumnSums(
        summary.mean[:-1].copy(), np.zeros(len(summary.mean) - 1),
        summary.products.diagonal()[:-1].copy(), summary.products[-1, :-1].copy(),
        summary.varies[:-1].astype(float),
    )  # fmt: skip
    return sums, rows


def scaled_gram(summary: CrossProducts, intercept: bool, multiplier: Floats) -> Floats:
    """Z'Z."""
    gram = np.outer(multiplier, multiplier)
    gram *= summary.products[:-1, :-1]
    if not intercept:
        means = np.sqrt(summary.weight) * summary.mean[:-1] * multiplier
        gram += np.outer(means, means)
    return gram


def moment_design(summary: CrossProducts, intercept: bool, multiplier: Floats) -> GramDesign:
    """The standardised design."""
    if _lacks_root(summary):
        return GramDesign(scaled_gram(summary, intercept, multiplier), summary.n_rows)
    return MomentDesign(summary, intercept, multiplier)


class MomentDesign(GramDesign):
    """A `GramDesign` whose made-up rows have lost nothing to squaring."""

    has_accurate_rows = True

    def __init__(self, summary: CrossProducts, intercept: bool, multiplier: Floats):
        super().__init__(scaled_gram(summary, intercept, multiplier), summary.n_rows)
        self._summary, self._intercept, self._multiplier = summary, intercept, multiplier

    def tile(self, rows: slice, index: Indices) -> Floats:
        """Return made-up rows of Z."""
        return self.root[rows, index]

    def make_up_rows(self, correlations: Floats, total_squares: float) -> tuple[Floats, Floats]:
        """Return the rows of Z, and of the y that the moments were taken with."""
        return self.root[:, :-1], self.root[:, -1]

    @cached_property
    def root(self) -> Floats:
        """The standardised square root of all the cross-products. Its last column is not Z's."""
        summary = self._summary
        rows = _root_of(summary)
        if not self._intercept:
            rows = np.vstack([np.sqrt(summary.weight) * summary.mean, rows])
        return triangle(rows * np.append(self._multiplier, 1.0))


def _lacks_root(summary: CrossProducts) -> bool:
    return summary.root is None and summary.floor < SAFE


def _root_of(summary: CrossProducts) -> Floats:
    return cholesky_root(summary.products) if summary.root is None else summary.root


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """The rounded sum, and exactly what rounding lost (Knuth)."""
    total = a + b
    b_kept = total - a
    return total, (a - (total - b_kept)) + (b - b_kept)


def _require_room(n_columns: int) -> None:
    require_memory(
        4 * 8.0 * n_columns**2,
        f"Taking the moments of {n_columns:,} columns",
        "Moments are for tall data. Pass wide data itself: as an array, sparse or a memory map.",
    )
