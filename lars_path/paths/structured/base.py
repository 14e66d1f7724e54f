"""What the paths of the generalized lasso, the fused lasso and the trend filter share."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from lars_path.paths.base import Profile
from lars_path.paths.events import Event
from lars_path.paths.frozen import read_only
from lars_path.paths.linear import LinearPath
from lars_path.paths.model import Model
from lars_path.paths.queries import Mode, read_query
from lars_path.paths.structured.penalties import Penalty, Region, Segment
from lars_path.problems.records import Setup
from lars_path.runtime.memory import require_memory
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.events import States
from lars_path.solvers.structured.knots import Knots, Solutions
from lars_path.solvers.structured.optimality import Conditions

_MOST_DRAWN = 300  # Lines in a plot, and knots taken evenly along each of two scales.


class StructuredModel(Model):
    """A model from a structured path. Beside what any `Model` has, it knows its pieces."""

    def __init__(self, model: Model, penalty: Penalty, signs: States, levels: Floats):
        """`levels` is the b that D acts on, and `signs` are those of D b."""
        super().__init__(model._title, model._schema, model._coef, model._intercept, model._fit)
        self._penalty, self._signs, self._levels = penalty, signs, levels

    @property
    def active_rows(self) -> Indices:
        """The rows of D in which D b is not zero."""
        return np.flatnonzero(self._signs)

    @property
    def change_points(self) -> np.ndarray:
        """For a chain or a trend filter, the position at which each new piece begins."""
        return self._penalty.change_points(self._signs)

    @property
    def segments(self) -> tuple[Segment, ...] | tuple[Region, ...]:
        """The fused groups: (start, stop, level) on a chain, and (nodes, level) on a graph.

        With ``standardize=True`` it is the standardised coefficients that share a level.
        """
        return self._penalty.segments(self._levels, self._signs)


class StructuredPath(LinearPath):
    """Every knot of a path whose penalty is ``lambda * norm1(D b)``. See `Path` for queries.

    Its norm is that of D b, its events name rows of D, and its degrees of freedom are the
    nullity of the rows in which D b is zero. Of over 300 coefficients, `plot` draws a sample.
    """

    _norm_name, _size_label = "Penalty", "Degrees of freedom"

    def __init__(
        self, title: str, setup: Setup, penalty: Penalty, knots: Knots, solutions: Solutions
    ):
        super().__init__(title, setup, np.arange(len(setup.multiplier)), knots.stopped_by)
        self._penalty, self._traced, self._solutions = penalty, knots, solutions

    @cached_property
    def lambdas(self) -> Floats:
        """The penalty at each knot, strictly decreasing."""
        return read_only(self._traced.lambdas / self._setup.units.l1)

    @cached_property
    def df(self) -> Floats:
        """The nullity, at each knot, of the rows of D in which D b is zero."""
        return read_only(self._traced.df)  # type: ignore[arg-type]

    @cached_property
    def events(self) -> tuple[Event, ...]:
        """The rows of D in which D b leaves zero ("entered") or returns to it ("left")."""
        log, schema = self._traced.signs, self._setup.spec.schema
        rows, signs, offsets = log.rows.tolist(), log.values.tolist(), self._traced.offsets.tolist()

        def named(moved: set[int]) -> tuple[str, ...]:
            return tuple(self._penalty.row_name(row, schema) for row in sorted(moved))

        active: set[int] = set()
        events = []
        for step, lam in enumerate(self.lambdas[:-1].tolist()):
            changes = range(offsets[step], offsets[step + 1])
            entered = {rows[k] for k in changes if signs[k] and rows[k] not in active}
            left = {rows[k] for k in changes if not signs[k] and rows[k] in active}
            events.append(Event(step, lam, named(entered), named(left)))
            active ^= entered | left
        return tuple(events)

    @property
    def D(self) -> Any:
        """The penalty's matrix, as a new SciPy sparse array."""
        return self._penalty.matrix().copy()

    def at(self, s: float, mode: Mode = "fraction") -> StructuredModel:
        """Return the model at `s`, with its segments or change points.

        Parameters
        ----------
        s : float
        mode : {"fraction", "lambda", "norm", "step", "df"}

        Returns
        -------
        StructuredModel
        """
        model = super().at(s, mode)
        (step,), (share,) = self._locate(read_query(s, mode)[0], mode)
        return self._with_pieces(model, self._traced.signs_at(step + 0.5 * (share > 0)))

    def _with_pieces(self, model: Model, signs: States) -> StructuredModel:
        multiplier = self._setup.multiplier
        levels = model.coef / np.where(multiplier > 0, multiplier, 1.0)
        return StructuredModel(model, self._penalty, signs, levels)

    # The solution

    @abstractmethod
    def _coef_of(self, solution: Floats) -> Floats:
        """The path's coefficients, given the solver's."""

    def _solution(self, step: int) -> Floats:
        return self._solutions.coef(self._traced.signs_at(step), self._traced.lambdas[step])

    def _knots(self, steps: Indices) -> Floats:
        count, p = len(steps), len(self._used)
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
        knots, last = self._traced, len(self.lambdas) - 1
        size = max(np.abs(self._solution(step)).max() for step in (0, last))
        penalty, find_dual = self._penalty.matrix(), self._solutions.dual
        conditions = Conditions(penalty, find_dual, knots.lambdas[0], size, sizes)

        def violation(coef: Floats, step: float, lam: float) -> float:
            return conditions.violation(coef, knots.signs_at(step), gradient_at(coef), lam)

        found = []
        below: dict[int, Floats] = {}  # The next knot's solution, so that each is found once.
        for step in steps:
            coef = below[step] if step in below else self._solution(step)
            found.append(violation(coef, step, knots.lambdas[step]))
            if step < last:
                below = {step + 1: self._solution(step + 1)}
                middle = knots.lambdas[step : step + 2].mean()
                found.append(violation((coef + below[step + 1]) / 2, step + 0.5, middle))
        return float(np.max(found))

    # What the queries, criteria and plots ask for, without the coefficients of every knot

    def _segment_df(self, step: int) -> float:
        return self._traced.df_below[step]

    def _parameters(self) -> Floats:
        """As for the lasso, a knot is charged for the segment that reached it."""
        return np.append(self.df[0], self._traced.df_below[:-1])

    def _sizes(self) -> Floats:
        return self.df

    @cached_property
    def _norm_profile(self) -> tuple[Floats, Floats]:
        return np.arange(len(self.lambdas), dtype=float), self._traced.norms

    def _listed_axis(self, xvar: str) -> Floats:
        if xvar not in ("fraction", "norm"):
            return super()._listed_axis(xvar)
        if xvar == "norm":
            return self._traced.norms
        self._require_complete("xvar='fraction'")
        return self._traced.norms / (self._traced.norms[-1] or 1.0)

    def _used_names(self) -> list[str]:
        return [self._setup.spec.schema.name(j) for j in evenly(len(self._used), _MOST_DRAWN)]

    def _profile(self, xvar: str) -> Profile:
        axis, steps = self._listed_axis(xvar), evenly(len(self.lambdas), _MOST_DRAWN)
        positions = steps.astype(float)
        if xvar == "log_lambda":  # Straight lines are curves on this axis.
            if not axis[0]:
                raise ValueError("Every lambda of this path is 0. Use another xvar.")
            lowest = axis[axis > 0][-1] / (4 if self.complete else 1)
            more = np.add(*self._locate(np.geomspace(axis[0], lowest, _MOST_DRAWN), "lambda"))
            positions = np.union1d(positions[axis[steps] > 0], more)
        elif xvar != "df":  # Knots may be few where the axis is long.
            distances = np.abs(axis - axis[0])
            more = np.searchsorted(distances, np.linspace(0, distances[-1], _MOST_DRAWN))
            positions = np.union1d(positions, more)
        columns = evenly(len(self._used), _MOST_DRAWN)
        coefs = np.array([self._solve(s[None], "step")[0, columns] for s in positions])
        before = positions.astype(np.intp)
        sizes = np.where(positions > before, self._traced.df_below[before], self.df[before])
        x = np.interp(positions, np.arange(len(axis)), axis)
        return Profile(x, coefs, sizes, axis[steps])


def evenly(count: int, most: int) -> Indices:
    """All of range(count), or `most` of it, evenly spread from end to end."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
