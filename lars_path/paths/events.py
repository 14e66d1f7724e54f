"""What enters and leaves the model along a path."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lars_path.paths.lambdas import Lambda
from lars_path.runtime.types import Floats, Mask

_MAX_SHOWN = 8


class Event(NamedTuple):
    """Everything that changes at one knot, by name."""

    step: int
    lambda_: float
    entered: tuple[str, ...]
    left: tuple[str, ...]

    @property
    def changes(self) -> str:
        """The changes as text, such as "+age -weight"."""
        marks = [f"+{name}" for name in self.entered] + [f"-{name}" for name in self.left]
        more = [f"and {len(marks) - _MAX_SHOWN:,} more"] if len(marks) > _MAX_SHOWN else []
        return " ".join(marks[:_MAX_SHOWN] + more)

    def __str__(self) -> str:
        where = "" if np.isnan(self.lambda_) else f", lambda {self.lambda_:.6g}"
        return f"step {self.step}{where}: {self.changes}"


def support_events(supports: Mask, lambdas: Floats, names: Sequence[str]) -> tuple[Event, ...]:
    """The events, when row k of `supports` is the active set before knot k."""
    changed = supports[1:] != supports[:-1]
    events = []
    for k in np.flatnonzero(changed.any(axis=1)):
        movers = np.flatnonzero(changed[k]).tolist()
        entered = tuple(names[j] for j in movers if supports[k + 1, j])
        left = tuple(names[j] for j in movers if supports[k, j])
        events.append(Event(int(k), Lambda(lambdas[k]), entered, left))
    return tuple(events)
