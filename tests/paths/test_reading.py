"""Reading a result: summaries, residuals, intervals and survival curves, beside R's."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import metrics

import lars_path as lp

STORED = json.loads((Path(__file__).parents[1] / "reference" / "reading.json").read_text())
D, R = pd.DataFrame(STORED["data"]), STORED["answers"]
NEW = D.iloc[[0, 1, 35]].assign(a=lambda rows: rows["a"] + 20)
AB, ABG = D[["a", "b"]], D[["a", "b", "g"]].astype({"g": "category"})


@pytest.mark.parametrize("kind", ["prediction", "confidence"])
@pytest.mark.parametrize(
    ("case", "options"),
    [("plain", {}), ("weighted", {"weights": D["w"]}), ("origin", {"intercept": False})],
)
def test_intervals_for_new_rows_match_lm(case, options, kind):
    fit = lp.ols(ABG, D["y"], **options)
    weights = NEW["w"] if case == "weighted" else None
    ends = fit.predict_interval(NEW, 0.9, kind=kind, weights=weights)
    assert_allclose(np.ravel(ends), R[f"{case} {kind}"], rtol=1e-11)


def test_a_prediction_interval_needs_weights_if_they_were_precisions():
    with pytest.raises(ValueError, match="Pass weights="):
        lp.ols(AB, D["y"], weights=D["w"]).predict_interval(NEW)
    counts = 1 + D["count"]
    counted = lp.ols(AB, D["y"], weights=counts, frequency_weights=True)
    repeated = lp.ols(AB.loc[AB.index.repeat(counts)], D["y"].repeat(counts))
    assert_allclose(counted.predict_interval(NEW), repeated.predict_interval(NEW), rtol=1e-12)
    assert_allclose(counted.summary()["per_sd"], repeated.summary()["per_sd"], rtol=1e-12)


@pytest.mark.parametrize(
    ("family", "y", "ratio"),
    [
        ("poisson", D["count"], "rate_ratio"),
        ("binomial", D["yes"].map({0: "no", 1: "yes"}), "odds_ratio"),
    ],
)
def test_summaries_and_residuals_match_glm(family, y, ratio):
    model = lp.lasso(AB, y, family=family, offset=D["o"]).at(0, "lambda")
    table = model.summary().to_pandas().loc[["a", "b"]]
    assert_allclose(table[ratio], R[f"{family} ratios"], rtol=1e-8)
    assert_allclose(table["per_sd"], R[f"{family} per_sd"], rtol=1e-8)
    assert_allclose(model.score(AB, y, offset=D["o"]), R[f"{family} explained"], rtol=1e-9)
    for kind in ("response", "deviance"):
        residuals = model.residuals(AB, y, offset=D["o"], kind=kind)
        assert_allclose(residuals, R[f"{family} {kind}"], atol=1e-8)
        for row in (D["count"].argmin(), D["yes"].argmax()):  # One class, or no count, alone.
            alone = model.residuals(AB.loc[[row]], y[[row]], offset=D["o"][[row]], kind=kind)
            assert_allclose(alone, residuals[row])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_survival_curves_match_survfit(ties):
    y, rows = D[["start", "stop", "event"]], {"strata": D["s"], "offset": D["o"]}
    model = lp.lasso(AB, y, family=lp.Cox(ties), weights=D["w"], **rows).at(0, "lambda")
    curves = model.survival(NEW, [0.5, 1, 2.5, 6, 500], strata=NEW["s"], offset=NEW["o"])
    assert_allclose(curves.ravel(), R[f"{ties} survival"], atol=1e-8)
    assert model.survival(NEW, 6, strata="m", offset=NEW["o"])[2] == curves[2, 3]
    ratios = model.summary().to_pandas().loc[["a", "b"], "hazard_ratio"]
    assert_allclose(ratios, R[f"{ties} ratios"], rtol=1e-8)
    assert model.score(AB, y, weights=D["w"], **rows) == pytest.approx(model.deviance_explained)
    if ties == "breslow":
        for kind in ("response", "deviance"):
            assert_allclose(
                model.residuals(AB, y, kind=kind, **rows), R[f"breslow {kind}"], atol=1e-7
            )
    with pytest.raises(ValueError, match="Pass strata="):
        model.survival(NEW, 1, offset=NEW["o"])
    with pytest.raises(ValueError, match="stratum 'x' in row 0"):
        model.survival(NEW, 1, strata="x", offset=NEW["o"])


@pytest.mark.parametrize(
    "options", [{}, {"standardize": False}, {"intercept": False}, {"convention": "glmnet"}]
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, "moments"])
def test_effects_are_per_standard_deviation_whatever_the_scaling(options, form):
    X = D[["b", "a", "w"]].to_numpy()
    data = [lp.Moments(X, D["y"])] if form == "moments" else [form(X), D["y"]]
    model = lp.lasso(*data, **options).at(1.0)
    expected = pd.Series(model.coef * X.std(axis=0, ddof=1), model.names)
    expected = expected.sort_values(key=abs, ascending=False)
    table = model.summary().to_pandas().drop(index="(intercept)", errors="ignore")
    assert list(table.index) == list(expected.index)
    assert_allclose(table["per_sd"], expected, rtol=1e-12)


def test_scores_of_new_rows_match_scikit_learn():
    model = lp.lasso(ABG[:24], D["y"][:24]).at(0.7)
    X, y, w = ABG[24:], D["y"][24:], D["w"][24:]
    assert_array_equal(model.residuals(X, y), y - model.predict(X))
    expected = metrics.r2_score(y, model.predict(X), sample_weight=w)
    assert model.score(X, y, weights=w) == pytest.approx(expected, rel=1e-12)
    with pytest.raises(ValueError, match="different pandas indexes"):
        model.residuals(X, y[::-1])

    model = lp.ridge(AB, D["g"], family="multinomial").at(0.1, "lambda")
    X, y, chances = AB[24:], D["g"][24:], model.predict(AB[24:])
    assert model.score(X, y) == pytest.approx(metrics.d2_log_loss_score(y, chances), rel=1e-9)
    assert_allclose(model.residuals(X, y), pd.get_dummies(y) - chances)
    assert_allclose(
        np.mean(model.residuals(X, y, kind="deviance") ** 2), 2 * metrics.log_loss(y, chances)
    )
    with pytest.raises(ValueError, match="class 'z' in row 0"):
        model.residuals(X[:1], ["z"])


def test_the_chart_shows_the_summary():
    model = lp.ridge(ABG.rename(columns={"a": "$a_{$"}), D["y"]).at(0.1, "lambda")
    ax, table = model.plot(max_features=3), model.summary()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_yticklabels()] == table["variable"][1:4]
    assert [bar.get_width() for bar in ax.patches] == list(table["per_sd"][1:4])
    assert "largest 3 of 5" in ax.get_title()
    assert not lp.lasso(ABG, D["y"]).at(0.0).plot().patches


def test_the_inputs_of_a_model_are_all_that_it_needs():
    model = lp.lasso(ABG, D["y"], penalty_factor={"b": np.inf}).at(0.9)
    assert model.inputs == ["a", "g"]
    assert_array_equal(model.predict(ABG[model.inputs]), model.predict(ABG))


def test_a_path_as_a_frame():
    path = lp.lasso(ABG, D["y"])
    frame = path.to_pandas()
    assert_array_equal(frame.index, path.lambdas)
    assert_allclose(frame.iloc[2], path.at(2, "step").to_pandas())
    assert lp.best_subset(AB, D["y"]).to_pandas().index.name == "step"
    path = lp.ridge(AB, D["g"], family="multinomial")
    assert_allclose(path.to_pandas()["q"].iloc[50], path.at(50, "step").to_pandas()["q"])


def test_names_stay_text_in_a_notebook():
    X, y = AB.rename(columns={"a": "<b>&"}), D["yes"].map({0: "<i>", 1: "<u>"})
    shown = [lp.lasso(X, D["y"]), lp.stepwise(X, D["y"]), lp.ols(X, D["y"]), lp.vif_table(X)]
    shown.append(lp.lasso(X, y, family="binomial").best().summary())
    for html in [result._repr_html_() for result in shown]:
        assert "&lt;b&gt;&amp;" in html
        assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))


def test_vif_by_name():
    table = lp.vif_table(ABG).to_pandas()["vif"]
    expected = pd.Series(lp.vif(ABG), lp.ols(ABG, D["y"]).names).dropna()
    assert table.to_dict() == expected.to_dict()
    assert table.is_monotonic_decreasing


def test_an_odds_ratio_compares_levels_when_all_of_them_are_in_the_model():
    model = lp.ridge(ABG, D["yes"], family="binomial").at(0.1, "lambda")
    chances = model.predict({"a": [50, 50], "b": [0, 0], "g": ["p", "q"]})
    odds, ratios = chances / (1 - chances), model.summary().to_pandas()["odds_ratio"]
    assert_allclose(ratios[["g[p]", "g[q]"]], odds / odds[0])
