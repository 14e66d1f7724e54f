"""Cross-validation against R, published figures, and refits of each fold's own rows."""

import json
import pickle
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import lars_path as lp
from lars_path.selection.folds import Fold

from checks.hard_designs import FAMILIES

R = json.loads((Path(__file__).parents[1] / "reference/cross_validation.json").read_text())


def make_data(n=60, p=8, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1))
    y = 2 * X[:, 0] - X[:, p // 2] + rng.standard_normal(n) + 3
    return X * rng.uniform(0.5, 3, p) + 1, y, rng.uniform(0.3, 2, n)


def summarise(errors, weights):
    mean = np.average(errors, axis=0, weights=weights)
    variance = np.average((np.array(errors) - mean) ** 2, axis=0, weights=weights)
    return mean, np.sqrt(variance / (len(errors) - 1))


def refit(fit, X, y, labels, s, weights=None, power=0.5, mode="lambda"):
    """Fit each fold to a copy of its rows, with lambda times its share of the weight ** power."""
    w = np.ones(len(y)) if weights is None else weights
    errors, totals = [], []
    for label in np.unique(labels):
        out = labels == label
        share = w[~out].sum() / w.sum()
        path = fit(X[~out], y[~out], weights=w[~out])
        residuals = y[out, None] - path.predict(X[out], np.asarray(s) * share**power, mode)
        errors.append(np.average(residuals**2, axis=0, weights=w[out]))
        totals.append(w[out].sum())
    return summarise(errors, totals)


def assert_scores(cv, expected, rtol=1e-8):
    assert_allclose(cv.mean, expected[0], rtol=rtol)
    assert np.all(np.abs(cv.se - expected[1]) <= 10 * rtol * cv.mean)


# R and published figures


@pytest.mark.parametrize("name", R["glmnet"])
def test_cv_glmnet(name):
    case = R["glmnet"][name]
    options = dict(case["options"], convention="glmnet")
    folds, ratio = options.pop("foldid"), options.pop("alpha", 1)
    fit = {0: lp.ridge, 1: lp.lasso}.get(ratio, partial(lp.elastic_net, l1_ratio=ratio))
    cv = lp.cross_validate(fit, R["X"], R["y"], folds, lambdas=R["lambdas"][::-1], **options)
    assert_array_equal(cv.lambdas, R["lambdas"])
    assert_scores(cv, (case["mean"], case["se"]))
    assert (cv.lambda_min, cv.lambda_1se) == (case["min"], case["one_se"])


@pytest.mark.parametrize("case", R["lars"], ids=lambda case: case["method"])
def test_cv_lars(case):
    cv = lp.cross_validate(
        lp.lars, R["X"], R["y"], R["lars_folds"], method=case["method"], mode=case["mode"]
    )
    assert_allclose(cv.s + (case["mode"] == "step"), case["index"])
    assert_scores(cv, (case["mean"], case["se"]))
    assert_array_equal(cv.best("1se").coef, cv.path.coef(cv.s_1se, case["mode"]))


@pytest.mark.parametrize(
    ("fit", "rule", "lam", "error", "test_error", "coefs"),
    [
        ("ridge", "min", 0.0597144, 0.572599, None,
         "0.1739 0.5152 0.6061 -0.0160 0.1402 0.6958 -0.1396 0.0066 0.0076"),
        ("ridge", "1se", 0.7613004, 0.644704, 0.509190,
         "-0.1807 0.2837 0.4697 -0.0020 0.0991 0.4921 0.0383 0.0706 0.0040"),
        ("lasso", "min", 0.0076441, 0.576377, None, None),
        ("lasso", "1se", 0.1367253, 0.645164, 0.454086,
         "0.0835 0.4592 0.4537 0 0.0485 0.3485 0 0 0.0015"),
    ],
)  # fmt: skip
def test_prostate_table(prostate, fit, rule, lam, error, test_error, coefs):
    X, y, train, folds = prostate
    grid = (
        np.exp(np.linspace(-4, 5, 100)) if fit == "ridge" else 0.87888041 / np.logspace(0, 4, 100)
    )
    cv = lp.cross_validate(
        getattr(lp, fit), X[train], y[train], folds, lambdas=grid, convention="glmnet"
    )
    model = cv.best(rule)
    assert model.lambda_ == pytest.approx(lam, abs=5e-8)
    assert cv.mean[cv.lambdas == model.lambda_] == pytest.approx(error, abs=5e-7)
    if test_error:
        residuals = y[~train] - model.predict(X[~train])
        assert np.mean(residuals**2) == pytest.approx(test_error, abs=5e-7)
    if coefs:
        assert_allclose([model.intercept, *model.coef], np.array(coefs.split(), float), atol=5e-5)


@pytest.mark.parametrize("form", ["csv", "book"])
def test_prostate_example(form, prostate_file, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if form == "book":  # Tabs, row numbers under no heading, padded numbers, T or F, and no folds.
        table = pd.read_csv(prostate_file).drop(columns="fold").rename(lambda row: row + 1)
        table["train"] = table["train"].map({True: "T", False: "F"})
        table["pgg45"] = table["pgg45"].map("{:3d}".format)
        table.to_csv("prostate.data", sep="\t")
    run_example(monkeypatch, prostate_file if form == "csv" else "prostate.data")
    printed = capsys.readouterr().out
    errors = dict(
        line.rsplit(maxsplit=1) for line in printed.split("rows ==\n")[1].splitlines()[:7]
    )
    assert errors["least squares"] == "0.521274"
    if form == "csv":  # The exact choices are near those of the published grids.
        assert float(errors["lasso 1se"]) == pytest.approx(0.454086, abs=1e-3)
        assert float(errors["ridge 1se"]) == pytest.approx(0.509190, abs=1e-3)
    assert (tmp_path / "prostate.png").exists()


def test_prostate_example_names_a_bad_value(tmp_path, monkeypatch, capsys):
    file = tmp_path / "bad.csv"
    file.write_text(
        "lcavol,lweight,age,lbph,svi,lcp,gleason,pgg45,lpsa,train\n1,2,?,4,5,6,7,8,9,T\n"
    )
    with pytest.raises(SystemExit):
        run_example(monkeypatch, file)
    assert "age is '?' in row 1" in capsys.readouterr().err


def run_example(monkeypatch, file):
    monkeypatch.setattr("sys.argv", ["prostate.py", str(file)])
    runpy.run_path(str(Path(__file__).parents[2] / "examples/prostate.py"), run_name="__main__")


# The exact curve


@given(
    n=st.integers(12, 40), p=st.integers(1, 25), count=st.integers(2, 4), seed=st.integers(0, 999),
    standardize=st.booleans(), intercept=st.booleans(), positive=st.booleans(),
)  # fmt: skip
def test_no_grid_point_beats_the_exact_choices(n, p, count, seed, **options):
    X, y, w = make_data(n, p, seed)
    labels, power = np.arange(n) % count, 0.5 if options["standardize"] else 1
    cv = lp.cross_validate(lp.lasso, X, y, labels, weights=w, **options)
    oracle = partial(refit, partial(lp.lasso, **options), X, y, labels, weights=w, power=power)
    assert_scores(cv, oracle(cv.lambdas))

    nearby = np.outer([cv.lambda_min, cv.lambda_1se], [1 - 1e-4, 1 + 1e-4]).ravel()
    grid = np.concatenate([cv.lambdas[0] * np.logspace(0, -6, 500), nearby])
    errors = oracle(grid)[0]
    (least, simplest), (se, _) = oracle([cv.lambda_min, cv.lambda_1se])
    assert errors.min() >= least * (1 - 1e-10)
    if cv.lambda_1se < cv.lambdas[0]:
        assert simplest == pytest.approx(least + se, rel=1e-8)
        assert (errors[grid > cv.lambda_1se] > least + se).all()
    else:
        assert simplest <= least + se


@pytest.mark.parametrize("folds", [3, "loo"])
@pytest.mark.parametrize("family", FAMILIES)
def test_hard_designs(family, folds):
    X, y = FAMILIES[family](np.random.default_rng(1))
    labels = np.arange(len(y)) % (len(y) if folds == "loo" else folds)
    cv = lp.cross_validate(lp.lasso, X, y, labels)
    # Lower down, a path on nearly dependent columns turns on the last digits of the data.
    kept = cv.lambdas > 1e-6 * cv.lambdas[0]
    mean, se = refit(lp.lasso, X, y, labels, cv.lambdas[kept])
    assert_allclose(cv.mean[kept], mean, rtol=1e-6)
    assert np.all(np.abs(cv.se[kept] - se) <= 1e-6 * mean)


def test_the_minimum_lies_between_knots():
    X, y, _ = make_data(p=3, seed=3)
    cv = lp.cross_validate(lp.lasso, X, y, 3)
    best = cv.mean.argmin()
    assert cv.lambdas[best] == cv.lambda_min
    assert np.all(np.diff(cv.lambdas) < 0) and cv.lambdas[-1] == 0
    assert cv.mean[best] < min(cv.mean[best - 1], cv.mean[best + 1])


@pytest.mark.parametrize("factor", [1e-90, 1e90])
@pytest.mark.parametrize(("fit", "folds"), [(lp.lasso, 5), (lp.lasso, "loo"), (lp.ridge, 5)])
def test_units_of_y_do_not_matter(fit, folds, factor):
    X, y, _ = make_data(30, 4)
    plain, scaled = (lp.cross_validate(fit, X, y * f, folds) for f in (1, factor))
    assert_allclose(scaled.se, plain.se * factor**2, rtol=1e-8)
    assert_allclose(scaled.best("1se").coef, plain.best("1se").coef * factor, rtol=1e-8)


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, partial(lp.elastic_net, l1_ratio=0.5), lp.pcr])
@pytest.mark.parametrize("folds", [4, "loo"])
def test_constant_response(fit, folds):
    cv = lp.cross_validate(fit, make_data(20, 3)[0], np.full(20, 2.5), folds)
    assert not cv.mean.any() and not cv.se.any()
    assert not cv.best().coef.any() and cv.best("1se").intercept == 2.5


