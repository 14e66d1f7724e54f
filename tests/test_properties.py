"""What holds for every loss, penalty and kind of storage.

To hunt for faults, run this file with ``--hypothesis-profile=hunt``.
"""

import pickle
import tempfile
from dataclasses import replace
from functools import partial

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp

from checks.curved import assert_same_events
from checks.problems import FAMILIES, cases

SHARES = np.array([1.5, 0.9, 0.4, 0.05, 1e-3])
# These give a tie to the first of the columns, so only their fitted values are unique.
TIES_ARE_ARBITRARY = {("gaussian", "lasso"), ("gaussian", "fixed_l2"), ("gaussian", "ridge")}


def for_every_family(test, cost=5):
    few = settings(max_examples=settings().max_examples // cost)
    return pytest.mark.parametrize("family", FAMILIES)(few(given(data=st.data())(test)))


def lambdas_of(case, path):
    top = path.lambdas[0] if case.penalty != "ridge" else 0.0
    return SHARES * (top or 1.0)


def assert_same(case, path, other, lambdas, *, units=1.0, order=slice(None)):
    """Both paths give the same models. `order` and `units` take the other's columns to ours."""
    ours, theirs = path.coef(lambdas, "lambda"), other.coef(lambdas, "lambda")[..., order] * units
    levels = [one.intercept(lambdas, "lambda")[..., None] for one in (path, other)]
    if case.penalty == "lasso" and case.family != "gaussian" and not isinstance(order, slice):
        # Of repeated columns the first is taken. No loss sees a shift of every eta in a row.
        rows = case.X[case.objective.w > 0].T
        ours, theirs = (
            one @ rows + level for one, level in zip((ours, theirs), levels, strict=True)
        )
        axis = {"cox": -1, "multinomial": -2}.get(case.family)
        if axis:
            ours, theirs = (eta - eta.mean(axis=axis, keepdims=True) for eta in (ours, theirs))
        levels = [0.0, 0.0]
    elif (case.family, case.penalty) in TIES_ARE_ARBITRARY:
        rows = case.X[case.objective.w > 0].T
        ours, theirs, levels = ours @ rows + levels[0], theirs @ rows + levels[1], [0.0, 0.0]
    tolerance = 1e-6 * (1 + np.abs(ours).max())
    assert_allclose(theirs, ours, rtol=0, atol=tolerance)
    assert_allclose(*levels, rtol=0, atol=tolerance * (1 + np.abs(case.X).max()))


@for_every_family
def test_every_answer_is_optimal(family, data):
    case = data.draw(cases(family))
    path = case.fit()
    assert case.objective.violation(path, lambdas_of(case, path)) < 1e-9
    if path.complete:
        assert case.objective.violation(path, [0.0]) < 1e-9
    else:
        with pytest.raises(ValueError, match="lambda"):
            path.coef(0, "lambda")


@for_every_family
def test_check_passes_and_the_grid_is_optimal(family, data):
    case = data.draw(cases(family))
    path = case.fit()
    assert path.check(case.X, case.y) < 1e-9
    listed = (values[::-11] for values in (path.lambdas, path.intercepts, path.coefs))
    worst = max(map(case.objective.breach, *listed, strict=True))
    assert worst < 1e-9 * case.objective.largest_pull


@for_every_family
def test_the_order_of_rows_and_columns_does_not_matter(family, data):
    case = data.draw(cases(family))
    rows, columns = (np.array(data.draw(st.permutations(range(k)))) for k in case.X.shape)
    path, other = case.fit(), case.rows(rows).columns(columns).fit()
    assert_same(case, path, other, lambdas_of(case, path), order=np.argsort(columns))


@for_every_family
def test_the_units_of_columns_do_not_matter(family, data):
    case = data.draw(cases(family)).but(standardize=True)
    is_symmetric = not case.objective.positive and case.penalty != "structured"
    choices = st.sampled_from([1.0, 3.0, 1e-9, 1e12] + [-1.0] * is_symmetric)
    units = np.array([data.draw(choices) for _ in case.X.T])
    path, other = case.fit(), replace(case, X=case.X * units).fit()
    assert_same(case, path, other, lambdas_of(case, path), units=units)


@for_every_family
def test_the_scale_of_the_weights_does_not_matter_to_glmnets_convention(family, data):
    case = data.draw(cases(family)).but(standardize=False)
    weights = case.objective.w * data.draw(st.sampled_from([2.0, 1e-8, 1e8]))
    path, other = case.fit(convention="glmnet"), case.fit(convention="glmnet", weights=weights)
    assert_same(case, path, other, lambdas_of(case, path))


@for_every_family
def test_weights_are_repeated_rows(family, data):
    case = data.draw(cases(family))
    if family == "cox":  # Efron's rule counts tied rows, whatever they weigh.
        case = case.but(ties="breslow")
    counts = case.objective.w.astype(int) + (np.arange(len(case.y)) == 0)
    repeated = case.rows(np.arange(len(counts)).repeat(counts)).without("weights")
    path, other = (case := case.but(weights=counts)).fit(), repeated.fit()
    assert_same(case, path, other, lambdas := lambdas_of(case, path))
    ours, theirs = path.at(lambdas[2], "lambda"), other.at(lambdas[2], "lambda")
    assert ours.deviance == pytest.approx(theirs.deviance, rel=1e-6, abs=1e-8)
    assert path.complete == other.complete


def memory_map(X):
    with tempfile.TemporaryFile() as file:
        mapped = np.memmap(file, float, "w+", shape=X.shape)
    mapped[:] = X
    return mapped


STORAGE = {
    "column order": np.asfortranarray,
    "float32": np.float32,
    "frame": pd.DataFrame,
    "csr": sparse.csr_array,
    "csc": sparse.csc_array,
    "memory map": memory_map,
    "dask": lambda X: da.from_array(X, chunks=(8, -1)),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("storage", STORAGE)
@settings(max_examples=settings().max_examples // 20)
@given(data=st.data())
def test_storage_does_not_matter(family, storage, data):
    case = data.draw(cases(family))
    path = case.fit()
    with dask.config.set(scheduler="synchronous"):
        other = case.fit(STORAGE[storage](case.X), case.y)
        assert_same(case, path, other, lambdas_of(case, path))
        assert path.complete == other.complete


@given(cases("gaussian"))
def test_moments_serve_squared_error(case):
    case = case.without("offset")
    moments = lp.Moments(case.X, case.y, weights=case.options.get("weights"))
    path = case.fit()
    assert_same(case, path, case.without("weights").fit(moments), lambdas_of(case, path))


@for_every_family
def test_a_category_is_its_indicators(family, data):
    case = data.draw(cases(family)).without("penalty_factor")
    levels, codes = np.unique(np.sign(case.X[:, -1]), return_inverse=True)
    frame, p = pd.DataFrame(case.X[:, :-1]), case.X.shape[1]
    frame[p - 1] = pd.Categorical(levels[codes])
    coded = case.columns(np.minimum(np.arange(p - 1 + len(levels)), p - 1))
    coded.X[:, p - 1 :] = np.eye(len(levels))[codes]
    path = coded.fit()
    assert_same(coded, path, coded.fit(frame, case.y), lambdas_of(case, path))


@partial(for_every_family, cost=12)
def test_the_modes_agree(family, data):
    case = data.draw(cases(family))
    path = case.fit()
    assume(path.lambdas[0] > 0)
    step = data.draw(st.integers(0, min(len(path.lambdas), 80) - 1))
    coef = path.coef(path.lambdas[step], "lambda")
    tolerance = {"rtol": 0, "atol": 1e-6 * (1 + np.abs(coef).max())}
    assert_allclose(path.coef(step, "step"), coef, **tolerance)
    assert_allclose(path.coefs[step], coef, **tolerance)
    queries = [(0.01, "norm")] + [(0.6, "fraction")] * path.complete
    for model in (path.at(*query) for query in queries):
        tolerance["atol"] = 1e-6 * (1 + np.abs(model.coef).max())
        assert_allclose(path.coef(model.lambda_, "lambda"), model.coef, **tolerance)
    if path.complete and case.penalty == "lasso":
        factors = np.nan_to_num(case.objective.penalty_factor, posinf=0.0) * case.objective.scale
        part, whole = ((np.abs(path.coef(s)) * factors).sum() for s in (0.6, 1.0))
        assert part == pytest.approx(0.6 * whole, rel=1e-8)
        assert_allclose(path.coef(part, "norm"), path.coef(0.6), **tolerance)


QUERIES = {
    "grid": lambda path: path.coefs,
    "events": lambda path: path.events,
    "small": lambda path: path.coef(1e-5 * path.lambdas[0], "lambda"),
    "end": lambda path: path.complete and path.coef(1.0),
    "df": lambda path: path.df,
}


@partial(for_every_family, cost=12)
def test_no_answer_depends_on_what_was_asked_before(family, data):
    case = data.draw(cases(family))
    path, used = case.fit(), case.fit()
    for name in data.draw(st.lists(st.sampled_from(sorted(QUERIES)), min_size=1, max_size=3)):
        QUERIES[name](used)
    if data.draw(st.booleans()):
        used = pickle.loads(pickle.dumps(used))
    for lam in data.draw(st.permutations(lambdas_of(case, path).tolist())):
        assert_same(case, case.fit(), used, [lam])
    assert_same_events(used.events, path.events)
