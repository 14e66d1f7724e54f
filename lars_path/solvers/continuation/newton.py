"""Newton's method on a working set: for many lambdas at once, for events, and from afar.

Near the path, one `FactoredModel` serves a block of lambdas, so that two matrix products give all
their gradients. Its Hessian is stale for most of them, and Anderson's (1965) mixing of the last
few steps makes up for that. Far from the path each step has its own Hessian and a line search.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.quadratic.factored_model import FactoredModel
from lars_path.solvers.quadratic.swept_model import SweptModel

Model = FactoredModel | SweptModel

_FEW = 128  # Up to so many variables, a factor of the Hessian costs next to nothing.
_USUAL_SWEEPS = 100  # For a lambda, where nothing is known of the data.
_MIXED = 5  # Steps.
_MOST_STEPS, _MOST_RELEASES = 30, 4
_EVENT_ERROR = 1e-10  # As a share of lambda.
_NUDGE = 1e-4  # The change in lambda from which the tangent of the path is taken.


class LocalLoss(ABC):
    """A smooth loss on a working set.

    Attributes
    ----------
    columns, norms, penalty
        The variables of the set, the norms of their columns, and the penalty on them.
    null_size : float
        The norm of the gradient in the fit, at the null model.
    """

    columns: Indices
    norms: Floats
    penalty: GroupPenalty
    null_size: float

    @abstractmethod
    def value(self, coefs: Floats) -> float:
        """The loss, or inf where it overflows."""

    @abstractmethod
    def correlations(self, coefs: Floats) -> tuple[Floats, Floats]:
        """Minus the gradient at each row, and its rounding error for a column of unit norm."""

    def remember(self, rows: Mask) -> None:  # noqa: B027
        """Keep these rows of the last gradients, which belong to solutions."""

    @abstractmethod
    def tolerance(self, lambdas: Floats) -> Floats:
        """The violation that is accepted beyond rounding, for a column of unit norm."""

    @abstractmethod
    def model(
        self, lam: float, coefs: Floats, is_stable: Mask, is_rough: bool = False
    ) -> FactoredModel:
        """The quadratic model at `coefs`. A rough one may have a Hessian in single precision."""

    @abstractmethod
    def swept_model(self, lam: float, coefs: Floats) -> SweptModel:
        """The same model, for coordinate descent."""

    @property
    @abstractmethod
    def n_swept(self) -> int:
        """The entries that one sweep reads, or 0 where there can be no sweeps."""

    @property
    def factor_cost(self) -> float:
        """What Newton's method with a factor costs for each lambda of a block, in sweeps."""
        count = len(self.columns)
        if count <= _FEW or not self.n_swept:
            return 0.0
        return 60 + count**3 / (50 * (self.n_swept + 25 * count))  # A column has its overhead.

    def quick_model(
        self, lam: float, coefs: Floats, is_stable: Mask, sweeps: float, is_rough: bool = False
    ) -> Model:
        """The model that costs least, if descent would take so many `sweeps`."""
        if lam and sweeps < self.factor_cost:
            return self.swept_model(lam, coefs)
        return self.model(lam, coefs, is_stable, is_rough)


class _ErrorGauge:
    """Measures KKT violations, as multiples of the one that is accepted.

    Rounding error grows with the coefficients, and would excuse an iterate that has run away. So
    no more of it is allowed for than is seen near the start.
    """

    def __init__(self, loss: LocalLoss):
        self._loss, self._most_noise = loss, np.inf

    def at(self, lambdas: Floats, coefs: Floats) -> tuple[Floats, Floats, Floats]:
        """Each row's error, its correlations, and their rounding error."""
        worst, correlations, noise = _violations(self._loss, lambdas, coefs)
        self._most_noise = min(self._most_noise, 16 * noise.max())
        noise = np.minimum(noise, self._most_noise)
        return worst / (self._loss.tolerance(lambdas) + noise), correlations, noise