@pytest.mark.parametrize(("outlier", "noise"), [(1e9, 1.0), (1.0, 1e-7)])
def test_tall_folds_lose_nothing_to_cancellation(outlier, noise):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 5))
    X[3, 1] = outlier  # Its fold may hold all but 1e-16 of this column's sum of squares.
    y = X[:, [0, 2]] @ [1.0, -2.0] + noise * rng.standard_normal(200)
    labels = np.arange(200) % 20
    cv = lp.cross_validate(lp.lasso, X, y, labels)
    assert_scores(cv, refit(lp.lasso, X, y, labels, cv.lambdas), rtol=1e-6)


def test_large_offsets_change_nothing():
    X, y, _ = make_data()
    X, y = np.round(X * 64), np.round(y * 64)
    plain, shifted = (lp.cross_validate(lp.lasso, X + c, y + c) for c in (0, 2.0**30))
    assert_allclose(shifted.mean, plain.mean, rtol=1e-7)


# Leave-one-out


@pytest.fixture
def refitted(monkeypatch):
    """The folds that are fitted afresh, and not by downdating."""
    folds, fit = [], Fold.fit
    monkeypatch.setattr(Fold, "fit", lambda fold, fitter: folds.append(fold) or fit(fold, fitter))
    return folds


@pytest.mark.parametrize(
    ("options", "power"),
    [
        ({}, 0.5),
        ({"standardize": False, "intercept": False}, 1),
        ({"intercept": False, "positive": True}, 0.5),
        ({"penalty_factor": [0, 1, 2, np.inf, 1, 0.5]}, 0.5),
        ({"method": "lar"}, 0.5),
        ({"method": "stagewise"}, 0.5),
        ({"convention": "glmnet", "intercept": False}, 0),
        ({"convention": "glmnet", "l2": 0.3}, 0),
        ({"l2": 0.3, "rescale": True}, 0.5),
    ],
)
def test_leave_one_out_equals_refits(options, power, refitted):
    X, y, w = make_data(40, 6)
    fit = lp.elastic_net if "l2" in options else lp.lars
    cv = lp.cross_validate(fit, X, y, "loo", weights=w, **options)
    # glmnet scales about the mean even without an intercept, which a downdate cannot follow.
    can_downdate = options != {"convention": "glmnet", "intercept": False}
    assert len(refitted) == (0 if can_downdate else 40)
    expected = refit(partial(fit, **options), X, y, np.arange(40), cv.lambdas, w, power)
    assert_scores(cv, expected)


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge])
def test_leave_one_out_with_rows_of_high_leverage(fit, refitted):
    X, y, w = make_data(40, 6)
    X[:, 1] = 0.1
    X[5, 1] = 7.3  # A column that varies in one row only.
    X[9, 2], y[11], w[13] = 1e10, 1e5, 1e4
    X[:, 5] = X[:, 3] + X[:, 4] + 1e-5 * np.sin(np.arange(40))
    X[17, 5] += 1  # Without this row, three columns are nearly dependent.
    cv = lp.cross_validate(fit, X, y, "loo", weights=w)
    assert 4 <= len(refitted) <= 10 if fit is lp.lasso else len(refitted) == 40
    power = 0.5 if fit is lp.lasso else 0
    assert_scores(cv, refit(fit, X, y, np.arange(40), cv.lambdas, w, power), rtol=1e-7)


