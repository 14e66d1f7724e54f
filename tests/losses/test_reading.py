"""Responses as users have them, bad ones, and losses of the user's own."""

from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator
from scipy.special import expit

from lars_path.losses.base import Loss
from lars_path.losses.cox import Cox
from lars_path.losses.glm import Tweedie
from lars_path.losses.reading import read_family

TIME, EVENT = np.array([3.0, 1.0, 2.0, 5.0]), np.array([True, False, True, True])


def read(family, y, weights=None, offset=None, strata=None, n_rows=4):
    return read_family(family, y, weights, offset, strata, n_rows)


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([1, 0, 0, 1], (0, 1)),
        ([1.0, -1.0, -1.0, 1.0], (-1, 1)),
        (np.array([True, False, False, True]), (False, True)),
        (["yes", "no", "no", "yes"], ("no", "yes")),
        (["a", 1, 1, "a"][::-1], ("a", 1)),
        (pd.Series(pd.Categorical(["a", "b", "b", "a"], ["c", "b", "a"])), ("b", "a")),
        (pd.Categorical(["a", "b", "b", "a"], ["b", "a"]), ("b", "a")),
        (pd.DataFrame({"y": ["b", "a", "a", "b"]}), ("a", "b")),
        (pl.Series(["a", "b", "b", "a"], dtype=pl.Enum(["b", "a"])), ("b", "a")),
    ],
)
def test_labels_come_back_as_they_were_given(y, classes):
    family, likelihood = read("binomial", y)
    assert family.classes == classes
    given = list(y["y"] if isinstance(y, pd.DataFrame) else y)
    assert family.classify(likelihood.y - 0.5).tolist() == given
    family, likelihood = read("multinomial", y)
    assert family.classify(np.eye(2)[likelihood.y]).tolist() == given


def test_a_label_without_weight_is_no_class():
    assert read("binomial", ["a", "b", "c", "b"], [1, 1, 0, 1])[0].classes == ("a", "b")


@pytest.mark.parametrize(
    "y",
    [
        np.column_stack([TIME, EVENT]),
        (TIME, EVENT),
        [TIME, EVENT],
        (list(TIME), list(EVENT)),
        (pd.Series(TIME), pd.Series(EVENT)),
        list(zip(TIME, EVENT, strict=True)),
        pd.DataFrame({"t": TIME, "e": EVENT}),
        pd.DataFrame({"status": EVENT * 1, "t": TIME}),
        pl.DataFrame({"t": TIME, "e": EVENT}),
        np.rec.fromarrays([EVENT, TIME], names="e,t"),
    ],
)
def test_survival_times_in_every_form(y):
    np.testing.assert_array_equal(read("cox", y)[1].y[:, 1:].T, [TIME, EVENT])


