"""Why the lasso gives zeros and ridge does not: the RSS contours meet a corner or a curve.

Usage: python examples/constraint_regions.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import lars_path as lp

BOUND = 1.0

rng = np.random.default_rng(0)
X = rng.multivariate_normal([0, 0], [[1, 0.3], [0.3, 1]], size=200)
y = X @ [0.7, 2.2] + 0.3 * rng.normal(size=200)
options = {"intercept": False, "standardize": False}
least_squares = lp.ols(X, y, intercept=False).coef


def excess_rss(coefs):
    """How far the RSS lies above its least value."""
    offsets = coefs - least_squares
    return np.einsum("...i,ij,...j", offsets, X.T @ X, offsets)


def draw(ax, path, order, title):
    angles = np.linspace(0, 2 * np.pi, 401)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    region = BOUND * circle / np.linalg.norm(circle, order, axis=1, keepdims=True)
    ax.fill(*region.T, color="C0", alpha=0.3, label="constraint region")

    solution = path.coef(BOUND, mode="norm")
    grid = np.stack(np.meshgrid(np.linspace(-1.4, 2.6, 300), np.linspace(-1.2, 4.1, 300)), axis=-1)
    levels = excess_rss(solution) * np.array([0.1, 0.45, 1.0])
    ax.contour(grid[..., 0], grid[..., 1], excess_rss(grid), levels, colors="C3", linewidths=1)

    ax.plot(*path.coef(np.linspace(0, 1, 200)).T, "--", color="0.3", label="path")
    ax.plot(*least_squares, "o", color="C3", label="least squares")
    ax.plot(*solution, "o", color="black", label="constrained fit")
    ax.axhline(0, color="0.75", linewidth=0.8, zorder=0)
    ax.axvline(0, color="0.75", linewidth=0.8, zorder=0)
    ax.set(title=title, xlabel="$b_1$", ylabel="$b_2$", aspect="equal")
    print(f"L{order} norm at most {BOUND:g}: b = {solution.round(3)}")


figure, (left, right) = plt.subplots(1, 2, figsize=(8, 5.7), layout="constrained")
draw(left, lp.lasso(X, y, **options), 1, r"Lasso: $|b_1| + |b_2| \leq 1$")
draw(right, lp.ridge(X, y, **options), 2, r"Ridge: $b_1^2 + b_2^2 \leq 1$")
figure.legend(*left.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "constraint_regions.png", dpi=110)