@pytest.mark.parametrize(("fit", "fits_once"), [(lp.ridge, True), (lp.group_lasso, False)])
def test_folds_that_are_too_large_to_keep(fit, fits_once, refitted, monkeypatch):
    X, y, w = make_data(20, 30)
    run = partial(lp.cross_validate, fit, X, y, 3, weights=w, offset=np.sin(y))
    kept = run()
    assert len(refitted) == 3
    monkeypatch.setattr("lars_path.selection.fitted._MOST_VALUES", 0)
    dropped = run()
    assert (len(refitted) == 6) == fits_once
    assert_scores(dropped, (kept.mean, kept.se))
    assert_allclose(dropped.predictions("1se"), kept.predictions("1se"), rtol=1e-8)


def test_a_wrapper_is_called_for_every_fold():
    X, y, _ = make_data(15, 3)
    calls = []

    def counted(*data, **options):
        calls.append(1)
        return lp.lasso(*data, **options)

    cv = lp.cross_validate(counted, X, y, "loo")
    assert len(calls) == 16
    assert cv.lambda_1se == pytest.approx(lp.cross_validate(lp.lasso, X, y, "loo").lambda_1se)


# Other paths


@pytest.mark.parametrize("p", [8, 70])
@pytest.mark.parametrize(
    ("fit", "options", "power"),
    [
        (lp.ridge, {}, 0),
        (lp.ridge, {"standardize": False}, 1),
        (lp.ridge, {"convention": "mass"}, 1),
        (lp.ridge, {"convention": "sklearn"}, 1),
        (lp.elastic_net, {"l1_ratio": 0.3, "convention": "sklearn"}, 0),
        (lp.group_lasso, {}, 0.5),
    ],
)
def test_curved_paths(fit, options, power, p):
    X, y, w = make_data(40, p)
    options = {"groups": np.arange(p) // 2} if fit is lp.group_lasso else options
    labels = np.arange(40) % 3
    cv = lp.cross_validate(fit, X, y, labels, weights=w, **options)
    oracle = partial(refit, partial(fit, **options), X, y, labels, weights=w, power=power)
    assert_scores(cv, oracle(cv.lambdas), rtol=1e-7)
    assert oracle(cv.lambda_min * np.geomspace(30, 1 / 30, 41))[0].min() >= cv.mean.min() * (
        1 - 1e-6
    )
    limit = cv.mean.min() + cv.se[cv.mean.argmin()]
    assert cv.lambda_1se == cv.lambdas[0] or oracle([cv.lambda_1se * 1.002])[0] > limit


def test_the_grid_is_extended_to_cover_the_minimum():
    X, y, _ = make_data(40, 10)
    y = X[:, 0] + 1e-5 * y
    cv = lp.cross_validate(lp.group_lasso, X, y, 4, groups=np.arange(10) // 2)
    assert cv.lambdas[-1] < cv.lambda_min < cv.path.lambdas[-1] / 3


@pytest.mark.parametrize(
    ("family", "score"),
    [("gaussian", "deviance"), ("gaussian", "mae"), ("binomial", "auc"), ("cox", "deviance")],
)
@pytest.mark.parametrize("seed", [2, 5])
def test_a_column_in_large_units_does_not_end_the_search(family, score, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 4))
    eta, X[:, 0] = X[:, 0] + X[:, 1] - X[:, 2], 2e7 * X[:, 0]
    y = {
        "gaussian": eta + rng.normal(size=150),
        "binomial": eta > rng.logistic(size=150),
        "cox": (rng.exponential(np.exp(-eta)), rng.random(150) < 0.8),
    }
    options = {"family": family, "score": score, "convention": "sklearn", "l1_ratio": 0.5}
    run = partial(lp.cross_validate, lp.elastic_net, X, y[family], 3, **options)
    found, given = run(), run(lambdas=[0.01])
    assert {"x1", "x2"} <= set(found.best().active)
    assert abs(found.mean[found.lambdas == found.lambda_min] / given.mean - 1) < 0.05


def test_a_large_image_is_searched_and_not_solved_at_every_knot(monkeypatch):
    image = np.kron([[0.0, 3], [5, 1]], np.ones((5, 5))) + make_data(10, 10)[0] / 2
    exact = lp.cross_validate(lp.fused_lasso, image, folds=3)
    monkeypatch.setattr("lars_path.selection.signals._MOST_VALUES", 0)
    searched = lp.cross_validate(lp.fused_lasso, image, folds=3)
    assert len(searched.s) < len(exact.s) / 3
    assert searched.mean.min() == pytest.approx(exact.mean.min(), rel=1e-4)
    assert searched.lambda_1se == pytest.approx(exact.lambda_1se, rel=3e-3)


def test_both_penalties_are_aligned_per_observation():
    X, y, _ = make_data()
    labels, share, lam, ratio = np.arange(60) % 4, 0.75, 0.8, 0.6
    for standardize, l1_factor, l2_factor in [(True, share**0.5, 1), (False, share, share)]:
        options = {"standardize": standardize}
        fit = partial(lp.elastic_net, l2=lam * (1 - ratio) * l2_factor, **options)
        expected = refit(fit, X, y, labels, [lam * ratio * l1_factor], power=0)
        validate = partial(lp.cross_validate, lp.elastic_net, X, y, labels, **options)
        assert_scores(validate(l1_ratio=ratio, lambdas=[lam]), expected)
        assert_scores(validate(l2=lam * (1 - ratio), lambdas=[lam * ratio]), expected)


@pytest.mark.parametrize(("name", "values"), [("l1_ratio", [0, 0.5, 1]), ("l2", [0.5, 0, 0.01])])
def test_search_over_two_parameters(name, values):
    X, y, _ = make_data()
    # Every value gets the same unseeded folds, and so the same error for the null model.
    cv = lp.cross_validate(lp.elastic_net, X, y, 4, seed=None, lambdas=[1e12], **{name: values})
    assert np.ptp([result.mean[0] for result in cv.results.values()]) < 1e-9

    cv = lp.cross_validate(lp.elastic_net, X, y, 4, **{name: values})
    alone = {v: lp.cross_validate(lp.elastic_net, X, y, 4, **{name: v}) for v in values}
    best = min(values, key=lambda v: alone[v].mean.min())
    assert getattr(cv, name) == best and cv.lambda_min == alone[best].lambda_min
    assert_array_equal(cv.best("1se").coef, alone[best].best("1se").coef)
    assert cv.summary()["error"] == [alone[v].mean.min() for v in values]
    ax = pickle.loads(pickle.dumps(cv)).plot_surface()
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        f"{v:g}" for v in sorted(values)
    ]
    assert ax.lines[-1].get_ydata() == [sorted(values).index(best)]


