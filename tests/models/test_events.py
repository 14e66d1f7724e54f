"""The events of curved paths, and the queries that rest on them."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_diabetes

import lars_path as lp

from checks.curved import assert_events_explain, assert_same_events
from checks.kkt import Objective
from checks.problems import FAMILIES, Squares, simulated

_LINES = (Path(__file__).parents[1] / "checks/event_failures.jsonl").read_text().splitlines()
HARD = {case["name"]: case for case in map(json.loads, _LINES)}


def hard(name, **options):
    case = HARD[name]
    return lp.group_lasso(case["X"], case["y"], **case["options"], **options)


def terms_of(case, path):
    """The name of the term that each coefficient belongs to."""
    if case.penalty == "groups":
        return np.broadcast_to(case.options["groups"].astype(str), path.coefs[0].shape)
    if case.family == "multinomial":
        return np.array([[f"{name} ({k})" for name in path.names] for k in path.classes])
    return np.array(path.names)


def true_lambda(objective, terms, changing, model):
    """Solve for the lambda at which a term is zero and its pull is at its limit.

    This is Newton's method on the KKT equations, with differences for derivatives.
    """
    is_in, ratio = (model.coef != 0) & (terms != changing), objective.l1_ratio
    same = terms.ravel()[:, None] == terms.ravel()
    weight = np.sqrt(
        same.sum(axis=1) / (np.size(model.intercept) if objective.groups is not None else 1)
    )

    def equations(unknowns):
        lam, b = unknowns[0], np.zeros(terms.shape)
        b[is_in], level = np.split(unknowns[1:], [is_in.sum()])
        r = objective.residuals(objective.X @ (b / objective.scale).T + level)
        b = b.ravel()
        pulls = objective.pulls(r).ravel() - (lam * (1 - ratio) + objective.l2) * b
        limits, inside, edge = lam * ratio * weight, is_in.ravel(), terms.ravel() == changing
        balance = pulls[inside] - (limits * b)[inside] / np.sqrt(same @ b**2)[inside]
        return np.r_[balance, r.sum(axis=1), np.linalg.norm(pulls[edge]) - limits[edge][0]]

    x = np.r_[model.lambda_, (model.coef * objective.scale)[is_in], model.intercept] * (1 + 1e-5)
    for _ in range(5):
        steps = np.diag(1e-6 * np.maximum(np.abs(x), 1e-2))
        slopes = [(equations(x + h) - equations(x - h)) / (2 * h.sum()) for h in steps]
        x -= np.linalg.lstsq(np.transpose(slopes), equations(x), rcond=1e-7)[0]
    assert np.abs(equations(x)).max() < 1e-12 * objective.largest_pull
    return x[0]


@pytest.mark.parametrize("penalty", ["lasso", "net", "groups"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_event_is_exact_and_none_is_missed(family, penalty):
    case = simulated(family, penalty, n=50, p=8, correlation=2.0)
    path, objective = case.fit(), case.objective
    terms = terms_of(case, path)
    for event in path.events:
        (changing,) = event.entered + event.left
        expected = true_lambda(objective, terms, changing, path.at(event.lambda_, "lambda"))
        assert event.lambda_ == pytest.approx(expected, rel=1e-9, abs=0)
    # Models that are proved optimal on a fine grid have the variables that the events say.
    assert objective.violation(path, np.geomspace(0.999, 1e-4, 150)[::5] * path.lambdas[0]) < 1e-9
    assert_events_explain(path, terms.ravel())


def test_a_brief_stay_between_two_grid_points_is_found():
    """The homotopy knows every knot of the lasso, which is also a user's loss."""
    brief = 0
    for seed in 8, 10, 11:
        case = simulated("gaussian", "lasso", n=30, p=24, seed=seed, correlation=2.0)
        path = lp.lasso(case.X, case.y, family=Squares())
        assert_same_events(path.events, case.fit().events)
        changes = [(e.step, *e.entered, *e.left) for e in path.events]
        brief += len(changes) - len(set(changes))
    assert brief


@pytest.mark.parametrize("name", HARD)
def test_the_events_of_nearly_dependent_columns(name):
    path, options = hard(name), HARD[name]["options"]
    groups = np.array(options["groups"])
    is_penalised = np.broadcast_to(options.get("penalty_factor", 1), len(groups)) > 0
    knots, inside = [event.lambda_ for event in path.events], set()
    assert 0 < len(knots) < 30
    norms, n_decided = np.std(HARD[name]["X"], axis=0) * len(HARD[name]["X"]) ** 0.5, 0
    for event, below in zip(path.events, [*knots[1:], knots[-1] / 2], strict=True):
        inside = inside - set(event.left) | set(event.entered)
        coef = path.coef(lam := np.sqrt(event.lambda_ * below), "lambda")
        # Once rounding the coefficients moves a correlation by lambda, float64 decides no event.
        if np.finfo(float).eps * np.abs(coef) @ norms < lam:
            assert set(groups[(coef != 0) & is_penalised].astype(str)) == inside
            n_decided += 1
    assert n_decided == (1 if name == "polynomial" else len(knots))


