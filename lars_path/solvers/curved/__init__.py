"""Paths that bend between their events: the elastic net at a fixed ratio, and the group lasso.

Both minimise ``0.5 |y - Z b|^2 + lambda P(b)`` for the `Penalty` P. A `Tracker` solves that at
any lambda. It tries a quick method first (`ActiveSet` for single columns, `BlockDescent` for
groups), and `DualNewton` takes what they cannot settle, the limit at lambda = 0 included.
"""
