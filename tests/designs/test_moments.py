import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lars_path as lp

from checks.hard_designs import FAMILIES
from checks.same_path import assert_same_path, assert_solves, draw_options, problem, seeds


def in_chunks(X, y, size, weights=None, **options):
    moments = lp.Moments(**options)
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        moments.update(X[rows], y[rows], None if weights is None else weights[rows])
    return moments


@pytest.fixture
def data():
    return problem("gaussian_tall", 0)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=4)
@given(seed=seeds, size=st.integers(1, 60))
def test_chunks_give_the_path_in_memory(family, seed, size):
    X, y = problem(family, seed)
    assert_solves(lp.lasso(in_chunks(X, y, size)), lp.lasso(X, y), X, y, family)


@given(seed=seeds, size=st.integers(1, 60))
def test_every_option(seed, size):
    X, y = problem("gaussian_tall", seed)
    X, options = X + np.arange(25) / 5, draw_options(seed, *X.shape)
    expected = lp.lasso(X, y, **options)
    moments = in_chunks(X, y, size, options.pop("weights"))
    found = lp.lasso(moments, **options)
    assert_same_path(found, expected, X)
    assert found.check(moments) < 1e-10
    assert expected.check(moments) < 1e-10


def test_merging_changes_neither_side_and_a_path_outlives_updates(data):
    X, y = data
    first, second = lp.Moments(X[:40], y[:40]), lp.Moments(X[40:], y[40:])
    before = pickle.dumps((first, second))
    total = sum([lp.Moments(), second, first])
    path = lp.lasso(pickle.loads(pickle.dumps(total)))
    early = lp.lasso(total)
    total.update(X, -y)
    sum([first]).update(X, y)
    assert pickle.dumps((first, second)) == before
    assert_same_path(path, lp.lasso(X, y), X)
    assert_array_equal(early.relaxed().coefs, path.relaxed().coefs)
    assert path.check(total) > 0.1
    assert (total.n_rows, total.total_weight) == (120, 120)
    assert_allclose(total.x_mean, X.mean(axis=0))


@pytest.mark.parametrize("size", [1, 7, 60])
def test_offsets_that_dwarf_the_spread_cost_nothing(data, size):
    X, y = np.round(8 * data[0]), np.round(8 * data[1])  # Integers, so that the shift is exact.
    shifted = lp.lasso(in_chunks(X + 2.0**50, y - 2.0**48, size))
    assert_allclose(shifted.coefs, lp.lasso(X, y).coefs, atol=1e-12)


def test_a_faint_outlying_first_chunk_does_not_set_the_origin(data):
    X, y = data
    X[0], weights = 1e14, np.append(1e-30, np.ones(59))
    assert_same_path(lp.lasso(in_chunks(X, y, 1, weights)), lp.lasso(X, y, weights=weights), X[1:])


def test_a_column_may_be_constant_or_minute_in_some_chunks(data):
    X, y = data
    X[:, 0], X[:, 1] = 0.1, np.arange(60) // 20
    X[:20, 2] *= 1e-200
    path = lp.lasso(in_chunks(X, y, 20))
    assert not path.coefs[:, 0].any()
    assert_same_path(path, lp.lasso(X, y), X)


@pytest.mark.parametrize("size", [5, 50])
def test_nearly_dependent_columns_lose_nothing_to_squaring(size):
    X, y = problem("polynomial", 0)
    moments, expected = in_chunks(X, y, size), lp.lasso(X, y)
    assert_allclose(lp.lasso(moments).rss[-1], expected.rss[-1], rtol=1e-7)
    scaled = lp.lasso(moments.reweighted(200.0))
    assert_allclose(scaled.rss[-1], 4 * expected.rss[-1], rtol=1e-7)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("gap", [0, 1e-13, 1e-9])
def test_a_near_copy_is_told_from_a_copy(store, gap):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(200, 12)), rng.normal(size=200)
    X = np.column_stack([X, np.eye(4)[np.arange(200) % 4], X[:, 0] + gap * noise, np.ones(200)])
    y = X @ rng.normal(size=18) + noise
    root = lp.Moments(store(X), y).require_weight().root
    centred = np.column_stack([X, y]) - np.column_stack([X, y]).mean(axis=0)
    assert_allclose(root.T @ root, centred.T @ centred, atol=1e-10)
    apart = np.linalg.norm(root[:, 16] - root[:, 0])
    assert_allclose(apart, gap * np.linalg.norm(noise - noise.mean()), atol=3e-14)
    assert np.linalg.norm(root[:, 12:16].sum(axis=1)) < 3e-14


def test_chunks_that_are_empty_weightless_or_sparse(data):
    X, y = data
    moments = lp.Moments(X[:0], y[:0]).update(1e9 * X, y, np.zeros(60))
    with pytest.raises(ValueError, match=r"weight.*zero"):
        lp.lasso(moments)
    moments.update(sparse.csr_array(X[:30]), y[:30]).update([], []).update(X[30:], y[30:])
    assert_same_path(lp.lasso(moments), lp.lasso(X, y), X)


@pytest.fixture
def frame(data):
    sizes = pd.Categorical(["large"] * 25 + ["small"] * 15 + ["medium"] * 20)
    sizes = sizes.reorder_categories(["small", "medium", "large"])
    return pd.DataFrame(
        {"town": list("z" * 20 + "bz" * 10 + "m" * 20), "a": data[0][:, 0], "size": sizes}
    )


