"""Paths of ``0.5 * sum(w * (y - X b)^2) + lambda * norm1(D b)``.

`choose` is the way in, and `dual_path` is the one loop, which asks `events` what happens next.
Three algebras serve it: `dense` (on `null_space`), `graph` (on `forest`) and `trend` (on
`splines`). `chain` (on `merges`) needs no dual, because its groups only ever merge.

With any other smooth loss the path is curved, and `smooth` solves at one lambda at a time: Newton
steps on a `smooth_loss`, each by an `active_set` method over the `faces` of D.
"""
