"""The solver of one model, against the optimality conditions in extended precision."""

import numpy as np
import pytest
from scipy import sparse

import lars_path as lp
from lars_path.data.problem import prepare
from lars_path.sklearn.kept import own_copy
from lars_path.solvers.iterative import solve_iteratively

from checks.curved import assert_close, simulate, violation
from checks.hard_designs import FAMILIES, standardise

FORMS = [np.array, np.asfortranarray, sparse.csr_array]


def solve(X, y, lam, ratio, positive=False):
    design = own_copy(prepare(X, y, standardize=False)).design
    return solve_iteratively(design, lam * ratio, lam * (1 - ratio), positive)


def largest_lambda(X, y):
    Z, centred = standardise(X, y, scale=False)
    return np.abs(centred @ Z).max()


def assert_optimal(X, y, lam, ratio, coefs, positive=False):
    options = {"standardize": False, "positive": positive}
    assert violation(X, y, [lam], coefs[None], np.arange(len(coefs)), ratio, **options) < 5e-14


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(203, 41), (70, 150)])
@pytest.mark.parametrize(("ratio", "positive"), [(1, False), (1, True), (0.5, False), (0, False)])
def test_ordinary_data_is_solved_to_rounding_level(form, shape, ratio, positive):
    X, y = simulate(0, *shape)
    X[np.random.default_rng(1).random(shape) < 0.7] = 0
    X[:, 5] = 3
    for lam in largest_lambda(X, y) * np.array([1.5, 0.5, 0.1]):
        assert_optimal(X, y, lam, ratio, solve(form(X), y, lam, ratio, positive), positive)


@pytest.mark.parametrize("form", FORMS[::2])
@pytest.mark.parametrize("family", FAMILIES)
def test_an_answer_on_a_hard_design_is_that_of_the_path(family, form):
    X, y = FAMILIES[family](np.random.default_rng(0))
    path = lp.lasso(X, y, standardize=False)
    for lam in path.lambdas[0] * np.array([2, 0.6, 0.05, 1e-4, 1e-10]):
        coefs = solve(form(X), y, lam, 1)
        assert coefs is not None or lam <= path.lambdas[0]
        if coefs is not None:
            assert_optimal(X, y, lam, 1, coefs)
            assert_close(coefs, path.coef(lam, "lambda"), 1e-8)


@pytest.mark.parametrize("form", FORMS[::2])
def test_a_solution_that_is_not_unique_is_left_to_the_path(form):
    X, y = simulate(0, 100, 20)
    lam = 0.05 * largest_lambda(X, y)
    first, second = np.flatnonzero(coefs := solve(form(X), y, lam, 1))[:2]
    blend = (np.sign(coefs[first]) * X[:, first] + np.sign(coefs[second]) * X[:, second]) / 2
    for extra in (X[:, first], -X[:, first], blend):
        assert solve(form(np.column_stack([X, extra])), y, lam, 1) is None
