"""Classes, counts, survival times and a user's loss, through the public functions."""

import json
import re
import signal
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import xlogy

import lars_path as lp

from checks.curved import assert_close, assert_same_events
from checks.families import DATA, REFERENCE, arguments, label
from checks.kkt import Objective
from checks.problems import FAMILIES, PENALTIES, LogCosh, simulated
from checks.same_path import tracing
from checks.smooth_losses import KINDS, hard_problem

X = DATA["X"]
OTHERS = FAMILIES[1:]
_LINES = (Path(__file__).parents[1] / "checks/loss_failures.jsonl").read_text().splitlines()
FAILURES = {c["name"]: {k: np.array(v) for k, v in c.items()} for c in map(json.loads, _LINES)}


# R's answers


# The group lasso has no ridge term.
GLMNET = [c for c in REFERENCE["glmnet"] if (c["variant"], c["alpha"]) != ("grouped", 0.5)]


@pytest.mark.parametrize("case", GLMNET, ids=label)
def test_matches_glmnet(case):
    options = arguments(case) | {"convention": "glmnet"}
    options["penalty_factor"] = DATA["factors"] if case["options"] else None
    if case["variant"] == "grouped" and case["alpha"]:
        path = lp.group_lasso(X, **options)
    elif case["alpha"] == 0.5:
        path = lp.elastic_net(X, l1_ratio=0.5, **options)
    else:
        path = (lp.lasso if case["alpha"] else lp.ridge)(X, **options)
    models = [path.at(lam, "lambda") for lam in case["lambdas"]]
    coefs = np.array(case["coef"])
    if case["response"] == "multinomial" and case["options"]:
        coefs[..., 0] -= coefs[..., 0].mean(axis=1, keepdims=True)  # No penalty pins this one.
    assert_close([model.coef for model in models], coefs, 1e-7)
    assert_allclose([model.intercept for model in models], case["intercept"], atol=1e-7)


@pytest.mark.parametrize("case", REFERENCE["glmnet_options"], ids=label)
def test_matches_glmnet_under_its_other_options(case):
    options = {name: case[name] for name in ("intercept", "standardize", "positive")}
    factors = np.array([1, 2, 0.5, np.inf, 1])
    path = lp.elastic_net(
        X, DATA[case["response"]], family=case["response"], l1_ratio=0.5, convention="glmnet",
        weights=DATA["fractional_weights"], penalty_factor=factors, **options,
    )  # fmt: skip
    assert_close(path.coef(case["lambdas"], "lambda"), case["coef"], 1e-7)
    assert_allclose(path.intercept(case["lambdas"], "lambda"), case["levels"], atol=1e-7)


@pytest.mark.parametrize("case", REFERENCE["gaussian_object"], ids=label)
def test_the_recipe_for_glmnets_gaussian_family_object(case):
    y, w, s, ratio = DATA["gamma"], DATA["fractional_weights"], 0.1, 0.4
    s_y = np.sqrt(np.average((y - case["intercept"] * np.average(y, weights=w)) ** 2, weights=w))
    options = {"weights": w, "intercept": case["intercept"], "convention": "glmnet"}
    options["penalty_factor"] = DATA["factors"] if case["factored"] else None
    path = lp.elastic_net(X, y, l2=s * (1 - ratio) * s_y, **options)
    assert_close(path.coef(s * ratio, "lambda"), case["coef"], 1e-7)


def criteria_at_the_end(path):
    """AIC and BIC, as a user reads them off the table and the plot of a relaxed path."""
    relaxed = path.relaxed()
    line = max(relaxed.plot_criterion("bic", "step").lines, key=lambda a: len(a.get_ydata()))
    return relaxed.summary()["AIC"][-1], line.get_ydata()[-1]


@pytest.mark.parametrize("case", REFERENCE["glm"], ids=label)
def test_the_end_is_glm(case):
    is_counted = case["response"] != "proportions"  # glm counts a row as often as its weight.
    path = lp.lasso(X, **arguments(case), frequency_weights=is_counted)
    model = path.at(1.0)
    assert_close([model.intercept, *model.coef], [case["intercept"], *case["coef"]], 1e-8)
    assert model.deviance == pytest.approx(case["deviance"], rel=1e-10)
    assert model.deviance_explained == pytest.approx(1 - case["deviance"] / case["null_deviance"])
    aic, bic = criteria_at_the_end(path)
    assert aic == pytest.approx(case["aic"], rel=1e-9)
    extra = np.log(DATA["weights"].mean()) if is_counted and case["options"] else 0.0
    charged = 6 + (case["response"] == "gamma")  # R's BIC alone counts each row once.
    assert bic == pytest.approx(case["bic"] + charged * extra, rel=1e-9)


