"""Many responses. Y is read as X is, so it too may be sparse or on disk."""

from typing import Any

import numpy as np

from lars_path.designs.base import Design
from lars_path.designs.moments import Moments
from lars_path.designs.standardise import refuse_column, scale_columns, weigh_rows
from lars_path.designs.storage import choose_design
from lars_path.inputs.arrays import is_dask, show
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

    spec, (kind, matrix) = problem.setup.spec, choose_design(matrix)
    rows = weigh_rows(np.zeros(n), spec.weights, spec.intercept)
    scaling, *_, bad = scale_columns(kind.sum_columns(matrix, rows), rows, spec.intercept)
    if bad >= 0:
        refuse_column(matrix, bad, schema.input_keys[bad], "Y")
    return problem, kind(matrix, rows.root_weights, scaling)
