"""One penalised quadratic at one lambda: ``min 0.5 |y - Z b|^2 + lambda P(b)``.

P is a `GroupPenalty`. `solvers.continuation` chooses the working set and the method.

    projected, working_set       the data, and the columns that a method looks at
    descent, descent_kernels     coordinate descent, and its use at one lambda on its own
    block_descent, group_newton  its use along the path of a group lasso
    active_set, row_space        the quick methods along the path of an elastic net
    dual_method, dual_newton     what those cannot settle, the limit at lambda = 0 included
    local_model, sparse_model    the quadratic that Newton's method makes of any other loss
    ties, degrees_of_freedom     the solution of least norm, and the divergence of a fit
"""