@pytest.mark.parametrize("case", REFERENCE["coxph"], ids=label)
def test_the_end_is_coxph(case):
    options = arguments(case)
    path = lp.lasso(X, **options)
    model = path.at(1.0)
    assert_close(model.coef, case["coef"], 1e-8)
    rows = {name: options[name][:3] for name in ("offset", "strata") if options[name] is not None}
    assert_allclose(model.survival(X[:3], case["times"], **rows), case["survival"], atol=1e-8)
    if not case["options"]:
        assert criteria_at_the_end(path) == pytest.approx((case["aic"], case["bic"]), rel=1e-9)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_scikit_learns_convention(family):
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    y, exact = DATA[family], {"solver": "newton-cholesky", "tol": 1e-13}
    if family == "binomial":
        peer = LogisticRegression(alpha=0.1 * len(y), **exact).fit(X, y)
    else:
        peer = PoissonRegressor(alpha=0.1, **exact).fit(X, y)
    path = lp.elastic_net(X, y, family=family, l1_ratio=0, convention="sklearn")
    assert_close(path.coef(0.1, "lambda"), peer.coef_.ravel(), 1e-8)


# Problems on which glmnet fails


@pytest.mark.parametrize("seed", [0, 100])
@pytest.mark.parametrize("kind", KINDS)
def test_hard_problems_along_the_grid_and_from_a_cold_start(kind, seed):
    family, Z, y, lambdas = hard_problem(kind, seed)
    for asked in lambdas, lambdas[-1:]:
        assert Objective(Z, y, family).violation(lp.lasso(Z, y, family=family), asked) < 1e-9


def test_a_rare_class_can_be_cross_validated():
    case = FAILURES["rare_class"]
    cv = lp.cross_validate(lp.lasso, case["X"], case["y"], case["foldid"], family="multinomial")
    assert np.isfinite(cv.mean).all()
    assert_allclose(cv.best("min").predict(case["X"]).sum(axis=1), 1)


def test_huge_counts():
    X, y = (FAILURES["poisson_huge_counts"][name] for name in "Xy")
    model = lp.lasso(X, y, family="poisson", convention="glmnet").at(1, "lambda")
    mean = model.predict(X)
    half_deviance = np.mean(xlogy(y, y / mean) - y + mean)
    assert half_deviance + np.abs(model.coef) @ X.std(axis=0) <= 18.64
    assert model.deviance == pytest.approx(2 * len(y) * half_deviance, rel=1e-6)


def test_an_exposure_that_was_not_logged_is_named():
    X, y, exposure = (FAILURES["poisson_offset_overflow"][name] for name in ("X", "y", "offset"))
    with pytest.raises(ValueError, match=r"np.log\(exposure\)"):
        lp.lasso(X, y, family="poisson", offset=exposure)
    path = lp.lasso(X, y, family="poisson", offset=np.log(exposure))
    assert Objective(X, y, "poisson", offset=np.log(exposure)).violation(path, [1, 0]) < 1e-9


@pytest.mark.parametrize(
    ("family", "expected"),
    [("cox", [0.61673, -0.23328, -0.15976]), (lp.Cox("breslow"), [0.51578, -0.17576, -0.10931])],
)
def test_heavy_ties(family, expected):
    case = FAILURES["cox_ties"]
    path = lp.lasso(case["X"], (case["time"], case["status"]), family=family)
    assert_allclose(path.coef(0, "lambda"), expected, atol=5e-6)


# No unpenalised optimum


def without_an_optimum(name):
    """X, y and the family. The first column is to blame."""
    if name == "separation":
        return FAILURES[name]["X"], FAILURES[name]["y"], "binomial"
    flag, family = np.arange(60) < 8, name.split()[-1]
    if family == "cox":
        y = np.column_stack([DATA["stop"], DATA["event"] * ~flag])
    else:
        y = np.where(flag, 0, DATA["poisson" if family == "tweedie" else family])
    return np.column_stack([flag, X[:, :3]]), y, family


DIVERGENT = ["separation", "quasi binomial", "multinomial", "poisson", "tweedie", "cox"]


