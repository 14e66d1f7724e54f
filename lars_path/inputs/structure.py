"""Read what a structured penalty is made from: a matrix D, or the edges of a graph."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from lars_path.inputs.arrays import (
    REAL_KINDS,
    as_array,
    find_non_finite,
    is_sparse,
    require_in_range,
    show,
)
from lars_path.inputs.options import read_number
from lars_path.inputs.schema import Schema, level_name
from lars_path.runtime.types import Floats, Indices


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
    if (order := _match_columns(list(getattr(D, "columns", ())), schema)) is not None:
        matrix = matrix[:, order]
    penalty = _read_entries(matrix.reshape(-1, width).astype(float), "D")
    require_in_range(abs(penalty).max(axis=1).data if penalty.nnz else penalty.data, "D")
    return penalty


def _match_columns(labels: list[Any], schema: Schema) -> list[int] | None:
    """Where each coefficient is among the columns of a frame D, if that uses the names of X."""
    place = {str(label): j for j, label in enumerate(labels)}
    if not (schema.labels and place.keys() & set(schema.names)):
        return None
    if missing := [name for name in schema.names if name not in place]:
        if labels == list(range(len(labels))):  # The frame was given no names.
            return None
        raise ValueError(
            f"D has some of the column names of X, but lacks {show(missing)}. Columns are matched "
            "by name: rename them, or pass an array to match by position."
        )
    return [place[name] for name in schema.names]


def _read_entries(matrix: Any, name: str) -> sparse.csr_array:
    entries = sparse.csr_array(matrix, dtype=float, copy=True)
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if found := find_non_finite(entries):
        row, column, value = found
        raise ValueError(f"{name} has {value} in row {row}, column {column}. Make it finite.")
    return entries


def read_sparsity(value: Any) -> float:
    """Check the size of the L1 term, which becomes entries of D."""
    if sparsity := read_number(value, "sparsity"):
        require_in_range(np.array([sparsity]), "sparsity")
    return sparsity


def chain_edges(schema: Schema) -> Indices:
    """Join neighbouring columns, but the levels of a categorical one only to each other."""
    sources = schema.sources
    chains = np.where(np.isin(sources, [j for j, _ in schema.categories]), sources, -1)
    return np.flatnonzero(chains[1:] == chains[:-1])[:, None] + np.arange(2)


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
    if pairs.dtype.kind in "OU" or schema.has_integer_labels:
        nodes = [_node(key, schema) for key in pairs.ravel().tolist()]
        pairs = np.array(nodes, dtype=np.intp).reshape(-1, 2)
    valid = np.isin(pairs, np.arange(size)) & (pairs.dtype.kind in "iuf")
    if not valid.all():
        row = int(np.argmin(valid.all(axis=1)))
        raise ValueError(
            f"edges has the pair {show(pairs[row].tolist())} in row {row}, but the nodes are the "
            f"whole numbers from 0 to {size - 1}. Count them from 0."
        )
    return np.array(pairs, dtype=np.intp, order="C"), np.ones(len(pairs))


def _node(key: Any, schema: Schema) -> int:
    """The coded column of a name. As everywhere, integer labels come before positions."""
    if isinstance(key, int | np.integer) and not schema.has_integer_labels:
        return int(key)
    columns = schema.positions(level_name(key), "edges")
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
    require_in_range(strengths.data, "edges")
    differs = abs(upper - lower) > 1e-12 * strengths
    unequal = sparse.coo_array(differs.multiply(upper.minimum(lower)))
    if unequal.nnz:
        i, j = unequal.row[0], unequal.col[0]
        raise ValueError(
            f"edges has {upper[i, j]:g} at ({i}, {j}) but {lower[i, j]:g} at ({j}, {i}). Edges "
            "have no direction: make the matrix symmetric, or fill in only one triangle."
        )
    found = strengths.tocoo()
    return np.column_stack([found.row, found.col]).astype(np.intp), found.data
