"""Out-of-fold predictions and CV+ intervals, against refits and sorting every vote."""

import pickle
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import PredefinedSplit

import lars_path as lp

rng = np.random.default_rng(0)
X, NEW = rng.standard_normal((40, 5)), rng.standard_normal((7, 5))
y = rng.poisson(np.exp(1 + X[:, 0] / 2 - X[:, 1] / 3)).astype(float)
LABELS = np.arange(40) % 4


def brute_force(fit, labels, s, mode, level, offset=None):
    """The held-out predictions, and the interval of Barber et al. (2021), equation 11."""

    def more(rows):
        return {} if offset is None else {"offset": offset[rows]}

    held, votes = np.empty(40), np.empty((len(NEW), 40))
    for out in np.unique(labels)[:, None] == labels:
        model = fit(X[~out], y[~out], **more(~out)).at(s, mode)
        held[out] = model.predict(X[out], **more(out))
        votes[:, out] = model.predict(NEW, **more(slice(7)))[:, None]
    rank, residuals = int(np.ceil(level * 41)), np.abs(y - held)
    return held, (np.sort(votes - residuals)[:, 40 - rank], np.sort(votes + residuals)[:, rank - 1])


@pytest.mark.parametrize("labels", [LABELS, np.arange(40)], ids=["folds", "loo"])
@pytest.mark.parametrize(
    "fit",
    [
        partial(lp.lasso, convention="glmnet"),
        partial(lp.ridge, convention="glmnet"),
        partial(lp.generalized_lasso, D=np.diff(np.eye(5), axis=0), convention="sklearn"),
        lp.best_subset,
    ],
)
def test_against_brute_force(fit, labels):
    cv = lp.cross_validate(fit, X, y, labels)
    for rule, s, level in [("min", cv.s_min, 0.95), ("1se", cv.s_1se, 0.5)]:
        held, interval = brute_force(fit, labels, s, cv.mode, level)
        assert_allclose(cv.predictions(rule), held, rtol=1e-8)
        assert_allclose(cv.predict_interval(NEW, level, rule), interval, rtol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_offsets(family):
    fit, offset = partial(lp.lasso, family=family, convention="glmnet"), np.sin(np.arange(40))
    cv = lp.cross_validate(fit, X, y, LABELS, offset=offset)
    held, interval = brute_force(fit, LABELS, cv.s_min, "lambda", 0.8, offset)
    assert_allclose(cv.predictions(), held, rtol=1e-7)
    interval = np.maximum(interval, 0.0 if family == "poisson" else -np.inf)
    assert_allclose(cv.predict_interval(NEW, 0.8, offset=offset[:7]), interval, rtol=1e-7)
    with pytest.raises(ValueError, match="needs one too"):
        cv.predict_interval(NEW)


def test_tied_votes_and_too_few_rows():
    cv = lp.cross_validate(lp.lasso, X, y, LABELS, lambdas=[1e9])
    for level in (0.1, 0.6, 0.9):
        interval = brute_force(lp.lasso, LABELS, 1e9, "lambda", level)[1]
        assert_allclose(cv.predict_interval(NEW, level), interval, atol=1e-12)
    assert_array_equal(cv.predict_interval(NEW[0], 0.99), [[-np.inf], [np.inf]])


def test_repeats_and_frequency_weights_count_rows_rightly():
    pairs = [(k != LABELS, k == LABELS) for k in range(4)]
    once, thrice = (lp.cross_validate(lp.lasso, X, y, pairs * count) for count in (1, 3))
    assert_allclose(thrice.predict_interval(NEW), once.predict_interval(NEW))
    counts = np.arange(40) % 3
    copies = lp.cross_validate(lp.lasso, *(part.repeat(counts, 0) for part in (X, y, LABELS)))
    weighted = lp.cross_validate(lp.lasso, X, y, LABELS, weights=counts, frequency_weights=True)
    assert_allclose(weighted.predict_interval(NEW, 0.8), copies.predict_interval(NEW, 0.8))


def test_coverage_in_memory_that_is_no_product():
    rng = np.random.default_rng(1)
    rows = rng.standard_normal((40_000, 3))
    response = rows[:, 0] + rng.standard_t(3, 40_000)
    lp.cross_validate(lp.lasso, X, y).predict_interval(NEW)  # Compiles.
    for folds in (10, PredefinedSplit(np.arange(20_000) % 2 - 1)):
        cv = lp.cross_validate(lp.lasso, rows[:20_000], response[:20_000], folds)
        tracemalloc.start()
        lower, upper = cv.predict_interval(rows[20_000:], 0.9)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 400 * len(rows)
        covered = (lower <= response[20_000:]) & (response[20_000:] <= upper)
        assert covered.mean() == pytest.approx(0.9, abs=0.012)


@pytest.mark.parametrize("folds", [4, "loo"])
def test_the_result_does_not_depend_on_the_callers_arrays(folds):
    matrix, response = X.copy(), y.copy()
    cv, expected = (lp.cross_validate(lp.lasso, *d, folds) for d in [(matrix, response), (X, y)])
    matrix[:], response[:] = 0, 0
    stored = pickle.dumps(cv)
    assert_array_equal(pickle.loads(stored).predict_interval(NEW), expected.predict_interval(NEW))
    assert X[3].tobytes() not in stored
    with pytest.raises(ValueError, match="nothing about single rows"):
        cv.without_rows(None).predictions()
    assert repr(cv.without_rows(None)) == repr(cv)


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, lp.best_subset])
def test_a_level_that_no_training_row_had(fit):
    kinds = np.where(np.arange(40) == 5, "a rare one", np.where(X[:, 0] > 0, "u", "v"))
    frame = pd.DataFrame(X[:, 1:], columns=list("abcd")).assign(kind=pd.Categorical(kinds))
    cv = lp.cross_validate(fit, frame, y, LABELS)
    assert np.mean((y - cv.predictions()) ** 2) == pytest.approx(cv.mean.min())
    lower, upper = cv.predict_interval(frame.iloc[:, ::-1])
    assert np.mean((lower < y) & (y < upper)) >= 0.9
    assert len(cv.predict_interval(frame.assign(kind="new"), unknown="ignore")[0]) == 40