@pytest.mark.parametrize(
    "fit", [lp.best_subset, lp.pcr, lp.stepwise, partial(lp.stepwise, direction="backward")]
)
def test_sizes(fit):
    X, y, w = make_data(p=6)
    labels = np.arange(60) % 5
    cv = lp.cross_validate(fit, X, y, labels, weights=w)
    assert_array_equal(cv.s, range(7))
    assert_scores(cv, refit(fit, X, y, labels, cv.s, w, 0, "df"))
    assert cv.best("1se").df == cv.s_1se <= cv.s_min and np.isnan(cv.lambda_min)


def test_structured_regression():
    X, y, _ = make_data(p=6)
    labels, D = np.arange(60) % 5, np.diff(np.eye(6), axis=0)
    cv = lp.cross_validate(lp.generalized_lasso, X, y, labels, D=D)
    fit = partial(lp.generalized_lasso, D=D)
    assert_scores(cv, refit(fit, X, y, labels, cv.lambdas, power=1))
    fused = lp.cross_validate(lp.fused_lasso, X, y, labels)
    assert fused.lambda_1se == pytest.approx(cv.lambda_1se)


@pytest.mark.parametrize("folds", [4, "loo"])
@pytest.mark.parametrize("stop", [{"max_features": 2}, {"max_steps": 2}, {"stop_ratio": 0.4}])
def test_truncated_paths_are_scored_where_every_fold_reaches(stop, folds):
    X, y, _ = make_data(24)
    y += X[:, 1] + X[:, 2]
    labels = np.arange(24) % (24 if folds == "loo" else folds)
    with pytest.warns(UserWarning, match=f"looser {next(iter(stop))}="):
        cv = lp.cross_validate(lp.lasso, X, y, labels, **stop)
    ends = [
        lp.lasso(X[labels != k], y[labels != k], **stop).lambdas[-1] / np.mean(labels != k) ** 0.5
        for k in np.unique(labels)
    ]
    assert cv.lambdas[-1] == pytest.approx(max(*ends, cv.path.lambdas[-1]))
    assert_scores(cv, refit(lp.lasso, X, y, labels, cv.lambdas))
    with pytest.raises(ValueError, match="stop"):
        lp.cross_validate(lp.lasso, X, y, labels, lambdas=[0.999 * cv.lambdas[-1]], **stop)


