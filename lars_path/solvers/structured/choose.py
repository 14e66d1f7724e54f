"""Give each problem the fastest linear algebra that fits it, once it is known to be determined."""

import numpy as np
from scipy import sparse

from lars_path.designs.squared_error import SquaredError, squared_error_of
from lars_path.inputs.options import Limits
from lars_path.linalg.factors import pivoted_cholesky
from lars_path.runtime.types import Floats
from lars_path.solvers.structured.chain import chain_knots
from lars_path.solvers.structured.dense import DenseAlgebra
from lars_path.solvers.structured.dual_path import follow_dual_path
from lars_path.solvers.structured.faces import Faces
from lars_path.solvers.structured.forest import GraphAlgebra
from lars_path.solvers.structured.graph import Graph, GraphFaces
from lars_path.solvers.structured.knots import KnotLog, SignalSolutions, Solutions
from lars_path.solvers.structured.line import ChainFaces, SplineFaces
from lars_path.solvers.structured.matrix import DenseFaces, rank_of
from lars_path.solvers.structured.smooth import StructuredProblem
from lars_path.solvers.structured.smooth_loss import RegressionLoss
from lars_path.solvers.structured.trend import TrendAlgebra, trend_solutions

type Traced = tuple[KnotLog, Solutions]


def faces_of(penalty: sparse.csr_array, scales: Floats | None = None) -> Faces:
    """The faces of a graph if D is one, and otherwise those of any matrix."""
    graph, edge_rows = Graph.within(penalty)
    if len(edge_rows) == penalty.shape[0]:
        return GraphFaces(graph)
    return DenseFaces(penalty, np.ones(graph.size) if scales is None else scales)


def signal_solutions(faces: Faces, y: Floats, weights: Floats) -> SignalSolutions:
    """What solves for a signal at the knots of its path."""
    if isinstance(faces, SplineFaces):
        return trend_solutions(faces, y, weights)
    return SignalSolutions(faces, y, weights)


def trace_signal(
    faces: Faces, y: Floats, weights: Floats, limits: Limits, progress: bool | None
) -> Traced:
    """The straight path whose X is the identity."""
    match faces:
        case ChainFaces():
            knots = chain_knots(y, weights, limits, progress)
        case SplineFaces():
            knots = follow_dual_path(TrendAlgebra(faces, y, weights), limits, progress)
        case GraphFaces():
            knots = follow_dual_path(GraphAlgebra(faces, y, weights), limits, progress)
        case _:
            roots = np.sqrt(weights)
            return _trace_dense(faces.matrix, np.diag(roots), roots * y, limits, progress)
    return knots, signal_solutions(faces, y, weights)


def trace_regression(
    penalty: sparse.csr_array, core: SquaredError, l2: float, limits: Limits, progress: bool | None
) -> Traced:
    """The straight path with any X, given as compact squared error."""
    root, y, p = core.design.columns(), core.response, core.design.n_columns
    if l2:
        root, y = np.vstack([root, np.sqrt(l2) * np.eye(p)]), np.append(y, np.zeros(p))
        core = squared_error_of(root, y).compact()
    _require_rank(rank_of(core.design.columns()), p, l2)
    return _trace_dense(penalty, core.design.columns(), core.response, limits, progress)


def _trace_dense(
    penalty: sparse.csr_array, root: Floats, y: Floats, limits: Limits, progress: bool | None
) -> Traced:
    algebra = DenseAlgebra(root, y, penalty)
    knots = follow_dual_path(algebra, limits, progress)
    return knots, algebra.solutions(knots)


def smooth_regression(
    penalty: sparse.csr_array, loss: RegressionLoss, unit: float = 1.0
) -> StructuredProblem:
    """The curved path with any X, where a lambda of 1 weighs `unit`."""
    p, squares = loss.n_coefs, loss.masses + loss.l2
    scales = np.sqrt(np.where(squares > 0, squares, 1.0))
    if not np.any(loss.l2):
        cosines = loss.design.gram() / scales[:p] / scales[:p, None]
        _require_rank(pivoted_cholesky(cosines, 1e-13)[2], p, 0.0)
    penalty = unit * penalty
    penalty.resize(penalty.shape[0], len(scales))  # The intercept has a column of zeros.
    return StructuredProblem(loss, faces_of(penalty, scales), unit)


def _require_rank(rank: int, p: int, l2: float) -> None:
    if rank < p:
        raise ValueError(
            f"X has {p} columns but rank {rank} (after centring, if there is an intercept), so "
            f"the solution may not be unique. Pass {'a larger ' if l2 else ''}l2= to add the ridge "
            "term 0.5 * l2 * sum(b^2), or drop the redundant columns."
        )
