"""What a structured path keeps: its knots, and which rows of D change sign at each."""

from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.events import States


@dataclass(frozen=True)
class History:
    """A log of changes to one small integer for each row, from which any moment is rebuilt."""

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
class KnotLog:
    """The knots of the primal path. Those at which only the dual bends are left out."""

    lambdas: Floats
    norms: Floats  # norm1(D b)
    df: Indices  # The nullity of the rows of D in which D b is zero.
    df_below: Indices  # The same on the segment below each knot.
    signs: History  # Of D b.
    offsets: Indices  # Knot k makes the changes offsets[k]:offsets[k + 1].
    stopped_by: str | None = None

    def signs_at(self, step: float) -> States:
        """The signs of D b. At a knot, they are zero in each row that enters or leaves."""
        first, last = self.offsets[int(step)], self.offsets[int(step) + 1]
        signs = self.signs.after(last)
        if step == int(step):
            signs[self.signs.rows[first:last]] = 0
        return signs

    def losses(self, last: float) -> Floats:
        """Twice the smooth part of the objective at each knot, given that at the last.

        Optimality gives d(loss) = -2 lambda d(norm), and the norm is linear between knots.
        """
        drops = (self.lambdas[:-1] + self.lambdas[1:]) * np.diff(self.norms)
        return last + np.append(np.cumsum(drops[::-1])[::-1], 0.0)

    def cut(self, limits: Limits) -> KnotLog:
        """End the path at the first limit that it meets above lambda = 0."""
        floor, steps = self.lambdas[0] * (limits.stop_ratio or 0.0), np.arange(len(self.lambdas))
        for_each = limits_met(limits, steps, self.lambdas, self.lambdas[0], self.df_below)
        last = int(np.argmax(np.any(for_each, axis=0) | (self.lambdas == 0)))
        if max(self.lambdas[last], floor) == 0:
            return self
        reason = next(name for name, met in zip(limits._fields, for_each, strict=True) if met[last])
        kept = np.arange(last + 1)
        lambdas, norms = self.lambdas[kept], self.norms[kept]
        df, df_below = self.df[kept], self.df_below[kept]
        offsets = self.offsets[: last + 2].copy()
        if lambdas[-1] < floor:  # The path ends inside a segment.
            norms[-1] = np.interp(floor, lambdas[:-3:-1], norms[:-3:-1])
            lambdas[-1], offsets[-1] = floor, offsets[-2]
            df[-1] = df_below[-1] = df_below[-2]
        made = slice(offsets[-1])
        signs = replace(self.signs, rows=self.signs.rows[made], values=self.signs.values[made])
        return KnotLog(lambdas, norms, df, df_below, signs, offsets, reason)


def limits_met(limits: Limits, step: Any, lam: Any, largest: float, df_below: Any) -> tuple:
    """Whether a knot, or each of many, meets each of the three limits."""
    stop_ratio, max_steps, max_features = limits
    return (
        lam <= largest * (stop_ratio or 0.0),
        step >= (np.inf if max_steps is None else max_steps),
        df_below > (np.inf if max_features is None else max_features),
    )


class Solutions(Protocol):
    """The solution anywhere on a path, stored or solved for on demand."""

    def coef(self, signs: States, lam: float) -> Floats:
        """The coefficients at `lam`, where D b has `signs`."""

    def dual(self, signs: States, residual: Floats, lam: float) -> Floats:
        """A u for ``D'u = residual``. It is only a witness, which the checker does not trust."""
