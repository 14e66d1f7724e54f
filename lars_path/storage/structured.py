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
from lars_path.solvers.structured.events import States
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.knots import History, KnotLog, Solutions
from lars_path.solvers.structured.stored import StoredSolutions
from lars_path.storage.fields import Document, Fields, Shape
from lars_path.storage.indexes import read_index, write_index
from lars_path.storage.standardisation import Common, read_products, write_products

# The penalty and the signal


def write_problem(structure: Structure, signal: Signal | None) -> Document:
    """Describe D, and the data if X is the identity."""
    return {"penalty": _write_penalty(structure), "signal": signal and _write_signal(signal)}


def read_problem(fields: Fields, n_columns: int) -> tuple[Structure, Signal | None]:
    """Undo `write_problem`."""
    has_signal = fields.value("signal") is not None
    signal = _read_signal(fields.part("signal"), n_columns) if has_signal else None
    size = n_columns if signal is None or signal.nodes is None else int(signal.nodes.max()) + 1
    return _read_penalty(fields.part("penalty"), size), signal


def read_signs(fields: Fields, key: str, shape: Shape) -> States:
    """Read the signs of D b."""
    return fields.integers(key, shape, below=2, at_least=-1).astype(np.int8)


def _write_penalty(structure: Structure) -> Document:
    if isinstance(structure, Line):
        return {
            "form": "line",
            "order": structure.order,
            "sparsity": float(structure.sparsity),
            "positions": None if structure.positions.dtype.kind == "i" else structure.positions,
            "labels": write_index(structure.labels),
        }
    if isinstance(structure, Edges):
        return {
            "form": "graph",
            "sparsity": float(structure.sparsity),
            "edges": structure.graph.ends,
            "strengths": structure.graph.strengths,
        }
    matrix = structure.matrix()
    return {
        "form": "matrix",
        "row_starts": matrix.indptr,
        "columns": matrix.indices,
        "values": matrix.data,
    }


def _read_penalty(fields: Fields, size: int) -> Structure:
    form = fields.text("form", ["line", "graph", "matrix"])
    if form == "matrix":
        values = fields.floats("values", (None,))
        starts = _read_starts(fields, "row_starts", None, len(values))
        parts = values, fields.integers("columns", values.shape, size), starts
        return AnyRows(sparse.csr_array(parts, shape=(len(starts) - 1, size)))
    if form == "graph":
        ends = fields.integers("edges", (None, 2), size)
        graph = Graph(size, ends, fields.floats("strengths", (len(ends),)))
        return Edges(graph, fields.number("sparsity"))
    is_counted = fields.value("positions") is None
    positions = np.arange(size) if is_counted else fields.floats("positions", (size,))
    if (np.diff(positions) <= 0).any():
        fields.refuse("positions", "should rise")
    order, labels = fields.count("order", min(size, 4)), read_index(fields, "labels", size)
    return Line(positions, order, fields.number("sparsity"), labels)


def _read_starts(fields: Fields, key: str, length: int | None, total: int) -> np.ndarray:
    starts = fields.integers(key, (length,))
    if not len(starts) or starts[0] or starts[-1] != total or (np.diff(starts) < 0).any():
        fields.refuse(key, f"should run from 0 to {total}")
    return starts


def _write_signal(signal: Signal) -> Document:
    return {
        "shape": signal.shape,
        "y": signal.y,
        "weights": signal.weights,
        "offset": signal.offset,
        "nodes": signal.nodes,
        "index": write_index(signal.pandas_index),
    }


def _read_signal(fields: Fields, n: int) -> Signal:
    shape, weights = fields.integers("shape", (None,)).tolist(), fields.floats("weights", (n,))
    nodes = None if fields.value("nodes") is None else fields.integers("nodes", (n,), n)
    if prod(shape) != n or len(shape) not in (1, 2):
        fields.refuse("shape", f"does not hold {n} values")
    if weights.min() < 0 or not weights.any():
        fields.refuse("weights", "should be 0 or more, and not all 0")
    if nodes is not None and not np.bincount(nodes).all():
        fields.refuse("nodes", "skips a node")
    return Signal(
        y=fields.floats("y", (n,), finite=False),
        weights=weights,
        shape=tuple(shape),
        nodes=nodes,
        offset=None if fields.value("offset") is None else fields.floats("offset", (n,)),
        pandas_index=read_index(fields, "index", n),
    )


# Models


