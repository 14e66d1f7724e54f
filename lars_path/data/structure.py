"""Read what a structured penalty is made from: D, the edges of a graph, positions, a signal."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lars_path.data.arrays import REAL_KINDS, as_array, find_non_finite, is_sparse, show
from lars_path.data.conventions import find_convention
from lars_path.data.inputs import read_vector, read_weights, require_same_index
from lars_path.data.options import read_number
from lars_path.data.problem import Setup, Specification
from lars_path.data.schema import Schema
from lars_path.data.standardise import LARGEST, SMALLEST, out_of_range, weigh_rows
from lars_path.runtime.types import Floats, Indices


class Signal(NamedTuple):
    """Observations of the coefficients themselves, flattened, in arrays of its own.

    The penalty acts on *nodes*. They are the observations, unless `nodes` sends each observation
    to its place among sorted, distinct positions.
    """

    y: Floats
    weights: Floats
    shape: tuple[int, ...]
    nodes: Indices | None = None

    def pooled(self) -> tuple[Floats, Floats]:
        """Each node's weighted mean and total weight. A y without weight is taken as 0."""
        if self.nodes is None:
            return np.where(self.weights > 0, self.y, 0.0), self.weights
        weights = np.bincount(self.nodes, self.weights).astype(float)
        shares = self.weights / np.where(weights > 0, weights, 1.0)[self.nodes]
        return np.bincount(self.nodes, shares * self.y).astype(float), weights

    def per_observation(self, values: Floats) -> Floats:
        """Spread the nodes' values over the observations."""
        return values if self.nodes is None else values[self.nodes]

    def per_node(self, values: Floats) -> Floats:
        """Undo `per_observation`, along the last axis."""
        if self.nodes is None:
            return values
        return values[..., np.unique(self.nodes, return_index=True)[1]]

    def setup(self, centred: bool) -> Setup:
        """The setup of a path whose X is the identity. R^2 is about the mean if `centred`."""
        n, habits = len(self.y), find_convention("lars", for_ridge=False)
        rows, ones = weigh_rows(self.y, self.weights, centred), np.ones(n)
        totals = rows.total_weight, rows.total_squares
        spec = Specification(Schema(n), self.weights, ones, None, False, False, False, habits)
        units, count = habits.units(False, *totals), int(np.count_nonzero(self.weights))
        return Setup(spec, np.zeros(n), ones, 0.0, *totals, units, count)


def read_signal(y: Any, weights: Any, *, images: bool) -> Signal:
    """Read a sequence or, with `images`, a 2-D array, and weights of the same shape."""
    require_same_index(y=y, weights=weights)
    shape = _image_shape(y, "y")
    if shape and not images:
        raise ValueError(f"y has shape {shape}, but must be 1-D. For an image use lp.fused_lasso.")
    values = read_vector(as_array(y, "y").ravel() if shape else y, "y", None).copy()
    if weights is None:
        return Signal(values, np.ones(len(values)), shape or values.shape)
    other = _image_shape(weights, "weights")
    flat = read_vector(as_array(weights, "weights").ravel() if other else weights, "weights", None)
    if len(flat) != len(values) or other not in (None, shape):
        raise ValueError(
            f"weights has shape {other or flat.shape}, but y has shape {shape or values.shape}. "
            "Give one weight for each value of y."
        )
    read_weights(flat, len(flat))
    _require_in_range(flat[flat > 0], "weights")
    return Signal(values, flat.copy(), shape or values.shape)


def _image_shape(values: Any, name: str) -> tuple[int, ...] | None:
    """The shape of anything with more than one column."""
    is_nested = isinstance(values, list | tuple)
    shape = as_array(values, name).shape if is_nested else tuple(getattr(values, "shape", ()))
    if len(shape) > 2:
        raise ValueError(
            f"{name} has shape {shape}, but must be 1-D or 2-D. Fit each channel of a colour "
            "image alone, or flatten a volume and pass edges=."
        )
    return shape if len(shape) == 2 and shape[1] != 1 and not is_sparse(values) else None


def read_positions(x: Any, n: int, order: int) -> tuple[np.ndarray, Indices | None]:
    """Return the sorted, distinct positions, and each point's place if that is not its own."""
    if x is None:
        return np.arange(n), None
    values = read_vector(x, "x", None)
    if len(values) != n:
        raise ValueError(f"x has {len(values)} values, but y has {n}. Give one position for each.")
    positions, nodes = np.unique(values, return_inverse=True)
    if order and len(positions) > 1:
        extremes = np.array([np.diff(positions).min(), np.ptp(positions)])
        if (order * np.abs(np.log(extremes))).max() > np.log(LARGEST):
            raise ValueError(out_of_range(f"x to the power {order}"))
    return positions, None if np.array_equal(positions, values) else nodes


