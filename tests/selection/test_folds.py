"""The ways to give folds, data and jobs to cross-validation, and what it refuses."""

import tracemalloc
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
)
from threadpoolctl import threadpool_info, threadpool_limits

import lars_path as lp

rng = np.random.default_rng(0)
X = rng.standard_normal((48, 6))
y = 2 * X[:, 0] - X[:, 3] + rng.standard_normal(48)
LABELS = np.arange(48) % 4
NET = partial(lp.elastic_net, l1_ratio=0.5)
validate = partial(lp.cross_validate, lp.lasso, X, y)


def assert_same(cv, other, rtol=1e-9):
    assert_allclose(cv.s, other.s, rtol=rtol)
    assert_allclose(cv.mean, other.mean, rtol=rtol)
    assert_allclose(cv.se, other.se, rtol=rtol)
    assert_allclose(cv.best("1se").coef, other.best("1se").coef, rtol=rtol, atol=1e-12)


def test_random_folds_are_seeded():
    assert_array_equal(validate().mean, validate(10, 0).mean)
    assert validate(seed=1).lambda_1se != validate().lambda_1se
    assert validate().n_folds == 10


def test_every_spelling_of_the_same_folds():
    blocks = np.arange(48) // 12
    pairs = list(KFold(4).split(X))
    masks = [(blocks != k, blocks == k) for k in range(4)]
    for folds in (KFold(4), pairs, iter(pairs), masks, pd.Series(list("abcd")).repeat(12)):
        assert_same(validate(folds), validate(blocks))
    for folds in (4, "loo", GroupKFold(4)):
        assert_same(validate(folds, groups=blocks), validate(blocks))
    assert_same(validate(LeaveOneOut()), validate("loo"))


@pytest.mark.parametrize(
    "splitter", [TimeSeriesSplit(4), ShuffleSplit(5, test_size=9, random_state=0)]
)
def test_splitters_that_do_not_partition_the_rows(splitter):
    cv = validate(splitter, convention="sklearn")
    errors = []
    for train, test in splitter.split(X):
        path = lp.lasso(X[train], y[train], convention="sklearn")
        errors.append(np.mean((y[test, None] - path.predict(X[test], cv.s, "lambda")) ** 2, axis=0))
    assert_allclose(cv.mean, np.mean(errors, axis=0))
    assert_allclose(cv.se, np.std(errors, axis=0, ddof=1) / np.sqrt(len(errors)))


@pytest.mark.parametrize("fit", [lp.lasso, NET])
@pytest.mark.parametrize("flaw", ["none", "outlier", "near copy", "rare column", "offset"])
@pytest.mark.parametrize("intercept", [True, False])
def test_folds_with_fewer_rows_than_columns(fit, flaw, intercept):
    matrix, w = np.random.default_rng(1).standard_normal((48, 20)), 1.0 + np.arange(48) % 5
    matrix[:, :6] = X
    if flaw == "outlier":
        matrix[5, 0] = 1e7
    elif flaw == "near copy":
        matrix[:, 7] = matrix[:, 0] + 1e-6 * matrix[:, 7]
    elif flaw == "rare column":
        matrix[:, 7] *= LABELS == 2
    elif flaw == "offset":
        matrix[:, 0] += 1e5
    fit, lambdas = partial(fit, convention="sklearn", intercept=intercept), [0.5, 0.05, 1e-4, 0]
    errors = []
    for held in np.arange(4)[:, None] == LABELS:
        path = fit(matrix[~held], y[~held], weights=w[~held])
        errors.append(
            w[held] @ (y[held, None] - path.predict(matrix[held], lambdas, "lambda")) ** 2
        )
    cv = lp.cross_validate(fit, matrix, y, LABELS, lambdas=lambdas, weights=w)
    assert_allclose(cv.mean, np.sum(errors, axis=0) / w.sum(), rtol=1e-7)


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge])
def test_repeats_do_not_shrink_the_standard_error(fit):
    pairs = list(RepeatedKFold(n_splits=4, n_repeats=5, random_state=0).split(X))
    cv = lp.cross_validate(fit, X, y, pairs)
    each = [lp.cross_validate(fit, X, y, pairs[k : k + 4], lambdas=cv.s) for k in range(0, 20, 4)]
    assert_allclose(cv.mean, np.mean([one.mean for one in each], axis=0))
    assert_allclose(cv.se**2, np.mean([one.se**2 for one in each], axis=0))


