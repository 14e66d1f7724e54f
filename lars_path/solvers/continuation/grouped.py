"""A curved problem whose penalty is a `GroupPenalty`, for any loss.

A run of lambdas is solved on a working set of likely groups. The KKT conditions of all the others
are then checked, and the violators join the working set for the lambdas that failed.
"""

from abc import abstractmethod
from collections.abc import Sequence
from copy import copy
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from lars_path.penalties.groups import GroupPenalty
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.continuation.blocks import Blocks, stable_groups
from lars_path.solvers.continuation.newton import LocalLoss, correct_events
from lars_path.solvers.continuation.problem import Crossing, CurvedProblem, Margins, Point, stack
from lars_path.solvers.quadratic.ties import TIGHT

# A column whose dual norm is heading for this share of its coming limit may enter by then. The
# norms of whole groups wander less, and crowd more closely below the limit.
_LIKELY, _LIKELY_GROUP = 0.75, 0.92
_FEW_COLUMNS = 128  # So few are not worth screening.
_MOST_EVENTS, _WIDEST = 48, 0.6  # The events that share a model, and the ratio of their lambdas.


class Held(Protocol):
    """A working set: its `groups` and `columns`, and a mask of the groups that it `holds`."""

    groups: Indices
    columns: Indices
    holds: Mask


