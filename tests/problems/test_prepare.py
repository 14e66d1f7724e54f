import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lars_path as lp
from lars_path.problems.prepare import prepare, prepare_again

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(3, size=(40, 2)), columns=["a", "b"])
COUNTS, OFFSET, WEIGHTS = rng.poisson(3, 40), rng.normal(size=40), rng.integers(0, 4, 40) / 7


def test_n_counts_rows_unless_the_weights_do():
    assert prepare(X, COUNTS, weights=WEIGHTS).setup.n == np.count_nonzero(WEIGHTS)
    assert prepare(X, COUNTS, weights=WEIGHTS, frequency_weights=True).setup.n == WEIGHTS.sum()
    assert prepare(lp.Moments.from_gram(np.eye(2), [1, 1], 7.5), None).setup.n == 7.5
    assert prepare(X, COUNTS / 20, weights=np.full(40, 20), family="binomial").setup.n == 800


@pytest.mark.parametrize("in_dask", [False, True])
def test_a_gaussian_offset_is_subtracted_from_y(in_dask):
    rows = X.assign(y=COUNTS, offset=OFFSET)
    rows = dd.from_pandas(rows, npartitions=3) if in_dask else rows
    with dask.config.set(scheduler="synchronous"):
        problem = prepare(rows[["a", "b"]], rows.y, offset=rows.offset)
        again = prepare_again(rows[["a", "b"]], rows.y, problem.setup.spec)
    assert problem.setup.family.has_offset and problem.setup.family.is_gaussian
    for found in (problem, again):
        assert_allclose(found.loss.correlations, prepare(X, COUNTS - OFFSET).loss.correlations)


@pytest.mark.parametrize(
    ("family", "y", "others"),
    [
        ("poisson", COUNTS, {"offset": OFFSET}),
        ("multinomial", np.array(list("xyz"))[COUNTS % 3], {"offset": rng.normal(size=(40, 3))}),
        ("cox", (COUNTS + 1, OFFSET > 0), {"strata": ["u", "v"] * 20}),
    ],
)
def test_the_same_likelihood_is_bound_again(family, y, others):
    _, loss, setup = prepare(X, y, family=family, weights=WEIGHTS, convention="glmnet", **others)
    eta = np.random.default_rng(1).normal(size=(1, 40 * setup.family.n_outputs))
    for again in (prepare_again(X, y, setup.spec), prepare(X, loss)):
        assert again.setup.family.name == family
        assert_allclose(again.loss.gradient(eta), loss.gradient(eta))
    assert setup.spec.intercept == (family != "cox")
    assert_allclose(setup.centre, np.average(X, axis=0, weights=WEIGHTS))
    assert_allclose(setup.units[:2], [np.sqrt(WEIGHTS.sum()), 1])  # y is not scaled.


def test_what_moments_and_the_gaussian_cannot_serve_is_refused():
    with pytest.raises(TypeError, match=r"Moments.*need the rows"):
        prepare(lp.Moments(X, COUNTS), None, family="poisson")
    with pytest.raises(TypeError, match="y - offset"):
        prepare(lp.Moments(X, COUNTS), None, offset=OFFSET)
    with pytest.raises(ValueError, match="strata= is for family='cox'"):
        prepare(X, COUNTS, strata=COUNTS)
