"""Test a user's loss before it is trusted: its shapes, its derivatives and its convexity.

A convex function's slope between two points lies between its derivatives at them, whatever kinks
the second derivative has. So a right loss cannot fail the first test, however long the step.
"""

from typing import Any, NoReturn

import numpy as np
from scipy.sparse.linalg import LinearOperator

from lars_path.losses.base import Loss
from lars_path.losses.likelihood import Likelihood, quietly
from lars_path.runtime.types import EPS, Floats

_STEP, _TOLERANCE, _ROUNDING = 1e-4, 1e-3, 1e-12


@quietly
def couples_rows(loss: Loss, y: Any, n_rows: int) -> bool:
    """Tell whether the loss returns a total, and refuse results of any wrong shape."""
    methods, row = ("value", "gradient", "hessian"), (n_rows,)
    results = [getattr(loss, method)(y, np.zeros(n_rows)) for method in methods]
    shapes = [r.shape if isinstance(r, LinearOperator) else np.shape(r) for r in results]
    is_coupled = shapes[0] == () and results[0] is not None
    allowed: list[Any] = [[row, ()], [row], [row * 2, row, ()] if is_coupled else [row, ()]]
    for method, result, shape, right in zip(methods, results, shapes, allowed, strict=True):
        if result is None or shape not in right:
            found = "None" if result is None else f"shape {shape}"
            raise ValueError(
                f"{loss.name}.{method} returned {found} for {n_rows} rows. Return one "
                "number for each row. A loss that couples the rows returns its total as its "
                "value, and a square matrix or LinearOperator as its Hessian."
            )
    return is_coupled


@quietly
def check_derivatives(likelihood: Likelihood) -> None:
    """Refuse a loss that is not convex, or whose derivatives are wrong, near the null model."""
    loss, n, rng = likelihood.loss, likelihood.n_rows, np.random.default_rng(0)
    centre = likelihood.start()[0] + (0.0 if likelihood.offset is None else likelihood.offset)
    is_finite = False
    for spread in (0.01, 0.3, 1.0, 3.0):
        eta, step = centre + spread * rng.normal(size=n), _STEP * rng.uniform(0.5, 1.0, n)
        step *= rng.choice([-1.0, 1.0], n) * np.maximum(1.0, 1e-4 * np.abs(eta))
        is_finite |= _check_step(loss, likelihood.y, eta, step, likelihood.weights > 0)
    if not is_finite:
        raise ValueError(
            f"{loss.name} is not finite near the best constant eta. Write it so that it has a "
            "value, a gradient and a Hessian at every real eta, as with a log link."
        )


def _check_step(loss: Loss, y: Any, eta: Floats, step: Floats, counts: Any) -> bool:
    """Compare the changes along a step with the derivatives. Tell whether all were finite."""
    points = eta, eta + step / 2, eta + step
    values = np.array([loss.value(y, point.copy()) for point in points], dtype=float)
    gradients = np.array([loss.gradient(y, point.copy()) for point in points], dtype=float)
    hessians = [loss.hessian(y, point.copy()) for point in points]
    changes = np.array([_times(hessian, step) for hessian in hessians])
    slopes, bends = gradients * step, changes * step
    sizes = np.abs(slopes).max(axis=0)
    if values.ndim == 1:
        slopes, bends, sizes, counts = slopes.sum(axis=1), bends.sum(axis=1), sizes.sum(), True

    # Rounding is that of the terms inside the loss, which the largest row gives an idea of.
    noise = _ROUNDING * (_largest(values) + _largest(gradients) * _largest(eta))
    noise += 8 * EPS * (1 + _largest(eta))
    wrong = _is_outside(values[2] - values[0], slopes, noise + 1e-6 * sizes) & counts
    if wrong.any():
        _refuse(loss, "gradient disagrees with its value", wrong, eta, "the derivative of value")
    noise = _ROUNDING * (_largest(gradients) + _largest(changes / step) * (1 + _largest(eta)))
    noise += 8 * EPS
    wrong = (slopes[2] - slopes[0] < -noise * _largest(step) - 1e-9 * sizes) & counts
    if wrong.any():
        _refuse(loss, "value is not convex", wrong, eta, "a convex loss")
    slack = noise + _TOLERANCE * np.abs(changes).max(axis=0 if values.ndim > 1 else None)
    wrong = _is_outside(gradients[2] - gradients[0], changes, slack) & counts
    if wrong.any():
        what = "hessian disagrees with its gradient"
        _refuse(loss, what, wrong, eta, "the derivative of gradient")
    return bool(np.all(np.isfinite(values + slopes + bends) | ~np.asarray(counts)))


def _times(hessian: Any, step: Floats) -> Floats:
    is_matrix = isinstance(hessian, LinearOperator) or np.ndim(hessian) == 2
    return np.ravel(hessian @ step if is_matrix else hessian * step)


def _largest(values: Floats) -> float:
    return float(np.abs(values[np.isfinite(values)]).max(initial=0.0))


def _is_outside(change: Floats, estimates: Floats, slack: Any) -> Any:
    """Tell where a change is further from all its estimates than they are from each other."""
    low, high = estimates.min(axis=0), estimates.max(axis=0)
    slack = slack + (high - low)
    return np.isfinite(change) & ((change < low - slack) | (change > high + slack))


def _refuse(loss: Loss, what: str, wrong: Any, eta: Floats, remedy: str) -> NoReturn:
    row = int(np.argmax(wrong))
    where = f" in row {row} (counting from 0), at eta = {eta[row]:.6g}" if wrong.ndim else ""
    raise ValueError(f"{loss.name}.{what}{where}. Return {remedy}, with no weights applied.")
