"""From a prepared problem to its path, for a penalty that acts on each coefficient alone."""

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.paths.base import Path
from lars_path.paths.grouped import GroupedRecord
from lars_path.paths.lars import LarsRecord
from lars_path.penalties.groups import Grouping
from lars_path.problems.records import Problem
from lars_path.solvers.homotopy import Rules, trace_path


def straight_net(
    title: str, problem: Problem, limits: Limits, progress: bool | None, method: str = "lasso",
    l2: float = 0.0, scale: float = 1.0,
) -> Path[LarsRecord]:  # fmt: skip
    """Trace every knot for squared error, at a fixed `l2`. `scale` multiplies the coefficients."""
    spec = problem.setup.spec
    rules = Rules(method, spec.positive, l2, limits)
    knots = trace_path(problem.loss, spec.penalty, rules, progress)
    return Path(LarsRecord.of(title, problem, rules, knots, scale))


def curved_net(
    title: str, problem: Problem, l1: float, ridge: float, limits: Limits, progress: bool | None,
    fixed_l2: float = 0.0,
) -> Path:  # fmt: skip
    """The penalty is ``sum(v * (lambda l1 |b| + 0.5 (lambda ridge + fixed_l2) b^2))``."""
    spec = problem.setup.spec
    columns = np.arange(len(spec.penalty))
    grouping = Grouping(columns, l1 * spec.penalty, ridge * spec.penalty, spec.positive)
    unit = l1 or ridge
    return Path(GroupedRecord.of(title, problem, grouping, unit, limits, progress, l2=fixed_l2))
