"""The homotopy engine: every knot of the lasso path and of its least-angle relatives."""

from lars_path.solvers.homotopy.trace import METHODS, Blocks, Knots, Rules, trace_path

__all__ = ["METHODS", "Blocks", "Knots", "Rules", "trace_path"]
