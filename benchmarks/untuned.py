"""Time the lasso on designs that it was not tuned for, and then each way of calling it.

python benchmarks/untuned.py [--quick] [designs | interfaces]
"""

import io
import pickle
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
from sklearn.linear_model import LassoLars
from threadpoolctl import ThreadpoolController

import lars_path as lp

import datasets
from rows import regression, row
from run import QUICK, THOROUGH, Runner
from timing import median_time

# Each has its data, the share of the largest lambda at which it stops, and a limit on its steps.
DESIGNS = {
    "equicorrelated 2000 x 500": (partial(datasets.factor_model, 2000, 500, 1, 0.9), 0, None),
    "equicorrelated 200 x 5000": (partial(datasets.factor_model, 200, 5000, 1, 0.9), 0.001, None),
    "ten factors 2000 x 500": (partial(datasets.factor_model, 2000, 500, 10, 0.8), 0, None),
    "ten factors 200 x 5000": (partial(datasets.factor_model, 200, 5000, 10, 0.8), 0.001, None),
    "pure noise 2000 x 500": (partial(datasets.pure_noise, 2000, 500), 0, None),
    "pure noise 200 x 5000": (partial(datasets.pure_noise, 200, 5000), 0.01, None),
    "50 x 5000": (regression(50, 5000), 0, None),
    "3000 x 3000": (regression(3000, 3000), 0.01, None),
    "20000 x 50": (regression(20_000, 50), 0, None),
    "200000 x 50": (regression(200_000, 50), 0, None),
    "20 steps on 5000 x 5000": (regression(5000, 5000), 0, 20),
    "NCI60 64 x 6829": (datasets.nci60, 0, None),
    "Hitters 263 x 19": (datasets.hitters, 0, None),
}
SHAPES = [(442, 64), (10_000, 500), (200, 20_000)]


def time_designs(effort):
    rows = [
        row(name, data, "lasso", ["sklearn_lasso"], 1, ratio=ratio, steps=steps)
        for name, (data, ratio, steps) in DESIGNS.items()
    ]
    Runner(effort).print_tables(rows)


def calls_on(X, y):
    n, p = X.shape
    fit, rng = partial(lp.lasso, stop_ratio=0.01 if p > n else None), np.random.default_rng(0)
    path, rival = fit(X, y), LassoLars(alpha=0.1 * np.abs(y @ X).max() / n).fit(X, y)
    lam, pools = path.lambdas[0] / 10, ThreadpoolController()

    def on_one_thread():
        with pools.limit(limits=1):
            fit(X, y)

    def draw():
        path.plot().figure.savefig(io.BytesIO(), format="png")
        plt.close("all")

    return {
        "C order": partial(fit, X, y),
        "one BLAS thread": on_one_thread,
        "Fortran order": partial(fit, np.asfortranarray(X), y),
        "float32": partial(fit, X.astype(np.float32), y),
        "pandas": partial(fit, pd.DataFrame(X), y),
        "polars": partial(fit, pl.DataFrame(X, orient="row"), y),
        "weights": partial(fit, X, y, weights=rng.uniform(0.5, 2, n)),
        "penalty_factor": partial(fit, X, y, penalty_factor=np.r_[0, rng.uniform(1, 3, p - 1)]),
        "positive": partial(fit, X, y, positive=True),
        "intercept=False": partial(fit, X, y, intercept=False),
        "standardize=False": partial(fit, X, y, standardize=False),
        **{
            method: partial(lp.lars, X, y, method, **fit.keywords)
            for method in ("lar", "stagewise", "stepwise")
        },
        "relaxed().coefs": lambda: path.relaxed().coefs,
        "predict": partial(path.predict, X, lam, "lambda"),
        "scikit-learn's predict": partial(rival.predict, X),
        "summary": lambda: repr(path.summary()),
        "check": partial(path.check, X, y),
        "plot, saved as PNG": draw,
        "pickle and unpickle": lambda: pickle.loads(pickle.dumps(path)),
    }


def time_interfaces(effort):
    columns = [calls_on(**datasets.autoregressive(*shape)) for shape in SHAPES]
    print("| Call, in ms |", " | ".join(f"{n} x {p}" for n, p in SHAPES), "|")
    print("|---" * (len(SHAPES) + 1) + "|")
    for name in columns[0]:
        times = [1000 * median_time(calls[name], effort.budget / 5)[0] for calls in columns]
        print(
            f"| {name} |",
            " | ".join(f"{t:,.{max(0, 2 - int(np.log10(t)))}f}" for t in times),
            "|",
            flush=True,
        )


if __name__ == "__main__":
    effort = QUICK if "--quick" in sys.argv else THOROUGH
    parts = {"designs": time_designs, "interfaces": time_interfaces}
    for part in [word for word in sys.argv[1:] if word != "--quick"] or parts:
        parts[part](effort)
        print()
