"""One penalised quadratic at one lambda: ``min 0.5 |y - Z b|^2 + lambda P(b)``.

P is a `GroupPenalty`. `solvers.continuation` chooses the working set and the method.

    sweeper, sweep_kernels        coordinate descent, on columns or on a Gram matrix
    factored_model, swept_model   the step of Newton's method for any loss, with a factor or without
    descent                       descent on all the columns, for one lambda on its own
    projected, working_set        the data of squared error, and the columns that a method looks at
    active_set, row_space         the quick methods along the path of its elastic net
    dual_method, dual_newton      what nothing else can settle, the limit at lambda = 0 included
    ties, degrees_of_freedom      the solution of least norm, and the divergence of a fit
"""
