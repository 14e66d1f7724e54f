"""Prove that no variable outside the pool reaches its bound on a stretch of path.

Both sides of |z_j'r| < lambda v_j are linear between knots, so it is enough to test the knots.
There it says |z_j'theta| < v_j, with theta = r / lambda, and theta turns slowly. So only every few
knots, the *anchors*, are multiplied by all of Z, and roughly. Any other theta is within some
distance d of the chord between two anchors, and by Cauchy-Schwarz

    |z_j'theta| <= max over anchors |z_j'anchor| + d |z_j|.

The few columns that this does not clear are tested at every knot, in full precision.
"""

from typing import Any, NamedTuple

import numpy as np

from lars_path.inputs.arrays import slices
from lars_path.runtime.blas import product
from lars_path.runtime.types import EPS, Floats, Indices, Mask
from lars_path.solvers.chords import distance_to_chords
from lars_path.solvers.homotopy.rounding import noise_at, tie_at
from lars_path.solvers.homotopy.state import COEF, NORM, SIGN, STEPWISE, TARGET
from lars_path.solvers.homotopy.walker import Checkpoint, Stretch, Variables

_N_ANCHORS = 5  # With the point ahead, they make one batch for a dense design's screen.
_PLAINLY = 1.05  # A ratio to the bound.


class ScreenResult(NamedTuple):
    """What the screen found."""

    n_proved: int  # The knots before the first failure.
    failed: Indices  # The variables that reach their bounds soonest after that.
    tied: Indices  # The pool's variables that are on their bounds at the last knot proved.
    scores: Floats  # For every variable, how near its bound it is likely to come next.


class _Evidence(NamedTuple):
    """The knots under test, each with the kernel's tolerances per unit of column norm."""

    residuals: Floats
    lambdas: Floats
    ties: Floats
    tolerance: Floats