def test_levels_may_arrive_late_and_columns_in_any_order(frame, data):
    y, expected = data[1], lp.lasso(frame, data[1], categorical="town")
    moments = lp.Moments(frame[:20], y[:20], categorical="town")
    moments.update(frame[20:40][["size", "a", "town"]], y[20:40])
    merged = lp.Moments(frame[40:], y[40:], categorical="town") + moments
    for total in (merged, moments.update(frame[40:], y[40:])):
        path = lp.lasso(total)
        assert path.names == total.names == expected.names
        assert_allclose(path.coefs, expected.coefs, atol=1e-10)
        assert_allclose(path.predict(frame, 0.5), expected.predict(frame, 0.5), atol=1e-10)


def test_polars_chunks_keep_their_names(data):
    X, y = pl.DataFrame(data[0][:, :3], schema=["a", "b", "c"]), data[1]
    path = lp.lasso(in_chunks(X, y, 25), penalty_factor={"b": np.inf})
    assert path.at(1.0).active == ("a", "c")


def test_a_bad_chunk_is_named_and_changes_nothing(frame, data):
    y = data[1]
    moments = in_chunks(frame, y, 20, categorical="town")
    before = lp.lasso(moments).coefs
    spoilt = frame.assign(a=frame["a"].mask(frame.index == 7))
    with pytest.raises(ValueError, match=r"chunk 3 .*missing value.*column 'a', row 7"):
        moments.update(spoilt, y)
    with pytest.raises(ValueError, match=r"chunk 3 .*\['a', 'b'\] are in some rows"):
        moments.update(frame.rename(columns={"a": "b"}), y)
    with pytest.raises(ValueError, match="'a' is categorical in some rows"):
        moments + lp.Moments(frame, y, categorical=["town", "a"])
    assert_array_equal(lp.lasso(moments).coefs, before)


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_a_bad_array_is_refused_whatever_its_weight(data, weight):
    X, y = data
    X[5, 2] = np.inf
    with pytest.raises(ValueError, match=r"chunk 0 .*infinite.*'x2', row 5"):
        lp.Moments().update(X, y, np.full(60, weight))


def test_misuse_is_explained(data):
    X, y = data
    moments = lp.Moments(X, y)
    with pytest.raises(ValueError, match="24 columns, but the other rows have 25"):
        moments.update(X[:, 1:], y)
    with pytest.raises(TypeError, match="weights cannot be given beside Moments"):
        lp.lasso(moments, weights=np.ones(60))
    with pytest.raises(ValueError, match="empty"):
        lp.lasso(lp.Moments())
    with pytest.raises(ValueError, match="'x0' of X varies on a scale outside"):
        lp.lasso(in_chunks(X * 1e-200, y, 7))


@pytest.mark.parametrize("family", ["gaussian_tall", "gaussian_wide", "duplicates", "one_hot"])
def test_from_gram(family):
    X, y = problem(family, 1)
    bare = lp.lasso(lp.Moments.from_gram(X.T @ X, X.T @ y, len(y)), intercept=False)
    expected = lp.lasso(X, y, intercept=False)
    assert_allclose(bare.coef(expected.lambdas, "lambda"), expected.coefs, atol=1e-8)
    assert np.isnan(bare.rss).all()

    Z, r = X - X.mean(axis=0), y - y.mean()
    centres = {"x_centre": X.mean(axis=0), "y_centre": y.mean()}
    full = lp.Moments.from_gram(Z.T @ Z, Z.T @ r, len(y), yty=r @ r, **centres)
    assert_same_path(lp.lasso(full), lp.lasso(X, y), X)
    both = lp.lasso(full + lp.Moments(X + 1, y))
    assert_same_path(both, lp.lasso(np.vstack([X, X + 1]), np.tile(y, 2)), X)


@pytest.mark.parametrize(
    "fit",
    [
        lambda moments: lp.lasso(moments).relaxed(),
        lambda moments: lp.elastic_net(moments, l2=1).relaxed(),
        lambda moments: lp.generalized_lasso(moments, D=[1, -1]),
        lp.best_subset,
        lp.stepwise,
        lp.pcr,
    ],
)
def test_no_sum_of_squares_is_made_up_without_yty(fit):
    path = fit(lp.Moments.from_gram([[2, 1], [1, 3]], [1, 4], 10))
    assert np.isnan([*path.rss, path.at(0.5).rss, *path.summary()["Cp"]]).all()


@pytest.mark.parametrize(
    ("gram", "xty", "options", "message"),
    [
        ([[1, 0.5], [0, 1]], [1, 1], {}, "not symmetric"),
        ([[1, 2], [2, 1]], [1, 1], {}, "not positive semi-definite"),
        ([[1, 1], [1, 1]], [1, 2], {}, "No y has this xty"),
        ([[1, 0], [0, 1]], [1, 2], {"yty": 4}, "No y has this xty and yty"),
        ([[1, 0], [0, 1]], [1], {}, "xty has 1 values"),
        ([[1, 0], [0, np.nan]], [1, 1], {}, "gram has a missing value"),
        ([[1, 0]], [1, 1], {}, "square"),
        ([[1]], [1], {"x_centre": [2]}, "both"),
        ([[1]], [1], {"names": ["a", "b"]}, "one name for each"),
    ],
)
def test_products_that_no_data_has_are_refused(gram, xty, options, message):
    with pytest.raises(ValueError, match=message):
        lp.Moments.from_gram(gram, xty, 5, **options)