@pytest.mark.parametrize(
    ("family", "y", "options", "message"),
    [
        ("logistic", [0, 1, 0, 1], {}, "Use one of 'gaussian', 'binomial'"),
        (Cox, (TIME, EVENT), {}, r"Pass Cox\(\)"),
        ("binomial", [1, 1, 1, 1], {}, "only one class, 1"),
        ("multinomial", [1, 1, 1, 0], {"weights": [1, 1, 1, 0]}, "only one class"),
        ("binomial", ["a", "b", "B", "b"], {}, "third label, 'a', in row 0.*multinomial"),
        ("binomial", [0, 0.5, 1, 1], {}, "trials as weights="),
        ("binomial", [0, 0.5, 1.5, 1], {"weights": [2] * 4}, "third label"),
        ("binomial", np.ones((4, 2)), {}, "one column of labels"),
        ("binomial", ["a", None, "b", "a"], {}, "missing value.*row 1"),
        ("binomial", [0, 1, np.nan, 1], {}, "missing value.*row 2"),
        ("binomial", [0, 1, 1], {}, "y has 3 values, but X has 4"),
        ("binomial", [0, 1, 1], {"weights": [1] * 4}, "y has 3 values, but X has 4"),
        ("multinomial", [0.1, 0.7, 1.3, 2.2], {}, "a measurement"),
        ("multinomial", [0, 1, 2, 2], {"offset": [0] * 4}, "a column for each class"),
        ("poisson", [1, 2, -1, 0], {}, "negative value, -1.0, in row 2"),
        ("poisson", [0, 0, 0, 0], {}, "zero in every row"),
        ("poisson", [1, 2, 3, 4], {"offset": [1, 900, 1, 1]}, r"row 1.*np.log\(exposure\)"),
        ("poisson", [1, 2, 3, 4], {"strata": [0, 0, 1, 1]}, "strata= is for family='cox'"),
        ("gamma", [1, 0, 3, 4], {}, "row 1.*Tweedie"),
        ("cox", TIME, {}, r"columns \(time, event\)"),
        ("cox", (TIME, 0 * TIME), {}, "no events"),
        ("cox", (TIME, EVENT + 1), {}, "neither 0 nor 1, 2.0, in row 0"),
        ("cox", (np.full(4, 2), TIME, EVENT), {}, "not after its start, 1.0, in row 1"),
        ("cox", ([1, 2, np.nan, 3], EVENT), {}, "missing value.*row 2"),
        ("cox", (TIME, EVENT), {"strata": [0, 1]}, "strata has 2 values"),
    ],
)
def test_bad_responses_are_refused(family, y, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        read(family, y, **options)


def test_bad_parameters_are_refused():
    with pytest.raises(ValueError, match="from 1"):
        Tweedie(2.5)
    with pytest.raises(ValueError, match="'efron' or 'breslow'"):
        Cox("exact")


def test_the_callers_arrays_are_not_kept():
    y, weights, offset = TIME.copy(), np.ones(4), np.zeros(4)
    _, likelihood = read("poisson", y, weights, offset)
    before = likelihood.value(np.ones((1, 4)))
    y[:], weights[:], offset[:] = 7, 7, 7
    assert likelihood.value(np.ones((1, 4))) == before


def test_a_likelihood_passes_for_y():
    family, likelihood = read("binomial", ["a", "b", "b", "a"], offset=TIME)
    again, fold = read("gaussian", likelihood, [1, 0, 0, 1])
    assert again is family
    assert fold.is_degenerate
    np.testing.assert_array_equal(fold.offset, TIME)


def loss_of(value, gradient, hessian):
    methods = {"value": value, "gradient": gradient, "hessian": hessian}
    return type("Mine", (Loss,), {name: staticmethod(f) for name, f in methods.items()})()


def huber(y, eta):
    return np.where(np.abs(eta - y) < 1, 0.5 * (eta - y) ** 2, np.abs(eta - y) - 0.5)


def coupling(n):
    return sparse.diags_array([-1.0, 3.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))


def coupled(form=lambda matrix: matrix, slope=1.0):
    return loss_of(
        lambda y, eta: 0.5 * (eta - y) @ coupling(len(y)) @ (eta - y),
        lambda y, eta: slope * coupling(len(y)) @ (eta - y),
        lambda y, eta: form(coupling(len(y))),
    )


RIGHT = {
    "huber": loss_of(huber, lambda y, e: np.clip(e - y, -1, 1), lambda y, e: np.abs(e - y) < 1),
    "squares": loss_of(lambda y, e: (e - y) ** 2, lambda y, e: 2 * (e - y), lambda y, e: 2),
    "expanded": loss_of(lambda y, e: e * e / 2 - y * e, lambda y, e: e - y, lambda y, e: 1 + 0 * e),
    "quartic": loss_of(
        lambda y, e: (e - y) ** 4, lambda y, e: 4 * (e - y) ** 3, lambda y, e: 12 * (e - y) ** 2
    ),
    "squared_hinge": loss_of(
        lambda y, e: np.maximum(1 - np.sign(y) * e, 0) ** 2,
        lambda y, e: -2 * np.sign(y) * np.maximum(1 - np.sign(y) * e, 0),
        lambda y, e: 2.0 * (np.sign(y) * e < 1),
    ),
    "logistic": loss_of(
        lambda y, e: np.log(1 + np.exp(e)) - (y > 0) * e,
        lambda y, e: np.exp(e) / (1 + np.exp(e)) - (y > 0),
        lambda y, e: expit(e) * (1 - expit(e)),
    ),
    "poisson": loss_of(
        lambda y, e: np.exp(e) - abs(y) * e, lambda y, e: np.exp(e) - abs(y), lambda y, e: np.exp(e)
    ),
    "sparse": coupled(),
    "operator": coupled(aslinearoperator),
}


@pytest.mark.parametrize("name", RIGHT)
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1, 0), (1e6, 0), (1, 1e8)])
def test_right_losses_raise_no_false_alarm(name, scale, shift):
    y = shift + scale * np.random.default_rng(0).normal(size=20_000)
    _, likelihood = read(RIGHT[name], y, n_rows=len(y))
    assert np.isfinite(likelihood.value(np.full((1, len(y)), likelihood.start()))).all()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (loss_of(huber, lambda y, e: e - y, lambda y, e: 1), "gradient disagrees.*in row"),
        (loss_of(lambda y, e: (e - y) ** 2, lambda y, e: e - y, lambda y, e: 1), "gradient dis"),
        (
            loss_of(lambda y, e: (e - y) ** 2 / 2, lambda y, e: y - e, lambda y, e: 1),
            "gradient dis",
        ),
        (loss_of(huber, lambda y, e: np.clip(e - y, -1, 1), lambda y, e: 1), "hessian disagrees"),
        (
            loss_of(
                lambda y, e: np.log1p((e - y) ** 2),
                lambda y, e: 2 * (e - y) / (1 + (e - y) ** 2),
                lambda y, e: 2 * (1 - (e - y) ** 2) / (1 + (e - y) ** 2) ** 2,
            ),
            "not convex",
        ),
        (
            loss_of(huber, lambda y, e: (e - y)[:, None], lambda y, e: 1),
            r"returned shape \(50, 1\)",
        ),
        (loss_of(lambda y, e: None, lambda y, e: e, lambda y, e: 1), "value returned None"),
        (loss_of(lambda y, e: e * np.nan, lambda y, e: e, lambda y, e: 1), "not finite"),
        (coupled(slope=1.01), "gradient disagrees"),
        (coupled(lambda matrix: np.diag(matrix.diagonal())), "hessian disagrees"),
    ],
)
@pytest.mark.parametrize("scale", [2, 1000])
def test_wrong_losses_are_refused(loss, message, scale):
    with pytest.raises(ValueError, match=message):
        read(loss, scale * np.random.default_rng(0).normal(size=50), n_rows=50)