def test_a_level_or_column_that_one_fold_lacks():
    X, y, _ = make_data(40, 3)
    labels = np.arange(40) % 4
    frame = pd.DataFrame(X, columns=list("abc"))
    frame["rare"] = np.where(labels == 1, frame["a"], 5.0)
    frame["kind"] = pd.Categorical(np.where(labels == 0, "z", np.where(X[:, 1] > 1, "u", "v")))
    coded = pd.get_dummies(frame).to_numpy(float)
    cv = lp.cross_validate(lp.ridge, frame, y, labels)
    assert_scores(cv, refit(lp.ridge, coded, y, labels, cv.lambdas, power=0))
    for fit in (lp.lasso, lp.best_subset, lp.pcr, lp.group_lasso):
        cv = lp.cross_validate(fit, frame, y, labels)
        assert "a" in cv.best().active and "kind[z]" in cv.best().names
        assert cv.mean.min() < 0.5 * cv.mean[0] and len(cv.best().predict(frame)) == 40


# Signals


def interleaved(x, y, w, order, count, lambdas):
    errors, totals = [], []
    for k in range(count):
        out = np.zeros(len(y), bool)
        out[1 + k : -1 : count] = True
        path = lp.trend_filter(y[~out], order, x=x[~out], weights=w[~out])
        s = lambdas * w[~out].sum() / w.sum()
        if order < 2:
            fits = np.array([np.interp(x[out], x[~out], fit) for fit in path.coef(s, "lambda")]).T
        else:
            fits = path.predict(x[out], s, "lambda")
        errors.append(np.average((y[out, None] - fits) ** 2, axis=0, weights=w[out]))
        totals.append(w[out].sum())
    return summarise(errors, totals)


