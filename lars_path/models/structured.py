"""The generalized lasso, and its two best-known cases: the fused lasso and the trend filter."""

from typing import Any

import numpy as np

from lars_path.inputs.options import (
    Limits,
    read_count,
    read_flag,
    read_limits,
    read_number,
    read_progress,
)
from lars_path.inputs.positions import read_coordinates
from lars_path.inputs.schema import Schema
from lars_path.inputs.structure import (
    chain_edges,
    grid_edges,
    read_edges,
    read_penalty_matrix,
    read_sparsity,
)
from lars_path.losses.likelihood import Likelihood
from lars_path.losses.multinomial import Multinomial
from lars_path.losses.reading import read_loss
from lars_path.paths.curved import start_search
from lars_path.paths.structured.base import StructuredPath
from lars_path.paths.structured.curved import CurvedRegressionRecord, CurvedSignalRecord
from lars_path.paths.structured.penalties import AnyRows, Edges, Line, Structure
from lars_path.paths.structured.regression import RegressionRecord
from lars_path.paths.structured.signal import SignalPath, SignalRecord
from lars_path.problems.conventions import ConventionName
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem
from lars_path.problems.signal import Signal, read_signal, require_paired
from lars_path.solvers.structured import choose
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.matrix import require_room
from lars_path.solvers.structured.smooth import StructuredProblem
from lars_path.solvers.structured.smooth_loss import RegressionLoss, SignalLoss

_HIGHEST_ORDER = 3


def generalized_lasso(
    X: Any,
    y: Any = None,
    D: Any = None,
    *,
    family: Any = "gaussian",
    offset: Any = None,
    strata: Any = None,
    l2: float = 0.0,
    intercept: bool = False,
    standardize: bool = False,
    weights: Any = None,
    frequency_weights: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    stop_ratio: float | None = None,
    max_steps: int | None = None,
    max_features: int | None = None,
    progress: bool | None = None,
) -> StructuredPath:
    """Find every knot of the generalized lasso path (Tibshirani and Taylor 2011).

    For each lambda it minimises
    ``0.5 * sum(w * (y - b0 - X b)^2) + lambda * norm1(D b) + 0.5 * l2 * sum(b^2)``.

    Parameters
    ----------
    X : array or frame of shape (n, p), or None
        The predictors, of full column rank unless there is an `l2`. None is the identity.
    y : array or series of shape (n,)
        The response.
    D : array or sparse matrix of shape (m, p)
        The penalty. It may have any number of rows, and they may be dependent. If it is a
        frame with the column names of X, they are matched by name.
    family, offset, strata
        As for `lasso`, but not "multinomial". With no X and a `Loss` of your own, the path
        minimises any smooth convex ``f(b) + lambda * norm1(D b)``.
    l2 : float, default 0
        A ridge term. None is ever added unasked.
    intercept : bool, default False
        Whether to fit an unpenalised intercept.
    standardize : bool, default False
        Whether the penalties act on the coefficients of columns scaled to unit norm.
    weights, frequency_weights, categorical, convention
        As for `lasso`. D has a column for each level of a categorical variable.
    stop_ratio, max_steps, progress
        As for `lasso`.
    max_features : int, optional
        End the path before it has more degrees of freedom than this.

    Returns
    -------
    StructuredPath

    Examples
    --------
    >>> path = generalized_lasso(None, [0, 4, 2], [[1, -1, 0], [0, 1, -1]])
    >>> path.coef(1, mode="lambda")
    array([1. , 2.5, 2.5])
    """
    title, limits = "Generalized lasso", read_limits(stop_ratio, max_steps, max_features)
    progress = read_progress(progress)
    options = _options(X, l2, intercept, standardize, categorical, convention)
    response = _response(weights, family, offset, strata)
    if D is None:
        raise TypeError(
            "D is missing. Pass the penalty's matrix, as in generalized_lasso(X, y, D)."
        )
    if X is None:
        size = np.shape(D)[-1] if np.ndim(D) else None
        signal, likelihood = read_signal(y, **response, images=True, size=size)
        rows = read_penalty_matrix(D, Schema(len(signal.y)), f"y has {len(signal.y)} values")
        penalty = AnyRows(rows)
        return _fit_signal(title, signal, likelihood, penalty, frequency_weights, limits, progress)
    problem = prepare(
        X, y, frequency_weights=frequency_weights, progress=progress, **response, **options
    )
    schema = problem.setup.spec.schema
    coded = " once its categories are coded" if schema.categories else ""
    rows = read_penalty_matrix(D, schema, f"X has {schema.n_columns}{coded}")
    return _regress(title, problem, AnyRows(rows), l2, limits, progress)


