import _thread
import threading

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import lars_path as lp
from lars_path.models import sparse_code as module
from lars_path.runtime import memory
from lars_path.solvers.homotopy import many

from checks import kkt
from checks.hard_designs import FAMILIES, standardise
from checks.same_path import ILL_CONDITIONED, draw_options, problem, seeds, tracing

PLAIN = {"intercept": False, "standardize": False}


def gaussian(n, p, count, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0.3, size=(n, p)), rng.normal(0.5, size=(n, count))


def assert_as_lasso(X, Y, s, mode="lambda", **options):
    codes = lp.sparse_code(X, Y, s, mode, **options)
    paths = [lp.lasso(X, y, **PLAIN | options) for y in Y.T]
    expected = np.column_stack([path.coef(s, mode) for path in paths])
    norms = np.linalg.norm(X - X.mean(axis=0), axis=0)[:, None]
    size = max(np.abs(path.coefs * norms.T).max() for path in paths)
    assert_allclose(codes.toarray() * norms, expected * norms, rtol=0, atol=1e-9 * size)
    assert codes.data.all()


@pytest.fixture(params=["shared", "one by one", "without a Gram matrix"])
def road(request, monkeypatch):
    """Send every response that has a path of some length down one of the three roads."""
    if request.param == "one by one":
        monkeypatch.setattr(many, "_MAX_PIVOTS", 1)
        monkeypatch.setattr(many, "_FIRST_STEPS", 4)
    if request.param == "without a Gram matrix":
        monkeypatch.setattr(many, "_MOST_SHARED", 0)
        monkeypatch.setattr("lars_path.designs.base._SMALL", 0)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=3)
@given(seed=seeds)
def test_degenerate_dictionaries(family, seed):
    X, y = standardise(*problem(family, seed))
    Y = np.column_stack([y, -y, 0 * y, y[::-1], X[:, 0] * np.linalg.norm(y)])
    path = lp.lasso(X, y, **PLAIN)
    middle = len(path.lambdas) // 2
    for lam in (path.lambdas[middle], 0.3 * path.lambdas[0], 0.0):
        codes = lp.sparse_code(X, Y, lam).toarray()
        for k in (0, 1, 3, 4):
            assert kkt.excess_violation(X, Y[:, k], [lam], codes[None, :, k]) < 1e-11
        assert not codes[:, 2].any()
        if family not in ILL_CONDITIONED:
            assert_as_lasso(X, Y, lam)
    if family not in ILL_CONDITIONED:
        assert_as_lasso(X, Y, np.abs(path.coefs[middle]).sum(), "norm")
        assert_as_lasso(X, Y, 0.1 * path.lambdas[0], positive=True)


@pytest.mark.parametrize("shape", [(60, 25), (30, 90)], ids=["tall", "wide"])
@settings(max_examples=6)
@given(seed=seeds)
def test_every_option(road, shape, seed):
    X, Y = gaussian(*shape, 3, seed)
    options = draw_options(seed, *shape)
    path = lp.lasso(X, Y[:, 0], **options)
    assert_as_lasso(X, Y, 0.2 * path.lambdas[0], **options)
    assert_as_lasso(X, Y, np.random.default_rng(seed).exponential(), "norm", **options)


@pytest.mark.parametrize("mode", ["lambda", "norm"])
@pytest.mark.parametrize("s", [0, 1e-9, 1e9, np.inf])
def test_both_ends_keep_an_unpenalised_atom(road, s, mode):
    assert_as_lasso(*gaussian(20, 30, 3), s, mode, penalty_factor={0: 0})


def test_an_orthogonal_dictionary_gives_soft_thresholding():
    X, Y = gaussian(300, 300, 4)
    Q = np.linalg.qr(X)[0]
    for s in (1.0, 0.01):  # The second takes more pivots than a shared Gram matrix allows.
        expected = np.sign(Q.T @ Y) * np.maximum(np.abs(Q.T @ Y) - s, 0)
        codes = lp.sparse_code(Q, Y, s)
        assert_allclose(codes.toarray(), expected, atol=1e-12)
        assert codes.nnz == np.count_nonzero(expected)


def test_the_norm_constraint_is_met():
    codes = lp.sparse_code(*gaussian(20, 50, 30), 0.7, "norm", positive=True)
    assert isinstance(codes, sparse.csc_array)
    assert codes.shape == (50, 30)
    assert codes.data.min() > 0
    assert_allclose(codes.sum(axis=0), 0.7, rtol=1e-12)


def test_threads_blocks_and_roads_keep_the_order(road, monkeypatch):
    X, Y = gaussian(20, 40, 30)
    Y *= np.geomspace(0.1, 10, 30)[np.arange(30) * 7 % 30]
    monkeypatch.setattr(module, "_BLOCK", 1)
    assert_as_lasso(X, Y, 3.0)
    one, two = (lp.sparse_code(X, Y, 3.0, n_jobs=n_jobs).toarray() for n_jobs in (1, 2))
    assert_array_equal(one, two)


