"""Time each lars_path.sklearn class beside scikit-learn's, and print a Markdown table of ratios.

    python benchmarks/estimators.py                  every class
    python benchmarks/estimators.py Lasso RidgeCV    these classes
    python benchmarks/estimators.py --data sparse    the data whose names start so

The comparison is at equal accuracy: scikit-learn works in float64 at a tolerance of 1e-12, in the
better memory order, and `RidgeCV` gets the same 100 alphas on both sides. A cell has our time, and
theirs over ours. It is bold where ours is slower, and in brackets where there is no target.
scikit-learn is stopped once it has clearly lost, and then the ratio is a lower bound.
"""

import argparse
import multiprocessing
import signal
import time
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
from scipy import sparse
from sklearn import linear_model

from lars_path import sklearn as ours

import datasets
from timing import LONG, median_time, print_header, print_row, show

CLASSES = ["ElasticNet", "ElasticNetCV", "Lasso", "LassoCV", "LassoIC", "Ridge", "RidgeCV"]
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
        return {"": {"alphas": np.geomspace(1e-2, 1e4, 100)}}
    if name == "LassoIC" and len(y) <= X.shape[1]:
        return {"": {"noise_variance": y.var() / 4}}
    return {"": {}}


def time_peer(estimator, X, y, timer, limit):
    """The median time of a fit, or inf if it takes more than `limit` seconds by that clock."""
    is_cpu = timer.keywords["clock"] is time.process_time
    answer, sender = multiprocessing.Pipe()

    def measure():
        alarm = signal.ITIMER_PROF if is_cpu else signal.ITIMER_REAL
        fit = partial(estimator.fit, X, y)
        signal.setitimer(alarm, limit)  # It ends the process.
        fit()
        signal.setitimer(alarm, 0)  # While it is set, the CPU clock moves only in whole ticks.
        sender.send(timer(fit)[0])

    # A process of its own, because compiled loops cannot be interrupted.
    child = multiprocessing.get_context("fork").Process(target=measure)
    child.start()
    child.join()
    if child.exitcode in (-signal.SIGALRM, -signal.SIGPROF):
        return np.inf
    if child.exitcode:
        raise RuntimeError(f"{estimator} failed.")
    return answer.recv()


def race(name, options, X, y, timer, lead):
    """One cell of the table. scikit-learn is stopped when it has taken `lead` times as long."""
    mine = getattr(ours, name)(**options)
    mine.fit(X[:500, :400], y[:500])  # Loads the kernels, which a long fit has no warm-up to do.
    seconds = timer(partial(mine.fit, X, y))[0]

    peer = getattr(linear_model, COUNTERPARTS.get(name, name))(**options)
    if "tol" in peer.get_params():
        peer.set_params(tol=1e-12)
    layouts = [X.tocsc(), X.tocsr()] if sparse.issparse(X) else [np.asfortranarray(X), X]
    limit = max(lead * seconds, LONG)
    if limit > LONG and name != "RidgeCV":  # Descent converts any other order to its own.
        layouts = layouts[:1]
    theirs = min(time_peer(peer, layout.astype(float), y, timer, limit) for layout in layouts)

    ratio = f"{theirs / seconds:.2f}x" if theirs < np.inf else f"over {limit / seconds:.1f}x"
    cell = f"{show(seconds)}<br>{ratio}"
    if X.dtype == np.float32 or (name == "Ridge" and sparse.issparse(X) and len(y) < X.shape[1]):
        return f"({cell})"
    return f"**{cell}**" if theirs < seconds else cell


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=CLASSES, help="classes to time")
    parser.add_argument("--data", nargs="*", default=[""], help="starts of the data's names")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    parser.add_argument("--quick", action="store_true", help="repeat less, and stop peers sooner")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu else time.perf_counter
    budget, lead = (0.05, 1.5) if arguments.quick else (0.5, 20)
    timer = partial(median_time, budget=budget, warm_up=False, clock=clock)
    warnings.simplefilter("ignore")
    data = {kind: make() for kind, make in DATA.items() if kind.startswith(tuple(arguments.data))}
    heads = ["{}<br>{} x {}".format(kind, *problem["X"].shape) for kind, problem in data.items()]
    print_header("Class", *heads)
    for name in arguments.names:
        rows = defaultdict(dict)
        for kind, problem in data.items():
            for label, options in settings(name, **problem).items():
                rows[label][kind] = race(name, options, **problem, timer=timer, lead=lead)
        for label, cells in rows.items():
            print_row(f"{name} {label}".rstrip(), *(cells.get(kind, "") for kind in data))


if __name__ == "__main__":
    main()
