"""One exact lasso, elastic net or ridge model, with neither a path nor a Gram matrix.

The kernels iterate on a rough copy of Z, and `solve_iteratively` judges each result on Z itself
and has them correct what is left. So only the speed depends on the copy.
"""

from lars_path.solvers.iterative.refine import solve_iteratively

__all__ = ["solve_iteratively"]
