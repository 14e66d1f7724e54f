"""One point on the lasso path of each of many responses that share a Gram matrix."""

import numpy as np

from lars_path.data.design import Design, PlainDesign
from lars_path.runtime.types import Floats
from lars_path.solvers.homotopy import kernel
from lars_path.solvers.homotopy.trace import Rules, make_cursor, trace_path
from lars_path.solvers.homotopy.walker import Variables, start_state

# The Gram matrix is shared and so never flushed. A longer path takes the general road.
_MAX_PIVOTS = 256


def solve_many(
    design: Design, penalty: Floats, rules: Rules, bound: float, responses: Floats, codes: Floats
) -> None:
    """Turn each row of `codes` from Z'y into the coefficients, for that row y of `responses`.

    Each path ends at `rules.stop_lambda`, or where its L1 norm reaches `bound`. Threads may call
    this at once, as nearly all of it runs without the GIL.
    """
    p, statuses = design.n_columns, np.full(len(codes), kernel.UNSAFE)
    if design.has_cheap_gram:
        cursors = make_cursor(design, rules)
        variables = Variables(design, np.arange(p), penalty, rules.l2 * penalty)
        state = start_state(variables, cursors, design.gram())
        buffers = np.empty((1, 2)), np.empty((1, p)), np.empty((1, p), np.int8)
        norms = np.sqrt(np.einsum("ij,ij->i", responses, responses))
        kernel.walk_each(
            design.gram(), np.empty((_MAX_PIVOTS, p)), state, cursors, *buffers, codes, norms,
            bound, statuses,
        )  # fmt: skip
    for r in np.flatnonzero(statuses != kernel.FINISHED):
        knots = trace_path(PlainDesign(design.columns(), responses[r]), penalty, rules)
        norms = np.abs(knots.coefs) @ penalty[knots.used]
        step = np.interp(bound, norms, np.arange(len(norms)))
        share, pair = step % 1, knots.coefs[int(step) : int(step) + 2]
        codes[r] = 0.0
        codes[r, knots.used] = (1 - share) * pair[0] + share * pair[-1]
