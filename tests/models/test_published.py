"""The lasso against R's stored answers and against figures in the literature."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lars_path as lp

from checks.kkt import standardised

STORED = json.loads((Path(__file__).parents[1] / "reference/lars.json").read_text())


@pytest.mark.parametrize("case", STORED["cases"], ids=lambda c: f"{c['method']}-{c['shape']}")
def test_matches_r_lars(case):
    data, method = STORED["data"][case["shape"]], case["method"].removeprefix("forward.")
    options = {name: case[name] for name in ("intercept", "standardize")}
    path = lp.lars(data["X"], data["y"], method, **options)

    assert_allclose(path.lambdas, [*case["lambdas"], 0], rtol=1e-8)
    assert_allclose(path.coefs, case["coefs"], atol=1e-8)
    norms = abs(path.coefs) @ standardised(data["X"], data["y"], **options)[2]
    if (np.diff(norms) > 0).all():  # Otherwise R interpolates between knots that are not adjacent.
        assert_allclose(path.coef(case["fractions"]), case["at_fractions"], atol=1e-8)
    else:
        assert method != "lasso"
    assert_allclose(path.rss, case["rss"], rtol=1e-8, atol=1e-12)
    summary = path.summary()
    assert list(summary["Df"]) == case["df"]
    if case["shape"] == "tall":
        assert_allclose(summary["Cp"], case["cp"], rtol=1e-8)
    else:
        assert np.isnan(summary["Cp"]).all()
    for event, actions in zip(path.events, case["actions"], strict=True):
        assert set(event.entered) == {f"x{a - 1}" for a in actions if a > 0}
        assert set(event.left) == {f"x{-a - 1}" for a in actions if a < 0}


def test_diabetes_steps(diabetes):
    X, y = diabetes
    path = lp.lasso(X, y)
    entries = [f"+{X.columns[j - 1]}" for j in (3, 9, 4, 7, 2, 10, 5, 8, 6, 1)]
    assert [event.changes for event in path.events] == [*entries, "-s3", "+s3"]
    assert len(path.lambdas) == 13
    assert path.best("cp").df == 7


def test_prostate(prostate):
    path = lp.lasso(*prostate[:2])
    at_two = [0.4506712, 0.2910916, 0, 0, 0.3475427, 0, 0, 0]
    assert_allclose(path.coef(2, mode="lambda"), at_two, rtol=0, atol=5e-8)
    at_half = [0.4746756454, 0.4143707391, 0, 0, 0.4499667198, 0, 0, 0.0001502949]
    assert_allclose(path.coef(0.5), at_half, rtol=0, atol=5e-11)
    assert path.intercept(1) == pytest.approx(0.181560862, abs=5e-10)


def test_prostate_in_glmnet_units(prostate):
    X, y, train, _ = prostate
    path = lp.lasso(X[train], y[train], convention="glmnet")
    model = path.at(0.1367253, "lambda")
    assert path.lambdas[0] == pytest.approx(0.87888041, abs=5e-9)
    assert_allclose(model.coef, [0.4592, 0.4537, 0, 0.0485, 0.3485, 0, 0, 0.0015], atol=5e-5)
    assert np.mean((model.predict(X[~train]) - y[~train]) ** 2) == pytest.approx(0.454086, abs=1e-6)


# Longley (1967), with the certified least-squares values of NIST's Statistical Reference Datasets.
LONGLEY = np.array(
    [
        [60323, 83.0, 234289, 2356, 1590, 107608, 1947],
        [61122, 88.5, 259426, 2325, 1456, 108632, 1948],
        [60171, 88.2, 258054, 3682, 1616, 109773, 1949],
        [61187, 89.5, 284599, 3351, 1650, 110929, 1950],
        [63221, 96.2, 328975, 2099, 3099, 112075, 1951],
        [63639, 98.1, 346999, 1932, 3594, 113270, 1952],
        [64989, 99.0, 365385, 1870, 3547, 115094, 1953],
        [63761, 100.0, 363112, 3578, 3350, 116219, 1954],
        [66019, 101.2, 397469, 2904, 3048, 117388, 1955],
        [67857, 104.6, 419180, 2822, 2857, 118734, 1956],
        [68169, 108.4, 442769, 2936, 2798, 120445, 1957],
        [66513, 110.8, 444546, 4681, 2637, 121950, 1958],
        [68655, 112.6, 482704, 3813, 2552, 123366, 1959],
        [69564, 114.2, 502601, 3931, 2514, 125368, 1960],
        [69331, 115.7, 518173, 4806, 2572, 127852, 1961],
        [70551, 116.9, 554894, 4007, 2827, 130081, 1962],
    ]
)
LONGLEY_CERTIFIED = [
    -3482258.63459582,
    15.0618722713733,
    -0.358191792925910e-01,
    -2.02022980381683,
    -1.03322686717359,
    -0.511041056535807e-01,
    1829.15146461355,
]


@pytest.mark.parametrize("method", ["lasso", "lar", "stagewise", "stepwise"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_longley_has_ten_digits(method, order):
    model = lp.lars(np.array(LONGLEY[:, 1:], order=order), LONGLEY[:, 0], method).at(1)
    assert_allclose([model.intercept, *model.coef], LONGLEY_CERTIFIED, rtol=1e-10)