def read_penalty_matrix(D: Any, schema: Schema, source: str) -> sparse.csr_array:
    """Read a dense or sparse D, as a copy without stored zeros. A 1-D D is one row."""
    matrix, width = D if is_sparse(D) else as_array(D, "D"), schema.n_columns
    if matrix.dtype.kind not in REAL_KINDS or matrix.ndim not in (1, 2):
        raise TypeError(
            f"D must be a 2-D array or a sparse matrix of real numbers, but has dtype "
            f"{matrix.dtype} and shape {matrix.shape}. Give it one row for each penalised term."
        )
    if matrix.shape[-1] != width:
        raise ValueError(
            f"D has {matrix.shape[-1]} columns, but {source}. Give it one for each coefficient."
        )
    labels = [str(label) for label in getattr(D, "columns", ())]
    if schema.labels and sorted(labels) == sorted(schema.names):  # Frames are matched by name.
        matrix = matrix[:, [labels.index(name) for name in schema.names]]
    penalty = _read_entries(matrix.reshape(-1, width).astype(float), "D")
    _require_in_range(abs(penalty).max(axis=1).data if penalty.nnz else penalty.data, "D")
    return penalty


def _read_entries(matrix: Any, name: str) -> sparse.csr_array:
    entries = sparse.csr_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if found := find_non_finite(entries):
        row, column, value = found
        raise ValueError(f"{name} has {value} in row {row}, column {column}. Make it finite.")
    return entries


def _require_in_range(sizes: Floats, name: str) -> None:
    if ((sizes < SMALLEST) | (sizes > LARGEST)).any():
        raise ValueError(out_of_range(name))


def read_sparsity(value: Any) -> float:
    """Check the size of the L1 term, which becomes entries of D."""
    if sparsity := read_number(value, "sparsity"):
        _require_in_range(np.array([sparsity]), "sparsity")
    return sparsity


def grid_edges(shape: tuple[int, ...]) -> Indices:
    """Join each pixel, numbered by rows, to the next across and then each to the next down."""
    pixels = np.arange(np.prod(shape)).reshape(shape[0], -1)
    tails = np.append(pixels[:, :-1], pixels[:-1])
    return np.column_stack([tails, np.append(pixels[:, 1:], pixels[1:])])


def read_edges(edges: Any, schema: Schema) -> tuple[Indices, Floats]:
    """Read pairs of nodes, or a sparse adjacency matrix. Return the pairs and their strengths."""
    size = schema.n_columns
    if is_sparse(edges):
        return _read_adjacency(edges, size)
    if isinstance(edges, Iterable) and not (isinstance(edges, Sequence) or hasattr(edges, "shape")):
        edges = list(edges)
    pairs = as_array(edges, "edges")
    pairs = pairs.reshape(0, 2) if pairs.shape == (0,) else pairs
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(
            f"edges has shape {pairs.shape}, but must list pairs of nodes, with shape (m, 2). "
            "Pass an adjacency matrix as scipy.sparse.csr_array(matrix)."
        )
    if pairs.dtype.kind in "OU":
        pairs = np.array([_node(key, schema) for key in pairs.ravel().tolist()]).reshape(-1, 2)
    valid = np.isin(pairs, np.arange(size)) & (pairs.dtype.kind in "iuf")
    if not valid.all():
        row = int(np.argmin(valid.all(axis=1)))
        raise ValueError(
            f"edges has the pair {show(pairs[row].tolist())} in row {row}, but the nodes are the "
            f"whole numbers from 0 to {size - 1}. Count them from 0."
        )
    return np.array(pairs, dtype=np.intp, order="C"), np.ones(len(pairs))


def _node(key: Any, schema: Schema) -> int:
    if isinstance(key, int | np.integer):
        return int(key)
    columns = schema.positions(key, "edges")
    if len(columns) > 1:
        raise ValueError(
            f"edges refers to {show(key)}, which is categorical. Name one of its levels, such as "
            f"{schema.name(columns[0])!r}."
        )
    return int(columns[0])


def _read_adjacency(matrix: Any, size: int) -> tuple[Indices, Floats]:
    """An edge may be given on one side of the diagonal, or equally on both."""
    if matrix.shape != (size, size) or matrix.dtype.kind not in REAL_KINDS:
        raise ValueError(
            f"edges is a sparse {matrix.dtype} matrix of shape {matrix.shape}. An adjacency "
            f"matrix of {size} nodes must be real, with shape {(size, size)}."
        )
    entries = _read_entries(matrix, "edges")
    upper, lower = sparse.triu(entries, 1, "csr"), sparse.triu(entries.T, 1, "csr")
    if (upper.data < 0).any() or (lower.data < 0).any():
        raise ValueError(
            f"edges has the negative entry {min(upper.min(), lower.min()):g}. The entries of an "
            "adjacency matrix multiply the edges' penalties, so make them 0 or more."
        )
    strengths = upper.maximum(lower)
    _require_in_range(strengths.data, "edges")
    unequal = sparse.coo_array(
        (abs(upper - lower) > 1e-12 * strengths).multiply(upper.minimum(lower))
    )
    if unequal.nnz:
        i, j = unequal.row[0], unequal.col[0]
        raise ValueError(
            f"edges has {upper[i, j]:g} at ({i}, {j}) but {lower[i, j]:g} at ({j}, {i}). Edges "
            "have no direction: make the matrix symmetric, or fill in only one triangle."
        )
    found = strengths.tocoo()
    return np.column_stack([found.row, found.col]).astype(np.intp), found.data
