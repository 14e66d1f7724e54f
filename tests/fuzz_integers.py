"""Try many small integer problems, where ties are the rule, with every method and option.

    python tests/fuzz_integers.py 100000

The test suite runs a few hundred of the same cases.
"""

import sys

import numpy as np

import lars_path as lp

from checks.engine import TINY_POOL, fit_in_blocks
from checks.kkt import assert_right


def random_case(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.integers(1, 10), rng.integers(1, 13)
    low, high = [(0, 2), (-1, 2), (0, 3), (-2, 3)][rng.integers(4)]
    X, y = rng.integers(low, high, size=(n, p)), rng.integers(low - 1, high + 1, size=n)
    method = str(rng.choice(["lasso", "lasso", "lar", "stagewise", "stepwise"]))
    options = {"intercept": rng.random() < 0.5, "standardize": rng.random() < 0.5}
    if rng.random() < 0.3:
        options["weights"] = rng.integers(0, 4, size=n) + np.eye(n, dtype=int)[rng.integers(n)]
    if rng.random() < 0.3:
        options["penalty_factor"] = rng.choice([0, 0.5, 1, 1, 1, 2, np.inf], size=p)
    if method == "lasso":
        options["positive"] = rng.random() < 0.3
    return X, y, method, options


def check_case(X, y, method, options):
    check_rounding(*check_conditions(X, y, method, options), method)


def check_conditions(X, y, method, options):
    """The path is right, and so is the one found on a pool of very few variables."""
    path = lp.lars(X, y, method, **options)
    pooled = fit_in_blocks(X, y, TINY_POOL, method, **options)
    assert_right(path, X, y, method, **options)
    assert_right(pooled, X, y, method, **options)
    assert path.check(X, y) < 1e-10
    residuals = y[:, None] - path.predict(X, np.arange(len(path.lambdas)), "step")
    rss = options.get("weights", np.ones(len(y))) @ residuals**2
    np.testing.assert_allclose(path.rss, rss, rtol=1e-8, atol=1e-11)
    return path, pooled


def check_rounding(path, pooled, method):
    """Integer data has no knots that only rounding tells apart, and ties break the same way."""
    if method != "stepwise":
        assert (path.lambdas[1:] < path.lambdas[:-1] * (1 - 1e-11)).all()
        assert (path.lambdas[:-1] > 1e-11 * path.lambdas[0]).all()
    np.testing.assert_allclose(pooled.lambdas, path.lambdas, rtol=0, atol=1e-9)
    np.testing.assert_allclose(pooled.coefs, path.coefs, rtol=1e-8, atol=1e-8)


if __name__ == "__main__":
    wrong, blurred = [], []
    for seed in range(*map(int, sys.argv[1:])):
        case, failures = random_case(seed), wrong
        try:
            paths, failures = check_conditions(*case), blurred
            check_rounding(*paths, case[2])
        except Exception:
            failures.append(seed)
    print(f"Wrong: {wrong}\nRight, but rounding split a tie: {blurred}")
    sys.exit(bool(wrong))
