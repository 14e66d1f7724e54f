"""Paths that bend between their events: the elastic net at a fixed ratio, and the group lasso.

Both minimise ``0.5 |y - Z b|^2 + lambda P(b)`` for the `GroupPenalty` P. A `Tracker` solves that at
any lambda. It tries a quick method first (`ActiveSet` for single columns, `BlockDescent` for
groups), and `DualNewton` takes what they cannot settle, the limit at lambda = 0 included.

Read `penalty`, `reduced` (the data), `working_set` and `tracker` first. The rest serve those:

    active_set, row_space    the quick methods of the elastic net
    descent, group_newton    the quick method of the group lasso
    sure, newton             the method for the rest
    screening, ties          that a solution is optimal for all groups, and is the least
    events, freedom          where the model changes, and its degrees of freedom
"""