def test_forty_overlapping_quarters_count_as_four_folds():
    pairs = list(ShuffleSplit(40, test_size=12, random_state=0).split(X))
    errors = [validate([pair], lambdas=[1.0]).mean[0] for pair in pairs]
    assert validate(pairs, lambdas=[1.0]).se[0] == pytest.approx(np.std(errors, ddof=1) / 2)


def test_one_validation_split():
    held = LABELS == 0
    cv = validate(PredefinedSplit(held - 1), convention="sklearn")
    path = lp.lasso(X[~held], y[~held], convention="sklearn")
    squares = (y[held, None] - path.predict(X[held], cv.lambdas)) ** 2
    assert_allclose(cv.mean, squares.mean(axis=0))
    assert_allclose(cv.se, squares.std(axis=0, ddof=1) / np.sqrt(12))
    assert repr(cv).startswith("Validation set")


@pytest.mark.parametrize("folds", [4, "loo"])
@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, lp.stepwise, lp.best_subset])
def test_the_scale_of_the_weights_does_not_matter(fit, folds):
    w = 1.0 + np.arange(48) % 5
    counted = lp.cross_validate(fit, X, y, folds, weights=w, frequency_weights=True)
    shares = lp.cross_validate(fit, X, y, folds, weights=w / w.sum())
    assert_allclose(shares.best("1se").coef, counted.best("1se").coef, rtol=1e-6)


def test_rows_of_a_shuffled_dask_frame_stay_paired():
    import dask.dataframe as dd

    table = pd.DataFrame(np.random.default_rng(1).standard_normal((400, 3)), columns=list("abk"))
    table = table.assign(y=3 * table["a"] + np.sin(np.arange(400)), fold=np.arange(400) % 3)
    lazy = dd.from_pandas(table, npartitions=4).sort_values("k")
    runs = [lp.cross_validate(lp.lasso, t[["a", "b"]], t["y"], t["fold"]) for t in (lazy, table)]
    assert_same(*runs, rtol=1e-7)
    assert_allclose(*(cv.predict_interval(table) for cv in runs), rtol=1e-7)


def test_weights_are_copies_of_rows():
    counts = np.arange(48) % 3
    copies = X.repeat(counts, axis=0), y.repeat(counts), LABELS.repeat(counts)
    assert_same(validate(LABELS, weights=counts), lp.cross_validate(lp.lasso, *copies))
    kept = counts > 0
    for folds in (5, "loo"):
        dropped = lp.cross_validate(lp.lasso, X[kept], y[kept], folds)
        assert_same(validate(folds, weights=kept), dropped)


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, NET, lp.best_subset, lp.group_lasso])
def test_one_moments_for_each_fold(fit):
    kinds = np.where(LABELS == 2, "c", np.where(X[:, 1] > 0, "a", "b"))
    frame, w = pd.DataFrame(X).add_prefix("x").assign(kind=kinds), 1 + np.arange(48) % 5
    parts = [
        lp.Moments(frame[rows], y[rows], weights=w[rows], categorical=["kind"])
        for rows in np.arange(4)[:, None] == LABELS
    ]
    # The levels sum to one, so the lasso needs a nudge to have only one solution.
    options = {"penalty_factor": {"kind[a]": 1.1}} if fit is lp.lasso else {}
    from_rows = lp.cross_validate(fit, frame, y, LABELS, weights=w, categorical=["kind"], **options)
    assert_same(lp.cross_validate(fit, parts, **options), from_rows, rtol=1e-7)


@pytest.mark.parametrize("fit", [lp.lasso, NET])
@pytest.mark.parametrize("p", [20, 300])
def test_sparse_and_mapped_equal_dense(fit, p, tmp_path):
    matrix = sparse.random_array((48, p), density=0.4, rng=np.random.default_rng(0))
    dense = matrix.toarray()
    np.save(tmp_path / "X.npy", dense)
    response = 5 * dense[:, 0] + 0.2 * y
    run = partial(lp.cross_validate, fit, y=response, folds=3, lambdas=[2, 0.5, 0.05])
    for same in (matrix, sparse.csr_matrix(matrix), np.load(tmp_path / "X.npy", mmap_mode="r")):
        assert_same(run(same), run(dense), rtol=1e-7)


