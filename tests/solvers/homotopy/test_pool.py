import numpy as np

import lars_path as lp
from lars_path.solvers.homotopy.pool import PoolWalker

from checks.large_designs import low_rank


def test_the_pool_stays_small_where_the_screen_is_too_rough_to_decide(monkeypatch):
    sizes, walk = [], PoolWalker.walk

    def spy(self, room):
        stretch = walk(self, room)
        sizes.append(len(stretch.positions))
        return stretch

    monkeypatch.setattr(PoolWalker, "walk", spy)
    X, y = low_rank(np.random.default_rng(1), 500, 5000)
    assert lp.lasso(X, y).check(X, y) < 1e-12
    assert 0 < max(sizes) < 1000
