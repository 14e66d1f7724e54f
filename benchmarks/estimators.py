"""Time each lars_path.sklearn class beside scikit-learn's, and print a Markdown table of ratios.

    python benchmarks/estimators.py                  every class
    python benchmarks/estimators.py Lasso RidgeCV    these classes
    python benchmarks/estimators.py --data sparse    the data whose names start so

Both sides get the same arguments. scikit-learn keeps its default tolerance and grid, so its
answers are approximate. A cell has our time, and theirs over ours. Where that is below 1, the
ratio in brackets is to scikit-learn in float64 at a tolerance of 1e-12, which is nearer to ours.
"""

import argparse
import time
import warnings
from collections import defaultdict

import numpy as np
from scipy import sparse
from sklearn import linear_model

from lars_path import sklearn as ours

import datasets

COUNTERPARTS = {"LassoIC": "LassoLarsIC"}


def single(data):
    return data | {"X": data["X"].astype(np.float32)}


def unscaled(data):
    """Columns in units that span four orders of magnitude."""
    return data | {
        "X": data["X"] * 10 ** np.random.default_rng(0).uniform(-2, 2, data["X"].shape[1])
    }


DATA = {
    "small": lambda: datasets.autoregressive(442, 10),
    "tall": lambda: datasets.autoregressive(5000, 300),
    "large": lambda: datasets.autoregressive(2000, 1000),
    "wide": lambda: datasets.autoregressive(200, 5000),
    "unscaled": lambda: unscaled(datasets.autoregressive(3000, 300)),
    "float32": lambda: single(datasets.autoregressive(3000, 400)),
    "sparse tall": lambda: datasets.scattered(20_000, 1000, 0.01),
    "sparse wide": lambda: datasets.scattered(1000, 10_000, 0.01),
    "sparse text": lambda: datasets.documents(2000, 20_000, 100),
    "sparse one-hot": lambda: datasets.categories(20_000, 20, 50),
}


def settings(name, X, y):
    """The arguments of each race. Lasso and ElasticNet run at two shares of the largest alpha."""
    if name in ("Lasso", "ElasticNet"):
        largest = np.abs((y - y.mean()) @ X).max() / len(y) / (1 if name == "Lasso" else 0.5)
        return {f"at {share:g}": {"alpha": share * largest} for share in (0.1, 0.01)}
    if name == "LassoIC" and sparse.issparse(X):
        return {}  # scikit-learn refuses.
    if name == "RidgeCV":
        # By default scikit-learn tries these three, where we search all values.
        grids = {"3 alphas": [0.1, 1, 10], "100 alphas": np.geomspace(1e-2, 1e4, 100)}
        return {"": {}} | {label: {"alphas": grid} for label, grid in grids.items()}
    if name == "LassoIC" and len(y) <= X.shape[1]:
        return {"": {"noise_variance": y.var() / 4}}
    return {"": {}}


def median_time(estimator, X, y, clock):
    """Time warm fits for about half a second, and at least one."""
    estimator.fit(X, y)
    times = []
    while sum(times) < 0.5:
        start = clock()
        estimator.fit(X, y)
        times.append(clock() - start)
    return np.median(times)


def race(name, options, X, y, clock):
    """One cell of the table."""
    peer = getattr(linear_model, COUNTERPARTS.get(name, name))
    mine, theirs = (
        median_time(made(**options), X, y, clock) for made in (getattr(ours, name), peer)
    )
    cell = f"{float(f'{1000 * mine:.3g}'):g} ms<br>{theirs / mine:.2f}x"
    if theirs < mine and "tol" in peer().get_params():
        tight = median_time(peer(**options, tol=1e-12), X.astype(float), y, clock)
        cell += f" ({tight / mine:.2f}x)"
    return f"**{cell}**" if theirs < mine else cell


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=ours.__all__, help="classes to time")
    parser.add_argument("--data", nargs="*", default=[""], help="starts of the data's names")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    warnings.simplefilter("ignore")
    data = {kind: make() for kind, make in DATA.items() if kind.startswith(tuple(arguments.data))}
    heads = ["{}<br>{} x {}".format(kind, *problem["X"].shape) for kind, problem in data.items()]
    print("| Class |", " | ".join(heads), "|\n" + "|---" * (1 + len(data)) + "|")
    for name in arguments.names:
        rows = defaultdict(dict)
        for kind, problem in data.items():
            for label, options in settings(name, **problem).items():
                rows[label][kind] = race(name, options, **problem, clock=clock)
        for label, cells in rows.items():
            line = " | ".join(cells.get(kind, "") for kind in data)
            print(f"| {name} {label}".rstrip(), "|", line, "|", flush=True)


if __name__ == "__main__":
    main()