def test_every_kind_of_input_is_read_and_left_alone(road, tmp_path):
    X, Y = (np.round(values) for values in gaussian(20, 40, 5))
    expected = lp.sparse_code(X, Y, 2.0, intercept=True).toarray()

    def mapped(values):
        np.save(file := tmp_path / f"{values.size}.npy", values.astype(np.int8))
        return np.load(file, mmap_mode="r")

    for convert in (np.array, np.asfortranarray, sparse.csc_array, pd.DataFrame, mapped):
        given = convert(X), convert(Y)
        assert_allclose(lp.sparse_code(*given, 2.0, intercept=True).toarray(), expected, atol=1e-12)
        for now, before in zip(given, (X, Y), strict=True):
            assert_array_equal(now.toarray() if sparse.issparse(now) else now, before)
    one = lp.sparse_code(X.tolist(), Y[:, 0], 2.0, intercept=True)
    assert_allclose(one.toarray(), expected[:, :1], atol=1e-12)


def test_neither_the_codes_nor_a_sparse_dictionary_are_made_dense():
    X, Y = gaussian(10, 500, 20_000)
    wide = sparse.random_array((1000, 50_000), density=0.002, rng=0)
    signals = wide.tocsc()[:, :6].toarray()
    lp.sparse_code(wide, signals[:, 0], 0.1)  # The compiler allocates too.
    with tracing() as peak:
        assert lp.sparse_code(X, Y, 10.0).nnz > 5000
        assert lp.sparse_code(wide, signals, 0.1, "norm").nnz >= 3
        assert peak() < 40e6  # They would take 80 MB and 400 MB.


def test_codes_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(memory, "_ALWAYS_FITS", 0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("", (), {"available": 100_000}))
    with pytest.raises(MemoryError, match="fewer columns of Y"):
        lp.sparse_code(*gaussian(10, 10, 1000), 0.0)


def test_progress(capsys):
    for progress in (True, False):
        lp.sparse_code(*gaussian(5, 8, 3), 1.0, progress=progress)
        assert ("Sparse coding" in capsys.readouterr().err) == progress


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_work(monkeypatch, n_jobs):
    calls, first = [], threading.Lock()

    def interrupted(*arguments, **options):
        calls.append(None)
        if len(calls) > 10 and first.acquire(blocking=False):
            _thread.interrupt_main()
        return many.solve_each(*arguments, **options)

    monkeypatch.setattr(module, "solve_each", interrupted)
    monkeypatch.setattr(module, "_BLOCK", 8 * 40)
    with pytest.raises(KeyboardInterrupt):
        lp.sparse_code(*gaussian(20, 40, 8 * 5000), 0.1, n_jobs=n_jobs)
    assert len(calls) < 2500


def spoilt(values, value):
    values = values.copy()
    values[3, 1] = value
    return values


X, Y = gaussian(6, 4, 2)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"X": spoilt(X, np.nan)}, ValueError, "X has a missing value.*'x1', row 3"),
        ({"Y": spoilt(Y, np.inf)}, ValueError, "Y has an infinite value.*column 1, row 3"),
        (
            {"Y": sparse.csr_array(spoilt(Y, np.nan))},
            ValueError,
            "Y has a missing.*column 1, row 3",
        ),
        ({"Y": Y * 1e200}, ValueError, "Column 0 of Y varies on a scale"),
        ({"Y": Y.T}, ValueError, "Y has 2 rows, but X has 6"),
        ({"Y": Y[:, :0]}, ValueError, "Y is empty"),
        ({"Y": pd.DataFrame({"a": pd.Categorical([1, 2] * 3)})}, TypeError, "'a' of Y is categ"),
        ({"X": pd.DataFrame(X), "Y": pd.DataFrame(Y)[::-1]}, ValueError, "different pandas index"),
        ({"X": lp.Moments(X, Y[:, 0])}, TypeError, "Pass X itself"),
        ({"Y": da.from_array(Y)}, TypeError, r"Y\.compute\(\)"),
        ({"s": -1}, ValueError, "s=-1 is out of range"),
        ({"s": np.nan}, ValueError, "s=nan is out of range"),
        ({"s": [1, 2]}, TypeError, "Pass one number"),
        ({"mode": "fraction"}, ValueError, "mode='fraction' is unknown"),
        ({"n_jobs": 0}, ValueError, "n_jobs=0"),
        ({"positive": "no"}, TypeError, "not a switch"),
    ],
)
def test_bad_input(changes, error, message):
    with pytest.raises(error, match=message):
        lp.sparse_code(**{"X": X, "Y": Y, "s": 1.0} | changes)