@given(seed=st.integers(0, 999), n=st.integers(17, 50), count=st.integers(2, 5), ties=st.booleans())
def test_chain_holds_out_interleaved_points(seed, n, count, ties):
    rng = np.random.default_rng(seed)
    y, w = 3 * (np.arange(n) > n / 3) + rng.standard_normal(n), rng.integers(1, 4, n) * 1.0
    y = y.round() if ties else y + 1e4
    cv = lp.cross_validate(lp.fused_lasso, y, folds=count, weights=w)
    lambdas = np.append(cv.lambdas, (cv.lambdas[1:] + cv.lambdas[:-1]) / 2)
    mean, se = interleaved(np.arange(n), y, w, 0, count, lambdas)
    assert_scores(cv, (mean[: len(cv.s)], se[: len(cv.s)]))
    assert mean.min() >= cv.mean.min() * (1 - 1e-9)


@pytest.mark.parametrize("order", range(4))
def test_trend_filter_on_uneven_unsorted_positions(order):
    rng = np.random.default_rng(order)
    x, w = np.cumsum(rng.uniform(0.5, 2, 40)), rng.uniform(0.5, 2, 40)
    y, mixed = np.sin(x / 6) + 0.2 * rng.standard_normal(40), rng.permutation(40)
    cv = lp.cross_validate(
        lp.trend_filter, y[mixed], folds=4, order=order, x=x[mixed], weights=w[mixed]
    )
    assert_scores(cv, interleaved(x, y, w, order, 4, cv.lambdas))
    again = lp.cross_validate(lp.trend_filter, x, y, 4, order=order, weights=w)
    assert again.lambda_1se == pytest.approx(cv.lambda_1se)


