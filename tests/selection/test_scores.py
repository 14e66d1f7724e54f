"""Cross-validation of every family and by every score, against cv.glmnet and against refits."""

import json
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

import lars_path as lp
from lars_path.selection.concordance import concordance

R = json.loads((Path(__file__).parents[1] / "reference/cross_validation.json").read_text())
R = R["families"]
X, FOLDS, LAMBDAS = np.array(R["X"]), np.array(R["rows"]["foldid"]), R["lambdas"]
WEIGHTS, OFFSET = np.array(R["rows"]["weights"]), np.array(R["rows"]["offset"])
Y = {name: np.array(values) for name, values in R["responses"].items()}
NET = partial(lp.elastic_net, l1_ratio=0.5)


def validate(family, fit=lp.lasso, folds=FOLDS, lambdas=LAMBDAS, **options):
    y = options.pop("y", None)
    y = Y[family] if y is None else y
    options |= {"family": family, "convention": "glmnet"}
    return lp.cross_validate(fit, X, y, folds, lambdas=lambdas, **options)


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: f"{case['response']}-{case['score']}")
def test_cv_glmnet(case):
    name, rows = case["response"], {use: R["rows"][use] for use in case["uses"]}
    family = lp.Cox(case["ties"]) if name in ("cox", "intervals") else name
    fit = partial(lp.elastic_net, l1_ratio=case["alpha"])
    cv = validate(family, fit, y=Y[name], score=case["score"], **rows)
    factor = 2 if (name, case["score"]) == ("binomial", "mae") else 1  # It counts both classes.
    assert_allclose(factor * cv.mean, case["mean"], rtol=1e-7)
    assert_allclose(factor * cv.se, case["se"], rtol=1e-6)
    assert (cv.lambda_min, cv.lambda_1se) == (case["min"], case["one_se"])
    if case["links"]:
        omitted = OFFSET[:8] if name == "cox" and "offset" in rows else 0  # By cv.glmnet.
        assert_allclose(cv.predictions(kind="link")[:8] - omitted, case["links"], atol=1e-7)


class Logistic(lp.Loss):
    """It keeps its own data, and so can only be evaluated on all the rows."""

    def value(self, y, eta):
        return np.logaddexp(0, eta) - Y["binomial"] * eta

    def gradient(self, y, eta):
        return 1 / (1 + np.exp(-eta)) - Y["binomial"]

    def hessian(self, y, eta):
        return 0.25 / np.cosh(eta / 2) ** 2


def test_a_loss_of_the_users():
    options = {"weights": WEIGHTS, "offset": OFFSET, "y": Y["binomial"]}
    assert_allclose(validate(Logistic(), **options).mean, validate("binomial", **options).mean)


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (lp.ridge, {}),
        (lp.group_lasso, {"groups": [0, 0, 1, 1]}),
        (lp.generalized_lasso, {"D": np.diff(np.eye(4), axis=0), "intercept": True}),
    ],
)
def test_other_penalties_equal_refits(fit, options):
    y, fit = Y["poisson"], partial(fit, **options)
    cv = validate("poisson", fit, lambdas=None, offset=OFFSET)
    s, total = np.append(cv.lambdas, cv.lambda_min * np.geomspace(0.1, 10, 8)), 0
    for out in np.arange(1, 5)[:, None] == FOLDS:
        path = fit(X[~out], y[~out], family="poisson", offset=OFFSET[~out], convention="glmnet")
        means = path.predict(X[out], s, "lambda", offset=OFFSET[out]).T
        total += out.mean() * np.array([metrics.mean_poisson_deviance(y[out], m) for m in means])
    assert_allclose(cv.mean, total[: len(cv.s)], rtol=1e-7)
    assert cv.mean.min() <= total.min() * (1 + 1e-6)


def test_fused_regression_takes_a_family():
    chain = partial(lp.generalized_lasso, D=np.diff(np.eye(4), axis=0))
    assert_allclose(validate("binomial", lp.fused_lasso).mean, validate("binomial", chain).mean)


@pytest.mark.parametrize("shape", [(36,), (6, 6)])
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_signals_take_a_family_and_an_offset(family, shape):
    rng = np.random.default_rng(0)
    truth, offset = np.repeat([1.0, 3.0], 18).reshape(shape), rng.uniform(0, 2, shape)
    y = rng.poisson(np.exp(truth + offset))
    y = np.log(y + 0.5) if family == "gaussian" else y
    cv = lp.cross_validate(lp.fused_lasso, y, folds=3, family=family, offset=offset)
    assert np.mean((cv.best().coef - truth.ravel()) ** 2) < 0.1
    is_held = ~np.isnan(means := cv.predictions())
    power = int(family == "poisson")
    deviance = metrics.mean_tweedie_deviance(y.ravel()[is_held], means[is_held], power=power)
    assert cv.mean.min() == pytest.approx(deviance)


