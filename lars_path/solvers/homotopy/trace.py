"""Trace a whole path: choose the walker, run it to the end, and collect its knots."""

from math import sqrt
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from lars_path.designs.squared_error import SquaredError
from lars_path.inputs.options import Limits
from lars_path.runtime.memory import require_memory
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.homotopy import kernel
from lars_path.solvers.homotopy.pool import PoolWalker
from lars_path.solvers.homotopy.state import CURSOR
from lars_path.solvers.homotopy.walker import Stretch, Variables, Walker

METHODS = ("lasso", "lar", "stagewise", "stepwise")

_NO_LIMIT = 2**62
_SETTINGS = Struct("3n4d")  # The first fields of a cursor. NumPy fills a record far more slowly.


class Rules(NamedTuple):
    """Which path to trace. `l2`, for the lasso alone, adds l2 * v to the Gram matrix's diagonal."""

    method: str = "lasso"
    positive: bool = False
    l2: float = 0.0
    limits: Limits = Limits()
    stop_lambda: float = 0.0


class Blocks(NamedTuple):
    """How the work is cut up, which changes the speed but not the path."""

    delay: int = 64  # Pivots between flushes of the tableau.
    stretch: int = 128  # Knots between screenings, or reports of progress.
    spare: int = 160  # Inactive variables in the pool.
    pooled: bool | None = None  # None chooses by the shape of the problem.


class Knots(NamedTuple):
    """A traced path, in the solver's units. Only variables that are ever used are stored."""

    lambdas: Floats
    used: Indices
    coefs: Floats  # (knots, used)
    gains: Floats  # The fall in |y - Z b|^2 + l2 sum(v b^2) since the knot before.
    stopped_by: str | None  # The name of the limit that ended the path.
    ill_conditioned: bool


def trace_path(
    loss: SquaredError,
    penalty: Floats,
    rules: Rules,
    progress: bool | None = False,
    blocks: Blocks = Blocks(),  # noqa: B008
) -> Knots:
    """Find every knot, from the largest lambda down to 0 or to the first limit."""
    variables = Variables(loss, np.arange(loss.design.n_columns), penalty, rules.l2 * penalty)
    cursors = make_cursor(loss, rules)
    walker: Walker | PoolWalker
    if _needs_pool(loss, rules) if blocks.pooled is None else blocks.pooled:
        walker = PoolWalker(variables, cursors, blocks.delay, blocks.spare)
    else:
        walker = Walker(variables, cursors, blocks.delay)

    max_steps = rules.limits.max_steps
    wanted = 1 + (step_cap(loss) if max_steps is None else max_steps)
    stretches = [walker.walk(min(blocks.stretch, wanted))]
    if stretches[0].status == kernel.OUT_OF_ROOM or progress:
        with Progress(progress, rules.method, max_steps, " knots") as bar:
            _walk_on(walker, stretches, blocks.stretch, wanted, bar)
    status = stretches[-1].status
    if status == kernel.OUT_OF_ROOM and max_steps is None:
        raise RuntimeError(
            f"The path has more than {wanted - 1:,} steps, the cap for data of this shape. "
            "Pass a larger max_steps= to go on, or stop_ratio= to end it earlier."
        )

    ledger, used, coefs = _join(stretches, isinstance(walker, PoolWalker))
    stopped_by = _LIMIT_NAMES[status] if ledger[-1, 0] > 0 else None
    return Knots(ledger[:, 0], used, coefs, ledger[:, 1], stopped_by, walker.is_ill_conditioned)


_LIMIT_NAMES = {
    kernel.OUT_OF_ROOM: "max_steps",
    kernel.FINISHED: "stop_ratio",
    kernel.TOO_MANY_FEATURES: "max_features",
}


def step_cap(loss: SquaredError) -> int:
    """Far more steps than real data takes. A path can have (3^p + 1) / 2 (Mairal and Yu 2012)."""
    return 100_000 + 100 * loss.design.n_columns


def make_cursor(loss: SquaredError, rules: Rules) -> Any:
    """The kernel's scalars: the rules, and tolerances in the data's own scale."""
    stop_ratio, _, max_features = rules.limits
    record = bytearray(CURSOR.itemsize)
    _SETTINGS.pack_into(
        record,
        0,
        METHODS.index(rules.method),
        rules.positive,
        _NO_LIMIT if max_features is None else min(max_features, _NO_LIMIT),
        stop_ratio or 0.0,
        sqrt(loss.total_squares),
        (8 + sqrt(loss.design.n_summed)) * EPS,
        rules.stop_lambda,
    )
    return np.frombuffer(record, CURSOR)


def _needs_pool(loss: SquaredError, rules: Rules) -> bool:
    """The whole Gram matrix is waste on wide data, and on a path that uses few variables."""
    if loss.design.has_cheap_gram:
        return False
    p, (stop_ratio, *counts) = loss.design.n_columns, rules.limits
    if not loss.design.prefers_gram(min((n for n in counts if n is not None), default=p)):
        return True
    if not stop_ratio or p <= 500:
        return False
    # Mostly those variables enter whose correlation starts above the last lambda.
    correlations = loss.correlations if rules.positive else np.abs(loss.correlations)
    n_likely = int(np.count_nonzero(correlations > stop_ratio * correlations.max()))
    return 3 * n_likely < p or (p > 1000 and stop_ratio >= 0.05)


def _walk_on(
    walker: Walker | PoolWalker, stretches: list[Stretch], room: int, wanted: int, bar: Progress
) -> None:
    """Add stretches until the path ends or has the `wanted` number of knots."""
    count = len(stretches[0].coefs)
    while True:
        last = stretches[-1]
        bar.update(count, f"lambda={last.ledger[-1, 0]:.3g}" if len(last.ledger) else "")
        if last.status != kernel.OUT_OF_ROOM or count == wanted:
            return
        require_memory(
            8.0 * count * len(last.positions),
            f"A path of {count:,} knots on {len(last.positions):,} variables",
            "Stop it earlier with max_features=, max_steps= or stop_ratio=.",
        )
        stretches.append(walker.walk(min(room, wanted - count)))
        count += len(stretches[-1].coefs)


def _join(stretches: list[Stretch], is_pooled: bool) -> tuple[Floats, Indices, Floats]:
    """The ledger, the variables ever used, and their coefficients at every knot."""
    last = stretches[-1]
    is_full = not is_pooled and np.count_nonzero(last.coefs[-1:]) == len(last.positions)
    if is_full and len(stretches) == 1:
        return last.ledger, last.positions, last.coefs
    ledger = np.concatenate([stretch.ledger for stretch in stretches])
    if is_full:
        return ledger, last.positions, np.concatenate([stretch.coefs for stretch in stretches])

    slots = [np.flatnonzero(stretch.coefs.any(axis=0)) for stretch in stretches]
    positions = [stretch.positions[slot] for stretch, slot in zip(stretches, slots, strict=True)]
    used = np.unique(np.concatenate(positions))
    coefs, row = np.zeros((len(ledger), len(used))), 0
    for stretch, slot, position in zip(stretches, slots, positions, strict=True):
        rows = slice(row, row := row + len(stretch.coefs))
        coefs[rows, np.searchsorted(used, position)] = stretch.coefs.take(slot, axis=1)
    return ledger, used, coefs
