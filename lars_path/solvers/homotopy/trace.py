"""Trace a whole path: choose the walker, run it to the end, and collect its knots."""

from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from lars_path.data.design import Design, GramDesign
from lars_path.data.options import Limits
from lars_path.runtime.memory import require_memory
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import EPS, Floats, Indices
from lars_path.solvers.homotopy import kernel
from lars_path.solvers.homotopy.pool import PoolWalker
from lars_path.solvers.homotopy.walker import Stretch, Variables, Walker

METHODS = ("lasso", "lar", "stagewise", "stepwise")

# A violation of this share of the largest correlation is not worth an ill-conditioned pivot.
_ALLOWANCE = 1e-12
_NO_LIMIT = 2**62


class Rules(NamedTuple):
    """Which path to trace. `l2` adds l2 * v to the diagonal of the Gram matrix."""

    method: str = "lasso"
    positive: bool = False
    l2: float = 0.0
    limits: Limits = Limits()


class Blocks(NamedTuple):
    """How the work is cut up, which changes the speed but not the path."""

    delay: int = 64  # Pivots between flushes of the tableau.
    stretch: int = 96  # Knots between screenings, or reports of progress.
    spare: int = 400  # Inactive variables in the pool.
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
    design: Design,
    penalty: Floats,
    rules: Rules,
    progress: bool | None = False,
    blocks: Blocks = Blocks(),  # noqa: B008
) -> Knots:
    """Find every knot, from the largest lambda down to 0 or to the first limit."""
    variables = Variables(design, np.arange(design.n_columns), penalty, rules.l2 * penalty)
    cursors = make_cursor(design, rules)
    walker: Walker | PoolWalker
    if _needs_pool(design, rules.limits) if blocks.pooled is None else blocks.pooled:
        walker = PoolWalker(variables, cursors, blocks.delay, blocks.spare)
    else:
        walker = Walker(variables, cursors, blocks.delay)

    max_steps = rules.limits.max_steps
    wanted = 1 + (step_cap(design) if max_steps is None else max_steps)
    stretches, count, status = [], 0, kernel.OUT_OF_ROOM
    with Progress(progress, rules.method, max_steps, " knots") as bar:
        while status == kernel.OUT_OF_ROOM and count < wanted:
            stretches.append(stretch := walker.walk(min(blocks.stretch, wanted - count)))
            count, status = count + len(stretch.coefs), stretch.status
            _require_room(count, len(stretch.positions))
            bar.update(count, f"lambda={cursors[0]['lam']:.3g}" if len(stretches) > 1 else "")
    if status == kernel.OUT_OF_ROOM and max_steps is None:
        raise RuntimeError(
            f"The path has more than {wanted - 1:,} steps, the cap for data of this shape. "
            "Pass a larger max_steps= to go on, or stop_ratio= to end it earlier."
        )

    ledger, used, coefs = _join(stretches)
    stopped_by = _LIMIT_NAMES[status] if ledger[-1, 0] > 0 else None
    return Knots(ledger[:, 0], used, coefs, ledger[:, 1], stopped_by, walker.used_qr)


_LIMIT_NAMES = {
    kernel.OUT_OF_ROOM: "max_steps",
    kernel.FINISHED: "stop_ratio",
    kernel.TOO_MANY_FEATURES: "max_features",
}


def step_cap(design: Design) -> int:
    """Far more steps than real data takes. A path can have (3^p + 1) / 2 (Mairal and Yu 2012)."""
    return 100_000 + 100 * design.n_columns


def make_cursor(design: Design, rules: Rules) -> Any:
    """The kernel's scalars: the rules, and tolerances in the data's own scale."""
    n_summed = design.n_summed if isinstance(design, GramDesign) else design.n_rows
    stop_ratio, _, max_features = rules.limits
    norms = np.sqrt(design.squared_norms)
    largest = (np.abs(design.correlations) / np.maximum(norms, 1e-300)).max()
    cursors = np.zeros(1, kernel.CURSOR)
    cursors[0] = (
        METHODS.index(rules.method),
        rules.positive,
        _NO_LIMIT if max_features is None else min(max_features, _NO_LIMIT),
        stop_ratio or 0.0,
        sqrt(design.total_squares),
        (8 + sqrt(n_summed)) * EPS,
        _ALLOWANCE * largest,
        *(0,) * 10,
    )
    return cursors


def _needs_pool(design: Design, limits: Limits) -> bool:
    """The whole Gram matrix is waste on wide data, and on a path that uses few variables."""
    if design.has_cheap_gram:
        return False
    p = design.n_columns
    counts = (count for count in (limits.max_steps, limits.max_features) if count is not None)
    is_short = 8 * min(counts, default=p) < p or (p > 1000 and (limits.stop_ratio or 0) >= 0.05)
    return is_short or not design.prefers_gram


def _require_room(n_knots: int, width: int) -> None:
    require_memory(
        8.0 * n_knots * width,
        f"A path of {n_knots:,} knots on {width:,} variables",
        "Stop it earlier with max_features=, max_steps= or stop_ratio=.",
    )


def _join(stretches: list[Stretch]) -> tuple[Floats, Indices, Floats]:
    """The ledger, the variables ever used, and their coefficients at every knot."""
    first = stretches[0]
    if all(stretch.positions is first.positions for stretch in stretches):
        coefs = np.concatenate([stretch.coefs for stretch in stretches])
        ledger = np.concatenate([stretch.ledger for stretch in stretches])
        order = np.flatnonzero(coefs.any(axis=0))
        if len(order) == len(first.positions) and (first.positions == order).all():
            return ledger, order, coefs
    parts = [np.flatnonzero(stretch.coefs.any(axis=0)) for stretch in stretches]
    used = np.unique(
        np.concatenate([s.positions[part] for s, part in zip(stretches, parts, strict=True)])
    )
    ledger = np.concatenate([stretch.ledger for stretch in stretches])
    coefs, row = np.zeros((len(ledger), len(used))), 0
    for stretch, part in zip(stretches, parts, strict=True):
        rows = slice(row, row := row + len(stretch.coefs))
        coefs[rows, np.searchsorted(used, stretch.positions[part])] = stretch.coefs[:, part]
    return ledger, used, coefs