@pytest.mark.parametrize(
    ("function", "name", "sign"),
    [
        (metrics.roc_auc_score, "auc", 1),
        (lambda y, p, sample_weight: -np.average(abs(y - p), weights=sample_weight), "mae", -1),
        (lambda y, p: abs(y - p), "mae", 1),
        (lambda y, p: (p > 0.5) != y, "error", 1),
    ],
)
def test_a_function_finds_its_own_direction(function, name, sign):
    labels = pd.Series(np.where(Y["binomial"], "yes", "no"))
    options = {"y": labels, "weights": WEIGHTS}
    named, own = (validate("binomial", score=score, **options) for score in (name, function))
    assert_allclose(sign * own.mean, named.mean)
    assert (own.lambda_min, own.lambda_1se) == (named.lambda_min, named.lambda_1se)
    assert_array_equal(pickle.loads(pickle.dumps(own)).mean, own.mean)


def test_the_rules_follow_the_direction():
    cv = validate("binomial", NET, lambdas=None, score="auc", l1_ratio=[0.1, 1])
    best = cv.mean.argmax()
    assert cv.mean[best] == max(result.mean.max() for result in cv.results.values())
    assert cv.lambda_min == cv.lambdas[best]
    assert cv.lambda_1se == cv.lambdas[cv.mean >= cv.mean[best] - cv.se[best]][0]
    assert "Maximum" in cv.plot().get_legend().get_texts()[0].get_text()
    worst = validate("gaussian", score=metrics.r2_score, maximize=False)
    assert worst.lambda_min == worst.lambdas[worst.mean.argmin()]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 6), min_size=1, max_size=25))
def test_concordance_counts_every_comparable_pair(rows):
    start, length, event, stratum, risk, weight = np.array(rows, float).T
    stop, event, stratum, weight = start + length + 1, event > 0, stratum > 1, weight + 1
    outlives = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~event)
    pairs = event[:, None] & outlives & (start < stop[:, None]) & (stratum == stratum[:, None])
    pairs = pairs * np.outer(weight, weight)
    agreement = (pairs * (1 + np.sign(risk[:, None] - risk)) / 2).sum()
    found = concordance(start, stop, event, stratum, risk[:, None], weight)
    assert_allclose(found, agreement / pairs.sum() if pairs.any() else np.nan, atol=1e-12)


def test_proportions_score_as_their_trials():
    trials = 1 + np.arange(90) % 4
    events = np.random.default_rng(0).binomial(trials, 1 / (1 + np.exp(-X[:, 0])))
    rows = np.arange(90).repeat(trials)
    single = np.concatenate([np.arange(n) < k for n, k in zip(trials, events, strict=True)])
    options = {"family": "binomial", "convention": "glmnet", "lambdas": LAMBDAS}
    for score in ("auc", "error"):
        pooled = validate("binomial", y=events / trials, weights=trials, score=score)
        apart = lp.cross_validate(lp.lasso, X[rows], single, FOLDS[rows], score=score, **options)
        assert_allclose(pooled.mean, apart.mean)


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
def test_default_folds_share_out_a_rare_outcome(family):
    is_rare, seen = np.arange(90) % 18 == 0, []
    y = {"binomial": is_rare, "cox": (Y["cox"][:, 0], is_rare)}
    y = y.get(family, np.where(is_rare, 2, Y["binomial"]))

    def watched(*data, weights, **options):
        seen.append(None if weights is None else np.count_nonzero(weights[is_rare] == 0))
        return lp.lasso(*data, weights=weights, **options)

    validate(family, watched, 5, [0.1], y=y)
    assert seen == [None, 1, 1, 1, 1, 1]
    assert validate(family, lp.lasso, StratifiedKFold(5), [0.1], y=y).n_folds == 5


