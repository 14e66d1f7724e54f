"""What the fused lasso, the trend filter and the generalized lasso add to a document."""

from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from lars_path.paths.model import ModelRecord
from lars_path.paths.structured.base import StructuredPath
from lars_path.paths.structured.model import Pieces, SignalModel, StructuredModel
from lars_path.paths.structured.penalties import AnyRows, Edges, Line, Structure
from lars_path.paths.structured.regression import RegressionRecord
from lars_path.paths.structured.signal import SignalPath, SignalRecord
from lars_path.problems.signal import Signal
from lars_path.solvers.structured import choose
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.knots import KnotLog, Solutions, StoredSolutions
from lars_path.storage.description import read_products, write_products
from lars_path.storage.fields import Document, Fields, Layout, require, write
from lars_path.storage.indexes import read_index, write_index

# D has the axes "rows" and "nodes". With an X, the nodes are its columns.
_SIGNAL: Layout = {
    "y": ("signal.y", Fields.floats, "columns"),
    "weights": ("signal.weights", Fields.finite, "columns"),
    "offset": ("signal.offset?", Fields.finite, "columns"),
    "nodes": ("signal.nodes?", Fields.indices, "columns", "columns"),
}
_GRAPH: Layout = {
    "ends": ("penalty.edges", Fields.indices, "nodes", "edges", 2),
    "strengths": ("penalty.strengths", Fields.finite, "edges"),
}
_MATRIX: Layout = {
    "data": ("penalty.values", Fields.finite, "entries"),
    "indices": ("penalty.columns", Fields.indices, "nodes", "entries"),
    "indptr": ("penalty.row_starts", Fields.integers, None),
}
_KNOTS: Layout = {
    "lambdas": ("knots.lambdas", Fields.lambdas, "knots"),
    "norms": ("knots.norms", Fields.finite, "knots"),
    "df": ("knots.df", Fields.integers, "knots"),
    "df_below": ("knots.df_below", Fields.integers, "knots"),
    "offsets": ("knots.change_starts", Fields.integers, None),
    "start": ("knots.initial_signs", Fields.signs, "rows"),
    "rows": ("knots.changed_rows", Fields.indices, "rows", "changes"),
    "signs": ("knots.new_signs", Fields.signs, "changes"),
}
_SOLUTIONS: Layout = {
    "lambdas": ("solutions.lambdas", Fields.lambdas, "solutions"),
    "coefs": ("solutions.coefficients", Fields.finite, "solutions", "nodes"),
    "duals": ("solutions.duals", Fields.finite, "solutions", "rows"),
    "precisions": ("solutions.precisions", Fields.finite, "nodes"),
}


def write_problem(structure: Structure, signal: Signal | None) -> Document:
    """Describe D, and the data if X is the identity."""
    if signal is None:
        return _write_penalty(structure) | {"signal": None}
    rest = {"signal.shape": signal.shape, "signal.index": write_index(signal.pandas_index)}
    return _write_penalty(structure) | write(_SIGNAL, signal) | rest


def read_problem(fields: Fields) -> tuple[Structure, Signal | None]:
    """Undo `write_problem`, and name the axes of D."""
    signal, size = (
        None if fields.value("signal") is None else _read_signal(fields),
        fields.sizes["columns"],
    )
    fields.sizes["nodes"] = (
        size if signal is None or signal.nodes is None else int(signal.nodes.max()) + 1
    )
    structure = _read_penalty(fields, fields.sizes["nodes"])
    fields.sizes["rows"] = structure.matrix().shape[0]
    return structure, signal


def _read_signal(fields: Fields) -> Signal:
    shape, n = tuple(fields.integers("signal.shape", None).tolist()), fields.sizes["columns"]
    require(prod(shape) == n and len(shape) in (1, 2), "signal.shape", f"does not hold {n} values")
    index = read_index(fields, "signal.index", n)
    signal = Signal(shape=shape, pandas_index=index, **fields.read(_SIGNAL))
    is_sound = signal.weights.min() >= 0 and signal.weights.any()
    require(is_sound, "signal.weights", "should be 0 or more, and not all 0")
    require(signal.nodes is None or np.bincount(signal.nodes).all(), "signal.nodes", "skips a node")
    return signal


