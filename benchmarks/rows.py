"""What is raced against what, on which data, and with what target."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import datasets

EXACT = "The lasso path, beside exact solvers"
GRID = "The lasso path, beside grid solvers"
OTHER = "Everything else"
LOSSES = "Other losses"
INFERENCE = "Events and inference"

# How the tables name each peer: by the first of these that its name starts with.
LABELS = {
    "sklearn_ridge": "RidgeCV",
    "sklearn_lars_cv": "LassoLarsCV",
    "sklearn_grid_cv": "LassoCV",
    "sklearn_net_cv": "ElasticNetCV",
    "sklearn": "scikit-learn",
    "spams_loo": "442 SPAMS paths",
    "spams": "SPAMS",
    "adelie": "adelie",
    "skglm": "skglm",
    "hidimstat": "hidimstat",
    "ours_points": "our own grid",
    "r_glmnet_tight": "glmnet at 1e-14",
    "r_glmnet": "glmnet",
    "r_cv_glmnet": "cv.glmnet",
    "r_lars": "R lars",
    "r_elasticnet": "R elasticnet",
    "r_leaps": "R leaps",
    "r_gglasso": "gglasso",
    "r_tight_gglasso": "gglasso",
    "r_queries": "R's coef",
}


class Race(NamedTuple):
    """Peers of which the fastest is to be beaten `target` times.

    With no target, the row need only hold its time beside another checkout's.
    """

    table: str
    peers: list | dict  # Their names, or stated times in seconds by label.
    target: float | None = None
    slow: tuple = ()  # More peers, which took over twice as long as the fastest when last run.


class Row(NamedTuple):
    name: str
    data: Callable
    ours: str
    settings: dict
    races: list


def regression(n, p):
    return partial(datasets.autoregressive, n, p)


def row(name, data, ours, peers, target=None, table=OTHER, slow=(), **settings):
    return Row(name, data, f"ours_{ours}", settings, [Race(table, peers, target, slow)])


def lasso(n, p, ratio, fast, target=None, factors=0):
    slow = tuple(peer for peer in [SKLEARN, SPAMS, "r_lars"] if peer not in fast)
    races = [Race(EXACT, fast, target, slow), Race(GRID, ["r_glmnet", "adelie_lasso"])]
    name, data = f"lasso {n} x {p}", regression(n, p)
    if factors:
        name, data = f"{name}, five factors", partial(datasets.factor_model, n, p, factors, 0.5)
    return Row(name, data, "ours_lasso", {"ratio": ratio}, races)


def net(n, p):
    name = f"net at fixed l2 {n} x {p}"
    return row(name, regression(n, p), "net", ["r_elasticnet"], l2=0.1, steps=500)


def mixed_net(n, p, ratio):
    name, peers = f"net at fixed l1_ratio {n} x {p}", ["r_glmnet", "adelie_mixed_net"]
    return row(name, regression(n, p), "grid", peers, ratio=ratio, mix=0.5)


def ridge(n, p):
    return row(f"ridge with leave-one-out {n} x {p}", regression(n, p), "ridge", ["sklearn_ridge"])


def drawn(family, n, p):
    return partial(datasets.of_family, family, datasets.autoregressive, n, p)


def loss(
    family, n, p, target, note="", data=None, peers=("r_glmnet_family", "adelie_family"), **more
):
    name, data = f"{family} {n} x {p}{note}", data or drawn(family, n, p)
    settings = {"family": family, "ratio": 0.001 if n > 2 * p else 0.01} | more
    slow = ("r_glmnet_tight",) if "r_glmnet_family" in peers else ()
    return row(name, data, "family", list(peers), target, LOSSES, slow, **settings)


def events(name, data, **settings):
    return row(f"events, {name}", data, "events", ["ours_points"], 0.1, INFERENCE, **settings)


def selective(condition, stated, target):
    name, data = f"selective intervals on the {condition}, 100 x 50", regression(100, 50)
    return row(name, data, "selective", stated, target, INFERENCE, condition=condition)


SKLEARN, SPAMS = "sklearn_lasso", "spams_lasso"
TALL, GROUPED = regression(5000, 300), regression(500, 5000)
TEXT = partial(datasets.of_family, "binomial", datasets.documents, 5000, 20_000, 100)
GROUP_RACES = [
    Race(OTHER, ["adelie_tight_groups"], slow=("skglm_groups", "r_tight_gglasso")),
    # At their default tolerances, which the gap shows to be far from ours.
    Race(OTHER, ["adelie_groups"], slow=("r_gglasso",)),
]
# R's genlasso and selectiveInference are not on conda-forge. Their times are from a machine of the
# same kind, and that for the chain is for 4,000 points.
GENLASSO, FIXED_LASSO_INF = "genlasso (stated)", "fixedLassoInf (stated)"

ROWS = [
    lasso(442, 10, 0, [SPAMS]),
    lasso(442, 64, 0, [SPAMS]),
    lasso(10000, 500, 0, [SKLEARN]),
    lasso(5000, 2000, 0, [SKLEARN, SPAMS]),
    lasso(1000, 1000, 0.001, [SPAMS]),
    lasso(200, 20000, 0.01, [SKLEARN, SPAMS], 8),
    lasso(250, 15000, 0.01, [SKLEARN, SPAMS], 8, factors=5),
    lasso(1000, 20000, 0.01, [SKLEARN, SPAMS]),
    ridge(5000, 300),
    ridge(300, 20000),
    net(1000, 500),
    net(200, 5000),
    mixed_net(1000, 500, 1e-4),
    mixed_net(200, 5000, 0.01),
    row("cv of the lasso, 10 folds, 5000 x 300", TALL, "cv", ["sklearn_lars_cv", "sklearn_grid_cv"],
        slow=("r_cv_glmnet",)),
    row("cv of the net, 4 ratios, 5000 x 300", TALL, "net_cv", ["sklearn_net_cv"]),
    row("cv leaving one out, 442 x 64", regression(442, 64), "loo", ["spams_loo"]),
    row("subsets 500 x 40", regression(500, 40), "subsets", ["r_leaps"]),
    row("coding 20000 signals, 64 x 256", partial(datasets.signals, 64, 256, 20_000), "coding",
        ["spams_coding"], penalty=0.15),
    Row("groups 500 x 5000", GROUPED, "ours_groups", {"ratio": 0.05}, GROUP_RACES),
    row("fused chain of 1000000", partial(datasets.steps, 10**6), "fused", {GENLASSO: 12.8}),
    row("trend of 1000 points, 2000 steps", partial(datasets.trend, 1000), "trend", {GENLASSO: 3.6},
        steps=2000),
    row("fused image 30 x 30", partial(datasets.image, 30), "fused", {GENLASSO: 42.0}),
    row("queries, 10000 on 442 x 64", regression(442, 64), "queries", ["r_queries"]),
    loss("binomial", 462, 9, 1),
    loss("binomial", 4601, 57, 2, ", spam", datasets.spam),
    loss("binomial", 5000, 300, 2),
    loss("binomial", 50000, 100, 2),
    loss("binomial", 1000, 1000, 1),
    loss("binomial", 200, 20000, 2),
    loss("binomial", 5000, 20000, 1, ", sparse text", TEXT),
    loss("poisson", 5000, 300, 2),
    loss("cox", 2000, 200, 2),
    # adelie's multinomial penalty is the grouped one.
    loss("multinomial", 2000, 200, 1, ", 4 classes", peers=["r_glmnet_family"]),
    row("binomial 5000 x 300, 10 folds", drawn("binomial", 5000, 300), "family_cv",
        ["r_cv_glmnet_family"], 2, LOSSES, family="binomial", ratio=0.001),
    loss("binomial", 500, 5000, 1, ", groups of five", peers=["adelie_family"], group=5),
    events("net 1000 x 500", regression(1000, 500), ratio=0.001, mix=0.5),
    events("net 200 x 5000", regression(200, 5000), ratio=0.01, mix=0.5),
    events("groups 500 x 5000", GROUPED, ratio=0.05, group=5),
    events("binomial, spam", datasets.spam, ratio=0.001, family="binomial"),
    selective("signs", {FIXED_LASSO_INF: 0.005}, 2),
    selective("model", {"the limit": 0.05}, 1),
    row("debiased lasso 200 x 1000", regression(200, 1000), "debiased", ["hidimstat_debiased"], 20,
        INFERENCE),
    row("stability selection, 100 fits on 200 x 5000", regression(200, 5000), "stability",
        ["sklearn_stability"], 2, INFERENCE, size=30),
]  # fmt: skip

# Programs that are timed whole, from the start of Python.
SMALL_PROBLEM = "import numpy as np; X = np.random.default_rng(0).normal(size=(50, 11)); \
y = X[:, 0] + X[:, -1]; X = X[:, :-1].copy()"
PEERS_FIRST_CALLS = {
    "scikit-learn": "from sklearn.linear_model import lars_path; lars_path(X, y, method='lasso')",
    "skglm": "from skglm import Lasso; Lasso(0.1).fit(X, y)",
}
FIRST_CALLS = {
    "lasso": "lp.lasso(X, y).coef(0.5)",
    "net": "lp.elastic_net(X, y, l1_ratio=0.5).coefs",
    "groups": "lp.group_lasso(X, y, np.arange(10) // 2).coefs",
    "binomial": "lp.lasso(X, y > 0, family='binomial').coefs",
    "cox": "lp.lasso(X, np.c_[np.exp(y), X[:, 1] < 1], family='cox').coefs",
    "subsets": "lp.best_subset(X, y)",
    "trend": "lp.trend_filter(y)",
    "image": "lp.fused_lasso(X)",
}
MOST_COMPILING = 6  # Seconds.