def test_a_class_that_a_fold_cannot_learn_does_not_decide_the_choice():
    y = Y["multinomial"].copy()
    y[0] = 7
    cv = validate("multinomial", y=y)
    own = cv.predictions()[np.arange(90), np.unique(y, return_inverse=True)[1]]
    assert own[0] < 1e-12
    assert cv.mean.min() == pytest.approx(-2 * np.log(own[1:]).mean())
    assert cv.lambda_1se < cv.lambdas[0] and cv.se.max() < 0.1 * cv.mean.min()


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
def test_all_the_events_in_one_fold(family):
    events = (FOLDS == 1) & (X[:, 0] > 0)
    y = (Y["cox"][:, 0], events) if family == "cox" else events * 1
    cv = validate(family, lambdas=None, y=y)
    assert np.isfinite([cv.mean, cv.se]).all() and np.isfinite(cv.predictions()).all()


def test_a_fold_of_one_class_has_no_auc():
    folds = np.where((Y["binomial"] == 0) & (FOLDS == 1), 0, FOLDS)
    cv = validate("binomial", folds=folds, score="auc")
    p, sizes = cv.predictions(), [np.sum(folds == k) for k in (2, 3, 4)]
    areas = [metrics.roc_auc_score(Y["binomial"][folds == k], p[folds == k]) for k in (2, 3, 4)]
    assert cv.mean.max() == pytest.approx(np.average(areas, weights=sizes))


def test_separable_classes():
    gapped, y = X + np.sign(X[:, :1] + 1e-3) * [2, 0, 0, 0], X[:, 0] + 1e-3 > 0
    cv = lp.cross_validate(lp.lasso, gapped, y, 3, family="binomial")
    assert cv.interpolates and "interpolates" in repr(cv) and cv.lambda_min > 0
    assert_array_equal(cv.predictions(kind="class"), y)
    assert_array_equal(cv.best().predict(gapped, kind="class"), y)
    y[np.argmax(X[:, 0])] = False  # Now only the fold that holds this row out is separable.
    cv = lp.cross_validate(lp.lasso, gapped, y, 3, family="binomial")
    assert not cv.interpolates and cv.lambdas[-1] < cv.lambda_min < cv.lambdas[0]


def test_one_validation_split():
    y, out = Y["binomial"], FOLDS == 4
    cv = validate("binomial", folds=PredefinedSplit(out - 1))
    path = lp.lasso(X[~out], y[~out], family="binomial", convention="glmnet")
    p = path.predict(X[out], LAMBDAS, "lambda")
    deviances = -2 * np.log(np.where(y[out, None], p, 1 - p))
    assert_allclose(cv.mean, deviances.mean(axis=0))
    assert_allclose(cv.se, deviances.std(axis=0, ddof=1) / np.sqrt(out.sum()))
    assert_array_equal(np.isnan(cv.predictions()), ~out)
    auc = validate("binomial", folds=PredefinedSplit(out - 1), score="auc")
    assert np.isnan(auc.se).all() and auc.lambda_1se == auc.lambda_min


def test_sparse_rows_and_jobs_change_nothing():
    options = {"family": "multinomial", "convention": "glmnet", "lambdas": LAMBDAS, "n_jobs": 2}
    cv = lp.cross_validate(lp.lasso, sparse.csc_array(X), Y["multinomial"], FOLDS, **options)
    assert_allclose(cv.predictions(), validate("multinomial").predictions(), rtol=1e-7)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"family": "poisson", "score": "auc"}, ValueError, "'auc' does not apply to the poisson"),
        ({"family": "cox", "score": "mae"}, ValueError, r"\['deviance', 'concordance'\]"),
        ({"score": "accuracy"}, ValueError, "score='accuracy' is unknown"),
        ({"score": "auc", "maximize": True}, ValueError, "has its direction"),
        ({"score": lambda y, p: 1.0}, ValueError, "maximize=True or"),
        ({"score": lambda y, p: p[:2]}, TypeError, "one for each row"),
        ({"score": lambda y, p: p.sum(), "weights": WEIGHTS}, TypeError, "sample_weight"),
        ({"folds": Y["binomial"]}, ValueError, "No fold gives a finite deviance"),
        ({"folds": Y["binomial"], "score": "auc"}, ValueError, "No fold gives a finite area"),
        ({"fit": lp.pcr}, TypeError, "not an option of cross_validate or of pcr"),
        ({"fit": lambda *data, **more: lp.lasso(*data, **more | {"offset": OFFSET}),
          "family": "gaussian"}, TypeError, "not told of"),
    ],
)  # fmt: skip
def test_refusals(options, error, words):
    with pytest.raises(error, match=words):
        validate(**{"family": "binomial"} | options)
