"""Every method, on every kind of large input, against the same data in memory."""

from functools import partial

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp

from checks.large_designs import LARGE_FAMILIES
from checks.same_path import problem

PATHS = {
    "lar": lambda *a, **k: lp.lars(*a, method="lar", **k),
    "stagewise": lambda *a, **k: lp.lars(*a, method="stagewise", **k),
    "net_l2": lambda *a, **k: lp.elastic_net(*a, l2=0.3, **k),
    "net_ratio": lambda *a, **k: lp.elastic_net(*a, l1_ratio=0.5, **k),
    "group_lasso": lambda *a, **k: lp.group_lasso(*a, groups=np.arange(12) // 3, **k),
    "ridge": lambda *a, **k: lp.ridge(*a, **k),
    "pcr": lambda *a, **k: lp.pcr(*a, **k),
    "best_subset": lambda *a, **k: lp.best_subset(*a, **k),
    "stepwise": lambda *a, **k: lp.stepwise(*a, **k),
}
KINDS = ["moments", "sparse", "mapped", "dask"]


@pytest.fixture
def convert(tmp_path):
    """A function from data to the arguments and options that give it as another kind."""

    def as_kind(kind, X, y, weights=None):
        if kind == "moments":
            halves = slice(0, 17), slice(17, None)
            w = np.ones(len(y)) if weights is None else weights
            return (sum(lp.Moments(X[h], y[h], weights=w[h]) for h in halves),), {}
        np.save(tmp_path / "X.npy", X)
        stored = {
            "sparse": sparse.csr_array,
            "mapped": lambda _: np.load(tmp_path / "X.npy", mmap_mode="r"),
            "dask": partial(da.from_array, chunks=(25, 200)),
        }[kind](X)
        return (stored, y), {"weights": weights}

    with dask.config.set(scheduler="synchronous"):
        yield as_kind


def data(n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(1, size=(n, p)) * (rng.random((n, p)) < 0.4)
    weights = rng.exponential(size=n) * (np.arange(n) % 9 > 0)
    return X, X[:, :5] @ rng.normal(size=5) + rng.normal(size=n), weights


def assert_close(found, expected, tolerance=1e-9):
    assert_allclose(found, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", PATHS)
def test_tall(convert, method, kind):
    X, y, weights = data(60, 12)
    arguments, options = convert(kind, X, y, weights)
    found, expected = PATHS[method](*arguments, **options), PATHS[method](X, y, weights=weights)
    assert_close(found.coefs, expected.coefs)
    assert_close(found.rss, expected.rss)
    assert_close(found.best("bic").coef, expected.best("bic").coef, 1e-6)
    assert expected.check(*arguments) < 1e-9


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["lar", "net_l2", "net_ratio", "ridge"])
def test_wide(convert, method, kind):
    X, y, weights = data(30, 300)
    arguments, options = convert(kind, X, y, weights)
    found, expected = PATHS[method](*arguments, **options), PATHS[method](X, y, weights=weights)
    s = expected.lambdas[:60:10]
    assert_close(found.coef(s, "lambda"), expected.coef(s, "lambda"))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("family", LARGE_FAMILIES)
def test_degenerate_designs_too_wide_for_one_pool(convert, family, kind):
    """Many coefficients can be optimal here, but all have the same fitted values and norm."""
    X, y = LARGE_FAMILIES[family](np.random.default_rng(1), 50, 600)
    found, expected = lp.lasso(*convert(kind, X, y)[0]), lp.lasso(X, y)
    s, scales = np.union1d(found.lambdas, expected.lambdas), X.std(axis=0)
    assert_close(found.predict(X, s, "lambda"), expected.predict(X, s, "lambda"))
    assert_close(*(np.abs(path.coef(s, "lambda")) @ scales for path in (found, expected)))


@pytest.mark.parametrize("kind", KINDS)
def test_least_squares(convert, kind):
    X, y, weights = data(60, 12)
    arguments, options = convert(kind, X, y, weights)
    found, expected = lp.ols(*arguments, **options), lp.ols(X, y, weights=weights)
    assert_close(found.to_pandas(), expected.to_pandas())
    assert_close(found.standard_errors, expected.standard_errors)
    assert_close(lp.vif(arguments[0], **options), lp.vif(X, weights=weights))


@pytest.mark.parametrize("kind", KINDS)
def test_least_squares_keeps_nearly_dependent_columns(convert, kind):
    X, y = problem("polynomial", 0)
    assert_allclose(lp.ols(*convert(kind, X, y)[0]).rss, lp.ols(X, y).rss, rtol=1e-7)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(60, 12), (30, 300)], ids=["tall", "wide"])
def test_cross_validation(convert, kind, shape):
    X, y, _ = data(*shape)
    labels, lambdas = np.arange(len(y)) % 3, [3.0, 1.0, 0.3]
    if kind == "moments":
        parts = [lp.Moments(X[labels == k], y[labels == k]) for k in range(3)]
        found = lp.cross_validate(lp.lasso, parts, lambdas=lambdas)
    else:
        found = lp.cross_validate(lp.lasso, *convert(kind, X, y)[0], labels, lambdas=lambdas)
    expected = lp.cross_validate(lp.lasso, X, y, labels, lambdas=lambdas)
    assert_close(found.mean, expected.mean)
    assert_close(found.se, expected.se)


@pytest.mark.parametrize(
    "use",
    [
        lambda m: lp.lasso(m).best("bic"),
        lambda m: lp.ridge(m).best("gcv"),
        lambda m: lp.best_subset(m).best("cp"),
        lambda m: lp.stepwise(m, criterion="aic"),
        lambda m: lp.ols(m),
    ],
    ids=["lasso", "ridge", "best_subset", "stepwise", "ols"],
)
def test_what_needs_yty_asks_for_it(use):
    X, y, _ = data(60, 12)
    with pytest.raises(ValueError, match="yty="):
        use(lp.Moments.from_gram(X.T @ X, X.T @ y, 60))


@pytest.mark.parametrize("method", PATHS)
def test_coefficients_need_no_yty_and_no_sum_of_squares_is_made_up(method):
    X, y, _ = data(60, 12)
    found = PATHS[method](lp.Moments.from_gram(X.T @ X, X.T @ y, 60), intercept=False)
    assert_close(found.coefs, PATHS[method](X, y, intercept=False).coefs)
    assert np.isnan(found.rss).all()
    assert np.isnan(found.at(1, "step").rss)