class PoolScreen:
    """The tests of outside variables, and the memory of those that need none."""

    def __init__(self, variables: Variables, cursors: Any):
        self._loss, _, self._penalty, self._ridge = variables
        self._cursor = cursors[0]
        self._norms = np.sqrt(self._loss.design.squared_norms)
        self._positive = bool(self._cursor["positive"])
        self._per_penalty = 1 / np.where(self._penalty > 0, self._penalty, np.inf)
        self._relative_norms = self._norms * self._per_penalty
        self._least_relative_norm = (
            self._relative_norms[self._relative_norms > 0].min()
            if self._relative_norms.any()
            else 1.0
        )
        self.is_idle = self._norms == 0  # Zero columns, and copies of earlier ones.
        self._probe = np.random.default_rng(0).standard_normal(self._loss.design.n_rows)

    def ratios(self, correlations: Floats, index: Indices | slice = slice(None)) -> Floats:
        """The lambda at which each correlation would be on its bound."""
        ratios = correlations * self._per_penalty[index]
        return ratios if self._positive else np.abs(ratios, out=ratios)

    def judge(
        self, stretch: Stretch, columns: Floats, state: Floats, last: Checkpoint | None
    ) -> ScreenResult:
        """Test a stretch that was walked on `columns` from `last` and has left `state`."""
        count, pool = len(stretch.coefs), stretch.positions
        target = np.where(state[SIGN] != 0, state[TARGET], state[COEF])
        residuals = self._residuals(np.vstack([stretch.coefs, target]), columns)
        sizes = product(np.abs(stretch.coefs), state[NORM])
        noise = noise_at(self._cursor, sizes)
        tolerance = self._cursor["tolerance"] + 4 * noise
        lambdas = stretch.ledger[:, 0]
        ties = tie_at(self._cursor, noise, lambdas)
        knots = _Evidence(residuals[:-1], lambdas, ties, tolerance)

        # A stepwise path jumps, so none of its knots is near a chord between others.
        n_anchors = count if self._cursor["method"] == STEPWISE else min(count, _N_ANCHORS)
        anchors = np.linspace(0, count - 1, n_anchors).astype(np.intp)
        ratios, errors, margins = self._test_anchors(knots, anchors, residuals[-1], last)
        in_pool, ratios[:, pool] = ratios[:, pool], 0.0
        ratios[:, np.flatnonzero(self.is_idle)] = 0.0
        # Nothing after an anchor that plainly fails can be proved, so it is not tested.
        final = np.append(ratios[:-2].max(axis=1) - errors[:-1] > _PLAINLY, True).argmax()
        n_tested = anchors[final] + 1
        is_suspect = (ratios[: final + 1].max(axis=0) + margins >= 1) & ~self.is_idle
        is_suspect[pool], ratios[:, pool] = False, in_pool
        suspects = np.flatnonzero(is_suspect)
        failing = self._first_failures(_Evidence(*(part[:n_tested] for part in knots)), suspects)
        n_proved = int(failing.min(initial=n_tested))
        failed = suspects[np.argsort(failing, kind="stable")[: (failing < n_tested).sum()]]

        k = max(n_proved - 1, 0)
        gaps = knots.lambdas[k] - self.ratios(product(columns, residuals[k]), pool)
        tied = pool[gaps <= 4 * tolerance[k] * self._relative_norms[pool]]
        upcoming = np.searchsorted(anchors, min(n_proved, count - 1))
        return ScreenResult(n_proved, failed, tied, ratios[upcoming:].max(axis=0))

    def _test_anchors(
        self, knots: _Evidence, anchors: Indices, at_target: Floats, last: Checkpoint | None
    ) -> tuple[Floats, Floats, Floats]:
        """The ratios at the anchors and at a point ahead, with two bounds.

        These are the ratios' error at each anchor, and how far a column's ratio at any knot may
        exceed them.
        """
        # At lambda = 0 the bound is the tolerance.
        levels = np.maximum(
            knots.lambdas, np.maximum(knots.tolerance * self._least_relative_norm, 1e-290)
        )
        thetas = knots.residuals / levels[:, None]
        # Where the last segment would lead if lambda fell as far again.
        share = np.clip(levels[-1] / (last.lam if last else levels[0]), 0.5, 1.0)
        ahead = thetas[-1] + (1 / share - 1) * at_target / levels[-1]

        estimates, error = self._loss.design.screen(np.vstack([thetas[anchors], ahead]))
        ratios = self.ratios(estimates)
        after = np.searchsorted(anchors, np.arange(len(thetas)))
        starts, ends = thetas[anchors[np.maximum(after - 1, 0)]], thetas[anchors[after]]
        margin = distance_to_chords(thetas, starts, ends) + (knots.ties / levels).max()
        errors, norms = error * np.linalg.norm(thetas[anchors], axis=1), self._relative_norms
        return ratios, errors * norms.max(), (margin + errors.max()) * norms

    def mark_copies(self, columns: Floats, positions: Indices, n_settled: int) -> Mask:
        """Find columns, after the first `n_settled`, whose constraint repeats an earlier one's.

        Such a variable can never enter, so it need not crowd the pool or be screened again.
        """
        copies = np.zeros(len(columns), bool)
        if self._ridge.any():  # The elastic net shares a coefficient among copies.
            return copies
        weights = self._per_penalty[positions]
        prints = product(columns, self._probe) * weights
        scales = weights if self._positive else np.copysign(weights, prints)
        prints = self._signed(prints)
        tolerance = 16 * EPS * self._norms[positions] * weights
        firsts = _first_alike(prints, tolerance * np.sqrt(columns.shape[1]), positions)
        later = n_settled + np.flatnonzero((firsts != np.arange(len(firsts)))[n_settled:])
        first = firsts[later]
        differences = columns[later] * scales[later, None] - columns[first] * scales[first, None]
        copies[later] = np.linalg.norm(differences, axis=1) < tolerance[later]
        self.is_idle[positions[copies]] = True
        return copies

    def _residuals(self, coefs: Floats, columns: Floats) -> Floats:
        end = 1 + np.flatnonzero(coefs.any(axis=0)).max(initial=0)
        return self._loss.response - product(coefs[:, :end], columns[:end])

    def _first_failures(self, knots: _Evidence, suspects: Indices) -> Indices:
        """For each suspect, the first knot where it is on or past its bound, or else their number.

        Touching counts, so that every tie is resolved inside the pool, whatever the pool is.
        """
        first = np.empty(len(suspects), np.intp)
        for part in slices(len(suspects), 8192):
            index = suspects[part]
            correlations = self._signed(self._loss.design.correlate(knots.residuals, index))
            bounds, norms = np.outer(knots.lambdas, self._penalty[index]), self._norms[index]
            ties, slack = np.outer(knots.ties, norms), np.outer(knots.tolerance, norms)
            fails = correlations > bounds + np.where(bounds > 1e3 * slack, -ties, slack)
            first[part] = np.where(fails.any(axis=0), fails.argmax(axis=0), len(bounds))
        return first

    def _signed(self, correlations: Floats) -> Floats:
        return correlations if self._positive else np.abs(correlations)


def _first_alike(values: Floats, tolerance: Floats, positions: Indices) -> Indices:
    """For each value, the index of the one with the least position among those it may equal."""
    order = np.argsort(values)
    starts_run = np.diff(values[order], prepend=-np.inf) > tolerance[order]
    if starts_run.all():
        return np.arange(len(values))
    runs = np.cumsum(starts_run) - 1
    leaders = order[np.lexsort((positions[order], runs))][starts_run]
    return leaders[runs][np.argsort(order)]
