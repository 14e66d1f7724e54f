"""One small result of every kind, on simulated data, and what each predicts."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

import lars_path as lp

N = 40
_rng = np.random.default_rng(16)
FRAME = pd.DataFrame(
    {
        "age": _rng.normal(50, 10, N).round(1),
        "größe $": _rng.normal(size=N).round(2),
        "colour": pd.Categorical(
            _rng.choice(["red", "blue", "green"], N), ["red", "green", "blue", "pink"]
        ),
        "noise": _rng.normal(size=N).round(2),
    }
)
_ETA = ((FRAME["age"] - 50) / 12 + (FRAME["colour"] == "red") - FRAME["größe $"] / 2).to_numpy()
Y = _ETA + _rng.normal(size=N)
YES_NO = np.where(_ETA + _rng.logistic(size=N) > 0.3, "yes", "no")
THREE = np.array(["low", "mid", "top"])[np.digitize(_ETA + _rng.logistic(size=N), [-0.5, 1])]
COUNTS = _rng.poisson(np.exp(_ETA / 2))
AMOUNTS = _rng.gamma(2, np.exp(_ETA / 2))
SURVIVAL = (np.ceil(_rng.exponential(10 * np.exp(-_ETA))), _rng.random(N) < 0.8)
WEIGHTS, OFFSET = _rng.uniform(0.5, 2, N), _rng.normal(0, 0.2, N)
STRATA = np.array(["a", "b"] * (N // 2))
WIDE = _rng.normal(size=(10, 24))
WIDE_Y = WIDE[:, 0] - WIDE[:, 1] + _rng.normal(size=10)
STEPS = np.repeat([0.0, 2.0, 1.0], 6) + _rng.normal(0, 0.3, 18)
DAYS = pd.DatetimeIndex(
    pd.to_datetime("2024-03-20") + pd.to_timedelta(_rng.integers(0, 25, 18), "D"), tz="Europe/Paris"
)
DAILY = pd.Series(_rng.poisson(np.exp(STEPS)), pd.date_range("2024-01-01", periods=18, name="day"))
CONTRASTS = _rng.normal(size=(5, 18)).round(1)
NUMBERS = FRAME.drop(columns="colour")


class LogCosh(lp.Loss):
    def value(self, y, eta):
        return np.logaddexp(eta - y, y - eta)

    def gradient(self, y, eta):
        return np.tanh(eta - y)

    def hessian(self, y, eta):
        return 1 - np.tanh(eta - y) ** 2


PATHS = {
    "lasso": lambda: lp.lasso(FRAME, Y),
    "lasso_weighted": lambda: lp.lasso(
        FRAME,
        Y,
        weights=WEIGHTS,
        offset=OFFSET,
        convention="glmnet",
        penalty_factor={"noise": np.inf},
    ),
    "lasso_wide": lambda: lp.lasso(WIDE, WIDE_Y),
    "lasso_stopped": lambda: lp.lasso(FRAME, Y, max_features=2, intercept=False),
    "stagewise": lambda: lp.lars(FRAME, Y, method="stagewise"),
    "relaxed": lambda: lp.lasso(FRAME, Y).relaxed(),
    "relaxed_wide": lambda: lp.lasso(WIDE, WIDE_Y).relaxed(),
    "net_straight": lambda: lp.elastic_net(FRAME, Y, l2=0.5),
    "net_curved": lambda: lp.elastic_net(FRAME, Y, l1_ratio=0.5),
    "groups": lambda: lp.group_lasso(FRAME, Y),
    "ridge": lambda: lp.ridge(FRAME, Y, penalty_factor={"age": 0}),
    "ridge_wide": lambda: lp.ridge(WIDE, WIDE_Y),
    "ridge_sparse_wide": lambda: lp.ridge(sparse.csr_array(WIDE * (WIDE > 0.5)), WIDE_Y),
    "subsets": lambda: lp.best_subset(FRAME, Y),
    "stepwise": lambda: lp.stepwise(FRAME, Y),
    "components": lambda: lp.pcr(FRAME, Y),
    "binomial": lambda: lp.lasso(FRAME, YES_NO, family="binomial"),
    "binomial_relaxed": lambda: lp.lasso(FRAME, YES_NO, family="binomial").relaxed(),
    "multinomial": lambda: lp.group_lasso(FRAME, THREE, family="multinomial"),
    "poisson": lambda: lp.lasso(FRAME, COUNTS, family="poisson", offset=OFFSET),
    "gamma": lambda: lp.ridge(FRAME, AMOUNTS, family="gamma"),
    "tweedie": lambda: lp.lasso(FRAME, AMOUNTS * (COUNTS > 0), family=lp.Tweedie(1.3)),
    "cox": lambda: lp.lasso(FRAME, SURVIVAL, family=lp.Cox("breslow"), strata=STRATA),
    "custom": lambda: lp.lasso(FRAME, Y, family=LogCosh()),
    "fused_regression": lambda: lp.fused_lasso(Y, X=FRAME, l2=0.1, intercept=True, sparsity=0.5),
    "fused_binomial": lambda: lp.fused_lasso(YES_NO, X=NUMBERS, family="binomial", intercept=True),
    "fused_cox": lambda: lp.fused_lasso(SURVIVAL, X=NUMBERS, family="cox", strata=STRATA),
    "signal_chain": lambda: lp.fused_lasso(pd.Series(STEPS, range(1871, 1889))),
    "signal_trend": lambda: lp.trend_filter(STEPS, 2, x=DAYS, weights=WEIGHTS[:18]),
    "signal_image": lambda: lp.fused_lasso(STEPS.reshape(3, 6), max_steps=9),
    "signal_any_penalty": lambda: lp.generalized_lasso(None, STEPS, CONTRASTS),
    "signal_counts": lambda: lp.trend_filter(DAILY, 1, family="poisson"),
}

# The sample files' answers are for these rows, so they must never change.
NEW_ROWS = pd.DataFrame(
    {
        "colour": ["blue", "red", "green"],
        "age": [31.5, 50, 74],
        "größe $": [1.2, -0.4, 0],
        "noise": [0.3, -1.1, 2],
    }
)
NEW_WIDE_ROWS = np.arange(72).reshape(3, 24) % 7 / 4 - 1
NEW_POSITIONS = {
    "signal_chain": [1800, 1877.5, 1888],
    "signal_trend": pd.date_range("2024-03-25 07:00", periods=3, freq="5D", tz="Europe/Paris"),
    "signal_counts": ["2024-01-05", "2024-02-01"],
}
MODELS = {
    "ols": lambda: lp.ols(FRAME.assign(twice=2 * FRAME["age"]), Y),
    "ols_empty": lambda: lp.ols(FRAME[["age"]] * 0, Y),
    "ridge_null": lambda: path("ridge").at(np.inf, "lambda"),
    **{name: lambda name=name: path(name).at(steps(path(name))[1], "step") for name in PATHS},
}


@cache
def path(name):
    return PATHS[name]()


@cache
def model(name):
    return MODELS[name]()


def steps(path):
    return [0, len(path.lambdas) // 2, len(path.lambdas) - 1]


def load(file):
    return lp.load(file, family=LogCosh() if "custom" in file.name else None)


def answers(result, name):
    """What a model or a path says of a few rows, as plain lists."""
    X, options = NEW_WIDE_ROWS if "wide" in name else NEW_ROWS, {}
    if name.startswith("signal"):
        X = NEW_POSITIONS.get(name)
    if name in ("lasso_weighted", "poisson"):
        options["offset"] = [0.1, 0.0, -0.5]
    where = (steps(result), "step") if isinstance(result, lp.Path) else ()
    found = {"response": result.predict(X, *where, **options)}
    if result.classes:
        found["class"] = result.predict(X, *where, kind="class")
    if result.family == "cox":
        one = result.at(where[0][1], "step") if where else result
        found["survival"] = one.survival(X, [0.5, 3, 1000], strata=["a", "b", "a"])
    if name.startswith("ols"):
        found["interval"] = result.predict_interval(X)
    return {key: np.asarray(values).tolist() for key, values in found.items()}
