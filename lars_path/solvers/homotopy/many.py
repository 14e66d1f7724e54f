"""One point on the lasso path of each of many responses that share a design.

Most paths are short and well conditioned, and `solve_many` walks those on one Gram matrix without
returning to Python. `solve_each` gives any other the whole engine.
"""

from typing import NamedTuple

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.options import Limits
from lars_path.runtime.memory import aligned
from lars_path.runtime.types import Floats, Indices, Mask
from lars_path.solvers.homotopy import kernel
from lars_path.solvers.homotopy.trace import Blocks, Rules, make_cursor, trace_path
from lars_path.solvers.homotopy.walker import Variables, start_state

_MAX_PIVOTS = 256  # The Gram matrix is shared and so never flushed, which limits a path's length.
_MOST_SHARED = 4096  # Columns of a shared Gram matrix, which then takes 134 MB.
_GRAM_COST = 100  # Columns whose inner products cost about as much as one path without them.
_FIRST_STEPS = 64  # Steps first allowed to a path that is to reach a given norm.


class Goal(NamedTuple):
    """Each path ends at `rules.stop_lambda`, or where sum(penalty |b|) reaches `bound`."""

    design: Design
    penalty: Floats
    rules: Rules
    bound: float = np.inf


def share(design: Design, count: int) -> bool:
    """Make what `count` responses share, before threads start. Say if that is a Gram matrix."""
    if design.has_cheap_gram or design.n_columns <= min(_MOST_SHARED, _GRAM_COST * count):
        design.gram()
        return True
    design.screen(np.zeros((1, design.n_rows)))
    return False


def solve_each(
    goal: Goal, responses: Floats, barred: Indices | None = None, on_gram: bool = True
) -> Floats:
    """Return coefficients for each row of `responses`. `barred` needs a positive last lambda."""
    coefs = np.empty((len(responses), goal.design.n_columns))
    is_finished = np.zeros(len(responses), bool)
    if on_gram:
        coefs, is_finished = solve_many(goal, responses, barred)
    for r in np.flatnonzero(~is_finished):
        penalty = goal.penalty.copy()
        if barred is not None:  # No correlation reaches this.
            most = np.linalg.norm(responses[r]) * np.sqrt(goal.design.squared_norms[barred[r]])
            penalty[barred[r]] = 2 * most / goal.rules.stop_lambda
        coefs[r] = solve_one(goal._replace(penalty=penalty), responses[r])
    return coefs


def solve_many(goal: Goal, responses: Floats, barred: Indices | None = None) -> tuple[Floats, Mask]:
    """Return coefficients for each row of `responses`, and which of those are finished.

    Response r may not use column `barred[r]`, as when it is that column.
    """
    design, penalty, rules, bound = goal
    gram, p = design.gram(), design.n_columns
    loss = SquaredError(design, np.zeros(design.n_rows), np.zeros(p))  # Each brings its own y.
    cursors = make_cursor(loss, rules)
    state = start_state(Variables(loss, np.arange(p), penalty, np.zeros(p)), cursors, gram)
    codes, norms = design.correlate(responses), np.linalg.norm(responses, axis=1)
    n_pivots = _MAX_PIVOTS + int(np.count_nonzero(penalty == 0))
    work, is_finished = aligned(len(state) + n_pivots, p), np.empty(len(codes), bool)
    work[: len(state)] = state
    state, pending = np.split(work, [len(state)])
    barred = np.full(len(codes), -1) if barred is None else barred
    kernel.walk_each(gram, pending, state, cursors, codes, norms, bound, barred, is_finished)
    return codes, is_finished


def solve_one(goal: Goal, response: Floats) -> Floats:
    """Return the coefficients for one response."""
    design, penalty, rules, bound = goal
    # One response never pays for a Gram matrix.
    loss, blocks = SquaredError(design, response), Blocks(pooled=not design.has_cheap_gram)
    # The engine cannot stop at a norm, and on large data the whole path may be out of reach.
    max_steps = _FIRST_STEPS if bound < np.inf else None
    while True:
        knots = trace_path(
            loss, penalty, rules._replace(limits=Limits(max_steps=max_steps)), blocks=blocks
        )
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
