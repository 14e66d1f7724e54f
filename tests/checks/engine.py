"""Fit through the engine with chosen block sizes, so that small problems take many blocks."""

from lars_path.data.options import Limits
from lars_path.data.problem import prepare
from lars_path.paths.lars import LarsPath
from lars_path.solvers.homotopy import Blocks, Rules, trace_path

TINY_POOL = Blocks(delay=3, stretch=5, spare=2, pooled=True)
TINY_DELAY = Blocks(delay=2, stretch=3, pooled=False)


def fit_in_blocks(X, y, blocks, method="lasso", l2=0.0, limits=None, **options):
    problem = prepare(X, y, **options)
    rules = Rules(method, problem.setup.spec.positive, l2, limits or Limits())
    knots = trace_path(problem.design, problem.setup.spec.penalty, rules, blocks=blocks)
    return LarsPath(method, problem, rules, knots)