@pytest.mark.filterwarnings("ignore:The error is least")
@pytest.mark.parametrize(("shape", "density"), [((3000, 30_000), 0.001), ((200_000, 400), 0.002)])
def test_sparse_is_never_made_dense(shape, density):
    matrix = sparse.random_array(shape, density=density, format="csc", rng=np.random.default_rng(0))
    response = matrix[:, :5] @ np.arange(5.0, 10) + np.sin(np.arange(shape[0])) / 100
    lp.cross_validate(lp.lasso, matrix[:300], response[:300], 2, max_features=2)  # Compiles.
    tracemalloc.start()
    cv = lp.cross_validate(lp.lasso, matrix, response, 3, max_features=8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * shape[0] * shape[1] / 4
    assert {f"x{j}" for j in range(5)} <= set(cv.best().active)


@pytest.mark.parametrize(("n", "p", "folds"), [(400, 6, 3), (48, 6, 20), (48, 60, 3)])
def test_dask_array(n, p, folds):
    import dask.array as da

    matrix = np.random.default_rng(1).standard_normal((n, p))
    response = matrix[:, 0] + np.sin(np.arange(n))
    lazy = da.from_array(matrix, (n // 2 - 1, 30)), da.from_array(response, n // 3)
    cv = lp.cross_validate(lp.lasso, *lazy, folds)
    assert_same(cv, lp.cross_validate(lp.lasso, matrix, response, folds), rtol=1e-7)


@pytest.mark.filterwarnings("ignore:The error is least")
@pytest.mark.parametrize("shape", [(1000, 100_000), (400_000, 250)])
def test_the_rows_of_a_memory_map_are_not_copied(shape, tmp_path):
    mapped = np.memmap(tmp_path / "X", np.int8, "w+", shape=shape)
    mapped[:, :20] = np.random.default_rng(0).integers(-9, 10, (shape[0], 20))
    response = 3.0 * mapped[:, 5] + np.sin(np.arange(shape[0]))
    lp.cross_validate(lp.lasso, mapped[:30, :50], response[:30], 2, max_features=2)  # Compiles.
    tracemalloc.start()
    cv = lp.cross_validate(lp.lasso, mapped, response, 2, max_features=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < mapped.nbytes / 2  # The size of either fold.
    assert "x5" in cv.best().active


@pytest.mark.parametrize("folds", [4, 20])
@pytest.mark.parametrize("options", [{}, {"intercept": False}, {"weights": np.arange(48) % 3}])
def test_the_path_is_the_fit_on_all_the_rows(folds, options):
    path, alone = validate(folds, **options).path, lp.lasso(X, y, **options)
    assert_allclose(path.coefs, alone.coefs, atol=1e-12)
    assert path.check(X, y) < 1e-13


def test_ridge_keeps_its_rows():
    path = lp.cross_validate(lp.ridge, X, y, keep_rows=True).path
    assert path.loo(0.1) == pytest.approx(lp.ridge(X, y).loo(0.1))


def test_options_bound_by_partial():
    w = 1 + np.arange(48) % 5
    assert_same(lp.cross_validate(partial(lp.lasso, weights=w), X, y), validate(weights=w))
    pairs = np.arange(6) // 2
    grouped = lp.cross_validate(partial(lp.group_lasso, groups=pairs), X, y, "loo", groups=LABELS)
    assert_same(grouped, lp.cross_validate(lp.group_lasso, X, y, LABELS, groups=pairs))


CASES = [(lp.lasso, 5), (lp.lasso, "loo"), (lp.ridge, 20), (NET, 3)]


@pytest.mark.parametrize(("fit", "folds"), CASES)
def test_jobs_give_the_same_result(fit, folds):
    one, two = (lp.cross_validate(fit, X, y, folds, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_same(two, one, rtol=1e-13)


def test_jobs_do_not_oversubscribe_blas():
    seen = []

    def watched(*data, **options):
        seen.append(
            max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
        )
        return lp.lasso(*data, **options)

    with threadpool_limits(2, "blas"):
        lp.cross_validate(watched, X, y, 3, n_jobs=2)
        watched(X, y)
    assert seen == [2, 1, 1, 1, 2]


def test_folds_run_on_the_dask_backend():
    from distributed import Client, LocalCluster, get_task_stream

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        for fit, folds in CASES:
            with joblib.parallel_config(backend="dask"), get_task_stream(client) as stream:
                cv = lp.cross_validate(fit, X, y, folds)
            assert stream.data
            assert_same(cv, lp.cross_validate(fit, X, y, folds))


def test_progress(capsys):
    validate()
    assert not capsys.readouterr().err
    validate(progress=True)
    assert "Cross-validation" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"folds": 1}, ValueError, "folds=1 .* 2 or more"),
        ({"folds": 49}, ValueError, "folds=49 .* rows to hold out, 48"),
        ({"folds": 5, "groups": LABELS}, ValueError, "groups to hold out, 4"),
        ({"folds": 2.5}, TypeError, "folds=2.5"),
        ({"folds": "LOO"}, TypeError, "'loo'"),
        ({"folds": LABELS[1:]}, ValueError, "one label for each row"),
        ({"folds": np.zeros(48)}, ValueError, "at least 2"),
        ({"folds": np.where(LABELS, LABELS, np.nan)}, ValueError, "missing labels"),
        ({"folds": [None, "a"] * 24}, ValueError, "missing labels"),
        ({"folds": LABELS, "groups": LABELS}, ValueError, "groups= has no effect"),
        ({"folds": [([0, 1], [48])] * 2}, ValueError, "from 0 to 47"),
        ({"folds": [([0, 1, 2], [2, 3])] * 2}, ValueError, "row 2 .* both"),
        ({"seed": "a"}, TypeError, "seed='a'"),
        ({"lambdas": [1, -1]}, ValueError, "lambdas=.* 0 or more"),
        ({"lambdas": []}, ValueError, "lambdas is empty"),
        ({"lambdas": 100}, TypeError, "lambdas=100 is not a list"),
        ({"lambdas": [1], "mode": "step"}, ValueError, "another mode"),
        ({"s": [0.5]}, ValueError, "needs a mode"),
        ({"mode": "norm"}, ValueError, "mode='norm' is unknown"),
        ({"mode": "fraction", "max_steps": 2}, ValueError, "needs the end of the path"),
        ({"standardise": True}, TypeError, "not an option .* lasso. Did you mean standardize="),
        ({"cv": 5}, TypeError, "Did you mean folds="),
        ({"n_jobs": 0}, ValueError, "n_jobs=0"),
        ({"fit": lp.pcr, "lambdas": [1]}, ValueError, "cannot align"),
        ({"fit": lp.ols}, TypeError, "not a path"),
        ({"fit": lambda X, y: lp.lasso(X, y)}, TypeError, "takes no weights="),
        (
            {"fit": lambda X, y, **_: lp.lasso(X, y), "folds": TimeSeriesSplit()},
            TypeError,
            "did not use",
        ),
        ({"fit": X}, TypeError, "fitting function first"),
        ({"fit": lp.elastic_net, "l1_ratio": [0.5, 2]}, ValueError, "l1_ratio=2"),
        ({"X": lp.Moments(X, y), "y": None}, TypeError, "one for each fold"),
        ({"X": [lp.Moments(X, y)] * 2, "y": None, "folds": 5}, ValueError, "which are the folds"),
        ({"X": np.where(X[7, 2] == X, np.nan, X)}, ValueError, "row 7"),
    ],
)
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        lp.cross_validate(**{"fit": lp.lasso, "X": X, "y": y} | options)


def test_a_complaint_about_some_of_the_rows_says_so():
    rng = np.random.default_rng(0)
    X, y = np.column_stack([np.arange(60) < 3, rng.normal(size=60)]), rng.integers(0, 2, 60)
    y[:3], options = (1, 0, 0), {"family": "binomial", "penalty_factor": [0, 1]}
    with pytest.raises(ValueError, match=r"(?s)separable.*one fold"):
        lp.cross_validate(lp.lasso, X, y, folds=3, **options)
    with pytest.raises(ValueError, match=r"(?s)separable.*one random half"):
        lp.stability_selection(lp.lasso, X, y, **options)