def fused_lasso(
    y: Any,
    *,
    edges: Any = None,
    X: Any = None,
    sparsity: float = 0.0,
    family: Any = "gaussian",
    offset: Any = None,
    strata: Any = None,
    l2: float = 0.0,
    intercept: bool = False,
    standardize: bool = False,
    weights: Any = None,
    frequency_weights: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    stop_ratio: float | None = None,
    max_steps: int | None = None,
    max_features: int | None = None,
    progress: bool | None = None,
) -> StructuredPath:
    """Find every knot of the fused lasso path (Tibshirani et al. 2005).

    For each lambda it minimises ``0.5 * sum(w * (y - X b)^2) + lambda * penalty``, where the
    penalty is the sum of ``|b[i] - b[j]|`` over the edges, plus ``sparsity * sum(|b|)``.

    Parameters
    ----------
    y : array of shape (n,) or (rows, columns)
        A sequence, or an image, whose pixels are numbered by rows. The index of a pandas series
        labels the change points.
    edges : array of shape (m, 2) or sparse matrix, optional
        Pairs of nodes counted from 0 (or names of columns of X), or an adjacency matrix whose
        entries multiply the edges' penalties. By default an image's grid, or a chain, which
        joins the levels of a categorical column only to each other.
    X : array or frame of shape (n, p), optional
        Predictors, whose coefficients are then the nodes. By default the identity.
    sparsity : float, default 0
        The size of the L1 term, relative to the fusion term.
    family, offset, strata
        As for `generalized_lasso`. b is then on the scale of the link, such as a log rate.
    l2, intercept, standardize, categorical, convention
        With an X, as for `generalized_lasso`.
    weights : array in the shape of y, optional
        The weights w. A point of weight 0 takes the level of a neighbouring group.
    frequency_weights, stop_ratio, max_steps, max_features, progress
        As for `generalized_lasso`.

    Returns
    -------
    StructuredPath

    Examples
    --------
    >>> fused_lasso([1, 1, 5, 5]).at(2, mode="lambda").segments
    (Segment(start=0, stop=2, level=2.0), Segment(start=2, stop=4, level=4.0))
    """
    title, limits = "Fused lasso", read_limits(stop_ratio, max_steps, max_features)
    progress = read_progress(progress)
    options = _options(X, l2, intercept, standardize, categorical, convention)
    response = _response(weights, family, offset, strata)
    sparsity = read_sparsity(sparsity)
    if X is not None:
        problem = prepare(
            X, y, frequency_weights=frequency_weights, progress=progress, **response, **options
        )
        penalty = _fusion(edges, problem.setup.spec.schema, (problem.design.n_columns,), sparsity)
        return _regress(title, problem, penalty, l2, limits, progress)
    signal, likelihood = read_signal(y, **response, images=True)
    penalty = _fusion(edges, Schema(len(signal.y)), signal.shape, sparsity, signal.pandas_index)
    return _fit_signal(title, signal, likelihood, penalty, frequency_weights, limits, progress)


def trend_filter(
    y: Any,
    order: int = 1,
    *,
    x: Any = None,
    family: Any = "gaussian",
    offset: Any = None,
    strata: Any = None,
    weights: Any = None,
    frequency_weights: bool = False,
    stop_ratio: float | None = None,
    max_steps: int | None = None,
    max_features: int | None = None,
    progress: bool | None = None,
) -> SignalPath:
    """Find every knot of the trend filter's path (Kim et al. 2009; Tibshirani 2014).

    For each lambda it minimises ``0.5 * sum(w * (y - b)^2) + lambda * norm1(D b)``, where D b
    holds the jumps in the discrete derivative of this order. The fit is a piecewise polynomial.

    Parameters
    ----------
    y : array or series of shape (n,)
        The observations. Without `x`, the index of a pandas series labels the change points.
    order : {0, 1, 2, 3}, default 1
        The degree of the pieces: 0 is constant, as in the fused lasso, and 1 is linear.
    x : array of shape (n,), optional
        Their positions, in any order; by default 0, 1, 2, and so on, for which D b is
        ``numpy.diff(b, order + 1)``. Observations at one position share one fitted value.
        Dates and times are measured in days, and periods are counted.
    family, offset, strata
        As for `generalized_lasso`. b is then on the scale of the link, such as a log rate.
    weights : array of shape (n,), optional
        The weights w. A point of weight 0 keeps its place in D, and the fit passes over it.
    frequency_weights, stop_ratio, max_steps, max_features, progress
        As for `generalized_lasso`.

    Returns
    -------
    SignalPath

    Examples
    --------
    >>> trend_filter([0, 1, 2, 1, 0]).at(0.5, mode="lambda").change_points
    array([2])
    """
    limits, progress = read_limits(stop_ratio, max_steps, max_features), read_progress(progress)
    if np.ndim(order):
        raise TypeError("order is an array. The positions go by name: trend_filter(y, x=x).")
    order = read_count(order, "order")
    if order > _HIGHEST_ORDER:
        raise ValueError(
            f"order={order} is out of range. It must be from 0 to {_HIGHEST_ORDER}; for a higher "
            "one, pass its differences to lp.generalized_lasso."
        )
    require_paired(y, x=x, weights=weights, offset=offset, strata=strata)
    signal, likelihood = read_signal(y, **_response(weights, family, offset, strata), images=False)
    positions, labels, nodes = read_coordinates(x, signal.pandas_index, len(signal.y), order)
    signal, line = signal._replace(nodes=nodes), Line(positions, order, labels=labels)
    title = f"Trend filter (order {order})"
    return _fit_signal(title, signal, likelihood, line, frequency_weights, limits, progress)


