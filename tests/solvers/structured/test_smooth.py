"""Structured penalties with smooth losses, against cvxpy and a dual found by linear programming."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.optimize import linprog

import lars_path as lp
from lars_path.designs.base import PlainDesign
from lars_path.inputs.structure import grid_edges
from lars_path.losses.base import Loss
from lars_path.losses.reading import read_family
from lars_path.paths.structured.penalties import AnyRows, Edges, Line
from lars_path.solvers.continuation.events import EventScan
from lars_path.solvers.continuation.tracker import Tracker
from lars_path.solvers.structured import choose
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.line import SplineFaces, difference_matrix, extend
from lars_path.solvers.structured.smooth import StructuredProblem
from lars_path.solvers.structured.smooth_loss import RegressionLoss, SignalLoss

from checks.kkt import residual

P = 12
X = np.cumsum(np.random.default_rng(0).uniform(0.3, 1.7, P))
GRID = Graph(P, grid_edges((3, 4)), np.ones(17))
PENALTIES = {
    **{f"order{k}": difference_matrix(X, k) for k in range(4)},
    "grid": GRID.matrix(),
    "sparse_grid": Edges(GRID, 0.5).matrix(),
    "dependent": sparse.vstack([difference_matrix(np.arange(P), k) for k in (0, 1)], format="csr"),
}


class Huber(Loss):
    def value(self, y, eta):
        return np.where(np.abs(eta - y) < 1, 0.5 * (eta - y) ** 2, np.abs(eta - y) - 0.5)

    def gradient(self, y, eta):
        return np.clip(eta - y, -1, 1)

    def hessian(self, y, eta):
        return 1.0 * (np.abs(eta - y) < 1)


class Blurred(Loss):
    """Squared error after a moving sum, whose Hessian is singular."""

    def value(self, y, eta):
        return 0.5 * np.sum((eta[1:] + eta[:-1] - y[1:]) ** 2)

    def gradient(self, y, eta):
        return np.convolve(eta[1:] + eta[:-1] - y[1:], [1, 1])

    def hessian(self, y, eta):
        blur = np.eye(len(y))[1:] + np.eye(len(y))[:-1]
        return blur.T @ blur


FAMILIES = {"huber": Huber(), "blurred": Blurred()}


def signal_problem(penalty, family, y, weights=None, nodes=None):
    loss = SignalLoss(read_family(family, y, weights, None, None, None)[1], nodes)
    is_line = penalty.startswith("order")
    structure = Line(X, int(penalty[-1])) if is_line else AnyRows(PENALTIES[penalty])
    return StructuredProblem(loss, structure.faces())


def example(family, penalty, kind, seed=0):
    """A problem, its matrix from b to eta, and its y, weights and l2."""
    rng, nodes = np.random.default_rng(seed), np.arange(4 * P) % P
    Z = np.eye(P)[nodes] if kind == "signal" else rng.normal(size=(4 * P, P)) / 3
    eta = Z @ np.sin(X / 2)
    y = {
        "binomial": 1.0 * (eta + rng.logistic(size=len(Z)) > 0),
        "poisson": rng.poisson(np.exp(eta)),
        "cox": np.column_stack([np.ceil(9 * rng.exponential(np.exp(-eta))), eta < 0.99]),
    }.get(family, 3 * eta + 2 * rng.standard_t(2, len(Z)))
    weights = np.ones(len(Z)) if family == "blurred" else rng.integers(0, 4, len(Z)) / 1.5
    family, l2 = FAMILIES.get(family, family), 0.3 * (kind == "ridge")
    if kind == "signal":
        return signal_problem(penalty, family, y, weights, nodes), Z, y, weights, l2
    _, likelihood = read_family(family, y, weights, None, None, None)
    design = PlainDesign(Z * np.sqrt(weights)[:, None], np.sqrt(weights))
    loss = RegressionLoss(likelihood, design, True, l2)
    return choose.smooth_regression(PENALTIES[penalty], loss), Z, y, weights, l2


def violation(D, coef, signs, descent, lam):
    """The least imbalance of ``D'u = descent``, over the u that the signs allow."""
    D, jumps = D.toarray(), D @ coef
    assert (np.where(signs, -signs * jumps, np.abs(jumps)) < 1e-11 * (1 + abs(coef).max())).all()
    free, rest = D[signs == 0].T, descent - lam * signs @ D
    if np.linalg.matrix_rank(D) == len(D):  # Only one u comes near.
        dual = np.linalg.lstsq(free, rest)[0].clip(-lam, lam)
        return np.abs(free @ dual - rest).max()
    rest = rest * 1e4
    ones, limit = np.ones((len(rest), 1)), 1e4 * lam  # Magnified, for the solver's own tolerance.
    A, cost = np.block([[free, -ones], [-free, -ones]]), np.eye(free.shape[1] + 1)[-1]
    bounds = [(-limit, limit)] * free.shape[1] + [(0, None)]
    return linprog(cost, A, np.r_[rest, -rest], bounds=bounds).fun / 1e4


