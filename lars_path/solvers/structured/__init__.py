"""Paths of ``0.5 * sum(w * (y - X b)^2) + lambda * norm1(D b)``.

`dual_path` is the one loop. `dense`, `graph` and `trend` give it the linear algebra that suits
their D. `chain` needs no dual, because its groups only ever merge.
"""