def test_nearly_equal_groups_change_places_where_fifty_digits_say():
    """Their slack moves by 1.5e-9 for a unit of log lambda, so KKT to 1e-12 gives 7e-4 of it."""
    _, enters, leaves, _ = hard("near_twins").events
    assert enters.lambda_ == pytest.approx(0.33136124, rel=7e-4)
    assert leaves.lambda_ == pytest.approx(0.33136008, rel=7e-4)


@pytest.mark.parametrize("seed", [7, 12, 18, 33, 65, 101])
def test_the_events_of_twin_groups_explain_the_models_between_them(seed):
    rng = np.random.default_rng(seed)
    twin, other = rng.normal(size=(30, 3)), rng.normal(size=(30, 3))
    X = np.c_[twin, twin + 10.0 ** -rng.integers(5, 10) * rng.normal(size=(30, 3)), other]
    y, groups = (
        twin @ rng.normal(size=3) + 0.3 * other[:, 0] + rng.normal(size=30),
        np.arange(9) // 3,
    )
    path, inside = lp.group_lasso(X, y, groups), set()
    for event, below in pairwise(event for event in path.events if event.lambda_ > 1e-6):
        inside = inside - set(event.left) | set(event.entered)
        coef = path.coef(np.sqrt(event.lambda_ * below.lambda_), "lambda")
        assert set(groups[coef != 0].astype(str)) == inside
    assert inside


def test_mode_df_where_a_variable_leaves_at_the_very_end():
    sizes = []
    for seed in range(20):
        X = np.random.default_rng(seed).normal(size=(30, 6))
        path = lp.elastic_net(X, X[:, 0] - X[:, 1], l1_ratio=0.5)
        if 3 in np.cumsum([len(e.entered) - len(e.left) for e in path.events]):
            sizes.append(len(path.at(3, "df").active))
    assert set(sizes) == {3}


def test_max_features_beside_nearly_equal_groups():
    assert np.count_nonzero(hard("near_twins", max_features=3).coefs, axis=1).max() == 3


def test_mode_df_does_not_depend_on_earlier_queries():
    used = hard("duplicates")
    _ = used.coefs, used.coef([0.5, 0.99]), used.events
    assert len(used.at(3, "df").active) == 3
    assert np.array_equal(used.coef(3, "df"), hard("duplicates").coef(3, "df"))


@pytest.mark.parametrize("family", FAMILIES)
def test_sizes_and_early_stops_follow_the_events(family):
    case = simulated(family, "net", n=50, p=8)
    whole = case.fit()
    assert [len(whole.at(size, "df").active) for size in range(9)] == list(range(9))
    for limit in "max_features", "max_steps":
        path = case.fit(**{limit: 3})
        assert path.stop_reason == limit
        assert_same_events(path.events, whole.events[: len(path.events)])
        assert path.lambdas[-1] == pytest.approx(whole.events[len(path.events)].lambda_, rel=1e-9)
        assert len(path.at(99, "step").active if limit == "max_features" else path.events) == 3


def one_strong_column():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 10))
    return X, 2 * X[:, 0] - X[:, 1] + rng.normal(size=200) + 1e5 * X[:, 9]


def beyond_the_grid(name):
    net = {"l1_ratio": 0.5, "convention": "sklearn"}
    if name == "diabetes":
        X, y = load_diabetes(return_X_y=True, scaled=False)
        return lp.elastic_net((X - X.mean(0)) / X.std(0), y * 1000, **net), len(y)
    if name == "cancer":
        return lp.elastic_net(*load_breast_cancer(return_X_y=True), **net), 569
    if name == "groups":
        return lp.group_lasso(*one_strong_column()), 200
    return lp.elastic_net(*one_strong_column(), l1_ratio=0.5), 200


@pytest.mark.parametrize("name", ["groups", "net", "diabetes", "cancer"])
def test_best_looks_beyond_the_grid(name):
    path, n = beyond_the_grid(name)

    def bic(model):
        return n * np.log(model.rss / n) + np.log(n) * model.df

    least = min(bic(path.at(lam, "lambda")) for lam in path.lambdas[0] * np.geomspace(1, 1e-14, 57))
    assert bic(path.best("bic")) < least + 1
    assert least < bic(path.at(99, "step")) - 10


def test_best_looks_beyond_the_grid_of_a_classifier():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = rng.random(400) < expit(X[:, 0] + 2 * X[:, 1])
    X[:, 0] *= 1e6
    path = lp.lasso(X, y, family="binomial", standardize=False)
    assert path.at(99, "step").active == ("x0",)
    model = path.best("bic")
    assert model.coef[1] > 1
    objective = Objective(X, y, "binomial", standardize=False)
    assert objective.breach(model.lambda_, model.intercept, model.coef) < 1e-3 * model.lambda_