def _write_penalty(structure: Structure) -> Document:
    if isinstance(structure, Line):
        positions = None if structure.positions.dtype.kind == "i" else structure.positions
        own = {"form": "line", "order": structure.order, "sparsity": float(structure.sparsity)}
        return {"penalty": own | {"positions": positions, "labels": write_index(structure.labels)}}
    if isinstance(structure, Edges):
        own = {"form": "graph", "sparsity": float(structure.sparsity)}
        return {"penalty": own} | write(_GRAPH, structure.graph)
    return {"penalty.form": "matrix"} | write(_MATRIX, structure.matrix())


def _read_penalty(fields: Fields, size: int) -> Structure:
    form = fields.text("penalty.form", ["line", "graph", "matrix"])
    if form == "matrix":
        values, columns, starts = fields.read(_MATRIX).values()
        _require_starts("penalty.row_starts", starts, len(starts) - 1, len(values))
        return AnyRows(sparse.csr_array((values, columns, starts), shape=(len(starts) - 1, size)))
    sparsity = fields.finite("penalty.sparsity")
    if form == "graph":
        return Edges(Graph(size, **fields.read(_GRAPH)), sparsity)
    given = fields.optional(Fields.finite, "penalty.positions", size)
    positions = np.arange(size) if given is None else given
    require((np.diff(positions) > 0).all(), "penalty.positions", "should rise")
    order = fields.integers("penalty.order", below=min(size, 4))
    return Line(positions, order, sparsity, read_index(fields, "penalty.labels", size))


def _require_starts(key: str, starts: np.ndarray, count: int, total: int) -> None:
    is_sound = 0 < len(starts) == count + 1 and starts[0] == 0 and starts[-1] == total
    require(is_sound and (np.diff(starts) >= 0).all(), key, f"should run from 0 to {total}")


def write_pieces(pieces: Pieces) -> Document:
    """Describe what a structured model has beside its coefficients."""
    fit = {"levels": pieces.levels, "signs": pieces.signs, "derivatives": pieces.derivatives}
    return fit | write_problem(pieces.structure, pieces.signal)


def read_pieces(fields: Fields, record: ModelRecord) -> StructuredModel:
    """Undo `write_pieces`. The coefficients of a signal are its levels."""
    structure, signal = read_problem(fields)
    levels = fields.finite("levels", "nodes")
    pieces = Pieces(structure, fields.signs("signs", "rows"), levels, signal)
    if signal is None:
        return StructuredModel(record._replace(details=pieces))
    if isinstance(structure, Line):
        pieces = pieces._replace(derivatives=fields.finite("derivatives", structure.order, "nodes"))
    coef = signal.per_observation(levels)
    return SignalModel(record._replace(coef=coef, details=pieces, deviations=None))


def write_knots(record: Any) -> Document:
    """Describe a straight path by its changes of sign, and any solutions that it had to keep."""
    document = write_problem(record.structure, getattr(record, "signal", None))
    document |= write(_KNOTS, record.knots)
    if isinstance(record.solutions, StoredSolutions):
        document |= write(_SOLUTIONS, record.solutions)
    if isinstance(record, RegressionRecord):
        document |= {"l2": record.l2} | write_products(record.core)
    return document


def read_knots(fields: Fields, common: Document) -> StructuredPath:
    """Undo `write_knots`."""
    structure, signal = read_problem(fields)
    knots = KnotLog(stopped_by=common["stopped_by"], **fields.read(_KNOTS))
    _require_starts("knots.change_starts", knots.offsets, len(knots.lambdas), len(knots.rows))
    solutions: Solutions
    if signal is not None and not fields.document.get("solutions"):
        solutions = choose.signal_solutions(structure.faces(), *signal.pooled())
    else:
        solutions = StoredSolutions(matrix=structure.matrix(), **fields.read(_SOLUTIONS))
        is_whole = solutions.lambdas[-1] <= knots.lambdas[-1]
        require(is_whole, "solutions.lambdas", "should reach the last knot")
    common |= {"structure": structure, "knots": knots, "solutions": solutions}
    if signal is not None:
        return SignalPath(SignalRecord(**common, signal=signal))
    core, l2 = read_products(fields), fields.finite("l2")
    return StructuredPath(RegressionRecord(**common, core=core, l2=l2))