class GroupedProblem(CurvedProblem):
    """A loss under a `GroupPenalty`. Of several optimal solutions it gives that of least norm.

    Attributes
    ----------
    penalty : GroupPenalty
        At a lambda of 1, where a weight is normally `unit`.
    groups : ndarray of int
        The caller's number for each group of `penalty`.
    norms : ndarray
        Of the columns.
    residual_norm, curvature : float
        At the null model, the norm of the gradient in the fit, and the mean of its Hessian.
    """

    penalty: GroupPenalty
    unit: float
    groups: Indices
    norms: Floats
    residual_norm: float
    curvature = 1.0
    n_always = 0  # Variables that are in every model, and in no group.
    _blocks: Blocks
    _proofs: list[tuple[float, Floats]]  # The last two lambdas that were proved, and their scores.

    @abstractmethod
    def _next_run(self, start: float, lambdas: Floats) -> Floats:
        """The first few lambdas, to be solved together."""

    @abstractmethod
    def _solve_on(self, groups: Indices, run: Floats, near: list[Point]) -> tuple[Held, Floats]:
        """A working set with these groups, and solutions on it at some of the first lambdas.

        `near` is the start of the run, or else the last attempts at it.
        """

    @abstractmethod
    def _outside_scores(self, held: Held, run: Floats, solutions: Floats) -> Floats:
        """The score of each group, or a bound of it, at each solution."""

    @abstractmethod
    def _break_ties(self, held: Held, run: Floats, solutions: Floats) -> Floats:
        """Of the solutions that are as good as these, those of least norm. It may stop short."""

    @abstractmethod
    def _correlations(self, columns: Indices, coefs: Floats) -> Floats:
        """Minus the gradient in all the variables, at each row of coefficients of `columns`."""

    @abstractmethod
    def _restrict(self, groups: Indices) -> LocalLoss:
        """The loss on these sorted groups alone."""

    @abstractmethod
    def _may_tie(self, local: LocalLoss, run: Floats, coefs: Floats) -> Mask:
        """Whether each solution may be one of many."""

    @abstractmethod
    def refit(self, point: Point) -> Point | str:
        """The unpenalised fit of a solution's variables, or why there is none."""

    def has_every_refit(self) -> bool:
        """Whether every solution has one."""
        return True

    def rank(self, point: Point) -> float:
        """The number of independent variables in a solution."""
        return self.df(point._replace(lam=0.0))

    @property
    def parity(self) -> float:
        """A typical lambda at which the ridge term is as curved as the loss, or 0 without one."""
        ratios = self.penalty.spread(self.penalty.ridge) / self.norms**2
        return self.curvature / float(np.median(ratios[ratios > 0])) if ratios.any() else 0.0

    def _holds_all(self) -> bool:
        return len(self.norms) <= _FEW_COLUMNS

    def fresh(self) -> Self:
        """The same problem with an empty workspace."""
        problem = copy(self)
        problem.reset()
        return problem

    def reset(self) -> None:
        """Empty the workspace."""
        self._proofs = []

    def solve_run(self, start: Point, lambdas: Floats) -> list[Point]:
        """Solve the first few lambdas, adding violators to the working set until there are none."""
        run, near = self._next_run(start.lam, lambdas), [start]
        points: list[Point] = []
        groups = self._candidates(start, run[-1])
        while len(run):
            held, solutions = self._solve_on(groups, run, near)
            if not len(solutions):
                break
            run = run[: len(solutions)]
            proved, violators = self._prove(held, run, solutions)
            shared = self._break_ties(held, run[:proved], solutions[:proved])
            if len(shared) < proved:
                run, solutions, proved = run[: len(shared)], shared, len(shared)
            solutions[:proved] = shared
            found = self._points(run, held.columns, solutions)
            points, near, run = points + found[:proved], found[proved:], run[proved:]
            if len(run):
                groups = np.union1d(self._groups_in(near), violators)
        self._blocks.remember(start, points)
        return points

    def _candidates(self, start: Point, lam: float) -> Indices:
        """The groups in the model at `start`, and those that seem likely to enter by `lam`."""
        if self._holds_all():
            return np.arange(len(self.penalty.sizes))
        if not self._proofs or self._proofs[-1][0] != start.lam:
            correlations = self._correlations(start.columns, start.values[None])[0]
            self._proofs = [(start.lam, self.penalty.scores(correlations))]
        (earlier, before), (_, now) = self._proofs[0], self._proofs[-1]
        ahead = min((start.lam - lam) / (earlier - start.lam), 2) if earlier > start.lam else 0.0
        inside, scores = self._groups_in([start]), now + ahead * (now - before)
        scores[inside] = 0.0
        likely = _LIKELY if self.penalty.singletons else _LIKELY_GROUP
        return np.concatenate([inside, _best(scores, likely * lam, len(inside))])

    def _groups_in(self, points: Sequence[Point]) -> Indices:
        """The non-zero groups, and the unpenalised ones, which no proof would call back."""
        is_in = np.zeros(len(self.norms))
        for point in points:
            is_in[point.columns] = 1.0
        return np.flatnonzero((self.penalty.sums(is_in) > 0) | (self.penalty.weights == 0))

    def _prove(self, held: Held, run: Floats, solutions: Floats) -> tuple[int, Indices]:
        """How many leading solutions are optimal for all groups, and the violators."""
        if held.holds.all():
            return len(run), np.empty(0, dtype=np.intp)
        scores = self._outside_scores(held, run, solutions)
        outside = np.where(held.holds, 0.0, scores)
        if len(failures := np.flatnonzero(outside.max(axis=1) > 1 - TIGHT)):
            return int(failures[0]), _best(outside.max(axis=0), 0.95, len(held.groups))
        self._proofs = [*self._proofs[-1:], (run[-1], run[-1] * scores[-1])]
        return len(run), np.empty(0, dtype=np.intp)

    def _points(self, lambdas: Floats, columns: Indices, coefs: Floats) -> list[Point]:
        """Solutions, without the groups that are nothing but rounding error."""
        norms, penalty = self.norms[columns], self.penalty
        ridge = penalty.ridge[columns] if penalty.singletons else 0.0
        effects = np.abs(coefs) * (self.curvature * norms + lambdas[:, None] * ridge / norms)
        kept = effects > 16 * EPS * self.residual_norm
        if not penalty.singletons:
            groups = penalty.starts.searchsorted(columns, side="right")
            firsts = np.flatnonzero(np.diff(groups, prepend=-1))
            kept = np.logical_or.reduceat(kept, firsts, axis=1)
            kept = kept.repeat(np.diff(firsts, append=len(columns)), axis=1)
        rows = zip(lambdas.tolist(), kept, coefs, strict=True)
        return [Point(lam, columns[keep], row[keep]) for lam, keep, row in rows]

    def _largest_lambda(self, correlations: Floats, size: float) -> float:
        """The lambda at which the first group enters, given the null model's correlations.

        They have the rounding error of a product with a vector of this `size`.
        """
        penalty, dual_norms = self.penalty, self.penalty.dual_norms(correlations)
        is_real = dual_norms > 16 * EPS * size * penalty.norms(self.norms)
        return float(np.max(dual_norms * penalty.per_weight, where=is_real, initial=0.0))

    # Events

    def margins(self, points: Sequence[Point]) -> list[Margins]:
        """Sizes and slacks, both in the units of a correlation."""
        penalty, groups = self.penalty, self._groups_in(points)
        part, columns = penalty.subset(groups), penalty.columns(groups)
        coefs, scales = stack(points, columns), penalty.norms(self.norms)
        lambdas = np.nan_to_num([[point.lam] for point in points], posinf=0.0)
        limits = lambdas * penalty.weights
        distances = limits - penalty.dual_norms(self._correlations(columns, coefs))
        noise = 1e-10 * limits + 1e-13 * self.residual_norm * scales
        sizes = part.norms(coefs * self.norms[columns]) * (self.curvature * scales[groups])
        sizes += lambdas * part.ridge * part.norms(coefs)
        is_in, signs = sizes > noise[:, groups], np.zeros(noise.shape, np.int8)
        signs[:, groups] = is_in * np.where(part.sizes == 1, np.sign(coefs[:, part.starts]), 1)
        distances[:, groups] = np.where(is_in, sizes, distances[:, groups])
        signs[:, ~penalty.has_kink], distances[:, ~penalty.has_kink] = 1, 1.0
        return list(map(Margins, signs, distances, noise, strict=True))

    def locate(self, crossings: Sequence[Crossing]) -> list[Point | None]:
        """Correct neighbouring events together, on one model."""
        found: list[Point | None] = []
        while rest := crossings[len(found) :][:_MOST_EVENTS]:
            found += self._locate_together([c for c in rest if c.guess > _WIDEST * rest[0].guess])
        return found

    def _locate_together(self, crossings: Sequence[Crossing]) -> list[Point | None]:
        ends = {end.lam: end for crossing in crossings for end in (crossing.high, crossing.low)}
        groups = np.union1d(
            self._groups_in(list(ends.values())), np.hstack([c.terms for c in crossings])
        )
        local, columns = self._restrict(groups), self.penalty.columns(groups)
        known, row_of = (
            stack(list(ends.values()), columns),
            {lam: k for k, lam in enumerate(ends)},
        )
        highs, lows, lambdas = np.array([(c.high.lam, c.low.lam, c.guess) for c in crossings]).T
        above, below = (known[[row_of[lam] for lam in side]] for side in (highs, lows))
        guesses = above + ((highs - lambdas) / (highs - lows))[:, None] * (below - above)
        held = np.zeros((len(crossings), len(groups)), bool)
        for row, crossing in zip(held, crossings, strict=True):
            row[groups.searchsorted(crossing.terms)] = True
        middle, is_stable = guesses.mean(axis=0), stable_groups(local.penalty, known)
        model = local.model(lambdas.mean(), middle, is_stable & ~held.any(axis=0))
        guesses[local.penalty.spread(held)] = 0.0
        lambdas, coefs, is_found = correct_events(local, model, lambdas, guesses, held)
        is_found &= (lambdas <= highs * (1 + TIGHT)) & (lambdas >= lows * (1 - TIGHT))
        if is_found.any():  # The corrector knows nothing of least norms.
            is_found[is_found] = ~self._may_tie(local, lambdas[is_found], coefs[is_found])
        points = iter(self._points(lambdas[is_found], columns, coefs[is_found]))
        return [next(points) if ok else None for ok in is_found]

    def without(self, point: Point, terms: Indices) -> Point:
        """The solution with these groups at zero."""
        is_kept = np.ones(len(self.norms), bool)
        is_kept[self.penalty.columns(terms)] = False
        kept = is_kept[point.columns]
        return Point(point.lam, point.columns[kept], point.values[kept])

    def size(self, signs: NDArray[np.int8]) -> int:
        """The number of non-zero coefficients."""
        return int(self.penalty.sizes @ (signs != 0)) + self.n_always

    def norm(self, point: Point) -> float:
        """The weighted sum of the groups' norms or, for ridge regression, the Euclidean norm."""
        penalty, norms = self.penalty, self.penalty.norms(point.dense(len(self.norms)))
        if penalty.weights.any():
            return float(norms @ penalty.weights / self.unit)
        return float(np.sqrt(norms**2 @ penalty.ridge / self.unit))


def _best(scores: Floats, threshold: float, count: int) -> Indices:
    """The groups that score above `threshold`, but no more than would double a working set."""
    above = np.flatnonzero(scores > threshold)
    return above[np.argsort(-scores[above], kind="stable")[: max(count, 64)]]
