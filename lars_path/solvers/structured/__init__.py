"""Paths of ``loss(b) + lambda * norm1(D b)``. `choose` is the way in.

`faces` says what is asked of a D. Read it first. Each kind of D is one class:

    D           its faces           its straight path
    a chain     line                chain, which needs no dual because groups only merge
    a trend     line, on splines    trend
    a graph     graph, on max_flow  forest
    any other   matrix              dense, on null_space, which also serves every X

For squared error, `dual_path` is the one loop, and asks `events` what happens next. With any other
smooth loss the path is curved and `solvers.continuation` is the loop. It asks `smooth` to solve at
one lambda, by Newton steps on a `smooth_loss`, each an `active_set` method over the faces.
"""
