"""Penalties: their dual norms, KKT violations, and curvature on the active set."""
