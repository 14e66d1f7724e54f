"""Check the paths of large degenerate designs, and measure what their ties cost.

    python benchmarks/degenerate.py

Each is timed beside a Gaussian problem of the same shape that is stopped after as many knots.
"""

import sys
from pathlib import Path

import numpy as np

import lars_path as lp

import datasets
from contestants import standardised
from timing import median_time

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from checks.large_designs import LARGE_FAMILIES


def violation(path, X, y):
    """The worst violation at any knot, in plain NumPy, relative to the largest lambda."""
    varies = np.ptp(X, axis=0) > 0
    Z, centred = standardised(X[:, varies], y)
    coefs = (path.coefs * X.std(axis=0) * np.sqrt(len(X)))[:, varies]
    correlations, bounds = (centred - coefs @ Z.T) @ Z, path.lambdas[:, None]
    off_bound = np.abs(correlations - bounds * np.sign(coefs))[coefs != 0]
    return max(off_bound.max(), (np.abs(correlations) - bounds).max()) / path.lambdas[0]


def report(name, shape):
    X, y = LARGE_FAMILIES[name](np.random.default_rng(1), *shape)
    seconds, path = median_time(lambda: lp.lasso(X, y))
    assert path.complete
    plain, steps = datasets.autoregressive(*shape), len(path.lambdas) - 1
    plain_seconds, reached = median_time(lambda: lp.lasso(**plain, max_steps=steps))
    # A Gaussian path may end sooner. The rest of it is then charged at its mean cost per knot.
    cost = seconds / (plain_seconds * steps / (len(reached.lambdas) - 1))
    cells = [name, "{} x {}".format(*shape), steps + 1, f"{violation(path, X, y):.0e}"]
    cells += [f"{1000 * seconds:.0f} ms", f"{cost:.1f}x"]
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    print("| Design | n x p | Knots | Violation | Time | Cost |\n" + "|---" * 6 + "|")
    for name in LARGE_FAMILIES:
        for shape in [(500, 5000), (5000, 500)]:
            report(name, shape)
