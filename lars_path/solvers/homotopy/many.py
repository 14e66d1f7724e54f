"""One point on the lasso path of each of many responses that share a design.

Most paths are short and well conditioned, and `solve_many` walks those on one Gram matrix without
returning to Python. `solve_one` gives any other the whole engine.
"""

from typing import NamedTuple

import numpy as np

from lars_path.data.design import Design
from lars_path.data.options import Limits
from lars_path.runtime.memory import aligned
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.homotopy import kernel
from lars_path.solvers.homotopy.trace import Rules, make_cursor, trace_path
from lars_path.solvers.homotopy.walker import Variables, start_state

_MAX_PIVOTS = 256  # The Gram matrix is shared and so never flushed, which limits a path's length.
_FIRST_STEPS = 64  # Steps first allowed to a path that is to reach a given norm.


class Goal(NamedTuple):
    """Each path ends at `rules.stop_lambda`, or where sum(penalty |b|) reaches `bound`."""

    design: Design  # Its own response is ignored.
    penalty: Floats
    rules: Rules
    bound: float


def solve_many(goal: Goal, responses: Floats) -> tuple[Floats, Mask]:
    """Return coefficients for each row of `responses`, and which of those are finished."""
    design, penalty, rules, bound = goal
    gram, p = design.gram(), design.n_columns
    cursors = make_cursor(design, rules)
    state = start_state(Variables(design, np.arange(p), penalty, np.zeros(p)), cursors, gram)
    codes, norms = design.correlate(responses), np.linalg.norm(responses, axis=1)
    work, is_finished = aligned(len(state) + _MAX_PIVOTS, p), np.empty(len(codes), bool)
    work[: len(state)] = state
    state, pending = np.split(work, [len(state)])
    kernel.walk_each(gram, pending, state, cursors, codes, norms, bound, is_finished)
    return codes, is_finished


def solve_one(goal: Goal, response: Floats) -> Floats:
    """Return the coefficients for one response."""
    design, penalty, rules, bound = goal
    design = _WithResponse(design, response)
    # The engine cannot stop at a norm, and on large data the whole path may be out of reach.
    max_steps = _FIRST_STEPS if bound < np.inf else None
    while True:
        knots = trace_path(design, penalty, rules._replace(limits=Limits(max_steps=max_steps)))
        norms = np.abs(knots.coefs) @ penalty[knots.used]
        if max_steps is None or knots.stopped_by != "max_steps" or norms[-1] >= bound:
            break
        max_steps *= 2

    coef, beyond = np.zeros(len(penalty)), np.flatnonzero(norms > bound)
    coef[knots.used] = knots.coefs[-1]
    if beyond.size:  # Never the first knot, whose norm is 0.
        k = beyond[0]
        share = (bound - norms[k - 1]) / (norms[k] - norms[k - 1])
        coef[knots.used] = (1 - share) * knots.coefs[k - 1] + share * knots.coefs[k]
    return coef


class _WithResponse(Design):
    """The columns of another design, and all that it has worked out about them, with a new y."""

    def __init__(self, design: Design, response: Floats):
        self._design, self._response, self._gram = design, response, design._gram
        self.n_rows, self.n_columns = design.n_rows, design.n_columns
        self.squared_norms = design.squared_norms
        self.correlations = design.correlate(response[None])[0]
        self.total_squares = float(np.square(response).sum())

    @property
    def response(self) -> Floats:
        return self._response

    @property
    def prefers_gram(self) -> bool:
        """Never make a Gram matrix for each response."""
        return self.has_cheap_gram

    def tile(self, rows: slice, index: Indices) -> Floats:
        return self._design.tile(rows, index)

    def correlate(self, vectors: Floats, index: Indices | None = None) -> Floats:
        return self._design.correlate(vectors, index)

    def screen(self, vectors: Floats) -> tuple[np.ndarray, float]:
        return self._design.screen(vectors)
