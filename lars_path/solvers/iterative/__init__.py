"""One exact lasso, elastic net or ridge model, with neither a path nor a Gram matrix.

The kernels in `descent` and `gradients` iterate on a rough copy of Z. `refine` judges each result
on Z itself and has them correct what is left, so only the speed depends on the copy. Read that
first. `primal` and `dual` set it to work on the columns or on the rows.
"""

from lars_path.solvers.iterative.dual import solve_dual
from lars_path.solvers.iterative.primal import solve_iteratively

__all__ = ["solve_dual", "solve_iteratively"]
