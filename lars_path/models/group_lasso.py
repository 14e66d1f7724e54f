"""The group lasso."""

from typing import Any

import numpy as np

from lars_path.inputs.options import read_flag, read_limits
from lars_path.paths.group_lasso import GroupLassoPath
from lars_path.paths.grouped import GroupedRecord
from lars_path.penalties.groups import Grouping
from lars_path.problems.conventions import ConventionName
from lars_path.problems.groups import read_groups
from lars_path.problems.prepare import prepare


def group_lasso(
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    group_weights: Any = None,
    family: Any = "gaussian",
    offset: Any = None,
    strata: Any = None,
    intercept: bool = True,
    standardize: bool | None = None,
    weights: Any = None,
    frequency_weights: bool = False,
    penalty_factor: Any = None,
    positive: bool = False,
    categorical: Any = None,
    convention: ConventionName = "lars",
    stop_ratio: float | None = None,
    max_steps: int | None = None,
    max_features: int | None = None,
    progress: bool | None = None,
) -> GroupLassoPath:
    """Fit the group lasso of Yuan and Lin (2006), which keeps or drops whole groups of columns.

    For each lambda it minimises
    ``0.5 * sum(w * (y - b0 - Z b)^2) + lambda * sum(group_weight * norm2(b_group))``,
    where Z is X centred, with columns of unit norm. The path is curved, so each query is solved
    for, to a violation below 1e-10. Among equally good solutions it gives that of least norm.

    Parameters
    ----------
    X, y, family, offset, strata
        As for `lasso`.
    groups : sequence or mapping, optional
        One label for each column; or a list of groups, each a list of column names or positions;
        or a mapping from each group's name to such a list. A column that is left out is a group
        by itself, so by default each categorical column's indicators form one group.
    group_weights : sequence or mapping, optional
        A weight for each group, by name or in the order of ``path.groups``. The default is the
        square root of the group's size, and 0 leaves a group unpenalised.
    intercept, standardize, weights, frequency_weights, categorical, convention
        As for `lasso`.
    penalty_factor : array of shape (p,) or mapping, optional
        Multiplies each group's weight, so it must be equal within a group. A factor of inf
        removes a column from its group and from the model.
    positive : bool, default False
        Must be False.
    stop_ratio, max_steps, max_features, progress
        As for `lasso`. A step ends where a group enters or leaves.

    Returns
    -------
    GroupLassoPath

    Examples
    --------
    >>> path = group_lasso([[1, 0], [0, 1]], [3, 4], [0, 0], group_weights=[1], intercept=False)
    >>> path.coef(2.5, mode="lambda").round(10)
    array([1.5, 2. ])
    """
    limits = read_limits(stop_ratio, max_steps, max_features)
    if read_flag(positive, "positive"):
        raise ValueError(
            "positive=True is not available in the group lasso, whose penalty ignores signs "
            "within a group. Leave it out, or use lp.lasso or lp.elastic_net."
        )
    problem = prepare(
        X, y, family=family, offset=offset, strata=strata, intercept=intercept,
        standardize=standardize, weights=weights, frequency_weights=frequency_weights,
        penalty_factor=penalty_factor, categorical=categorical, convention=convention,
        progress=progress,
    )  # fmt: skip
    partition = read_groups(groups, group_weights, problem.setup.spec)
    unit, names = problem.setup.units.l1, partition.names
    grouping = Grouping(partition.labels, unit * partition.weights, np.zeros(len(names)))
    record = GroupedRecord.of(
        "Group lasso", problem, grouping, unit, limits, progress, group_names=names
    )
    return GroupLassoPath(record)
