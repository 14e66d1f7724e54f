"""What the continuation loop asks of a problem ``min loss(b) + lambda P(b)``.

P is a sum of *terms*: one for each variable, group of variables or row of D. Each term is either
zero or not, and an *event* is a lambda at which one changes.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from lars_path.runtime.types import Floats, Indices


class Point(NamedTuple):
    """A solution: the non-zero ones of the problem's variables, in no order."""

    lam: float
    columns: Indices
    values: Floats

    def dense(self, n_variables: int) -> Floats:
        """All the variables."""
        coefs = np.zeros(n_variables)
        coefs[self.columns] = self.values
        return coefs


def stack(points: Sequence[Point], columns: Indices) -> Floats:
    """The coefficients of these variables, with a row for each solution."""
    largest = max(index.max(initial=0) for index in [columns, *(p.columns for p in points)])
    places = np.full(largest + 1, len(columns))
    places[columns] = np.arange(len(columns))
    coefs = np.zeros((len(points), len(columns) + 1))
    for row, point in zip(coefs, points, strict=True):
        row[places[point.columns]] = point.values
    return np.ascontiguousarray(coefs[:, :-1])


class Margins(NamedTuple):
    """How each term stands at one solution."""

    signs: NDArray[np.int8]  # 0 for a term that is zero. A group that is not has the sign 1.
    distances: Floats  # From an event: a non-zero term's size, or a zero one's slack.
    noise: Floats  # The error in the distances.


class Crossing(NamedTuple):
    """Terms that change together, somewhere between two solutions."""

    high: Point
    low: Point
    terms: Indices
    guess: float


class CurvedProblem(ABC):
    """A loss and a penalty. It may keep a workspace, on which no answer may depend.

    Attributes
    ----------
    null : Point
        The solution at every lambda from ``null.lam`` up. That is infinite for ridge regression.
    """

    null: Point

    @abstractmethod
    def solve_run(self, start: Point, lambdas: Floats) -> list[Point]:
        """The solutions at as many of the first `lambdas`, which fall, as suit one step.

        It may return none, but only after changing its `stride` or its method.
        """

    def stride(self, start: float, target: float) -> float:
        """The least share of `start` to jump to on the way to `target`. 0 allows any jump."""
        return 0.3 if target > 0 else 0.0

    def expect(self, lowest: float) -> None:  # noqa: B027
        """Get ready for lambdas down to `lowest`."""

    def reset(self) -> None:  # noqa: B027
        """Empty the workspace."""

    @abstractmethod
    def fresh(self) -> Self:
        """The same problem with an empty workspace, to be solved precisely enough for events."""

    @abstractmethod
    def margins(self, points: Sequence[Point]) -> list[Margins]:
        """How the terms stand at each solution."""

    def locate(self, crossings: Sequence[Crossing]) -> list[Point | None]:
        """The solution at which the terms of each crossing change, or None if it is not found.

        Where there is none, the loop closes in on the event by solving at chosen lambdas.
        """
        return [None] * len(crossings)

    @abstractmethod
    def without(self, point: Point, terms: Indices) -> Point:
        """A solution at an event, with what rounding has left of these terms removed."""

    @abstractmethod
    def size(self, signs: NDArray[np.int8]) -> int:
        """The size of a model whose terms have these signs, as ``mode="df"`` counts it."""

    @abstractmethod
    def coefficients(self, points: Sequence[Point]) -> tuple[Floats, Floats]:
        """The standardised coefficients and the intercepts, with a row for each solution."""

    @abstractmethod
    def norm(self, point: Point) -> float:
        """P at a solution, without any ridge term."""

    @abstractmethod
    def df(self, point: Point) -> float:
        """The degrees of freedom of a solution, without the intercept."""

    @abstractmethod
    def deviance(self, point: Point) -> float:
        """The deviance of a solution. For squared error it is the residual sum of squares."""

    def eta(self, point: Point) -> Floats:
        """The linear predictor of the training rows, without any offset. Cox's model needs it."""
        raise NotImplementedError

    def could_interpolate(self, point: Point) -> bool:
        """Whether a solution's own variables would leave no deviance, were they not penalised."""
        return False

    def recession(self) -> str | None:
        """Why the loss has no minimum at lambda = 0, in words, or None if it has one."""
        return None
