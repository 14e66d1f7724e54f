from itertools import count

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

import lars_path as lp
from lars_path.designs import mapped
from lars_path.inputs.arrays import is_mapped

from checks.hard_designs import FAMILIES
from checks.same_path import assert_same_path, assert_solves, draw_options, problem, seeds, tracing


@pytest.fixture(scope="module")
def on_disk(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("maps"), count()

    def store(X, order="C"):
        file = folder / f"{next(numbers)}.npy"
        np.save(file, np.asarray(X, order=order))
        return np.load(file, mmap_mode="r")

    return store


@pytest.fixture
def small_blocks(monkeypatch):
    """Make small data span many blocks both ways."""
    for name, size in {"_RUN": 16, "_SUMMED": 112, "_BLOCK": 256}.items():
        monkeypatch.setattr(mapped, name, size)


def genotypes(seed, n, p):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n, p), np.int8)
    X[:, 1], X[:, 2] = X[:, 0], 2
    return X, X[:, :8] @ rng.normal(size=8) + rng.normal(size=n)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=3)
@given(seed=seeds)
def test_hard_designs(on_disk, small_blocks, family, seed):
    X, y = problem(family, seed)
    assert_solves(lp.lasso(on_disk(X, "CF"[seed % 2]), y), lp.lasso(X, y), X, y, family)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@settings(max_examples=3)
@given(seed=seeds)
def test_every_option_on_wide_data(on_disk, small_blocks, order, dtype, seed):
    X, y = genotypes(seed, 40, 600)
    M, options = on_disk(X.astype(dtype), order), draw_options(seed, 40, 600) | {"stop_ratio": 0.01}
    options["weights"][:16] = 0  # Whole blocks without weight.
    path, expected = lp.lasso(M, y, **options), lp.lasso(X, y, **options)
    assert_same_path(path, expected, X)
    assert path.check(M, y) < 1e-10
    s = expected.lambdas[-2:] * 1.001
    assert_allclose(path.predict(M, s, "lambda"), expected.predict(X, s, "lambda"), atol=1e-9)


def test_int8_extremes_do_not_wrap_and_a_view_is_read_in_place(on_disk):
    rng = np.random.default_rng(0)
    X, y = rng.integers(-128, 128, (60, 700), np.int8), rng.normal(size=30)
    view = np.s_[::2, 100:]
    assert_same_path(lp.lasso(on_disk(X)[view], y), lp.lasso(X[view], y), X[view].astype(float))


@pytest.mark.parametrize("weight", [0.0, 1.0])
def test_a_bad_value_is_located(on_disk, small_blocks, weight):
    X, y = problem("gaussian_wide", 0)
    X[9, 50] = -np.inf
    with pytest.raises(ValueError, match=r"infinite value.*'x50', row 9"):
        lp.lasso(on_disk(X), y, weights=np.where(np.arange(30) < 20, weight, 1.0))


@pytest.mark.parametrize("order", "CF")
def test_the_file_is_never_copied(on_disk, order):
    X, y = genotypes(0, 2000, 20_000)
    M = on_disk(X, order)
    lp.lasso(M[:, :2100], y, max_steps=2)  # The compiler allocates too.
    with tracing() as peak:
        path = lp.lasso(M, y, max_steps=10)
        assert path.check(M, y) < 1e-12
        assert_allclose(np.square(y - path.predict(M, 10, "step")).sum(), path.rss[-1])
        with pytest.raises(TypeError, match=r"needs dense data.*memory map"):
            lp.ridge(M, y)
        assert peak() < X.nbytes


def test_reading_shows_progress(on_disk, capsys):
    X, y = problem("gaussian_tall", 0)
    lp.lasso(on_disk(X), y, progress=True)
    assert "Reading X" in capsys.readouterr().err


def test_arrays_that_only_look_mapped_are_read_as_arrays(on_disk, tmp_path):
    X = np.zeros((20, 50))
    assert is_mapped(on_disk(X)) and is_mapped(on_disk(X)[::2]) and not is_mapped(on_disk(X).copy())
    with joblib.Parallel(2, backend="multiprocessing", max_nbytes=0, temp_folder=tmp_path) as run:
        kind, verdict = run(joblib.delayed(tell)(X) for tell in (type, is_mapped))
    assert kind is np.memmap and not verdict
