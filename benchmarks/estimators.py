"""Time each lars_path.sklearn class beside scikit-learn's, and print a Markdown table of ratios.

    python benchmarks/estimators.py                  every class
    python benchmarks/estimators.py Lasso RidgeCV    these classes
    python benchmarks/estimators.py --data sparse    the data whose names start so

Both sides get the same arguments. scikit-learn keeps its default tolerance and grid, so its
answers are approximate, except that RidgeCV gets 100 values on both sides in place of its three.
A ratio above 1 means that lars_path is faster. Where it is below, scikit-learn is timed again with
a tolerance of 1e-12, which is nearer to the accuracy of ours.
"""

import argparse
import time
import warnings

import numpy as np
from scipy import sparse
from sklearn import linear_model

from lars_path import sklearn as ours

import datasets

COUNTERPARTS = {"LassoIC": "LassoLarsIC"}


def single(data):
    return data | {"X": data["X"].astype(np.float32)}


DATA = {
    "small": lambda: datasets.autoregressive(442, 10),
    "tall": lambda: datasets.autoregressive(5000, 300),
    "large": lambda: datasets.autoregressive(2000, 1000),
    "wide": lambda: datasets.autoregressive(200, 5000),
    "sparse tall": lambda: datasets.scattered(20_000, 1000, 0.01),
    "sparse wide": lambda: datasets.scattered(1000, 10_000, 0.01),
    "sparse text": lambda: datasets.documents(2000, 20_000, 100),
    "sparse one-hot": lambda: datasets.categories(20_000, 20, 50),
    "float32": lambda: single(datasets.autoregressive(3000, 400)),
}


def settings(name, X, y):
    """The arguments of each race. Lasso and ElasticNet run at two shares of the largest alpha."""
    if name in ("Lasso", "ElasticNet"):
        largest = np.abs((y - y.mean()) @ X).max() / len(y) / (1 if name == "Lasso" else 0.5)
        return {f"alpha at {share:g}": {"alpha": share * largest} for share in (0.1, 0.01)}
    if name == "LassoIC" and sparse.issparse(X):
        return {}  # scikit-learn refuses.
    if name == "RidgeCV":
        return {"100 alphas": {"alphas": np.geomspace(1e-2, 1e4, 100)}}
    if name == "LassoIC" and len(y) <= X.shape[1]:
        return {"noise given": {"noise_variance": y.var() / 4}}
    return {"defaults": {}}


def median_time(estimator, X, y, clock):
    """Time warm fits for about half a second, and at least one."""
    estimator.fit(X, y)
    times = []
    while sum(times) < 0.5:
        start = clock()
        estimator.fit(X, y)
        times.append(clock() - start)
    return np.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=ours.__all__, help="classes to time")
    parser.add_argument("--data", nargs="*", default=[""], help="starts of the data's names")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    warnings.simplefilter("ignore")
    print("| Class | Data | Setting | lars_path, ms | scikit-learn, ms | Ratio | With tol=1e-12 |")
    print("|---" * 7 + "|")
    for name in arguments.names:
        classes = getattr(ours, name), getattr(linear_model, COUNTERPARTS.get(name, name))
        for kind in (kind for kind in DATA if kind.startswith(tuple(arguments.data))):
            X, y = DATA[kind]().values()
            n, p = X.shape
            for label, options in settings(name, X, y).items():
                mine, theirs = (median_time(made(**options), X, y, clock) for made in classes)
                times = f"{1000 * mine:.4g} | {1000 * theirs:.4g} | {theirs / mine:.2f}x"
                tight = ""
                if theirs < mine and "tol" in classes[1]().get_params():
                    tight = (
                        f"{median_time(classes[1](**options, tol=1e-12), X, y, clock) / mine:.2f}x"
                    )
                print(f"| {name} | {kind}, {n} x {p} | {label} | {times} | {tight} |", flush=True)


if __name__ == "__main__":
    main()