def _violations(loss: LocalLoss, lambdas: Floats, coefs: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's worst violation, its correlations and their rounding error, per unit norm."""
    (correlations, noise), penalty = loss.correlations(coefs), loss.penalty
    violations, widths = (
        penalty.violations(lambdas[:, None], coefs, correlations),
        penalty.sizes**0.5,
    )
    worst = (violations * (widths / penalty.norms(loss.norms))).max(axis=1)
    return worst, correlations, noise * widths.max()


def reversed_groups(penalty: GroupPenalty, old: Floats, new: Floats) -> Mask:
    """The groups that have passed through their kink, or have left it the wrong way."""
    return penalty.has_kink & (penalty.sums(old * new) <= 0)


def correct(
    loss: LocalLoss, model: Model, lambdas: Floats, guesses: Floats
) -> tuple[Floats, Mask, int]:
    """Solve at each lambda. Return the solutions, which of them converged, and the steps taken."""
    errors = _ErrorGauge(loss)

    def update(rows: np.ndarray, coefs: Floats) -> tuple[Floats, Floats]:
        error, correlations, _ = errors.at(lambdas[rows], coefs)
        loss.remember(error <= 1)
        if isinstance(model, SweptModel) and model.sweeps > 2 * len(lambdas) * loss.factor_cost:
            error[error > 1] = np.inf  # A factor would have been quicker.
        if not (np.isfinite(error) & (error > 1)).any():
            return error, coefs
        return error, model.minimise(lambdas[rows], coefs, correlations)[0]

    return _iterate(update, loss.penalty, model, guesses, model.scales)


def correct_events(
    loss: LocalLoss, model: FactoredModel, lambdas: Floats, guesses: Floats, held: Mask
) -> tuple[Floats, Floats, Mask]:
    """Solve for b and lambda together, with the `held` groups of each row at zero and on the limit.

    The extra equation is ``|c_g| = lambda weight_g`` (Park and Hastie 2007). Each step corrects b
    at a fixed lambda, and then follows the tangent of the path to where that equation holds.
    """
    penalty, leaders, errors = loss.penalty, held.argmax(axis=1), _ErrorGauge(loss)
    scales = penalty.norms(loss.norms)[leaders]
    tangents, slopes, was_in = np.zeros_like(guesses), np.zeros(len(guesses)), held.copy()

    def step(rows: np.ndarray, lam: Floats, coefs: Floats, c: Floats) -> tuple[Floats, Floats]:
        new, correlations = model.minimise(lam, coefs, c, held[rows])
        dual_norms = penalty.dual_norms(correlations)[np.arange(len(rows)), leaders[rows]]
        return new, lam * penalty.weights[leaders[rows]] - dual_norms

    def update(rows: np.ndarray, states: Floats) -> tuple[Floats, Floats]:
        coefs, lam = np.ascontiguousarray(states[:, :-1]), states[:, -1]
        error, correlations, noise = errors.at(lam, coefs)
        new, slack = step(rows, lam, coefs, correlations)
        # The tangent changes where a group enters or leaves, as it does until events are in order.
        is_in = penalty.norms(new) > 0
        if (turns := (is_in != was_in[rows]).any(axis=1)).any():
            own, step_size = rows[turns], _NUDGE * lam[turns]
            nudged, nudged_slack = step(
                own, lam[turns] + step_size, coefs[turns], correlations[turns]
            )
            tangents[own] = (nudged - new[turns]) / step_size[:, None]
            slopes[own], was_in[own] = (nudged_slack - slack[turns]) / step_size, is_in[turns]
        shift = np.clip(-slack / slopes[rows], -lam / 8, lam / 8)
        accepted = _EVENT_ERROR * lam + noise * scales[rows] / np.abs(slopes[rows])
        # Where the equation is flat in lambda, the group is tied with others.
        error[np.abs(slopes[rows]) <= 1e-4 * penalty.weights[leaders[rows]]] = np.inf
        new += shift[:, None] * tangents[rows]
        return np.maximum(error, np.abs(shift) / accepted), np.column_stack([new, lam + shift])

    start, weights = np.column_stack([guesses, lambdas]), np.append(model.scales, 0.0)
    states, is_found, _ = _iterate(update, penalty, model, start, weights)
    return states[:, -1], states[:, :-1], is_found


@np.errstate(all="ignore")  # What overflows ends as NaN, and does not converge.
def _iterate(
    update: Callable[[np.ndarray, Floats], tuple[Floats, Floats]], penalty: GroupPenalty,
    model: Model, start: Floats, weights: Floats,
) -> tuple[Floats, Mask, int]:  # fmt: skip
    """Apply `update` to each row until its error is at most 1, or it goes astray."""
    result, is_done, k = start.copy(), np.zeros(len(start), bool), len(model.scales)
    rows, states, least = np.arange(len(start)), start, np.full(len(start), np.inf)
    targets, moves, releases = np.empty((0, *start.shape)), np.empty((0, *start.shape)), 0
    count = 0
    while count < _MOST_STEPS:
        (error, new), count = update(rows, states), count + 1
        result[rows], is_done[rows], least = states, error <= 1, np.minimum(least, error)
        if not (goes_on := (error > 1) & (error < 100 * least)).all():
            rows, states, new, least = rows[goes_on], states[goes_on], new[goes_on], least[goes_on]
            targets, moves = targets[:, goes_on], moves[:, goes_on]
        if not len(rows):
            break
        lost = reversed_groups(penalty, states[:, :k], new[:, :k]).any(axis=0) & model.is_stable
        if lost.any():
            releases += 1
            if releases > _MOST_RELEASES or not model.eliminate(model.is_stable & ~lost):
                break
            targets, moves = targets[:0], moves[:0]
            continue
        targets = np.concatenate([targets[1 - _MIXED :], new[None]])
        moves = np.concatenate([moves[1 - _MIXED :], ((new - states) * weights)[None]])
        states = _mix(targets, moves)
        # Mixing must not undo what the step decided about zeros and signs.
        undone = penalty.spread(reversed_groups(penalty, new[:, :k], states[:, :k]))
        np.copyto(states[:, :k], new[:, :k], where=undone)
    return result, is_done, count


def _mix(targets: Floats, moves: Floats) -> Floats:
    """For each row, the combination of the last targets whose combined move is shortest."""
    if len(moves) == 1:
        return targets[0].copy()
    by_row = moves.transpose(1, 0, 2)
    products = by_row @ by_row.transpose(0, 2, 1)
    diagonal = np.einsum("kii->ki", products)
    diagonal += 1e-12 * diagonal + 1e-300
    shares = np.linalg.solve(products, np.ones((*diagonal.shape, 1)))[..., 0]
    return np.einsum("ki,ikj->kj", shares / shares.sum(axis=1, keepdims=True), targets)


@np.errstate(all="ignore")
def descend(loss: LocalLoss, lam: float, coefs: Floats, sweeps: float = 0.0) -> Floats:
    """Solve at one lambda from any start, by proximal Newton steps (Lee, Sun and Saunders 2014).

    A step in which groups pass through zero may be cut where the first does, as in an active-set
    method, so dependent columns are exchanged one by one. Nearby, descent took so many `sweeps`.
    """
    penalty, lambdas = loss.penalty, np.array([lam])
    value, least, stalls = loss.value(coefs) + lam * float(penalty.value(coefs)), np.inf, 0
    is_short = np.zeros(len(penalty.sizes), bool)
    for _ in range(500 + 4 * len(coefs)):
        (violation,), correlations, (noise,) = _violations(loss, lambdas, coefs[None])
        # Terms that pile up or cancel give more rounding than is usual. Only stalling reveals it.
        noise = 1.5**stalls * noise + (stalls > 12) * 1.5**stalls * EPS * loss.null_size / 8
        if (error := violation / (loss.tolerance(lambdas)[0] + noise)) <= 1:
            return coefs
        if stalls > 20:
            break
        is_stable = ((penalty.norms(coefs) > 0) & ~is_short) | ~penalty.has_kink
        model = loss.quick_model(
            lam, coefs, is_stable, max(sweeps, _USUAL_SWEEPS) if stalls < 8 else 1e9
        )
        target = model.minimise(lambdas, coefs[None], correlations)[0][0]
        turned = reversed_groups(penalty, coefs, target) & model.is_stable
        # Terms such as y eta may cancel in the loss.
        rounding = 64 * EPS * (abs(value) + loss.null_size * float(np.abs(coefs) @ loss.norms))
        new, new_value = _line_search(loss, lam, coefs, target, turned, value + rounding)
        stalls = stalls + 1 if error > least / 2 and new_value > value - rounding else 0
        # Newton's method turns a short group badly, and coordinate descent does it well.
        is_short = (turned | (penalty.norms(new - coefs) > penalty.norms(new) / 2)) & (
            penalty.sizes > 1
        )
        coefs, value, least = new, new_value, min(least, error)
    raise ArithmeticError(
        f"The solver stalled at lambda = {lam:.3g}, at {error:.1e} times its tolerance. The loss "
        "may not be smooth and convex, or the columns of X are too unlike in scale for so small a "
        "penalty. Standardise them, or ask for a larger lambda."
    )


def _line_search(
    loss: LocalLoss, lam: float, coefs: Floats, target: Floats, turned: Mask, ceiling: float
) -> tuple[Floats, float]:
    """The first point on the way to `target` that is below `ceiling`. Groups stop at zero."""
    penalty, move = loss.penalty, target - coefs
    zeros = np.where(turned, -penalty.sums(coefs * coefs) / penalty.sums(coefs * move), np.inf)
    length, first_zero = 1.0, zeros.min(initial=np.inf)
    for attempt in range(200):
        trial = np.where(penalty.spread(zeros <= length), 0.0, coefs + length * move)
        if (value := loss.value(trial) + lam * penalty.value(trial)) <= ceiling:
            return trial, float(value)
        length = first_zero if attempt >= 2 and first_zero < length else length / 2
    return coefs, ceiling
