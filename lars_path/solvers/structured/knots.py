"""What a structured path keeps: its knots, and which rows of D change sign at each."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.events import States


@dataclass(frozen=True)
class History:
    """A log of changes to one small integer per row, from which any moment is rebuilt."""

    start: States
    rows: Indices
    values: States

    def after(self, count: int) -> States:
        """Every row's value once `count` changes have been made."""
        last = np.full(len(self.start), -1)
        np.maximum.at(last, self.rows[:count], np.arange(count))
        now = self.start.copy()
        now[last >= 0] = self.values[last[last >= 0]]
        return now


@dataclass(frozen=True)
class Knots:
    """The knots of the primal path. Those at which only the dual bends are left out."""

    lambdas: Floats
    norms: Floats  # norm1(D b)
    df: Indices  # The nullity of the rows of D at which D b is zero.
    signs: History  # Of D b.
    offsets: Indices  # Knot k makes the changes offsets[k]:offsets[k + 1].

    def signs_at(self, knot: int) -> States:
        """The signs of D b at a knot: zero in each row that enters or leaves there."""
        signs = self.signs.after(self.offsets[knot])
        signs[self.signs.rows[self.offsets[knot] : self.offsets[knot + 1]]] = 0
        return signs

    def losses(self, last: float) -> Floats:
        """Twice the smooth part of the objective at each knot, given that at the last.

        Optimality gives d(loss) = -2 lambda d(norm), and the norm is linear between knots.
        """
        drops = (self.lambdas[:-1] + self.lambdas[1:]) * np.diff(self.norms)
        return last + np.append(np.cumsum(drops[::-1])[::-1], 0.0)


class Solutions(Protocol):
    """The coefficients at any knot, stored or solved for on demand."""

    def coef(self, knots: Knots, knot: int) -> Floats:
        """The coefficients at a knot."""

    def dual(self, knots: Knots, knot: int, gradient: Floats) -> Floats:
        """A u for ``D'u = gradient``. It is only a witness, which the checker does not trust."""
