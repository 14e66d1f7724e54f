"""The linear predictor of a smooth loss, as a function of the problem's variables.

A variable is the coefficient of one column of Z for one output: there is an output for each class
of a multinomial, and otherwise one. The variables end with those of an orthonormal *basis* of the
unpenalised columns and the intercept, output by output. As in Z, rows carry sqrt(w).
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement, pairwise, starmap
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import blas, block_diag

from lars_path.designs.base import Design
from lars_path.runtime.blas import gram_of, product
from lars_path.runtime.types import Floats, Indices


@dataclass(frozen=True)
class LinearPredictor:
    """Variable j is column ``sources[j]`` of `design`, for the output ``outputs[j]``."""

    design: Design
    basis: Floats  # One vector to a row.
    sources: Indices
    outputs: Indices
    n_outputs: int

    @cached_property
    def _width(self) -> int:
        return self.design.n_columns + len(self.basis)

    def places_in_table(self) -> tuple[Indices, Indices]:
        """Each variable's output, and its column, where the basis comes after those of Z."""
        free = np.arange(self.design.n_columns, self._width)
        outputs = np.append(self.outputs, np.arange(self.n_outputs).repeat(len(free)))
        return outputs, np.append(self.sources, np.tile(free, self.n_outputs))

    @cached_property
    def _places(self) -> Indices | slice:
        outputs, columns = self.places_in_table()
        places = outputs * self._width + columns
        return (
            slice(None)
            if np.array_equal(places, np.arange(self.n_outputs * self._width))
            else places
        )

    def subset(self, index: Indices) -> LinearPredictor:
        """The predictor of these penalised variables, and the basis."""
        columns, sources = np.unique(self.sources[index], return_inverse=True)
        is_whole = len(columns) == self.design.n_columns
        design = self.design if is_whole else self.design.subset(columns)
        return LinearPredictor(design, self.basis, sources, self.outputs[index], self.n_outputs)

    def _table(self, values: Floats) -> Floats:
        """Each row of the variables' values, as a row for each output, by the columns."""
        table = np.zeros((len(values), self.n_outputs * self._width))
        table[:, self._places] = values
        return table.reshape(len(values) * self.n_outputs, self._width)

    def fitted(self, coefs: Floats) -> Floats:
        """The predictor for each row of `coefs`, output by output."""
        table, count = self._table(coefs), self.design.n_columns
        fitted = self.design.fitted(np.ascontiguousarray(table[:, :count]))
        if len(self.basis):  # In place, which saves two passes.
            fitted = blas.dgemm(
                1.0, self.basis.T, table[:, count:].T, 1.0, fitted.T, overwrite_c=True
            ).T
        return fitted.reshape(len(coefs), -1)

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        """Multiply by the transpose: for all the variables, or for some penalised ones."""
        by_output = vectors.reshape(-1, self.design.n_rows)
        if index is not None:
            columns, sources = np.unique(self.sources[index], return_inverse=True)
            table = self.design.correlate(by_output, columns).reshape(len(vectors), -1)
            return table[:, self.outputs[index] * len(columns) + sources]
        table = np.hstack([self.design.correlate(by_output), product(by_output, self.basis.T)])
        return np.ascontiguousarray(table.reshape(len(vectors), -1)[:, self._places])

    def rows(self, index: Indices) -> Floats:
        """The predictor of each of these variables alone, as a dense array."""
        outputs, columns = (part[index] for part in self.places_in_table())
        rows, own = (
            np.zeros((len(index), self.n_outputs, self.design.n_rows)),
            np.arange(len(index)),
        )
        is_free = columns >= self.design.n_columns
        rows[own[~is_free], outputs[~is_free]] = self.design.columns(columns[~is_free]).T
        rows[own[is_free], outputs[is_free]] = self.basis[columns[is_free] - self.design.n_columns]
        return rows.reshape(len(index), self.n_outputs * self.design.n_rows)

    def kernel(self, weights: Floats) -> Floats:
        """The weighted sum of the outer products of all those rows, which it never holds."""
        design, roots = self.design, np.sqrt(self._table(weights[None]))
        blocks = [gram_of(self.basis * own[design.n_columns :, None]) for own in roots]
        for part in design.column_slices(design.n_columns):
            columns = design.columns(index := np.arange(design.n_columns)[part])
            for block, own in zip(blocks, roots, strict=True):
                block += gram_of((columns * own[index]).T)
        return block_diag(*blocks)

    def free_rows(self) -> Floats:
        """The predictor of each free variable alone."""
        return np.kron(np.eye(self.n_outputs), self.basis).astype(float)

    @cached_property
    def uncentred(self) -> Any:
        """The predictor of each penalised variable alone, as the columns of a CSC matrix.

        They differ from those of Z by a constant, which an intercept takes up.
        """
        columns, height = self.design.uncentred(self.sources)[0], self.design.n_rows
        rows = columns.indices + height * self.outputs.repeat(np.diff(columns.indptr))
        shape = self.n_outputs * height, len(self.sources)
        return sparse.csc_array(
            (columns.data, rows.astype(columns.indptr.dtype), columns.indptr), shape
        )

    def gram(self, curvature: Any, per_weight: Floats, dtype: type) -> Floats:
        """The Hessian in the variables, from that in eta. `per_weight` is 1 / w."""
        if curvature.is_diagonal:
            table = self._weighted_gram(curvature.diagonal * per_weight, dtype)
        elif curvature.deficit and dtype is np.float32 and self.design.is_small:
            rows = np.vstack([self.design.columns().T, self.basis])
            rows *= np.sqrt(per_weight)
            table = self._weighted_gram(curvature.diagonal * per_weight, dtype)
            table -= gram_of(curvature.deficit(rows).T.astype(dtype))
        elif self.n_outputs == 1:
            table = self._coupled_gram(curvature, np.sqrt(per_weight))
        else:
            return self._class_gram(curvature, per_weight, dtype)
        return table[self._places][:, self._places]

    def _class_gram(self, curvature: Any, per_weight: Floats, dtype: type) -> Floats:
        outputs, columns = self.places_in_table()
        order = np.argsort(outputs, kind="stable")
        ends = outputs[order].searchsorted(np.arange(self.n_outputs + 1))
        own, columns = list(starmap(slice, pairwise(ends))), columns[order]
        gram: Floats = np.empty((len(order), len(order)), dtype)
        for a, b in combinations_with_replacement(range(self.n_outputs), 2):
            table = self._weighted_gram(np.abs(curvature.block(a, b)) * per_weight, dtype)
            block = table[columns[own[a]]].take(columns[own[b]], axis=1) * (1 if a == b else -1)
            gram[own[a], own[b]], gram[own[b], own[a]] = block, block.T
        back = np.argsort(order)
        return gram[back].take(back, axis=1)

    def _weighted_gram(self, curvature: Floats, dtype: type) -> Floats:
        count, weighted = self.design.n_columns, self.basis * curvature
        gram: Floats = np.empty((self._width, self._width), dtype)
        # Scaling keeps huge or vanishing curvatures within the range of float32.
        scale = curvature.max() or 1.0
        scaled = self.design.gram((curvature / scale).astype(dtype))
        np.multiply(scaled, float(scale), out=gram[:count, :count], casting="same_kind")
        gram[count:, :count] = self.design.correlate(weighted)
        gram[:count, count:] = gram[count:, :count].T
        gram[count:, count:] = product(weighted, self.basis.T)
        return gram

    def _coupled_gram(self, curvature: Any, per_root: Floats) -> Floats:
        design, index = self.design, np.arange(self.design.n_columns)
        plain = LinearPredictor(design, self.basis, index, 0 * index, 1)
        blocks = (design.columns(index[part]).T for part in design.column_slices(len(index)))
        images = (curvature.apply(b * per_root) * per_root for b in (*blocks, self.basis) if len(b))
        return np.vstack([plain.correlate(image) for image in images])
