"""A lambda that the library hands out is read as one."""

import copy
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import lars_path as lp
from lars_path.sklearn import ElasticNetCV, LassoCV, LassoIC, RidgeCV

RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 4))
Y = (X @ [1, -1, 0.5, 0] + RNG.normal(size=40)) / 20  # Every lambda could pass for a fraction.
FITS = {
    "lasso": lp.lasso,
    "ridge": lp.ridge,
    "fixed l2": partial(lp.elastic_net, l2=0.1),
    "fixed ratio": partial(lp.elastic_net, l1_ratio=0.5),
    "group": partial(lp.group_lasso, groups=[0, 0, 1, 1]),
    "generalized": partial(lp.generalized_lasso, D=np.diff(np.eye(4), axis=0)),
}


def assert_read_as_lambda(path, s):
    assert_array_equal(path.coef(s), path.coef(np.array(s, dtype=float), "lambda"))


@pytest.mark.parametrize("name", FITS)
def test_every_lambda_that_is_handed_out(name):
    cv = pickle.loads(pickle.dumps(lp.cross_validate(FITS[name], X, Y, folds=3)))
    path, lam = cv.path, cv.lambda_1se
    handed_out = [
        *(lam, cv.lambda_min, cv.s_min, cv.s, cv.lambdas[2], cv.summary()["lambda"]),
        *(path.lambdas, path.lambdas[1], path.lambdas[1:3], path.summary()["lambda"][1]),
        *(cv.best().lambda_, *(event.lambda_ for event in path.events)),
    ]
    for s in handed_out:
        assert_read_as_lambda(path, s)
        assert_read_as_lambda(path, pickle.loads(pickle.dumps(s)))
    assert_array_equal(path.predict(X, lam), path.predict(X, float(lam), "lambda"))
    assert path.intercept(lam) == path.intercept(float(lam), "lambda")
    assert path.at(lam).lambda_ == lam


@pytest.mark.parametrize("estimator", [LassoCV, ElasticNetCV, RidgeCV, LassoIC])
def test_an_estimators_alpha(estimator):
    fitted = pickle.loads(pickle.dumps(estimator().fit(X, Y).alpha_)), estimator().fit(X, Y)
    alpha, model = fitted
    np.testing.assert_allclose(model.path_.coef(alpha), model.coef_, atol=1e-12)
    assert_read_as_lambda(model.path_, model.alphas_)


def test_signals_and_groups():
    signal, groups = lp.fused_lasso(Y), FITS["group"](X, Y)
    lam = signal.lambdas[4]
    assert_array_equal(signal.predict(None, lam), signal.coefs[4])
    assert f"{lam:.6g}" in signal.plot_fit(lam).get_title()
    assert_array_equal(groups.group_norms(lam), groups.group_norms(float(lam), "lambda"))


def test_what_has_the_units_of_a_lambda_stays_one():
    path = lp.lasso(X, Y)
    lambdas, lam = path.lambdas, path.lambdas[1]
    assert isinstance(lam, float)
    assert repr(lam) == repr(float(lam))
    for s in [
        *(2 * lam, lam / 2, np.float64(2) * lam, lam + 0.01, (lam + lambdas[2]) / 2),
        *(round(lam, 3), lam.round(3), copy.deepcopy(lam), lambdas.max(), lambdas.tolist()),
        *([lam, 2 * lam], (lam,), lam * np.array([0.5, 1]), np.geomspace(lam, lam / 9, 3)),
        *(lambdas[lambdas > 0], (lambdas[1:] + lambdas[:-1]) / 2, np.sort(lambdas)),
    ]:
        assert_read_as_lambda(path, s)
    for s in [0.3, float(lam), lam / lambdas[0], lambdas / lambdas[0], np.ones_like(lambdas)]:
        assert_array_equal(path.coef(s), path.coef(s, "fraction"))
    with pytest.raises(ValueError, match="mixes lambdas"):
        path.coef([lam, 0.5])
    assert_array_equal(path.coef([lam, 0.5], "lambda")[0], path.coefs[1])


@pytest.mark.parametrize("fit", [lp.best_subset, lp.stepwise, lp.pcr])
def test_a_path_without_a_penalty_advises_a_mode_that_it_takes(fit):
    path = fit(X, Y)
    with pytest.raises(ValueError, match="pass mode='df'"):
        path.at(3)
    assert path.at(3, mode="df").df == 3
    with pytest.raises(ValueError, match="no lambda"):
        path.at(path.best().lambda_)