@pytest.mark.parametrize("name", DIVERGENT)
def test_a_path_without_an_end_says_so_and_answers_the_rest(name):
    X, y, family = without_an_optimum(name)
    loss = lp.Tweedie(1.5) if family == "tweedie" else family
    path = lp.lasso(X, y, family=loss)
    assert not path.complete
    assert path.stop_reason in repr(path)
    for s, mode in (0, "lambda"), (0.5, "fraction"):
        with pytest.raises(ValueError, match=re.escape(path.stop_reason) + ".*lambda"):
            path.coef(s, mode)
    assert Objective(X, y, family).violation(path, path.lambdas[0] * np.logspace(0, -8, 5)) < 1e-9
    assert np.isfinite(path.summary()["AIC"]).all()
    assert path.best("bic").lambda_ > 0
    assert path.plot().get_xlabel() == path.plot("log_lambda").get_xlabel()
    assert not lp.ridge(X, y, family=loss).complete
    assert lp.elastic_net(X, y, family=loss, l2=0.1).complete


@pytest.mark.parametrize("name", DIVERGENT[1:])
def test_an_unpenalised_column_that_separates_is_refused(name):
    X, y, family = without_an_optimum(name)
    loss = lp.Tweedie(1.5) if family == "tweedie" else family
    with pytest.raises(ValueError, match="penalty_factor above 0"):
        lp.lasso(X, y, family=loss, penalty_factor={0: 0})
    assert lp.lasso(X, y, family=loss, penalty_factor={0: np.inf}).complete


def test_classes_that_barely_overlap_have_an_optimum():
    x = np.r_[np.linspace(-1, -0.1, 10), 1e-6, 0, np.linspace(0.1, 1, 10)][:, None]
    y = np.arange(22) > 10
    path = lp.lasso(x, y, family="binomial")
    assert path.complete
    assert Objective(x, y, "binomial").violation(path, [0.0]) < 1e-9
    # With the others this far from the boundary, the slope b has 0.2 exp(-0.1 b) = 1e-6 / 2.
    assert path.coef(1.0)[0] == pytest.approx(10 * np.log(4e5), rel=1e-3)


# Bad input


class WrongGradient(LogCosh):
    def gradient(self, y, eta):
        return eta - y


class Cauchy(lp.Loss):
    def value(self, y, eta):
        return np.log1p((eta - y) ** 2)

    def gradient(self, y, eta):
        return 2 * (eta - y) / (1 + (eta - y) ** 2)

    def hessian(self, y, eta):
        return 2 * (1 - (eta - y) ** 2) / (1 + (eta - y) ** 2) ** 2


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, lp.group_lasso])
@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        ("binomial", [1, 1, 1, 1], "only one class"),
        ("binomial", ["a", "b", "c", "b"], r"third label.*row \d.*multinomial"),
        ("poisson", [1, 2, -1, 0], "negative.*row 2"),
        ("gamma", [1, 0, 3, 4], "row 1.*Tweedie"),
        ("cox", ([1, 2, 3, 4], [0, 0, 0, 0]), "no events"),
        ("cox", ([0, 3, 0, 0], [1, 2, 3, 4], [1, 1, 0, 1]), "not after its start.*row 1"),
        (WrongGradient(), [1, 5, -3, 2], "gradient disagrees"),
        (Cauchy(), [1, 5, -3, 2], "not convex"),
    ],
)
def test_bad_responses_and_losses_are_refused(fit, family, y, message):
    with pytest.raises(ValueError, match=message):
        fit(X[:4], y, family=family)


def test_moments_cannot_serve():
    with pytest.raises((TypeError, ValueError), match=r"Moments.*rows"):
        lp.lasso(lp.Moments(X, DATA["binomial"]), family="binomial")


# Inputs


def test_labels_and_categories_come_back_as_they_went_in():
    frame = pd.DataFrame({"size": X[:, 0], "ward": pd.Categorical(DATA["strata"])})
    y = pd.Categorical(np.where(DATA["binomial"], "ill", "well"), ["well", "ill"])
    model = lp.lasso(frame, pd.Series(y), family="binomial").at(0.01, "lambda")
    coded = np.column_stack([X[:, 0], DATA["strata"] == "a", DATA["strata"] == "b"])
    risks = lp.lasso(coded, DATA["binomial"], family="binomial").predict(coded, 0.01, "lambda")
    assert_close(model.predict(frame), risks, 1e-8)
    assert list(model.predict(frame, kind="class")) == list(np.where(risks > 0.5, "ill", "well"))


@pytest.mark.parametrize("family", ["binomial", "multinomial", "cox"])
def test_a_sparse_matrix_is_never_made_dense(family):
    n, p = 2000, 10_000
    S = sparse.random_array((n, p), density=1e-3, rng=np.random.default_rng(0), format="csc")
    y = simulated(family, n=n).y
    lp.lasso(S[:50, :500], y[:50], family=family).coef(30, "step")  # Compile first.
    with tracing() as peak:
        path = lp.lasso(S, y, family=family)
        lam = 0.7 * path.lambdas[0]
        assert path.at(lam, "lambda").active
        assert path.predict(S, lam, "lambda").shape[0] == n
        assert peak() < 8 * n * p / 8
    assert Objective(S, y, family).violation(path, [lam]) < 1e-9


