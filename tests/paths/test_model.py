"""What a model keeps, and how it predicts."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lars_path as lp

RNG = np.random.default_rng(2)
X = pd.DataFrame({"x": RNG.normal(5, 1, 40), "c": pd.Categorical(list("abcd") * 10)})
Y = 7 + X["x"] + np.tile([0, 2, -3, 4], 10) + RNG.normal(size=40)


@pytest.mark.parametrize("fit", [lp.lasso, lp.ridge, lp.best_subset, lp.group_lasso])
def test_what_the_manual_says_to_keep_predicts(fit):
    path, coded = fit(X, Y), pd.get_dummies(X).to_numpy(float)
    kept = path.at(2, "step").to_pandas()
    assert list(kept.index) == ["(intercept)", *path.names]
    assert_allclose(kept.iloc[0] + coded @ kept.iloc[1:], path.predict(X, 2, "step"))
    assert_allclose(path.intercepts[2] + coded @ path.coefs[2], path.predict(X, 2, "step"))


def test_a_model_is_rebuilt_from_its_record():
    for model in [lp.ols(X, Y), lp.lasso(X, Y).best(), lp.fused_lasso(Y).at(3, "df")]:
        assert repr(type(model)(model.record)) == repr(model)


def test_an_unknown_level_can_be_ignored():
    path, new = lp.lasso(X, Y), pd.DataFrame({"x": [1.0], "c": ["z"]})
    model = path.at(0.9)
    with pytest.raises(ValueError, match="'z'"):
        model.predict(new)
    assert_allclose(model.predict(new, unknown="ignore"), model.intercept + model.coef[0])
    assert_allclose(path.predict(new, 0.9, unknown="ignore"), model.intercept + model.coef[0])
