"""What counts as rounding error. Every tolerance is relative to the data's own scale."""

from typing import Any

import numpy as np

from lars_path.runtime.compile import step, summing_step
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy.state import (
    COEF,
    CORRELATION,
    NORM,
    PROBE,
    PROBE_IMAGE,
    SIGN,
    START,
    TARGET,
)


def noise_at(cursor: Any, size: Any) -> Any:
    """The rounding error in z'(y - Z b) for a unit z, when sum |b_j| |z_j| = size.

    Ties are seen more surely if this is generous, so it is up to four times the estimate, as long
    as the excess stays well within the tolerance.
    """
    estimate, harmless = cursor["roundoff"] * (cursor["response_norm"] + size), cursor["tolerance"]
    return estimate + 3 * estimate * (harmless / (harmless + 6 * estimate + 1e-300))


def tie_at(cursor: Any, noise: Any, lam: Any) -> Any:
    """How near its bound, per unit of column norm, an inactive correlation is taken to be on it.

    It bears the errors of earlier pivots too, for which the tolerance fades as they do.
    """
    fading = lam / (lam + 1e-3 * cursor["first_lam"] + 1e-300)
    return noise + 2 * fading * cursor["tolerance"]


noise_of, tie_of = step(noise_at), step(tie_at)  # Python takes the plain ones, for whole arrays.


@step
def error_bound_of(inflation: float, worst: float, noise: float, tolerance: float) -> float:
    """What is taken for rounding, which grows with a column's inflation or the tableau's worst."""
    error_bound = noise * (inflation if inflation > worst else worst)
    return error_bound if error_bound < tolerance else tolerance


@summing_step
def size_of_coefs(state: Floats) -> float:
    """The sum of |b_j| |z_j|, with which the errors in Z b grow."""
    size = 0.0
    for j in range(state.shape[1]):
        size += abs(state[COEF, j]) * state[NORM, j]
    return size


@summing_step
def size_of_target(state: Floats) -> float:
    """The same for the target's coefficients."""
    size = 0.0
    for j in range(state.shape[1]):
        size += abs(state[TARGET, j] * state[SIGN, j]) * state[NORM, j]
    return size


@summing_step
def has_drifted(state: Floats, cursor: Any) -> bool:
    """Test c = Z'y - G b against the data along two random directions (Freivalds 1977)."""
    first = second = 0.0
    for j in range(state.shape[1]):
        change, coef = state[CORRELATION, j] - state[START, j], state[COEF, j]
        first += state[PROBE, j] * change + state[PROBE_IMAGE, j] * coef
        second += state[PROBE + 1, j] * change + state[PROBE_IMAGE + 1, j] * coef
    limit = cursor.tolerance + np.sqrt(state.shape[1]) * noise_of(cursor, cursor.size)
    return not abs(first) + abs(second) <= 2 * limit
