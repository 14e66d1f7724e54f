"""Paths that bend between their events, for any smooth convex loss and any penalty.

    problem                       what the loop asks of a loss and a penalty; read it first
    tracker, events               the loop: solutions at any lambda, and where the model changes
    grouped, screening            working sets and their proof, for a `GroupPenalty`
    blocks, newton                Newton's method: for many lambdas at once, for events, from afar
    least_squares, local_squares  that problem for squared error, and its loss on a working set
    likelihood, local_likelihood  the same for any other loss
    predictor, span               eta as a function of the variables, and the same for separation
    dependence                    its ties and its degrees of freedom

`solvers.structured.smooth` is the problem for the penalty ``norm1(D b)``.
"""
