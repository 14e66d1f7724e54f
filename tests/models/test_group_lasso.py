import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import lars_path as lp
from lars_path.solvers.continuation.screening import ChordScreen

from checks.curved import (
    REFERENCE,
    SHARES,
    assert_close,
    assert_events_explain,
    column_norms,
    divergence,
    simulate,
    stored,
    with_intercept,
)
from checks.hard_designs import FAMILIES, standardise
from checks.kkt import Objective, backward_error

seeds = st.integers(0, 10**6)


@pytest.fixture
def frame():
    X, y = simulate(0, 40, 4)
    table = pd.DataFrame(X, columns=list("abcd"))
    table.insert(2, "colour", pd.Categorical(np.resize(["red", "green", "blue"], 40)))
    return table, y + 2 * (table.colour == "red").to_numpy()


# Other packages


@pytest.mark.parametrize("case", REFERENCE["gglasso"])
def test_matches_gglasso(case):
    path = lp.group_lasso(
        *stored(case["shape"]),
        case["groups"],
        group_weights=case["group_weights"] if case["reweighted"] else None,
        intercept=case["intercept"],
        convention="sklearn",
    )
    assert_close(with_intercept(path, case["lambdas"]), case["coefs"], 1e-8)


@pytest.mark.parametrize("family", ["gaussian_wide", "one_hot", "binary_wide", "low_rank"])
def test_is_as_good_as_cvxpy(family):
    import cvxpy as cp

    X, y = FAMILIES[family](np.random.default_rng(2))
    groups = np.random.default_rng(0).permutation(X.shape[1]) // 4
    path, (Z, centred) = lp.group_lasso(X, y, groups), standardise(X, y)
    b = cp.Variable(X.shape[1])
    norm = sum(np.sqrt(np.sum(groups == g)) * cp.norm(b[groups == g]) for g in set(groups))
    lam, fit = 0.05 * path.lambdas[0], Z @ np.linalg.lstsq(Z, centred)[0]
    penalised = cp.Problem(cp.Minimize(cp.sum_squares(centred - Z @ b) / 2 + lam * norm))
    for s, problem in (lam, penalised), (0, cp.Problem(cp.Minimize(norm), [Z @ b == fit])):
        least = problem.solve("CLARABEL")
        b.value = path.coef(s, "lambda") * column_norms(X)
        assert problem.objective.value == pytest.approx(least, rel=1e-6)


# Properties


@given(seeds, st.integers(3, 16), st.integers(1, 24), st.integers(1, 8), st.booleans())
def test_optimal_on_small_integers(seed, n, p, n_groups, standardize):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-1, 2, (n, p)).astype(float), rng.integers(-3, 4, n).astype(float)
    y[0] = 5.0
    X[:2, 0] = 0.0, 1.0
    groups = rng.integers(n_groups, size=p)
    path = lp.group_lasso(X, y, groups, standardize=standardize)
    lambdas = SHARES * path.lambdas[0]
    coefs = path.coef(lambdas, "lambda")
    assert backward_error(X, y, lambdas, coefs, groups, standardize=standardize) < 1e-12


@pytest.mark.parametrize(("size", "standardize"), [(1, True), (3, True), (3, False)])
@pytest.mark.parametrize("family", FAMILIES)
def test_hard_designs_in_either_order(family, size, standardize):
    X, y = FAMILIES[family](np.random.default_rng(0))
    groups = np.arange(X.shape[1]) // size
    down, up = (lp.group_lasso(X, y, groups, standardize=standardize) for _ in range(2))
    lambdas = SHARES * down.lambdas[0]
    coefs = down.coef(lambdas, "lambda")
    assert backward_error(X, y, lambdas, coefs, groups, standardize=standardize) < 1e-12
    for lam, expected in zip(lambdas[::-1], coefs[::-1] * column_norms(X), strict=True):
        assert_close(up.coef(lam, "lambda") * column_norms(X), expected, 1e-8)