def worst_violation(problem, points, family, penalty, Z, y, weights, l2):
    worst = 0.0
    for point, coef, intercept in zip(points, *problem.coefficients(points), strict=True):
        eta = Z @ coef + intercept
        if family in FAMILIES:
            rows = -weights * FAMILIES[family].gradient(y, eta)
        else:
            kept, rows = weights > 0, np.zeros(len(Z))
            rows[kept] = residual(family, y[kept], eta[kept], weights[kept])
        descent, signs = rows @ Z - l2 * coef, problem.signs(point)
        found = violation(PENALTIES[penalty], coef, signs, descent, point.lam)
        worst = max(worst, found, abs(rows.sum()) * (intercept != 0))
    return worst / (problem.null.lam or 1.0)


@pytest.mark.parametrize("kind", ["signal", "regression", "ridge"])
@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("family", ["binomial", "poisson", "cox", "huber", "blurred"])
def test_solutions_are_optimal_from_warm_and_cold_starts(family, penalty, kind):
    problem, *data = example(family, penalty, kind)
    lambdas = problem.null.lam * np.array([1, 1 - 1e-7, 0.3, 0.03, 1e-4])
    points = Tracker(problem).solve(lambdas) + problem.fresh().solve_run(problem.null, lambdas[-1:])
    assert worst_violation(problem, points, family, penalty, *data) < 1e-9
    assert problem.norm(points[0]) == 0 < problem.norm(points[1])


@pytest.mark.parametrize("kind", ["signal", "ridge"])
@pytest.mark.parametrize("penalty", ["order0", "order2", "sparse_grid", "dependent"])
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_solutions_match_cvxpy(family, penalty, kind):
    problem, Z, y, weights, l2 = example(family, penalty, kind, seed=1)
    lam, b, b0 = 0.1 * problem.null.lam, cp.Variable(P), cp.Variable()
    eta = Z @ b + b0 * (kind != "signal")
    loss = weights @ ((cp.logistic if family == "binomial" else cp.exp)(eta) - cp.multiply(y, eta))
    objective = loss + lam * cp.norm1(PENALTIES[penalty] @ b) + l2 / 2 * cp.sum_squares(b)
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    theirs = b.value
    (b.value,), (b0.value,) = problem.coefficients([Tracker(problem).solve_one(lam)])
    assert objective.value == pytest.approx(best, rel=1e-7)
    np.testing.assert_allclose(b.value, theirs, atol=2e-3)


@pytest.mark.parametrize("penalty", PENALTIES)
@settings(max_examples=8)
@given(
    y=arrays(float, P, elements=st.sampled_from([0, 1, 1, 2, 5, 1e6]), fill=st.nothing()),
    weights=arrays(float, P, elements=st.sampled_from([1, 1, 2, 0]), fill=st.nothing()),
)
def test_counts_with_ties_zeros_and_gaps(penalty, y, weights):
    y[::3], weights[::3] = np.maximum(y[::3], 1), 1
    problem = signal_problem(penalty, "poisson", y, weights)
    points = Tracker(problem).solve(problem.null.lam * np.array([0.5, 0.25, 1e-2, 1e-7]))
    assert worst_violation(problem, points, "poisson", penalty, np.eye(P), y, weights, 0) < 1e-9


@pytest.mark.parametrize("penalty", PENALTIES)
def test_squared_error_gives_the_knots_of_the_exact_path(penalty):
    y = np.random.default_rng(2).normal(size=P)
    path = lp.generalized_lasso(None, y, PENALTIES[penalty])
    problem = signal_problem(penalty, "gaussian", y)
    points = [knot.point for knot in EventScan(problem)] + [Tracker(problem).solve_one(0.0)]
    np.testing.assert_allclose([point.lam for point in points], path.lambdas, rtol=1e-9)
    coefs = path.coef(path.lambdas, mode="lambda")
    np.testing.assert_allclose(problem.coefficients(points)[0], coefs, atol=1e-9)
    assert [problem.df(point) for point in points] == path.df.tolist()


