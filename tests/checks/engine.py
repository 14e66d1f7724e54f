"""Problems in general position, and fits whose block sizes make small problems take many."""

import numpy as np
from hypothesis import strategies as st

from lars_path.inputs.options import Limits
from lars_path.paths.base import Path
from lars_path.paths.lars import LarsRecord
from lars_path.problems.prepare import prepare
from lars_path.solvers.homotopy import Blocks, Rules, trace_path

METHODS = ["lasso", "lar", "stagewise", "stepwise"]
TINY_POOL = Blocks(delay=3, stretch=5, spare=2, pooled=True)
TINY_DELAY = Blocks(delay=2, stretch=3, pooled=False)


def fit_in_blocks(X, y, blocks, method="lasso", l2=0.0, limits=None, **options):
    problem = prepare(X, y, **options)
    rules = Rules(method, problem.setup.spec.positive, l2, limits or Limits())
    knots = trace_path(problem.loss, problem.setup.spec.penalty, rules, blocks=blocks)
    return Path(LarsRecord.of(method, problem, rules, knots))


@st.composite
def problems(draw, tall=False):
    """Correlated Gaussian X, its response, and the generator for whatever else is needed."""
    p = draw(st.integers(1, 30))
    n = draw(st.integers(p + 4 if tall else 4, 45))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X = rng.normal(size=(n, p)) + draw(st.sampled_from([0, 1, 3])) * rng.normal(size=(n, 1))
    return X, X[:, :3].sum(axis=1) + rng.normal(size=n), rng