def test_a_users_loss_gets_its_deviance_and_start_for_nothing():
    y, weights, eta = [0, 2, 7, 1], [1, 2, 0.5, 1], np.array([[0.3, -1, 2, 0]])
    (_, mine), (_, built_in) = (
        read(loss, y, weights, TIME) for loss in (RIGHT["poisson"], "poisson")
    )
    np.testing.assert_allclose(mine.row_deviances(eta), built_in.row_deviances(eta))
    np.testing.assert_allclose(mine.start(), built_in.start())


@pytest.mark.parametrize("name", ["sparse", "operator"])
def test_a_coupled_loss_has_a_hessian_but_no_weights(name):
    curvature = read(RIGHT[name], TIME)[1].hessian(np.zeros(4))
    np.testing.assert_allclose(curvature.apply(np.eye(4)), coupling(4).toarray())
    assert (curvature.diagonal >= 3).all()
    with pytest.raises(ValueError, match="cannot be weighted"):
        read(RIGHT[name], TIME, [1, 2, 1, 1])


@pytest.mark.parametrize("number", [np.float32, Fraction])
def test_proportions_may_be_any_real_numbers(number):
    y = np.array([number(share) for share in (0.25, 0.5, 0.75, 1.0)], object)
    _, likelihood = read_family("binomial", y, np.full(4, 4.0), None, None, 4)
    assert likelihood.y.tolist() == [0.25, 0.5, 0.75, 1.0]