@pytest.mark.parametrize("kind", ["sparse", "mapped"])
def test_a_tall_matrix_is_not_copied_even_to_look_for_separation(kind, tmp_path):
    rng, (n, p) = np.random.default_rng(0), (100_000, 200)
    stored = sparse.random_array((n, p), density=0.01, rng=rng, format="csr")
    y = rng.random(n) < 0.3 + 0.5 * stored[:, [0]].toarray()[:, 0]
    objective = Objective(stored, y, "binomial")
    if kind == "mapped":
        np.save(tmp_path / "X.npy", stored.toarray())
        stored = np.load(tmp_path / "X.npy", mmap_mode="r")
    with tracing() as peak:
        path = lp.lasso(stored, y, family="binomial")
        assert path.complete
        assert objective.violation(path, [0.0]) < 1e-9
        assert peak() < 8 * n * p / 2


def test_a_cluster_gives_the_answer_in_memory():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    case = simulated("binomial", n=200)
    lam = 0.7 * (path := case.fit()).lambdas[0]
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster):
        spread = case.fit(da.from_array(case.X, (100, -1)), da.from_array(case.y, 100))
        assert_close(spread.coef(lam, "lambda"), path.coef(lam, "lambda"), 1e-8)


# Queries


@pytest.mark.parametrize("family", OTHERS)
def test_a_relaxed_model_is_the_unpenalised_fit_of_its_variables(family):
    case = simulated(family, "groups")
    path = case.fit()
    lam = 0.6 * path.lambdas[0]
    is_in = np.atleast_2d(path.coef(lam, "lambda")).any(axis=0)
    assert 0 < is_in.sum() < 6
    model = path.relaxed().at(lam, "lambda")
    objective = case.but(penalty_factor=np.where(is_in, 1.0, np.inf)).objective
    assert objective.breach(0.0, model.intercept, model.coef) < 1e-9 * objective.largest_pull
    assert model.df == is_in.sum() * (2 if family == "multinomial" else 1)


@pytest.mark.parametrize("penalty", PENALTIES)
def test_the_summary_lists_the_path_and_best_takes_its_least_aic(penalty):
    case = simulated("binomial", penalty)
    path = case.fit()
    table = path.summary()
    chances = path.predict(case.X, path.lambdas, "lambda")
    deviance = -2 * np.log(np.where(case.y[:, None], chances, 1 - chances)).sum(axis=0)
    assert_close(table["Deviance"], deviance, 1e-10)
    assert_close(table["AIC"], deviance + 2 * (path.df + 1), 1e-10)
    for criterion, charge in ("aic", 2), ("bic", np.log(60)):
        model = path.best(criterion)
        assert model.deviance + charge * model.df <= min(deviance + charge * path.df) + 1e-8


@pytest.mark.parametrize("penalty", PENALTIES)
def test_df_is_the_divergence_of_the_means(penalty):
    case = simulated("poisson", penalty, n=12, p=4)
    y, lam = case.y + 1, 0.3
    slopes = [
        np.subtract(*(case.fit(case.X, y + s * h).predict(case.X, lam, "lambda") for s in (1, -1)))
        for h in 1e-3 * np.eye(12)
    ]
    df = case.fit(case.X, y).at(lam, "lambda").df
    assert df + 1 == pytest.approx(np.trace(slopes) / 2e-3, rel=1e-4)


def test_progress_counts_lambdas_and_events(capsys):
    path = simulated("binomial").fit(progress=True)
    _ = path.coefs, path.events
    shown = capsys.readouterr().err
    assert "lambdas" in shown
    assert "events" in shown


class Interrupting(LogCosh):
    calls_left = np.inf

    def gradient(self, y, eta):
        self.calls_left -= 1
        if not self.calls_left:
            signal.raise_signal(signal.SIGINT)
        return super().gradient(y, eta)


@pytest.mark.parametrize("calls", [1, 40, 200])
@pytest.mark.parametrize("query", ["coefs", "events"])
def test_ctrl_c_stops_a_query_at_once_and_spoils_nothing(query, calls):
    case, loss = simulated("log_cosh"), Interrupting()
    path, expected = lp.lasso(case.X, case.y, family=loss), case.fit()
    loss.calls_left = calls
    with pytest.raises(KeyboardInterrupt):
        getattr(path, query)
    assert loss.calls_left == 0
    assert_close(path.coefs, expected.coefs, 1e-8)
    assert_same_events(path.events, expected.events)
