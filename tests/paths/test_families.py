"""Paths and models of other families, on a record that is written out by hand."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import lars_path as lp
from lars_path.losses.base import Family
from lars_path.losses.reading import LOSSES
from lars_path.paths.model import Fit
from lars_path.paths.record import Estimates, Record
from lars_path.problems.prepare import prepare

X = pd.DataFrame(np.random.default_rng(0).normal(3, 2, (30, 2)), columns=["a", "b"])
Z = ((X - X.mean()) / np.linalg.norm(X - X.mean(), axis=0)).to_numpy()
COEFS = np.array([[0.0, 0.0], [5.0, 0.0], [9.0, -4.0]])
INTERCEPTS = np.array([0.1, 0.2, 0.3])


@dataclass(frozen=True, eq=False)
class ThreeModels(Record):
    """A path that answers at lambdas of 4, 2 and 1."""

    given: Family
    estimates: Estimates

    lambdas = np.array([4.0, 2.0, 1.0])
    df = np.array([0.0, 1.0, 2.0])
    deviance = np.array([40.0, 30.0, 27.0])  # The last step is worth it by AIC, but not by BIC.
    null_deviance = 40.0

    @property
    def family(self):
        return self.given

    def steps(self, s, mode):
        return s.astype(int) if mode == "step" else np.searchsorted(-self.lambdas, -s)

    def solve(self, s, mode):
        return Estimates(*(values[self.steps(s, mode)] for values in self.estimates))

    def describe(self, s, mode):
        (k,) = self.steps(np.array([s]), mode)
        return Fit(self.lambdas[k], self.df[k], self.deviance[k])

    def minus_two_log_likelihood(self, deviance):
        return deviance

    def check(self, X, y):
        raise NotImplementedError


def path_of(name, coefs=COEFS, intercepts=INTERCEPTS, **family):
    setup = prepare(X, np.zeros(30), intercept=name != "cox").setup
    fields = Family(LOSSES[name], **family), Estimates(coefs, intercepts)
    return lp.Path(ThreeModels("Lasso", setup, np.arange(2), None, *fields))


def test_a_binomial_predicts_probabilities_links_and_labels():
    path = pickle.loads(pickle.dumps(path_of("binomial", classes=("no", "yes"))))
    eta, model = Z @ COEFS.T + INTERCEPTS, path.at(1, "lambda")
    assert (
        (path.family, path.classes) == (model.family, model.classes) == ("binomial", ("no", "yes"))
    )
    assert_allclose(X @ path.coefs.T + path.intercepts, eta)
    assert_allclose(path.predict(X, path.lambdas, kind="link"), eta)
    assert_allclose(path.predict(X, path.lambdas), expit(eta))
    assert_allclose(model.predict(X), expit(eta[:, 2]))
    assert_array_equal(model.predict(X, kind="class"), np.where(eta[:, 2] > 0, "yes", "no"))
    assert "(binomial)" in repr(path)
    assert "(binomial)" in repr(model)


def test_deviance_takes_the_place_of_the_sums_of_squares():
    path = path_of("poisson")
    model = path.at(2, "lambda")
    assert_allclose(path.deviance_explained, [0, 0.25, 0.325])
    assert (model.deviance, model.deviance_explained) == (30, 0.25)
    for result in (path, model):
        for name, instead in [("rss", "deviance"), ("r2", "deviance_explained")]:
            with pytest.raises(AttributeError, match=f"poisson. Use {instead}."):
                getattr(result, name)
    with pytest.raises(ValueError, match="kind='response'"):
        model.predict(X, kind="class")


def test_the_gaussian_is_a_family_too():
    path = lp.lasso(X, X["a"] ** 2)
    model = path.at(0.5)
    assert (path.family, path.classes) == ("gaussian", None)
    assert_array_equal([path.deviance, path.deviance_explained], [path.rss, path.r2])
    residuals = X["a"] ** 2 - model.predict(X, kind="link")
    assert_allclose([model.deviance, model.rss], np.sum(residuals**2))
    assert_allclose(model.r2, 1 - np.mean(residuals**2) / np.var(X["a"] ** 2))


def test_criteria_come_from_the_likelihood():
    path = path_of("poisson")
    assert (path.best().df, path.best("bic").df) == (2, 1)
    assert_allclose(path.summary()["AIC"], [42, 34, 33])
    assert list(path.summary()) == ["step", "lambda", "Df", "Deviance", "AIC", "then"]
    assert path.plot_criterion(xvar="step").get_ylabel() == "AIC"
    for criterion, sigma2 in [("cp", None), ("gcv", None), ("adj_r2", None), ("aic", 1.0)]:
        with pytest.raises(ValueError, match="Use 'aic' or 'bic'"):
            path.best(criterion, sigma2=sigma2)
    counts = np.floor(np.exp(X["a"] / 3))
    plain = lp.lasso(X, counts, family="poisson")
    shares = lp.lasso(X, counts, family="poisson", weights=np.full(30, 1 / 30))
    assert_allclose(shares.summary()["AIC"], plain.summary()["AIC"])


def test_an_offset_is_needed_if_the_fit_had_one():
    path, offset = path_of("poisson", has_offset=True), np.linspace(0, 1, 30)
    expected = np.exp(Z @ COEFS.T + INTERCEPTS + offset[:, None])
    assert_allclose(path.predict(X, path.lambdas, offset=offset), expected)
    assert_allclose(path.best().predict(X, offset=offset), expected[:, 2])
    with pytest.raises(ValueError, match="Pass offset="):
        path.best().predict(X)


def test_a_multinomial_has_a_row_for_each_class():
    signs = np.array([1.0, 0.0, -1.0])
    coefs, intercepts = signs[:, None] * COEFS[:, None], np.outer(INTERCEPTS, signs)
    path = path_of("multinomial", coefs, intercepts, classes=tuple("pqr"), n_outputs=3)
    eta, model = np.einsum("nj,kcj->nkc", Z, coefs) + intercepts, path.at(2, "lambda")
    assert path.coefs.shape == path.coef(path.lambdas).shape == (3, 3, 2)
    assert path.intercept([2], "lambda").shape == (1, 3)
    assert_allclose(X @ model.coef.T + model.intercept, eta[:, 1], atol=1e-14)
    assert_array_equal(path.intercept(2, "lambda"), model.intercept)
    assert_allclose(path.predict(X, path.lambdas), softmax(eta, axis=2))
    assert_array_equal(model.predict(X, kind="class"), np.array(list("pqr"))[eta[:, 1].argmax(1)])
    offset = np.random.default_rng(1).normal(size=(30, 3))
    assert_allclose(model.predict(X, offset=offset), softmax(eta[:, 1] + offset, axis=1))
    assert_allclose(
        path.predict(X, path.lambdas, kind="link", offset=offset), eta + offset[:, None]
    )
    assert model.active == ("a",)
    assert [event.changes for event in path.events] == ["+a", "+b"]
    assert_array_equal(model.to_pandas().loc["(intercept)", list("pqr")], model.intercept)
    assert "coef[r]" in repr(model)
    assert "b: r" in [line.get_label() for line in path.plot().lines]


def test_a_cox_model_has_no_intercept():
    path = path_of("cox", intercepts=np.zeros(3))
    model = path.best()
    assert model.intercept == 0
    assert "intercept" not in repr(model)
    assert list(model.to_pandas().index) == ["a", "b"]
    assert_allclose(model.predict(X), np.exp(X @ model.coef))
    assert_array_equal(path.summary()["Df"], path.df)


def test_a_path_without_an_unpenalised_optimum():
    path = lp.lasso(X, X["a"] > 3, family="binomial")
    assert not path.complete
    assert "separable" in repr(path)
    assert path.at(0.3, "lambda").active == ("a",)
    for query in [(0, "lambda"), ([1, 0], "lambda"), (0.5,)]:
        with pytest.raises(ValueError, match=r"separable.*Use a positive lambda"):
            path.coef(*query)
    assert path.plot().get_xscale() == "log"
    stopped = lp.lasso(X, X["a"] > 3, family="binomial", max_steps=0)
    with pytest.raises(ValueError, match="without max_steps="):
        stopped.coef(0.5)


def test_a_multinomial_offset_must_have_the_index_of_the_new_rows():
    rng = np.random.default_rng(0)
    X, offset = (pd.DataFrame(rng.standard_normal((30, k))) for k in (2, 3))
    path = lp.lasso(X, np.arange(30) % 3, family="multinomial", offset=offset)
    with pytest.raises(ValueError, match="different pandas indexes"):
        path.predict(X, path.lambdas[5], offset=offset[::-1])
