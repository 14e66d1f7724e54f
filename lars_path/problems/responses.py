"""Many responses. Y is read as X is, so it too may be sparse or on disk."""

from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.moments import Moments
from lars_path.designs.standardise import scale_columns, weigh_rows
from lars_path.designs.storage import Stored
from lars_path.inputs.arrays import find_non_finite, is_dask, out_of_range, refuse_value, show
from lars_path.inputs.features import Coded, read_features
from lars_path.inputs.tables import require_same_index
from lars_path.problems.prepare import prepare
from lars_path.problems.records import Problem


def prepare_many(
    X: Any, Y: Any, *, weights: Any, categorical: Any, progress: bool | None, **options: Any
) -> tuple[Problem, Design]:
    """Return the problem for a response of zeros, and a design whose columns are the responses."""
    if isinstance(X, Moments):
        raise TypeError("Moments hold one response and no rows. Pass X itself to code many.")
    for name, data in {"X": X, "Y": Y}.items():
        if is_dask(data):
            raise TypeError(
                f"Sparse coding needs {name} on this machine, but it is in Dask. "
                f"Pass {name}.compute(), or code each chunk of Y's columns in a task of its own."
            )
    features = Coded(*read_features(X, categorical))
    matrix, schema = read_features(Y, name="Y")
    require_same_index(X, Y=Y, weights=weights)
    n = features.matrix.shape[0]
    if matrix.shape[0] != n:
        raise ValueError(
            f"Y has {matrix.shape[0]} rows, but X has {n}. Give each response as a column of Y, "
            "with a value for each row of X."
        )
    if schema.categories:
        raise TypeError(
            f"Column {show(schema.input_names[schema.categories[0][0]])} of Y is categorical. "
            "Convert it to the numbers that it stands for."
        )
    problem = prepare(features, np.zeros(n), weights=weights, progress=progress, **options)

    spec, stored = problem.setup.spec, Stored(matrix)
    rows = weigh_rows(np.zeros(n), spec.weights, spec.intercept)
    scaling, _, bad = scale_columns(stored.sum_columns(rows), rows, spec.intercept, False, False)
    if bad >= 0:
        labels: Any = schema.input_keys
        if found := find_non_finite(matrix):
            row, column, value = found
            refuse_value(value, "Y", row, labels[column])
        raise ValueError(out_of_range(f"Column {show(labels[bad])} of Y"))
    return problem, stored.design(rows.root_weights, scaling)
