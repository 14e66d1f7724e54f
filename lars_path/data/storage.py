"""The ways that the rows of X can be stored, and the design that reads each."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lars_path.data.dense import DenseDesign, sum_columns
from lars_path.data.design import Design
from lars_path.data.schema import Schema
from lars_path.data.standardise import ColumnSums, Rows, Scaling


class Coded(NamedTuple):
    """Rows of an X that has been read already. It passes for X, as a fold's training rows do."""

    matrix: Any
    schema: Schema


def survey(matrix: Any, rows: Rows) -> tuple[ColumnSums, Callable[[Scaling], Design]]:
    """Sum the columns of X. Return the sums, and a function from a scaling to X's design."""
    return sum_columns(matrix, rows), partial(DenseDesign, matrix, rows)
