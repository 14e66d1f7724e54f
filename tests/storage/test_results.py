"""Every kind of result says the same after it is loaded."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from storage import catalogue
from storage.catalogue import COUNTS, FRAME, MODELS, PATHS, WIDE, WIDE_Y, YES_NO, Y, answers, load

import lars_path as lp


def reloaded(result, name, folder, **options):
    file = folder / f"{name}.{'npz' if isinstance(result, lp.Path) else 'json'}"
    lp.save(result, file, **options)
    return load(file)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_the_same(name, tmp_path):
    model = catalogue.model(name)
    loaded = reloaded(model, name, tmp_path)
    assert type(loaded) is type(model)
    assert answers(loaded, name) == answers(model, name)
    assert (repr(loaded), repr(loaded.summary())) == (repr(model), repr(model.summary()))
    assert (loaded.inputs, loaded.classes) == (model.inputs, model.classes)
    text = (tmp_path / f"{name}.json").read_bytes()
    json.loads(text, parse_constant=pytest.fail)
    lp.save(loaded, tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == text


@pytest.mark.parametrize("name", PATHS)
def test_a_path_is_the_same_at_its_lambdas(name, tmp_path):
    path = catalogue.path(name)
    loaded = reloaded(path, name, tmp_path)
    assert type(loaded) is type(path)
    if name.startswith("ridge") and "wide" in name:  # Its directions are multiplied out.
        assert_allclose(loaded.coefs, path.coefs, rtol=0, atol=1e-13)
    else:
        assert answers(loaded, name) == answers(path, name)
        assert loaded.to_pandas().equals(path.to_pandas())
    for member in ("lambdas", "df", "deviance", "deviance_explained"):
        assert_allclose(getattr(loaded, member), getattr(path, member), rtol=1e-12, atol=1e-12)
    assert (loaded.stop_reason, loaded.family) == (path.stop_reason, path.family)
    if "wide" not in name and path.complete:
        for criterion in (None, "bic"):
            assert repr(loaded.best(criterion)) == repr(path.best(criterion))
    twice = reloaded(loaded, name, tmp_path)
    assert_allclose(twice.coefs, loaded.coefs, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    "name",
    ["lasso", "lasso_wide", "stagewise", "net_straight", "relaxed", "ridge", "fused_regression"],
)
def test_a_whole_path_answers_every_query(name, tmp_path):
    path = catalogue.path(name)
    loaded = reloaded(path, name, tmp_path)
    queries = {"fraction": 0.37, "lambda": 0.9, "norm": 1.1, "step": 1.5, "df": 2}
    for mode, s in queries.items():
        assert_array_equal(loaded.coef(s, mode), path.coef(s, mode))
        assert loaded.at(s, mode).rss == pytest.approx(path.at(s, mode).rss, rel=1e-12)
    assert loaded.events == path.events
    assert list(loaded.summary()) == list(path.summary())
    data = (WIDE, WIDE_Y) if "wide" in name else (FRAME, Y)
    assert loaded.check(*data) < 1e-12 < 1e-3 < loaded.check(data[0], data[1][::-1])
    if name.startswith("lasso"):
        assert_allclose(loaded.relaxed().coef(0.5), path.relaxed().coef(0.5), atol=1e-12)


def test_a_curved_path_says_why_it_answers_only_where_it_was_stored(tmp_path):
    path = catalogue.path("binomial")
    between = np.sqrt(path.lambdas[10] * path.lambdas[11])
    loaded = reloaded(path, "binomial", tmp_path)
    assert_array_equal(loaded.coef(path.lambdas[10]), path.coef(path.lambdas[10]))
    assert_array_equal(loaded.summary()["AIC"], path.summary()["AIC"])
    assert loaded.plot(mark=loaded.best()).get_xscale() == "log"
    for refused in (
        lambda: loaded.coef(between, "lambda"),
        lambda: loaded.coef(10.5, "step"),
        lambda: loaded.at(0.5),
        lambda: loaded.at(2, "df"),
        lambda: loaded.events,
        lambda: loaded.check(FRAME, YES_NO),
        loaded.relaxed,
    ):
        with pytest.raises(ValueError, match=r"needs the training data.* is curved"):
            refused()
    loaded = reloaded(path, "binomial", tmp_path, lambdas=between)
    assert_array_equal(loaded.coef(between, "lambda"), path.coef(between, "lambda"))


@pytest.mark.parametrize("mode", ["lambda", "fraction", "step"])
def test_a_cross_validated_curved_path_answers_at_both_choices(mode, tmp_path):
    def run():
        return lp.cross_validate(lp.lasso, FRAME, COUNTS, family="poisson", folds=4, mode=mode)

    cv, queried = run(), run()
    loaded = reloaded(cv.path, "fresh", tmp_path)
    for rule, lam in {"min": cv.lambda_min, "1se": cv.lambda_1se}.items():
        assert_allclose(loaded.coef(lam), cv.best(rule).coef, rtol=0, atol=1e-12)
    relaxed = cv.path.relaxed()
    kept = reloaded(relaxed, "relaxed", tmp_path)
    assert_array_equal(kept.coef(cv.lambda_min), relaxed.coef(cv.lambda_min))
    other = queried.path.at(0.123, "lambda").lambda_
    with pytest.raises(ValueError, match="needs the training data"):
        reloaded(queried.path, "queried", tmp_path).coef(other)


def test_a_curved_path_of_moments_without_yty_opens_again(tmp_path):
    path = lp.group_lasso(lp.Moments.from_gram(np.eye(2), [3, 1], 10), intercept=False)
    assert_array_equal(reloaded(path, "gram", tmp_path).coefs, path.coefs)


def test_a_curved_path_can_be_stored_at_an_infinite_lambda(tmp_path):
    path = catalogue.path("gamma")
    loaded = reloaded(path, "gamma", tmp_path, lambdas=np.inf)
    assert repr(loaded.at(np.inf, "lambda")) == repr(path.at(np.inf, "lambda"))


@pytest.mark.parametrize("name", ["signal_chain", "signal_trend", "signal_any_penalty"])
def test_a_straight_signal_path_answers_every_query(name, tmp_path):
    path = catalogue.path(name)
    loaded = reloaded(path, name, tmp_path)
    for mode, s in {"fraction": 0.37, "lambda": 0.09, "norm": 0.1, "step": 1.5}.items():
        assert_array_equal(loaded.coef(s, mode), path.coef(s, mode))
        assert repr(loaded.at(s, mode)) == repr(path.at(s, mode))
    assert (loaded.events, repr(loaded.summary())) == (path.events, repr(path.summary()))
    assert loaded.check(catalogue.STEPS) < 1e-10 < 1e-3 < loaded.check(catalogue.STEPS[::-1])


def test_a_curved_signal_path_is_tabulated_and_drawn(tmp_path):
    path = catalogue.path("signal_counts")
    loaded = reloaded(path, "signal_counts", tmp_path)
    assert next(filter(None, loaded.summary()["then"])).startswith("+x=2024-01-")
    assert loaded.plot().lines
    assert loaded.plot_fit(50, "step").get_xlabel() == path.plot_fit(50, "step").get_xlabel()


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(2**62 + np.arange(18), name="tick"),
        pd.Index(np.arange(18) / 3),
        pd.Index([f"week {k}" for k in range(18)]),
        pd.period_range("2020Q1", periods=18, freq="Q"),
        pd.date_range("2024-10-27", periods=18, freq="h", tz="Europe/Paris"),
        pd.date_range("2024-01-01T00:00+05:30", periods=18, freq="ns"),
        pd.timedelta_range(0, periods=18),
        pd.MultiIndex.from_product([["a", "b"], range(9)], names=["site", "visit"]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_a_signal_keeps_its_index(index, tmp_path):
    path = lp.fused_lasso(pd.Series(catalogue.STEPS, index))
    model = path.at(3, "df")
    for loaded in (reloaded(model, "a", tmp_path), reloaded(path, "a", tmp_path).at(3, "df")):
        pd.testing.assert_series_equal(
            loaded.fitted, model.fitted, check_exact=True, check_freq=False
        )
        assert list(loaded.change_points) == list(index[[6, 12]])
        assert repr(loaded) == repr(model)


def test_groups_are_kept(tmp_path):
    path = catalogue.path("groups")
    loaded = reloaded(path, "groups", tmp_path)
    assert loaded.groups == path.groups
    assert_array_equal(loaded.group_norms(30, "step"), path.group_norms(30, "step"))


def test_the_weights_are_not_kept_and_check_says_so(tmp_path):
    loaded = reloaded(lp.lasso(FRAME, Y, weights=catalogue.WEIGHTS), "weighted", tmp_path)
    with pytest.raises(ValueError, match="needs the weights"):
        loaded.check(FRAME, Y)
    assert loaded.check(lp.Moments(FRAME, Y, weights=catalogue.WEIGHTS)) < 1e-12


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, lp.pcr, lp.stepwise])
def test_a_file_cannot_tell_the_rows_from_a_rotation_of_them(fit, tmp_path):
    """Without an intercept, rotated rows have the same inner products and nothing else alike."""
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(len(WIDE),) * 2))[0]
    for name, turn in {"a": np.eye(len(WIDE)), "b": rotation}.items():
        lp.save(fit(turn @ WIDE, turn @ WIDE_Y, intercept=False), tmp_path / f"{name}.npz")
    first, second = np.load(tmp_path / "a.npz"), np.load(tmp_path / "b.npz")
    for key in set(first) - {"header.json", "columns.sums_of_squares"}:
        if fit is not lp.stepwise or key not in (
            "used_columns",
            "steps.coefficients",
            "steps.members",
        ):
            assert_allclose(np.abs(first[key]), np.abs(second[key]), atol=1e-7, err_msg=key)


def test_no_array_has_a_value_for_each_row(tmp_path):
    for name in PATHS:
        lp.save(catalogue.path(name), tmp_path / "path.npz")
        with np.load(tmp_path / "path.npz") as arrays:
            shapes = [arrays[key].shape for key in arrays if key != "header.json"]
        assert shapes
        assert not any(catalogue.N in shape for shape in shapes), name


def test_a_new_process_predicts_the_same_and_compiles_nothing(tmp_path):
    for name in MODELS:
        lp.save(catalogue.model(name), tmp_path / f"{name}.json")
    code = """
import json, pathlib, sys
import numba.core.dispatcher
from storage.catalogue import answers, load
numba.core.dispatcher.Dispatcher.compile = None
print(json.dumps({f.stem: answers(load(f), f.stem) for f in pathlib.Path(sys.argv[1]).iterdir()}))
"""
    tests = Path(__file__).parents[1]
    code = f"import sys; sys.path[:0] = {[str(tests), str(tests.parent)]}\n{code}"
    done = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True)
    assert not done.returncode, done.stderr
    assert json.loads(done.stdout) == {n: answers(catalogue.model(n), n) for n in MODELS}
