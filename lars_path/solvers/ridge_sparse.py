"""Ridge regression on a wide sparse Z, by way of a dense stand-in with no more than n columns.

If Z / sqrt(penalty) = U diag(d) V', the fit depends on those columns only through U diag(d),
which the n x n products of the rows give. Coefficients t of that stand-in are the coefficients

    b = Z' U (t / d) / penalty,

so V, which is as large as a dense X, is never formed. Columns that are unpenalised, or so long
that they drown the others in those products, stand for themselves.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lars_path.designs.base import Design, PlainDesign
from lars_path.inputs.arrays import TILE, slices
from lars_path.linalg.factors import eigen
from lars_path.runtime.blas import add_gram, product
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.least_squares import Factor
from lars_path.solvers.ridge import Spectrum
from lars_path.solvers.ridge_decomposition import CONDITION, ERROR, GRADED, from_factor
from lars_path.solvers.ridge_leave_one_out import Observations

_THIN = 16  # A column with values in under 1 / _THIN of the rows is multiplied as a sparse one.
_SQUARES = 8  # The n x n arrays that are in use at once.


class Columns(NamedTuple):
    """The columns at `places` in Z, each times its scale, on the `rows` that have weight."""

    design: Design
    rows: Indices
    places: Indices
    scales: Floats

    def part(self, chosen: Indices | slice) -> Columns:
        """Some of them."""
        return self._replace(places=self.places[chosen], scales=self.scales[chosen])

    def blocks(self) -> list[Columns]:
        """All of them, in runs that are small enough to make dense."""
        width = max(256, TILE // self.design.n_rows)
        return [self.part(run) for run in slices(len(self.places), width)]

    def dense(self) -> Floats:
        """Their values."""
        return self.design.columns(self.places)[self.rows] * self.scales

    def correlate(self, vectors: Floats) -> Floats:
        """Their inner products with each row of `vectors`."""
        padded = np.zeros((len(vectors), self.design.n_rows))
        padded[:, self.rows] = vectors
        return self.design.correlate(padded, self.places) * self.scales

    def row_products(self) -> Floats:
        """The upper triangle of ZZ'."""
        uncentred, means = self.design.uncentred(self.places)
        # Centring afterwards is harmless, unless a column's mean exceeds its deviation.
        is_thin = means**2 <= self.design.squared_norms[self.places]
        is_thin &= _THIN * np.diff(uncentred.indptr) < len(self.rows)
        thin = uncentred[:, is_thin][self.rows].multiply(self.scales[is_thin]).tocsr()
        products = (thin @ thin.T).toarray()
        if means.any():  # Z = thin - unit means'.
            ones = self.design.root_weights[self.rows]
            unit, means = ones / np.linalg.norm(ones), (means * self.scales)[is_thin]
            half = np.outer(thin @ means - 0.5 * np.square(means).sum() * unit, unit)
            products -= half
            products -= half.T
        for block in self.part(np.flatnonzero(~is_thin)).blocks():
            add_gram(products, block.dense().T)
        return products


def from_sparse_rows(
    rows: Observations, penalty: Floats, noise: Floats
) -> tuple[Spectrum, Observations]:
    """The spectrum and the stand-in's rows, unless they would take a dense copy of a wide Z.

    `noise` is as in `Factor`.
    """
    design, n = rows.design, len(rows.y)
    used = np.flatnonzero(design.squared_norms)
    for is_own in _own_columns(design.squared_norms[used], penalty[used], n):
        own, others = used[is_own], used[~is_own]
        require_memory(
            8.0 * _SQUARES * n * (n + len(own)),
            f"Ridge regression on {n:,} wide rows",
            "Use fewer rows, or lars_path.sklearn.Ridge for one alpha.",
        )
        merged = Columns(design, rows.numbers, others, penalty[others] ** -0.5)
        if found := _left_directions(merged):
            break
    else:
        gigabytes = 8e-9 * design.n_rows * design.n_columns
        raise TypeError(
            "Ridge regression needs dense data here, since the rows of this sparse X are nearly "
            f"but not exactly dependent. A copy would take {gigabytes:,.2f} GB. Pass X.toarray() "
            "if that fits, or drop the rows that almost repeat others or have almost no weight."
        )
    (values, left), room = found, n - (rows.ones is not None)
    Z = np.hstack([design.columns(own)[rows.numbers], left * values])
    if len(own):
        noise = np.append(noise[own], np.full(len(values), ERROR * values.max(initial=0.0)))
        factor = Factor(np.column_stack([Z, rows.y]), noise, room)
        spectrum = from_factor(factor, np.append(penalty[own], np.ones(len(values))))
    else:
        projections = product(rows.y, left)
        residuals = rows.y - product(left, projections)
        least_rss = float(np.square(residuals).sum()) if len(values) < room else 0.0
        spectrum = Spectrum(values, projections, least_rss, Z, np.zeros(len(values)), left=left)
    expand = partial(_expand, own, merged, left / values)
    return replace(spectrum, expand=expand), rows._replace(design=PlainDesign(Z))


def _expand(own: Indices, merged: Columns, duals: Floats, coefs: Floats) -> Floats:
    """Z's coefficients from the stand-in's, whose `own` columns come first. `duals` is U / d."""
    expanded = np.zeros((len(coefs), merged.design.n_columns))
    along_v = merged.correlate(product(coefs[:, len(own) :], duals.T))
    expanded[:, own], expanded[:, merged.places] = coefs[:, : len(own)], along_v * merged.scales
    return expanded


def _own_columns(squared_norms: Floats, penalty: Floats, n_rows: int) -> Iterator[Mask]:
    """The sets of columns that might have to stand for themselves, the cheapest first."""
    is_free = penalty == 0
    lengths = np.sqrt(squared_norms / np.where(is_free, np.inf, penalty))
    usual = np.sort(lengths[~is_free])[-n_rows:].min(initial=np.inf)  # Least of the n longest.
    if (lengths < CONDITION * usual).all():
        yield is_free
    if (is_long := lengths > GRADED * usual).any():
        yield is_free | is_long
    if len(penalty) <= 2 * n_rows:  # So few are no larger than the arrays that would replace them.
        yield np.ones_like(is_free)


def _left_directions(columns: Columns) -> tuple[Floats, Floats] | None:
    """The non-zero d and their U, or None if the condition number is above `CONDITION`.

    The rows' products lose the short directions to rounding, so those are measured again on Z.
    What is too short even then must be orthogonal to every column, as repeated rows make it.
    """
    if not len(columns.places):
        return np.empty(0), np.empty((len(columns.rows), 0))
    squares, left = eigen(columns.row_products())
    largest = squares[0]
    first = np.count_nonzero(squares * CONDITION > largest)
    short = np.ascontiguousarray(left[:, first:].T)
    if len(short):
        products = np.zeros((len(short), len(short)))
        for block in columns.blocks():
            add_gram(products, block.correlate(short).T)
        squares[first:], rotation = eigen(products)
        left[:, first:] = product(short.T, rotation)
    is_kept = squares * CONDITION**2 > largest
    null = np.ascontiguousarray(left[:, ~is_kept].T)
    for block in columns.blocks():
        norms = np.sqrt(columns.design.squared_norms[block.places]) * block.scales
        if (np.abs(block.correlate(null)) > ERROR * norms).any():
            return None
    order = np.argsort(-squares, kind="stable")[: np.count_nonzero(is_kept)]
    return np.sqrt(squares[order]), left[:, order]