@pytest.mark.filterwarnings("ignore:The error is least")
@pytest.mark.parametrize("folds", ["loo", np.arange(30) // 8])
@pytest.mark.parametrize("options", [{}, {"max_steps": 9}, {"stop_ratio": 0.05}, {"sparsity": 0.1}])
def test_chain_sweep_equals_solving_at_each_lambda(folds, options):
    y = np.repeat([0.0, 4, 1], 10) + np.random.default_rng(0).standard_normal(30)
    cv = lp.cross_validate(lp.fused_lasso, y, folds=folds, **options)
    solved = lp.cross_validate(lp.fused_lasso, y, folds=folds, lambdas=cv.lambdas, **options)
    assert_scores(cv, (solved.mean, solved.se))


def test_a_long_chain_and_an_image_are_denoised():
    rng = np.random.default_rng(0)
    for truth in np.repeat([0.0, 2, 1], 10_000), np.kron([[0.0, 4], [6, 2]], np.ones((5, 5))):
        cv = lp.cross_validate(lp.fused_lasso, truth + rng.standard_normal(truth.shape), folds=5)
        assert np.mean((cv.best().fitted - truth) ** 2) < (0.01 if truth.ndim == 1 else 0.5)


# The result


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge])
def test_the_result_says_when_the_best_model_interpolates(fit):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((30, 3)) @ rng.standard_normal((3, 90))
    y = X[:, 0].copy()
    X += rng.standard_normal(X.shape)
    cv = lp.cross_validate(fit, X, X[:, 0] if fit is lp.lasso else X.sum(axis=1), 5)
    assert cv.interpolates and "interpolates" in repr(cv) and "interpolates" in cv._repr_html_()
    drawn = cv.plot().lines[0].get_ydata()
    assert np.mean(np.abs(drawn - cv.mean.min()) > 1e-3 * np.ptp(drawn)) > 0.9
    assert not lp.cross_validate(fit, X, y + 9 * rng.standard_normal(30), 5).interpolates


