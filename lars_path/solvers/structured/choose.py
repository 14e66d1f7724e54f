"""Give each problem the fastest linear algebra that fits it, once it is known to be determined."""

from functools import partial

import numpy as np
from scipy import sparse

from lars_path.designs.squared_error import SquaredError, squared_error_of
from lars_path.inputs.options import Limits
from lars_path.linalg.factors import pivoted_cholesky
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats
from lars_path.solvers.structured.chain import ChainSolutions, chain_knots
from lars_path.solvers.structured.dense import DenseAlgebra, rank_of
from lars_path.solvers.structured.dual_path import Algebra, follow_dual_path
from lars_path.solvers.structured.faces import ChainFaces, DenseFaces, GraphFaces, SplineFaces
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.graph_algebra import GraphAlgebra, GraphSolutions
from lars_path.solvers.structured.knots import KnotLog, Solutions
from lars_path.solvers.structured.smooth import StructuredProblem
from lars_path.solvers.structured.smooth_loss import RegressionLoss, SignalLoss
from lars_path.solvers.structured.trend import TrendAlgebra, TrendSolutions

type Traced = tuple[KnotLog, Solutions]


def trace_line(
    x: Floats, y: Floats, weights: Floats, order: int, limits: Limits, progress: bool | None
) -> Traced:
    """The trend filter, which for order 0 is the fused lasso on a chain."""
    _require_positions(weights, order)
    if order == 0:
        return chain_knots(y, weights, limits, progress), ChainSolutions(y, weights)
    return _trace(TrendAlgebra(x, y, weights, order), limits, progress)


def trace_signal(
    penalty: sparse.csr_array, y: Floats, weights: Floats, limits: Limits, progress: bool | None
) -> Traced:
    """The generalized lasso whose X is the identity."""
    graph, edge_rows = Graph.within(penalty)
    if len(edge_rows) == penalty.shape[0]:
        _require_connection(graph, weights)
        return _trace(GraphAlgebra(graph, y, weights), limits, progress)
    _require_determined(penalty, weights)
    roots = np.sqrt(weights)
    return _trace_dense(DenseAlgebra(np.diag(roots), roots * y, penalty), limits, progress)


def trace_regression(
    penalty: sparse.csr_array, core: SquaredError, l2: float, limits: Limits, progress: bool | None
) -> Traced:
    """The generalized lasso with any X, given as compact squared error."""
    root, y, p = core.design.columns(), core.response, core.design.n_columns
    if l2:
        root, y = np.vstack([root, np.sqrt(l2) * np.eye(p)]), np.append(y, np.zeros(p))
        core = squared_error_of(root, y).compact()
    _require_rank(rank_of(core.design.columns()), p, l2)
    return _trace_dense(
        DenseAlgebra(core.design.columns(), core.response, penalty), limits, progress
    )


def line_solutions(x: Floats, y: Floats, weights: Floats, order: int) -> Solutions:
    """What `trace_line` returns beside its knots."""
    return TrendSolutions.of(x, y, weights, order) if order else ChainSolutions(y, weights)


def graph_solutions(penalty: sparse.csr_array, y: Floats, weights: Floats) -> Solutions | None:
    """What `trace_signal` returns beside its knots, or None if D is not a graph's."""
    graph, edge_rows = Graph.within(penalty)
    return GraphSolutions(graph, y, weights) if len(edge_rows) == penalty.shape[0] else None


def smooth_line(x: Floats, order: int, loss: SignalLoss) -> StructuredProblem:
    """`trace_line` for any smooth loss."""
    _require_positions(loss.masses, order)
    faces = partial(SplineFaces, x, order) if order else partial(ChainFaces, len(x))
    return StructuredProblem(loss, faces)


def smooth_signal(penalty: sparse.csr_array, loss: SignalLoss) -> StructuredProblem:
    """`trace_signal` for any smooth loss."""
    graph, edge_rows = Graph.within(penalty)
    if len(edge_rows) == penalty.shape[0]:
        _require_connection(graph, loss.masses)
        return StructuredProblem(loss, partial(GraphFaces, graph))
    _require_determined(penalty, loss.masses)
    return StructuredProblem(loss, partial(DenseFaces, penalty, np.ones(loss.n_coefs)))


def smooth_regression(
    penalty: sparse.csr_array, loss: RegressionLoss, unit: float = 1.0
) -> StructuredProblem:
    """`trace_regression` for any smooth loss, where a lambda of 1 weighs `unit`."""
    p, squares = loss.n_coefs, loss.masses + loss.l2
    scales = np.sqrt(np.where(squares > 0, squares, 1.0))
    if not np.any(loss.l2):
        cosines = loss.design.gram() / scales[:p] / scales[:p, None]
        _require_rank(pivoted_cholesky(cosines, 1e-13)[2], p, 0.0)
    penalty = unit * penalty
    penalty.resize(penalty.shape[0], len(scales))  # The intercept has a column of zeros.
    graph, edge_rows = Graph.within(penalty)
    if len(edge_rows) == penalty.shape[0]:
        return StructuredProblem(loss, partial(GraphFaces, graph), unit)
    return StructuredProblem(loss, partial(DenseFaces, penalty, scales), unit)


def _require_positions(weights: Floats, order: int) -> None:
    if (count := np.count_nonzero(weights)) <= order:
        raise ValueError(
            f"order={order} needs at least {order + 1} distinct positions with weight, but there "
            f"are {count}. Use a lower order."
        )


def _require_connection(graph: Graph, weights: Floats) -> None:
    if (is_adrift := graph.adrift(weights)).any():
        raise ValueError(
            f"weights is 0 at node {is_adrift.argmax()} and at every node that it is connected "
            "to, so nothing determines their values. Give one of them a weight, or drop them."
        )


def _require_determined(penalty: sparse.csr_array, weights: Floats) -> None:
    require_room(penalty)
    unseen = np.flatnonzero(weights == 0)
    if len(unseen) and rank_of(penalty[:, unseen].toarray()) < len(unseen):
        raise ValueError(
            f"weights is 0 at {len(unseen)} points, and D does not determine all their values "
            "from the rest. Give more of them a weight."
        )


def _require_rank(rank: int, p: int, l2: float) -> None:
    if rank < p:
        raise ValueError(
            f"X has {p} columns but rank {rank} (after centring, if there is an intercept), so "
            f"the solution may not be unique. Pass {'a larger ' if l2 else ''}l2= to add the ridge "
            "term 0.5 * l2 * sum(b^2), or drop the redundant columns."
        )


def require_room(penalty: sparse.csr_array) -> None:
    """Refuse a problem whose dense factors would not fit in memory."""
    m, p = penalty.shape
    require_memory(
        8.0 * p * (10 * p + 3 * m),
        f"Dense algebra for a D of shape {m:,} x {p:,}",
        "lp.fused_lasso and lp.trend_filter without an X need memory only in proportion to y.",
    )


def _trace(algebra: Algebra, limits: Limits, progress: bool | None) -> Traced:
    return follow_dual_path(algebra, limits, progress), algebra.solutions()


def _trace_dense(algebra: DenseAlgebra, limits: Limits, progress: bool | None) -> Traced:
    knots, solutions = _trace(algebra, limits, progress)
    algebra.require_true_zeros(knots)
    return knots, solutions