def _response(weights: Any, family: Any, offset: Any, strata: Any) -> dict[str, Any]:
    """The options that go with y."""
    if isinstance(read_loss(family), Multinomial):
        raise ValueError(
            "Structured penalties do not take the multinomial family. Fit each class against "
            "the rest with family='binomial', or use lp.lasso or lp.group_lasso."
        )
    return {"weights": weights, "family": family, "offset": offset, "strata": strata}


def _options(
    X: Any, l2: Any, intercept: Any, standardize: Any, categorical: Any, convention: Any
) -> dict[str, Any]:
    """The options for `prepare`. They, and l2, are refused if there is no X for them to act on."""
    is_set = {
        "l2": read_number(l2, "l2") > 0,
        "intercept": read_flag(intercept, "intercept"),
        "standardize": standardize is not None and read_flag(standardize, "standardize"),
        "categorical": categorical is not None,
        "convention": convention != "lars",
    }
    if X is None and (given := [name for name in is_set if is_set[name]]):
        raise ValueError(
            f"{given[0]}= applies only with an X. Leave it out, or pass X=numpy.eye(n)."
        )
    return {
        "intercept": intercept,
        "standardize": standardize,
        "categorical": categorical,
        "convention": convention,
    }


def _fusion(
    edges: Any, schema: Schema, shape: tuple[int, ...], sparsity: float, index: Any = None
) -> Line | Edges:
    """The user's graph, or else the chain or the grid of this shape."""
    size = schema.n_columns
    if edges is not None:
        return Edges(Graph(size, *read_edges(edges, schema)), sparsity)
    ends = chain_edges(schema) if schema.categories else None
    if size in shape and (ends is None or len(ends) == size - 1):
        positions, labels, _ = read_coordinates(None, index, size, 0)
        return Line(positions, 0, sparsity, labels)
    ends = grid_edges(shape) if ends is None else ends
    return Edges(Graph(size, ends, np.ones(len(ends))), sparsity)


def _fit_signal(
    title: str, signal: Signal, likelihood: Likelihood, penalty: Structure,
    frequency_weights: bool, limits: Limits, progress: bool | None,
) -> SignalPath:  # fmt: skip
    """The path whose X is the identity."""
    setup = signal.setup(penalty.frees_mean, frequency_weights, likelihood.family)
    common, faces = (title, setup, np.arange(len(signal.y))), penalty.faces()
    y, weights = signal.pooled()
    faces.require_determined(weights)
    if setup.family.is_gaussian:
        knots, solutions = choose.trace_signal(faces, y, weights, limits, progress)
        record = SignalRecord(*common, knots.stopped_by, penalty, knots, solutions, signal)
        return SignalPath(record)
    problem = StructuredProblem(SignalLoss(likelihood, signal.nodes), faces)
    search = start_search(problem, limits, progress)
    curve = *common, search.stopped_by, search, likelihood, progress
    return SignalPath(CurvedSignalRecord(*curve, penalty, signal))


def _regress(
    title: str, problem: Problem, penalty: Structure, l2: float, limits: Limits,
    progress: bool | None,
) -> StructuredPath:  # fmt: skip
    """The path that has an X."""
    (design, loss, setup), rows = problem, penalty.matrix()
    require_room(rows)
    if setup.spec.is_centred or not setup.spec.convention.scales_by_deviation:
        # A column that is zero once centred has no scale, but D may give it a coefficient.
        setup = setup._replace(multiplier=np.where(setup.multiplier > 0, setup.multiplier, 1.0))
    common, ridge = (title, setup, np.arange(design.n_columns)), l2 * setup.units.l2
    if setup.family.is_gaussian:
        core = loss.compact()
        knots, solutions = choose.trace_regression(rows, core, ridge, limits, progress)
        straight = *common, knots.stopped_by, penalty, knots, solutions
        return StructuredPath(RegressionRecord(*straight, core, ridge))
    smooth = RegressionLoss(loss, design, setup.spec.intercept, ridge)
    search = start_search(choose.smooth_regression(rows, smooth, setup.units.l1), limits, progress)
    curve = *common, search.stopped_by, search, loss, progress
    return StructuredPath(CurvedRegressionRecord(*curve, penalty))
