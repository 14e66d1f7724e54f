"""Choose the design for the way in which X is stored."""

from typing import Any

import numpy as np

from lars_path.designs.dense import DenseDesign
from lars_path.designs.distributed import DaskDesign
from lars_path.designs.mapped import MappedDesign
from lars_path.designs.sparse import SparseDesign, by_columns
from lars_path.designs.standardise import ScaledDesign
from lars_path.inputs.arrays import FLOAT64, is_dask, is_mapped, is_sparse

# Rows this narrow are too short to vectorise, and an X this small is quickly copied by columns.
_NARROW, _SMALL = 32, 2**15


def choose_design(matrix: Any) -> tuple[type[ScaledDesign], Any]:
    """Return the class that reads a matrix, and the matrix in the form that it takes."""
    if is_sparse(matrix):
        return SparseDesign, by_columns(matrix)
    if is_dask(matrix):
        return DaskDesign, matrix
    if is_mapped(matrix) or matrix.dtype != FLOAT64:
        return MappedDesign, matrix
    is_tiny = matrix.shape[1] < _NARROW and matrix.size <= _SMALL
    return DenseDesign, np.asfortranarray(matrix) if is_tiny else matrix