def write_pieces(pieces: Pieces) -> Document:
    """Describe what a structured model has beside its coefficients."""
    fit = {"levels": pieces.levels, "signs": pieces.signs, "derivatives": pieces.derivatives}
    return fit | write_problem(pieces.structure, pieces.signal)


def read_pieces(fields: Fields, record: ModelRecord) -> StructuredModel:
    """Undo `write_pieces`. The coefficients of a signal are its levels."""
    structure, signal = read_problem(fields, record.schema.n_columns)
    n_rows, size = structure.matrix().shape
    levels, signs = fields.floats("levels", (size,)), read_signs(fields, "signs", (n_rows,))
    if signal is None:
        return StructuredModel(record._replace(details=Pieces(structure, signs, levels)))
    pieces = Pieces(structure, signs, levels, signal)
    if isinstance(structure, Line):
        pieces = pieces._replace(derivatives=fields.floats("derivatives", (structure.order, size)))
    coef = signal.per_observation(levels)
    return SignalModel(record._replace(coef=coef, details=pieces, deviations=None))


# Straight paths


def write_knots(record: Any) -> Document:
    """Describe a straight path by its changes of sign, and any solutions that it had to keep."""
    knots, signal, stored = record.knots, getattr(record, "signal", None), record.solutions
    document = write_problem(record.structure, signal)
    document["knots"] = {
        "lambdas": knots.lambdas,
        "norms": knots.norms,
        "df": knots.df,
        "df_below": knots.df_below,
        "initial_signs": knots.signs.start,
        "change_starts": knots.offsets,
        "changed_rows": knots.signs.rows,
        "new_signs": knots.signs.values,
    }
    if isinstance(stored, StoredSolutions):
        document["solutions"] = {
            "lambdas": stored.lambdas,
            "coefficients": stored.coefs,
            "duals": stored.duals,
            "precisions": stored.precisions,
        }
    if signal is None:
        document |= {"l2": record.l2, "inner_products": write_products(record.core)}
    return document


def read_knots(fields: Fields, common: Common) -> StructuredPath:
    """Undo `write_knots`."""
    p = len(common.used)
    structure, signal = read_problem(fields, p)
    matrix = structure.matrix()
    knots = _read_changes(fields.part("knots"), matrix.shape[0], common.stopped_by)
    solutions = None
    if signal is not None and not fields.has("solutions"):
        solutions = _solutions_for(structure, signal)
    solutions = solutions or _read_solutions(fields.part("solutions"), matrix, knots)
    if signal is not None:
        return SignalPath(SignalRecord(*common, structure, knots, solutions, signal))
    core, l2 = read_products(fields.part("inner_products"), p), fields.number("l2")
    return StructuredPath(RegressionRecord(*common, structure, knots, solutions, core, l2))


def _read_changes(fields: Fields, n_rows: int, stopped_by: str | None) -> KnotLog:
    lambdas, rows = fields.lambdas("lambdas"), fields.integers("changed_rows", (None,), n_rows)
    initial = read_signs(fields, "initial_signs", (n_rows,))
    return KnotLog(
        lambdas=lambdas,
        norms=fields.floats("norms", lambdas.shape),
        df=fields.integers("df", lambdas.shape),
        df_below=fields.integers("df_below", lambdas.shape),
        signs=History(initial, rows, read_signs(fields, "new_signs", rows.shape)),
        offsets=_read_starts(fields, "change_starts", len(lambdas) + 1, len(rows)),
        stopped_by=stopped_by,
    )


def _read_solutions(fields: Fields, matrix: sparse.csr_array, knots: KnotLog) -> StoredSolutions:
    lambdas, (n_rows, size) = fields.lambdas("lambdas"), matrix.shape
    if lambdas[-1] > knots.lambdas[-1]:
        fields.refuse("lambdas", "should reach the last knot")
    coefs = fields.floats("coefficients", (len(lambdas), size))
    duals = fields.floats("duals", (len(lambdas), n_rows))
    precisions = fields.floats("precisions", (size,))
    return StoredSolutions(lambdas, coefs, duals, *Graph.within(matrix), precisions)


def _solutions_for(structure: Structure, signal: Signal) -> Solutions | None:
    """What solves a straight path at its knots, or None for a D whose solutions are stored."""
    if line := structure.plain_line:
        return choose.line_solutions(line.positions.astype(float), *signal.pooled(), line.order)
    return choose.graph_solutions(structure.matrix(), *signal.pooled())
