"""Asking a path for its models, tables and text."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lars_path as lp

from checks.engine import METHODS, problems
from checks.kkt import standardised


@pytest.fixture(scope="module")
def path(diabetes):
    return lp.lasso(*diabetes)


@given(problems(), st.floats(0, 1))
def test_the_modes_agree(problem, share):
    X, y, _ = problem
    path, scale = lp.lasso(X, y), standardised(X, y)[2].astype(float)
    step = share * (len(path.lambdas) - 1)
    coef = path.coef(step, "step")
    norm = abs(coef) @ scale
    places = {
        "lambda": np.interp(step, np.arange(len(path.lambdas)), path.lambdas),
        "norm": norm,
        "fraction": min(norm / (abs(path.coefs[-1]) @ scale), 1),
    }
    for mode, s in places.items():
        assert_allclose(path.coef(s, mode), coef, atol=1e-9 * abs(path.coefs).max())


@given(problems(), st.sampled_from(METHODS))
def test_a_fraction_is_exact_where_coefficients_cross_zero(problem, method):
    X, y, _ = problem
    path, fractions = lp.lars(X, y, method), np.linspace(0, 1, 101)
    norms = abs(path.coef(fractions)) @ standardised(X, y)[2].astype(float)
    assert_allclose(norms, fractions * norms[-1], atol=1e-11 * norms[-1])


@given(problems(), st.sampled_from(METHODS), st.floats(0, 1))
def test_a_model_agrees_with_its_path_and_the_data(problem, method, s):
    X, y, _ = problem
    path = lp.lars(X, y, method)
    model = path.at(s)
    assert_array_equal(model.coef, path.coef(s))
    assert model.intercept == path.intercept(s)
    for predictions in (model.predict(X), path.predict(X, s), path.predict(X, [0, s])[:, 1]):
        assert_allclose(predictions, X @ model.coef + model.intercept, atol=1e-9)
    assert model.rss == pytest.approx(((y - model.predict(X)) ** 2).sum(), abs=1e-10 * y @ y)


def test_df_gives_the_first_model_of_that_size(path):
    assert_array_equal(path.coef(np.arange(10), "df"), path.coefs[:10])
    assert [path.at(k, "df").df for k in range(11)] == list(range(11))


def test_many_queries_equal_single_ones(path):
    fractions = np.linspace(0, 1, 300)
    singles = np.array([path.coef(s) for s in fractions])
    assert_allclose(path.coef(fractions), singles, rtol=0, atol=1e-13)
    assert_array_equal(path.coef(fractions) == 0, singles == 0)


def test_shapes(path, diabetes):
    X = diabetes[0]
    assert path.coef(0.5).shape == (10,)
    assert path.coef([0.5]).shape == (1, 10)
    assert path.coef([]).shape == (0, 10)
    assert isinstance(path.intercept(0.5), float)
    assert path.intercept([0, 1]).shape == (2,)
    assert path.predict(X, 0.5).shape == (442,)
    assert path.predict(X, (0.1, 0.2, 0.3)).shape == (442, 3)


def test_beyond_either_end(path, diabetes):
    assert not path.coef([1e4, np.inf], "lambda").any()
    assert path.intercept(np.inf, "lambda") == pytest.approx(diabetes[1].mean())
    assert_array_equal(path.coef([1e9, np.inf], "norm"), path.coefs[[-1, -1]])


@pytest.mark.parametrize(
    ("s", "mode", "error", "text"),
    [
        (2, "fraction", ValueError, "from 0 to 1. .* mode='lambda'"),
        (-1, "lambda", ValueError, "s=-1 is out of range"),
        (np.nan, "norm", ValueError, "s=nan is out of range"),
        (13, "step", ValueError, "from 0 to 12"),
        (11, "df", ValueError, "The nearest have 10"),
        (0.5, "penalty", ValueError, "mode='penalty' is unknown.*lambda"),
        ("0.5", "fraction", TypeError, "not numeric"),
        ([[0.5]], "fraction", ValueError, "flat sequence"),
    ],
)
def test_bad_queries(path, s, mode, error, text):
    with pytest.raises(error, match=text):
        path.coef(s, mode)


@pytest.mark.parametrize(
    ("s", "mode"), [(0.1, "fraction"), (1, "lambda"), (1e6, "norm"), (4, "step"), (5, "df")]
)
def test_a_truncated_path_says_how_to_go_further(diabetes, s, mode):
    with pytest.raises(ValueError, match=r"(?i)fit again with.* max_steps="):
        lp.lasso(*diabetes, max_steps=3).coef(s, mode)


def test_text(path, diabetes):
    assert repr(path) == (
        "<Lasso path, n = 442, p = 10: 13 knots, lambda from 949.4 to 0, complete>"
    )
    assert "stopped by max_steps" in repr(lp.lasso(*diabetes, max_steps=3))
    assert str(path.events[0]) == "step 0, lambda 949.435: +bmi"
    assert "7 of 10 variables non-zero" in repr(path.best())
    assert list(path.summary().to_pandas()) == ["lambda", "Df", "RSS", "Cp", "then"]
    assert path.at(0.1).to_pandas().iloc[1:].idxmax() == "s5"


def test_names_are_not_html(diabetes):
    X, y = diabetes
    path = lp.lasso(X.rename(columns={"bmi": "<b>&"}), y)
    for table in (path.summary(), path.at(0.5)):
        assert "&lt;b&gt;&amp;" in table._repr_html_()
        assert "<b>" not in table._repr_html_()


def test_a_path_is_immutable_before_and_after_pickling(path):
    for copy in (path, pickle.loads(pickle.dumps(path))):
        assert_array_equal(copy.coef(0.4), path.coef(0.4))
        with pytest.raises(AttributeError, match="immutable"):
            copy.lambdas = None
        for values in (copy.lambdas, copy.coefs, copy.rss, copy.df, copy.r2, copy.at(1).coef):
            with pytest.raises(ValueError, match="read-only"):
                values[0] = 1


@pytest.mark.parametrize("shape", [(60, 8), (20, 400)])
def test_a_path_does_not_follow_later_changes_to_the_data(shape):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    path, twin = lp.lasso(X, y), lp.lasso(X.copy(), y.copy())
    X[:], y[:] = 0, 0
    assert path.at(0.5).rss == twin.at(0.5).rss
    assert_array_equal(path.relaxed().coefs, twin.relaxed().coefs)