@pytest.mark.parametrize("options", [{}, {"score": "mae"}, {"family": "poisson"}])
def test_sparse_and_dask_rows(options):
    import dask.array as da

    matrix = np.random.default_rng(2).standard_normal((320, 5))
    response = np.random.default_rng(3).poisson(np.exp(matrix[:, 0]))
    run = partial(lp.cross_validate, lp.lasso, y=response, folds=2, lambdas=[1], **options)
    expected = run(matrix)
    for store in (sparse.coo_array, partial(da.from_array, chunks=(160, 5))):
        cv = run(store(matrix))
        assert_allclose(cv.predictions(), expected.predictions(), rtol=1e-7)
        assert_allclose(cv.predict_interval(store(NEW)), expected.predict_interval(NEW), rtol=1e-7)


def test_refusals():
    cv = lp.cross_validate(lp.lasso, X, y)
    with pytest.raises(ValueError, match="level=95"):
        cv.predict_interval(NEW, 95)
    with pytest.raises(ValueError, match="row 2"):
        cv.predict_interval(np.where(np.arange(7)[:, None] == 2, np.nan, NEW))
    with pytest.raises(TypeError, match=r"for regression.*binomial"):
        lp.cross_validate(lp.lasso, X, y > 2, 2, 0, [1], family="binomial").predict_interval(NEW)
    with pytest.raises(TypeError, match="signal"):
        lp.cross_validate(lp.fused_lasso, y).predict_interval([1.5])
    with pytest.raises(ValueError, match="Moments"):
        lp.cross_validate(lp.lasso, [lp.Moments(X, y), lp.Moments(NEW, y[:7])]).predictions()


def test_the_interval_of_a_count_is_not_negative():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 2)), rng.poisson(0.5, 60)
    lower, upper = lp.cross_validate(lp.lasso, X, y, family="poisson", folds=3).predict_interval(X)
    assert not lower.any() and (upper > 1).all()
