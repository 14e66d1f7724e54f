"""The curved path of a prepared problem whose penalty acts on each coefficient alone."""

import numpy as np

from lars_path.inputs.options import Limits
from lars_path.paths.base import Path
from lars_path.paths.grouped import GroupedRecord
from lars_path.penalties.groups import Grouping
from lars_path.problems.records import Problem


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
