"""What holds for every estimator: scikit-learn's rules, input forms, and pickles without rows."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lars_path import sklearn as ours

TUNED = [name for name in ours.__all__ if name.endswith("CV")]


def make(name, **options):
    """An estimator that is quick to fit."""
    if name.endswith("NetCV"):
        options = {"cv": 2, "alphas": [0.1, 0.01]} | options
    elif name == "LassoIC":
        options["noise_variance"] = 1.0
    elif name not in TUNED:
        options["alpha"] = 0.05
    return getattr(ours, name)(**options)


def make_data(name, n, p):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p))
    y = np.exp((X[:, 0] - X[:, 1] + rng.normal(size=n)) / 3)
    return X, y > 1 if name.startswith("Logistic") else y, rng.uniform(0.5, 2, n)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", ours.__all__)
def test_check_estimator(name):
    check_estimator(make(name) if name.endswith("NetCV") else getattr(ours, name)())


def pickled_arrays(estimator):
    """The pickle, and the shape of each array in it."""
    shapes = []

    class Watcher(pickle.Pickler):
        def reducer_override(self, value):
            shapes.append(value.shape if isinstance(value, np.ndarray) else ())
            return NotImplemented

    class Sink:
        write = len

    Watcher(Sink()).dump(estimator)
    return pickle.dumps(estimator), shapes


@pytest.mark.parametrize(
    ("shape", "form"), [((1009, 5), np.array), ((31, 40), sparse.csr_array), ((31, 270), np.array)]
)
@pytest.mark.parametrize("name", ours.__all__)
def test_a_pickle_holds_no_rows(name, shape, form):
    X, y, w = make_data(name, *shape)
    fitted = make(name).fit(form(X), y, *[w] * (name != "LassoIC"))
    data, shapes = pickled_arrays(fitted)
    # A wide path may have a knot for each row, but no column has a value for each.
    assert not {(len(y),), (X.size,), shape, shape[::-1]} & set(shapes) or name.startswith("Lasso")
    assert len(y) < 100 or len(data) < 0.7 * X.nbytes
    assert not any(value.tobytes() in data for value in (X[3, 0], X[5, 1], w[4]))
    loaded = pickle.loads(data)
    assert np.array_equal(loaded.predict(X), fitted.predict(X))
    alpha = fitted.alpha_ if hasattr(fitted, "alpha_") else fitted.alpha
    if name.startswith("Lasso") or (len(y) > 100 and name.startswith(("Elastic", "Ridge"))):
        assert_allclose(loaded.path_.coef(alpha, "lambda"), fitted.coef_, atol=1e-10)
    else:
        with pytest.raises(AttributeError, match="keep_rows=True"):
            loaded.path_  # noqa: B018
    if name in TUNED:
        assert np.array_equal(loaded.cv_result_.mean, fitted.cv_result_.mean)
        assert repr(loaded.cv_result_) == repr(fitted.cv_result_)
    assert_allclose(fitted.path_.coef(alpha, "lambda"), fitted.coef_.squeeze(), atol=1e-10)


def test_a_wide_lasso_path_is_pickled_with_cross_products_in_place_of_its_columns():
    X, y, _ = make_data("Lasso", 31, 270)
    data, Z = pickle.dumps(ours.Lasso(0.01).fit(X, y)), X - X.mean(axis=0)
    for start in range(8):
        values = np.frombuffer(data[start:][: (len(data) - start) // 8 * 8])
        with np.errstate(all="ignore"):
            assert not np.isclose(values, Z[3, 0], rtol=1e-12, atol=0).any()


@pytest.mark.parametrize("name", ["ElasticNet", "RidgeCV", "LogisticNetCV"])
def test_keep_rows(name):
    X, y, _ = make_data(name, 30, 40)
    loaded = pickle.loads(pickle.dumps(make(name, keep_rows=True).fit(X, y)))
    assert loaded.path_.check(X, y) < 1e-9
    assert not hasattr(make(name, keep_rows=False).fit(X, y), "path_")


@pytest.mark.parametrize("name", ours.__all__)
def test_categories_in_frames(name):
    X, y, _ = make_data(name, 90, 2)
    zones = np.array(["a", "b", "c"])[(X[:, 1] > 0) * 1 + (X[:, 1] > 1)]
    frame = pd.DataFrame({"size": X[:, 0], "zone": pd.Categorical(zones, ["a", "b", "c", "d"])})
    coded = np.column_stack([X[:, 0], zones[:, None] == ["a", "b", "c"]])
    fitted, plain = make(name).fit(frame, y), make(name).fit(coded, y)
    assert list(fitted.coef_names_) == ["size", "zone[a]", "zone[b]", "zone[c]"]
    assert_allclose(fitted.coef_, plain.coef_, atol=1e-9)
    new, blank = frame[:3].assign(zone=frame.zone[:3].map(lambda _: "d")), coded[:3] * [1, 0, 0, 0]
    assert_allclose(fitted.predict(new), plain.predict(blank))
    text = make(name, categorical="text").fit(frame.assign(zone=zones), y)
    with pytest.raises(ValueError, match="'d'"):
        text.predict(new)
    assert_allclose(text.set_params(unknown="ignore").predict(new), plain.predict(blank))


def test_a_float32_column_that_is_constant_but_for_rounding_stays_out():
    X, y, _ = make_data("Ridge", 50, 3)
    k = np.arange(1, 51, dtype=np.float32)
    X = np.column_stack([X.astype(np.float32), np.float32(0.1) * k / k])
    assert np.ptp(X[:, 3]) > 0
    assert ours.Ridge(0).fit(X, y).coef_[3] == 0


@pytest.mark.parametrize("name", ["Lasso", "ElasticNet", "LassoCV"])
def test_a_memory_map_is_not_copied(name, tmp_path):
    values = np.random.default_rng(0).integers(0, 3, (200, 30_000), np.int8)
    np.save(tmp_path / "X.npy", np.asfortranarray(values))
    X, y = np.load(tmp_path / "X.npy", mmap_mode="r"), values[:, 7] + np.sin(np.arange(200)) / 10
    estimator = ours.LassoCV(cv=2) if name == "LassoCV" else getattr(ours, name)(0.3)
    expected = estimator.fit(X, y).intercept_ + values @ estimator.coef_
    tracemalloc.start()
    found = estimator.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.size and estimator.coef_[7] > 0.3
    assert_allclose(found, expected)


@pytest.mark.parametrize("name", ["ElasticNet", "ElasticNetCV", "Ridge", "RidgeCV"])
def test_a_wide_memory_map_and_its_copy_give_the_model_of_the_array(name, tmp_path):
    X, y, _ = make_data(name, 200, 21_500)
    y = 3 * y
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    estimator = make(name, **{"alphas": [0.5]} if name in TUNED else {"alpha": 0.5})
    expected = estimator.fit(X, y).coef_
    for same in mapped, mapped.copy():
        assert_allclose(estimator.fit(same, y).coef_, expected, atol=1e-12)


@pytest.mark.parametrize("name", TUNED)
def test_groups_are_routed_to_a_splitter_that_asks_for_them(name):
    (X, y, _), groups = make_data(name, 60, 3), np.arange(60) % 10
    splits = list(GroupKFold(3).split(X, y, groups))
    expected = make_pipeline(StandardScaler(), make(name, cv=splits)).fit(X, y)[-1].cv_result_
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(StandardScaler(), make(name, cv=GroupKFold(3)))
        assert_allclose(routed.fit(X, y, groups=groups)[-1].cv_result_.mean, expected.mean)
        for inner in routed, make(name):
            outer = {"cv": GroupKFold(2), "params": {"groups": groups}, "error_score": "raise"}
            assert np.isfinite(cross_validate(inner, X, y, **outer)["test_score"]).all()
