import numpy as np
import pytest

from lars_path.designs.base import PlainDesign
from lars_path.solvers.homotopy import Rules
from lars_path.solvers.homotopy.many import Goal, solve_many, solve_one


@pytest.mark.parametrize(("lam", "bound"), [(0.0, np.inf), (2.0, np.inf), (0.0, 0.3)])
def test_barring_a_column_is_like_removing_it(lam, bound):
    Z, rules = np.random.default_rng(0).normal(size=(30, 8)), Rules(stop_lambda=lam)
    goal = Goal(PlainDesign(Z), np.ones(8), rules, bound)
    codes, is_finished = solve_many(goal, Z.T.copy(), np.arange(8))
    assert is_finished.all()
    for j in range(8):
        others = Goal(PlainDesign(np.delete(Z, j, axis=1)), np.ones(7), rules, bound)
        expected = np.insert(solve_one(others, Z[:, j].copy()), j, 0.0)
        np.testing.assert_allclose(codes[j], expected, atol=1e-12)