def test_the_path_is_drawn_with_both_choices():
    cv = lp.cross_validate(lp.lasso, *make_data()[:2])
    marks = [line for line in cv.plot_path("lambda").lines if line.get_linestyle() in ("--", ":")]
    assert_allclose([line.get_xdata()[0] for line in marks], [cv.lambda_min, cv.lambda_1se])
    assert_array_equal(cv.path.coef(cv.lambda_1se), cv.best("1se").coef)


def test_result_is_immutable_picklable_and_prints(diabetes):
    cv = lp.cross_validate(lp.lasso, *diabetes)
    with pytest.raises(ValueError, match="read-only"):
        cv.mean[0] = 0
    with pytest.raises(AttributeError, match="lambda_min"):
        cv.lambda_min = 1
    assert {"bmi", "s5"} <= set(pickle.loads(pickle.dumps(cv)).best("1se").active)
    assert f"{cv.lambda_1se:.7g}" in repr(cv) and "<table" in cv._repr_html_()
    assert cv.path.check(*diabetes) < 1e-12
    with pytest.raises(ValueError, match="rule='best'"):
        cv.best("best")


@pytest.mark.parametrize(
    ("fit", "options"), [(lp.lasso, {}), (lp.ridge, {}), (lp.pcr, {}), (lp.lars, {"mode": "step"})]
)
def test_plot(fit, options):
    cv = lp.cross_validate(fit, *make_data()[:2], **options)
    ax = cv.plot()
    marks = {line.get_label().split(":")[0]: line.get_xdata()[0] for line in ax.lines}
    assert (marks["Minimum"], marks["One standard error"]) == (cv.s_min, cv.s_1se)
    assert ax.lines[0].get_ydata().min() == pytest.approx(cv.mean.min())
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx((cv.mean + cv.se).max())
    assert len(ax.child_axes) == (cv.mode != "df")


@pytest.mark.parametrize("options", [{"l1_ratio": 1}, {"l1_ratio": [0.5, 1]}, {"l1_ratio": 0.5}])
def test_the_plot_of_an_exact_fit_ends_before_rounding_level(options):
    X = make_data()[0]
    cv = lp.cross_validate(lp.elastic_net, X, X[:, :3] @ [3, -2, 1], **options)
    assert cv.lambda_min < 1e-9
    ax = cv.plot()
    assert all("off the axis" in text.get_text() for text in ax.get_legend().get_texts())
    assert ax.lines[0].get_ydata()[-1] < 1e-3 * cv.mean[0]
    assert cv.interpolates and "interpolates" in ax.get_title()
    assert min(ax.get_xlim()) > 1e-4
    if hasattr(cv, "plot_surface"):
        assert min(cv.plot_surface().get_xlim()) > 1e-4


def test_the_search_ends_where_the_solver_cannot_go_on():
    x = np.r_[np.arange(30) * 0.1, np.arange(30) / 10]  # Some pairs differ only by rounding.
    mean = 20 * np.exp(np.sin(2 * x))
    y = np.random.default_rng(4).poisson(mean)
    best = lp.cross_validate(lp.trend_filter, y, x=x, order=1, family="poisson", folds=3).best()
    assert np.linalg.norm(best.fitted - mean) < 0.7 * np.linalg.norm(y - mean)
