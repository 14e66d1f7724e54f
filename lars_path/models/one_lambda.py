"""One least-squares model, for a caller who may never look at the rest of its path.

Each function returns the model, and its path or a function that will trace it. Neither refers to
an X in memory, which may change.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.moments import Moments
from lars_path.inputs.arrays import is_sparse
from lars_path.inputs.features import Coded
from lars_path.inputs.options import Limits
from lars_path.models.elastic_net import at_fixed_ratio
from lars_path.models.ridge import ridge_path
from lars_path.models.tracing import straight_net
from lars_path.paths.base import Path
from lars_path.paths.prediction import Predictor
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem, Setup
from lars_path.runtime.types import Floats
from lars_path.solvers.quadratic.descent import (
    FEW_COLUMNS,
    single_columns,
    solve_by_descent,
    stored_by_columns,
    suits_descent,
)
from lars_path.solvers.ridge_single import solve_ridge

_FAINT = 1e-6  # Of a squared norm. With less of a ridge term, rounding decides between ties.


class OneModel(NamedTuple):
    """A model, and the path that it lies on."""

    predictor: Predictor
    path: Path | Callable[[], Path]
    needs_rows: bool  # Whether the path cannot do without them, or without something as large.


def on_path(path: Path, lam: float) -> OneModel:
    """The model at `lam` of a path that has been fitted."""
    record = path.record
    predictor = record.predictor_at(np.array([lam]), "lambda").first()
    return OneModel(predictor, path, not (record.is_straight or _has_small_gram(record.setup)))


def lasso_at(X: Coded, y: Any, lam: float, end: float, **options: Any) -> OneModel:
    """The lasso at `lam`, on a path that ends at `end`. Where columns tie, the path decides."""
    problem = prepare(X, y, **options)
    if lam and suits_descent(problem.design):
        design, loss, setup = problem = _on(problem, stored_by_columns(problem.design))
        penalty = single_columns(design.n_columns, setup.units.l1, 0.0, setup.spec.positive)
        if (coefs := solve_by_descent(loss, penalty, lam)) is not None:
            trace = partial(_straight_path, problem, end, 0.0)
            return OneModel(_predictor(setup, coefs), trace, needs_rows=False)
    return on_path(_straight_path(problem, end, 0.0), lam)


def elastic_net_at(X: Coded, y: Any, lam: float, ratio: float, **options: Any) -> OneModel:
    """The elastic net at `lam`, on the path of this `l1_ratio`."""
    if ratio == 1:
        return lasso_at(X, y, lam, 0.0, **options)
    problem = _prepare(X, y, X.matrix.shape[1] <= FEW_COLUMNS, options)
    if suits_descent(problem.design):
        problem = _on(problem, stored_by_columns(problem.design))
    trace = partial(at_fixed_ratio, ratio=ratio, limits=Limits(), progress=False)
    design, l2 = problem.design, lam * (1 - ratio) * problem.setup.units.l2
    may_tie = design.in_memory and l2 <= _FAINT * design.squared_norms.max()
    if not (lam and ratio) or may_tie or suits_descent(design):
        return on_path(trace(problem), lam)
    # The straight path at this model's own l2 leads to it too, and copies no memory map.
    problem = _on(problem, problem.design.detached())
    straight = _straight_path(problem, lam * ratio, lam * (1 - ratio))
    predictor = on_path(straight, lam * ratio).predictor
    return OneModel(predictor, partial(trace, problem), not _has_small_gram(problem.setup))


def ridge_at(X: Coded, y: Any, lam: float, **options: Any) -> OneModel:
    """Ridge regression at `lam`, which as a rule needs no singular directions."""
    wants_gram = X.matrix.shape[1] <= FEW_COLUMNS or not is_sparse(X.matrix)
    problem = _prepare(X, y, wants_gram, options | {"for_ridge": True})
    problem = _on(problem, problem.design.detached())
    trace = partial(ridge_path, problem, None, False)
    setup = problem.setup
    coefs = solve_ridge(problem.loss, lam * setup.units.ridge, setup.spec.intercept)
    if coefs is None and not problem.design.in_memory:  # The decomposition needs the rows.
        return ridge_at(X._replace(matrix=np.array(X.matrix, dtype=float)), y, lam, **options)
    if coefs is None:
        return on_path(trace(), lam)
    return OneModel(_predictor(setup, coefs), trace, not _has_small_gram(setup))


def _has_small_gram(setup: Setup) -> bool:
    """Whether a few cross-products stand for all the data."""
    p = len(setup.multiplier)
    return setup.family.is_gaussian and p <= FEW_COLUMNS and setup.n_observations > 2 * p


def _prepare(X: Coded, y: Any, wants_gram: bool, options: dict[str, Any]) -> Problem:
    """Tall data that will be used through its Gram matrix is kept as its moments."""
    n, p = X.matrix.shape
    if not (wants_gram and n > 4 * p):
        return prepare(X, y, **options)
    others = {name: value for name, value in options.items() if name != "weights"}
    return prepare(Moments(X, y, weights=options.get("weights")), None, **others)


def _on(problem: Problem, design: Any) -> Problem:
    if design is problem.design:
        return problem
    return problem._replace(design=design, loss=problem.loss.on(design))


def _predictor(setup: Setup, standardised: Floats) -> Predictor:
    coefs = standardised * setup.multiplier
    intercept = np.asarray(setup.response_mean - setup.centre @ coefs)
    return Predictor(setup.spec.schema, np.arange(len(coefs)), coefs, intercept)


def _straight_path(problem: Problem, l1: float, l2: float) -> Path:
    """The path at a fixed l2 that ends at l1. Both are in the convention's units."""
    loss, spec, units = problem.loss, problem.setup.spec, problem.setup.units
    largest = (loss.correlations if spec.positive else np.abs(loss.correlations)).max()
    limits = Limits(stop_ratio=min(l1 * units.l1 / largest, 1.0) if largest > 0 else 0.0)
    return straight_net("Lasso", problem, limits, False, l2=l2 * units.l2)