@pytest.mark.parametrize("shape", [(30, 12), (12, 30), (50, 30)])
def test_groups_of_one_give_the_lasso_and_its_knots(shape):
    X, y = FAMILIES["autoregressive"](np.random.default_rng(1))
    X, y = (X, y) if shape == X.shape else simulate(1, *shape)
    path, lasso = lp.group_lasso(X, y), lp.lasso(X, y)
    assert_close(path.coefs, lasso.coef(path.lambdas, "lambda"), 1e-9)
    assert_close(path.coef([0.3, 1.0]), lasso.coef([0.3, 1.0]), 1e-9)
    assert [e.changes for e in path.events] == [e.changes for e in lasso.events]
    knots = [[e.lambda_ for e in p.events] for p in (path, lasso)]
    assert knots[0] == pytest.approx(knots[1], rel=1e-8)


def test_orthonormal_groups_enter_at_their_norms_and_tie():
    y = np.array([3.0, 4, 0, 5, 1, 1])
    path = lp.group_lasso(np.eye(6), y, list("aabbcc"), group_weights=[1, 1, 1], intercept=False)
    assert [event.entered for event in path.events] == [("a", "b"), ("c",)]
    assert [event.lambda_ for event in path.events] == pytest.approx([5, 2**0.5], rel=1e-10)
    assert_close(path.group_norms(1.0, "lambda"), [4, 4, 2**0.5 - 1], 1e-13)


@pytest.mark.parametrize("family", ["gaussian_wide", "autoregressive", "one_hot"])
def test_events(family):
    X, y = FAMILIES[family](np.random.default_rng(3))
    groups = np.arange(X.shape[1]) // 2
    path = lp.group_lasso(X, y, groups)
    assert_events_explain(path, groups.astype(str))
    assert family == "one_hot" or any(event.left for event in path.events)


@pytest.mark.parametrize("shape", [(30, 9), (10, 24), (15, 300)])
def test_a_repeated_group_shares_equally(shape):
    X, y = simulate(2, *shape)
    y += 3 * X[:, 0]
    groups, single = np.arange(shape[1] + 3) // 3, lp.group_lasso(X, y, np.arange(shape[1]) // 3)
    path = lp.group_lasso(np.column_stack([X, X[:, :3]]), y, groups)
    lambdas = np.random.default_rng(0).permutation(SHARES) * single.lambdas[0]
    coefs = single.coef(lambdas, "lambda")
    coefs[:, :3] /= 2
    assert coefs[:, :3].any()
    assert_close(
        [path.coef(s, "lambda") for s in lambdas], np.column_stack([coefs, coefs[:, :3]]), 1e-9
    )


def test_tied_groups_share_after_a_long_jump():
    X = [[1, -1, -1, 1], [-1, 1, 0, -1], [-1, -1, 0, -1], [-1, -1, 1, -1]]
    path = lp.group_lasso(X, [-3, 1, 2, 1], group_weights=[1, 1, 2, 1])
    for share in 0, 1e-7:
        first, *_, twin = path.coef(share * path.lambdas[0], "lambda")
        assert first == pytest.approx(twin, rel=1e-10)
        assert first < -1


@pytest.mark.parametrize(
    ("X", "y", "groups", "end"),
    [
        ([[1, 1, 1, -1, 0, 0, 0], [0, -1, -1, 1, 1, -1, 0], [0, 0, -1, -1, 0, 0, 1]],
         [2, -2, -2], "bbaaaab", [0, 0, 2, 0, 0, 0, 0]),
        ([[1, 0, 1, 1, 1, 0], [0, 0, 0, 0, 0, 1]], [2, -2], "abcdba", [2, 0, 0, 0, 0, -2]),
    ],
)  # fmt: skip
def test_a_group_that_only_touches_its_limit_never_enters(X, y, groups, end):
    path = lp.group_lasso(X, y, list(groups), intercept=False, standardize=False)
    assert [event.changes for event in path.events] == ["+a"]
    assert_close(path.coef(1.0), end, 1e-13)


