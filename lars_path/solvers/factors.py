"""See linalg/factors.py."""

from lars_path.linalg.factors import SMALLEST_PIVOT, cholesky, solve_factored, unit_svd

__all__ = ["SMALLEST_PIVOT", "cholesky", "solve_factored", "unit_svd"]
