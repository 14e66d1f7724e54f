"""What the paths of the generalized lasso, the fused lasso and the trend filter share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from lars_path.paths.base import Path
from lars_path.paths.events import Event
from lars_path.paths.lambdas import Lambda
from lars_path.paths.record import Profile, Record, Wording
from lars_path.paths.straight import StraightRecord
from lars_path.paths.structured.model import Pieces, StructuredModel
from lars_path.paths.structured.penalties import Structure
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.faces import States
from lars_path.solvers.structured.knots import KnotLog, Solutions, StoredSolutions
from lars_path.solvers.structured.optimality import Claim, worst_violation

_MOST_DRAWN = 300  # Lines in a plot, and knots taken evenly along each of two scales.


@dataclass(frozen=True, eq=False)
class PiecewiseRecord(Record):
    """A path, straight or curved, whose penalty is ``lambda * norm1(D b)``."""

    structure: Structure

    wording = Wording("Penalty", "Degrees of freedom")

    @abstractmethod
    def signs_at(self, s: float, mode: str) -> States:
        """The signs of D b at one place."""

    def model(self, s: float, mode: str) -> StructuredModel:
        """The model at one place, with its segments or change points."""
        record, multiplier = self.model_record(s, mode), self.setup.multiplier
        levels = record.coef / np.where(multiplier > 0, multiplier, 1.0)
        pieces = Pieces(self.structure, self.signs_at(s, mode), levels)
        return StructuredModel(record._replace(details=pieces))

    def row_names(self, rows: Iterable[int]) -> tuple[str, ...]:
        """What events call some rows of D."""
        return tuple(self.structure.row_name(row, self.schema) for row in sorted(rows))

    def sizes(self) -> Floats:
        """The nullity at each listed point."""
        return self.df

    @property
    def drawn(self) -> Indices:
        """The coefficients that a plot samples."""
        return evenly(len(self.used), _MOST_DRAWN)

    def profile(self, xvar: str) -> Profile:
        """A sample of the coefficients, at the listed points."""
        profile = super().profile(xvar)
        return profile._replace(coefs=profile.coefs[:, self.drawn])

    def used_names(self) -> list[str]:
        """The names of the coefficients that are drawn."""
        return [self.schema.name(j) for j in self.drawn]


@dataclass(frozen=True, eq=False)
class StructuredRecord(PiecewiseRecord, StraightRecord):
    """Every knot of a path whose penalty is ``lambda * norm1(D b)``.

    It keeps which rows of D change at each knot, and does without the coefficients of them all.
    """

    knots: KnotLog
    solutions: Solutions

    @cached_property
    def lambdas(self) -> Floats:
        """The penalty at each knot, strictly decreasing."""
        return self.knots.lambdas / self.setup.units.l1

    @cached_property
    def df(self) -> Floats:
        """The nullity, at each knot, of the rows of D in which D b is zero."""
        return self.knots.df.astype(float)

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The rows of D in which D b leaves zero ("entered") or returns to it ("left")."""
        log, named = self.knots, self.row_names
        rows, signs, offsets = log.rows.tolist(), log.signs.tolist(), log.offsets.tolist()
        active: set[int] = set()
        events = []
        for step, lam in enumerate(self.lambdas[:-1].tolist()):
            changes = range(offsets[step], offsets[step + 1])
            entered = {rows[k] for k in changes if signs[k] and rows[k] not in active}
            left = {rows[k] for k in changes if not signs[k] and rows[k] in active}
            events.append(Event(step, Lambda(lam), named(entered), named(left)))
            active ^= entered | left
        return tuple(events)

    def signs_at(self, s: float, mode: str) -> States:
        """The signs of D b at one place."""
        (step,), (share,) = self.locate(np.array([s]), mode)
        return self.knots.signs_at(step + 0.5 * (share > 0))

    # As a straight path

    @property
    def counts(self) -> Indices:
        """The nullity at each knot."""
        return self.knots.df

    @cached_property
    def norm_profile(self) -> tuple[Floats, Floats]:
        """The norm is linear between knots."""
        return np.arange(len(self.lambdas), dtype=float), self.knots.norms

    def count_below(self, step: int) -> int:
        """The nullity inside the segment from this knot."""
        return self.knots.df_below[step]

    def _coef_of(self, solution: Floats) -> Floats:
        """The path's coefficients, given the solver's."""
        return solution

    def _solution(self, step: int) -> Floats:
        return self.solutions.coef(self.knots.signs_at(step), self.knots.lambdas[step])

    def at_knots(self, steps: Indices) -> Floats:
        """Solve for the coefficients at these knots."""
        count, p = len(steps), len(self.used)
        require_memory(
            3 * 8.0 * count * p,
            f"{count:,} x {p:,} coefficients",
            "Ask for fewer values at a time, with coef() or at().",
        )
        distinct, places = np.unique(steps, return_inverse=True)
        coefs = np.empty((len(distinct), p))
        for k, step in enumerate(distinct):
            coefs[k] = self._coef_of(self._solution(step))
        return coefs[places]

    def _worst_violation(
        self, gradient_at: Callable[[Floats], Floats], steps: Iterable[int], sizes: Floats
    ) -> float:
        """Test the conditions at these knots, and in the middle of the segment below each.

        `sizes` is what the gradient would be if nothing cancelled.
        """
        knots, last = self.knots, len(self.lambdas) - 1
        solution, witness = lru_cache(2)(self._solution), self.solutions
        size = max(np.abs(solution(step)).max() for step in (0, last))

        def claims() -> Iterator[Claim]:
            for step in map(int, steps):
                coef = solution(step)
                yield coef, knots.signs_at(step), gradient_at(coef), knots.lambdas[step]
                if step < last:
                    coef = (coef + solution(step + 1)) / 2
                    lam = knots.lambdas[step : step + 2].mean()
                    yield coef, knots.signs_at(step + 0.5), gradient_at(coef), lam

        duals = witness if isinstance(witness, StoredSolutions) else witness.faces.fresh()
        return worst_violation(
            self.structure.matrix(), duals, claims(), knots.lambdas[0], size, sizes
        )

    # Criteria and plots

    def parameters(self) -> Floats:
        """As for the lasso, a knot is charged for the segment that reached it."""
        return np.append(self.df[0], self.knots.df_below[:-1])

    def norms(self) -> Floats:
        """norm1(D b) at each knot."""
        return self.knots.norms

    def profile(self, xvar: str) -> Profile:
        """A sample of the knots and of the coefficients."""
        axis, steps = self.axis(xvar), evenly(len(self.lambdas), _MOST_DRAWN)
        positions = steps.astype(float)
        if xvar == "log_lambda":
            more = self.steps_in_log_lambda(_MOST_DRAWN)
            positions = np.union1d(positions[axis[steps] > 0], more)
        elif xvar != "df":  # Knots may be few where the axis is long.
            distances = np.abs(axis - axis[0])
            spread = np.linspace(0, distances[-1], _MOST_DRAWN)
            positions = np.union1d(positions, np.searchsorted(distances, spread))
        columns = self.drawn
        coefs = np.array([self.solve(s[None], "step").coefs[0, columns] for s in positions])
        before = positions.astype(np.intp)
        sizes = np.where(positions > before, self.knots.df_below[before], self.df[before])
        x = np.interp(positions, np.arange(len(axis)), axis)
        return Profile(x, coefs, sizes, axis[steps])


class StructuredPath(Path[PiecewiseRecord]):
    """A path whose penalty is ``lambda * norm1(D b)``. See `Path` for queries.

    Its norm is that of D b, its events name rows of D, and its degrees of freedom are the
    nullity of the rows in which D b is zero. Its models are `StructuredModel`s. Of over 300
    coefficients, `plot` draws a sample.
    """

    @property
    def D(self) -> Any:
        """The penalty's matrix, as a new SciPy sparse array."""
        return self._record.structure.matrix().copy()


def evenly(count: int, most: int) -> Indices:
    """All of range(count), or `most` of it, evenly spread from end to end."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