def test_nearly_tied_groups_keep_the_fit():
    X = np.array([[0, 1, 0, 1, 1], [0, 0, 0, 0, 0], [1, 0, 1, 0, 0.0]])
    y, groups = np.array([2, 3, 3.0]), np.array([1, 2, 0, 0, 1])
    path = lp.group_lasso(X, y, groups, group_weights=[1, 1, 1], standardize=False)
    lambdas = SHARES * path.lambdas[0]
    residuals = y[:, None] - path.predict(X, lambdas, "lambda")
    pulls = np.linalg.norm(X[:, groups == 0].T @ residuals, axis=0)
    assert_close(pulls, lambdas, 1e-12)


def test_wide_data_with_a_group_larger_than_n():
    X, y = simulate(3, 20, 600)
    groups = np.maximum(np.arange(600) // 4, 12)
    path = lp.group_lasso(X, y, groups, group_weights={12: 3.0})
    assert path.coefs[-1, :52].all()
    assert path.check(X, y) < 1e-11
    assert path.check(X, y[::-1]) > 1e-2


@pytest.mark.parametrize("shape", [(25, 9), (10, 21)])
def test_df_is_the_divergence(shape):
    X, y = simulate(4, *shape)
    groups = np.arange(1, shape[1] + 1) // 3
    fit = partial(lp.group_lasso, groups=groups, group_weights={0: 0})
    model = fit(X, y).at(0.1 * fit(X, y).lambdas[0], "lambda")
    assert model.df == pytest.approx(divergence(fit, X, y, model.lambda_), rel=1e-6)


def test_a_column_that_a_free_group_explains_adds_no_df():
    X, y = simulate(4, 20, 3)
    X = np.column_stack([X, 3 * X[:, 0]])
    assert lp.group_lasso(X, y, [0, 1, 1, 1], group_weights={0: 0}).at(1.0).df == 3


@pytest.mark.parametrize("shape", [(40, 12), (15, 400)])
@pytest.mark.parametrize("model", ["groups", "net"])
def test_sparse_matrices_and_moments_give_the_same_path(shape, model):
    X, y = simulate(6, *shape)
    X[X < 2] = 0
    fit = partial(lp.group_lasso, groups=np.arange(shape[1]) // 4)
    fit = fit if model == "groups" else partial(lp.elastic_net, l1_ratio=0.7)
    path = fit(X, y)
    lambdas = path.lambdas[0] * np.array([0.5, 0.02])
    for other in fit(sparse.csr_array(X), y), fit(lp.Moments(X, y)):
        assert_close(with_intercept(other, lambdas), with_intercept(path, lambdas), 1e-9)


# Ways to give groups


def test_a_categorical_column_is_one_group(frame):
    path = lp.group_lasso(*frame)
    assert list(path.groups) == ["a", "b", "colour", "c", "d"]
    assert path.groups["colour"] == ("colour[blue]", "colour[green]", "colour[red]")
    assert set(np.count_nonzero(path.coefs[:, 2:5], axis=1)) == {0, 3}
    assert path.check(*frame) < 1e-11
    assert list(map(str, pickle.loads(pickle.dumps(path)).events)) == list(map(str, path.events))


@pytest.mark.parametrize(
    "groups",
    [
        ["u", "v", "w", "v", "u"],
        np.array([7, 3, 5, 5, 5, 3, 7.0]),
        [["a", "d"], ["c", "b"]],
        [[0, 4], [1, 3], [2]],
        {"ends": ["d", "a"], "middle": ("b", "c"), "hue": "colour"},
        pd.Series({"d": 1, "c": 2, "b": 2, "a": 1}),
    ],
    ids=lambda groups: type(groups).__name__,
)
def test_spellings_of_one_grouping(frame, groups):
    table, y = frame
    coded = np.column_stack([table[list("adbc")], pd.get_dummies(table.colour)]).astype(float)
    expected = lp.group_lasso(coded, y, [0, 0, 1, 1, 2, 2, 2]).coef(1.0, "lambda")
    path = lp.group_lasso(table, y, groups)
    assert_close(path.coef(1.0, "lambda"), expected[[0, 2, 4, 5, 6, 3, 1]], 1e-10)


def test_the_plot_shows_group_norms(frame):
    path = lp.group_lasso(*frame, {"pair": ["a", "b"]})
    ends = {line.get_label(): line.get_ydata()[-1] for line in path.plot().lines}
    assert_close([ends[name] for name in path.groups], path.group_norms(99, "step"), 1e-12)
    assert "colour[red]" in {line.get_label() for line in path.plot(by_group=False).lines}


def test_max_features_keeps_groups_whole():
    path = lp.group_lasso(*simulate(7, 30, 12), np.arange(12) // 3, max_features=7)
    assert (np.count_nonzero(path.coefs[-1]), path.stop_reason) == (6, "max_features")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": [0, 1]}, "2 labels, but X has 5"),
        ({"groups": [["a", "b"], ["b"]]}, "'b' in both '0' and '1'"),
        ({"groups": {"g": ["a", "e"]}}, "'e', which is not a column"),
        ({"groups": {"g": []}}, "no columns"),
        ({"groups": {"a": ["b"]}}, "two groups the name 'a'"),
        ({"groups": [0, 0, np.nan, 1, 1]}, "missing label"),
        ({"groups": 3}, "groups=3"),
        ({"group_weights": [1, 2]}, "each of the 5 groups"),
        ({"group_weights": {"z": 1}}, "not a group"),
        ({"group_weights": {"a": -1}}, r"group_weights\['a'\]=-1"),
        ({"groups": [["a", "b"]], "penalty_factor": {"a": 2}}, "differs within"),
        ({"positive": True}, "not available"),
    ],
)
def test_bad_options(frame, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        lp.group_lasso(*frame, **options)


@pytest.mark.parametrize("shape", [(150, 60), (40, 120)])
def test_strongly_correlated_groups_need_no_sure_method(shape, monkeypatch):
    monkeypatch.delattr("lars_path.solvers.quadratic.dual_method.DualNewton")
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) + 10 * rng.normal(size=(shape[0], 1))
    y, groups = X[:, :7] @ rng.normal(size=7) + rng.normal(size=len(X)), np.arange(shape[1]) // 3
    path = lp.group_lasso(X, y, groups)
    assert backward_error(X, y, path.lambdas[::9], path.coefs[::9], groups) < 1e-12


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_groups_with_more_columns_than_there_are_rows(family):
    X, y = simulate(0, 20, 200)
    groups = np.repeat(np.arange(8), [3, 60, 1, 45, 20, 21, 2, 48])
    y = y if family == "gaussian" else 1.0 * (y > np.median(y))
    path = lp.group_lasso(X, y, groups, family=family)
    violation = Objective(X, y, family, groups=groups).violation(path, path.lambdas[::9])
    assert violation < (1e-12 if family == "gaussian" else 1e-9)
    assert np.count_nonzero(path.coefs[-1]) > 2 * len(X)


def test_a_constant_response_has_the_null_model_as_its_best():
    X, _ = simulate(0, 20, 4)
    assert not lp.group_lasso(X, np.ones(20), [0, 0, 1, 1]).best("aic").coef.any()


@pytest.mark.parametrize("size", [1, 3])
def test_screening_finds_a_group_that_objects_only_between_the_ends_of_a_run(size):
    X, y = simulate(0, 30, 300)
    problem = lp.group_lasso(X, y, np.arange(300) // size).record.problem
    screen = ChordScreen(problem.data.correlate, problem.norms, problem.penalty)
    Z = standardise(X, y)[0]
    nobody, group = np.zeros(300 // size, dtype=bool), Z[:, :size].sum(axis=1)
    bulge = group / np.linalg.norm(group @ Z[:, :size]) * np.sqrt(size)  # Its score is 1.
    thetas = np.outer([0.3, 0.6, 1.01, 0.6, 0.3], bulge)
    exact = np.linalg.norm((thetas @ Z).reshape(5, -1, size), axis=2) / np.sqrt(size)
    assert exact[2, 0] > 1 > exact[-1].max()
    assert_close(np.maximum(screen.scores(thetas, nobody), 1), np.maximum(exact, 1), 1e-12)