@pytest.mark.parametrize(
    ("family", "penalty", "kind"),
    [
        ("poisson", "order1", "signal"),
        ("binomial", "sparse_grid", "regression"),
        ("cox", "dependent", "ridge"),
    ],
)
def test_each_event_is_between_two_patterns(family, penalty, kind):
    problem, *data = example(family, penalty, kind)
    knots, tracker = list(EventScan(problem, 1e-2 * problem.null.lam)), Tracker(problem)
    assert len(knots) > 5
    is_open = np.zeros(PENALTIES[penalty].shape[0], bool)
    for knot in knots:
        above, below = tracker.solve(knot.point.lam * np.array([1 + 1e-9, 1 - 1e-9]))
        np.testing.assert_array_equal(problem.signs(above) != 0, is_open)
        is_open[knot.entered], is_open[knot.left] = True, False
        np.testing.assert_array_equal(problem.signs(below) != 0, is_open)
    assert worst_violation(problem, [k.point for k in knots], family, penalty, *data) < 1e-9


def test_missing_optima_are_named():
    counts = np.arange(P) % 3
    assert "zeros" in signal_problem("order1", "poisson", counts).recession()
    assert signal_problem("order1", "poisson", counts + 1).recession() is None
    assert example("poisson", "grid", "regression")[0].recession() is None
    assert signal_problem("order0", "binomial", X > 5).recession() == "the classes are separable"
    with pytest.raises(ValueError, match="No lambda has a solution: the classes are separable"):
        signal_problem("order1", "binomial", X > 5)


@pytest.mark.parametrize("order", range(4))
def test_a_long_trend_balances_its_counts(order):
    x = np.arange(5000.0)
    y = np.random.default_rng(0).poisson(np.exp(1 + np.sin(x / 300) + (x > 2000)))
    loss = SignalLoss(read_family("poisson", y, None, None, None, None)[1], None)
    problem = StructuredProblem(loss, Line(x, order).faces())
    point = Tracker(problem).solve_one(1e-3 * problem.null.lam)
    dual, signs = y - np.exp(problem.coefficients([point])[0][0]), problem.signs(point)
    for _ in range(order + 1):
        dual = -np.cumsum(dual)[:-1]
    excess = np.where(signs, np.abs(dual - point.lam * signs), np.abs(dual) - point.lam)
    assert signs.sum() != np.abs(signs).sum()
    assert excess.max() < 1e-9 * problem.null.lam


@pytest.mark.parametrize(
    ("order", "x"),
    [
        (1, np.array([0, 0.1, 0.2, 0.3, 0.1 * 3, 0.4, 0.5, 0.6, 0.7, 0.1 * 7])),
        (2, np.unique(np.r_[np.arange(30) * 0.1, np.arange(30) / 10])),
        (3, (np.arange(20)[:, None] * 86400 + np.arange(4) * 1e-3).ravel()),
    ],
)
def test_a_spline_is_extended_rightly_beside_nearly_equal_positions(order, x):
    row, new = len(x) // 2, np.linspace(-0.1, 1.3, 50) * x[-1]

    def spline(t):  # A polynomial, plus one function of the falling factorial basis.
        falling = np.prod((t[:, None] - x[row + 1 : row + order + 1]) / x[-1], axis=1)
        return 5 + (t / x[-1] - 0.3) ** order + 3 * falling * (t > x[row + order])

    signs = np.eye(len(x) - order - 1, dtype=np.int8)[row]
    derivatives = SplineFaces(x, order).derivatives(signs, spline(x))
    np.testing.assert_allclose(extend(x, spline(x), derivatives, new), spline(new), 1e-11)
    power = 5 + (x / x[-1] - 0.3) ** order
    derivatives = SplineFaces(x, order).derivatives(0 * signs, power)
    np.testing.assert_allclose(
        extend(x, power, derivatives, new), 5 + (new / x[-1] - 0.3) ** order, 1e-11
    )


def test_a_criterion_needs_no_end_where_positions_differ_by_rounding():
    x = np.r_[np.arange(30) * 0.1, np.arange(30) / 10]
    y = np.random.default_rng(4).poisson(20 * np.exp(np.sin(2 * x)))
    near, same = (lp.trend_filter(y, 1, x=x, family="poisson").best() for x in (x, x.round(9)))
    np.testing.assert_allclose(near.fitted, same.fitted, rtol=1e-6)


@pytest.mark.parametrize("seed", [15, 23])
def test_a_trend_of_counts_is_followed_where_half_the_points_have_no_weight(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(60)) * 10
    y = rng.poisson(np.exp(np.sin(x / 2) + 0.6))
    weights = rng.integers(0, 4, 60) * (np.arange(60) % 4 != seed % 4)
    path = lp.trend_filter(y, family="poisson", order=2, x=x, weights=weights)
    lam, ours, b = float(path.lambdas[-1]), path.coefs[-1], cp.Variable(60)
    counted, D = weights > 0, difference_matrix(x, 2)
    loss = weights[counted] @ (cp.exp(b[counted]) - cp.multiply(y[counted], b[counted]))
    objective = loss + lam * cp.norm1(D @ b)
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL")
    b.value = ours
    assert objective.value == pytest.approx(best, rel=1e-7)
