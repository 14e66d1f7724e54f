import pickle
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lars_path as lp
from lars_path.runtime.progress import Progress
from lars_path.solvers import subsets

from checks.classical import R_WEIGHTS, R_X, R_Y, R, assert_close, problems, weighted_and_centred
from checks.hard_designs import FAMILIES, gaussian, standardise

WIDE = gaussian(np.random.default_rng(0), 12, 20)


def rss_of(Z, y, sets):
    """The RSS of each set of columns, all of one size; inf if they are dependent."""
    sets = np.array(sets, dtype=int)
    unit = Z / np.maximum(np.linalg.norm(Z, axis=0), 1e-300)
    bases, values, _ = np.linalg.svd(unit.T[sets].transpose(0, 2, 1), full_matrices=False)
    rss = np.sum((y - np.einsum("snk,sk->sn", bases, y @ bases)) ** 2, axis=1)
    return np.where(values.min(axis=1, initial=1) > 1e-13, rss, np.inf)


def brute_force(Z, y, sizes, forced=()):
    free = [j for j in range(Z.shape[1]) if j not in forced]
    every = ([(*forced, *more) for more in combinations(free, k - len(forced))] for k in sizes)
    return [rss_of(Z, y, sets).min() for sets in every]


def columns_of(path):
    return [{path.names.index(name) for name in subset} for subset in path.subsets]


def assert_greedy(path, Z, y, direction, forced=(), tolerance=1e-10):
    """Each model is as good as the best neighbour of the one from which it was reached."""
    sets, rss = columns_of(path), path.rss
    if direction == "backward":
        sets, rss = sets[::-1], rss[::-1]
    for (before, after), reached in zip(pairwise(sets), rss[1:], strict=True):
        grows = len(after) > len(before)
        movers = set(range(Z.shape[1])) - before if grows else before - set(forced)
        best = rss_of(Z, y, [sorted(before ^ {j}) for j in movers]).min()
        assert len(before ^ after) == 1 and abs(reached - best) <= tolerance * y @ y


@pytest.mark.parametrize(
    ("case", "method", "options"),
    [
        ("exhaustive", lp.best_subset, {}),
        ("weights", lp.best_subset, {"weights": R_WEIGHTS / R_WEIGHTS.mean()}),
        ("no_intercept", lp.best_subset, {"intercept": False}),
        ("forward", lp.stepwise, {"direction": "forward"}),
        ("backward", lp.stepwise, {"direction": "backward"}),
    ],
)
def test_matches_leaps(case, method, options):
    path, stored = method(R_X, R_Y, **options), R["leaps"][case]
    assert (path.coefs[1:] != 0).tolist() == stored["which"]
    assert_close(path.rss[1:] * (R_WEIGHTS.mean() if case == "weights" else 1), stored["rss"])
    assert_close(path.summary()["Cp"][1:], stored["cp"])
    for criterion, pick in (("cp", np.argmin), ("bic", np.argmin), ("adj_r2", np.argmax)):
        assert path.best(criterion).df == 1 + pick(stored[criterion])


@pytest.mark.parametrize("criterion", ["aic", "bic"])
@pytest.mark.parametrize("case", ["forward", "backward", "both", "both_from_full"])
def test_matches_step(case, criterion):
    direction, _, start = case.partition("_from_")
    path = lp.stepwise(R_X, R_Y, direction, criterion, start=start or None)
    stored = R["step"][criterion][case]
    assert [event.changes for event in path.events] == [m.replace(" ", "") for m in stored["moves"]]
    assert_close(path.rss, stored["rss"])
    assert path.best().active == path.subsets[-1] == path.at(1).active


@given(problems(10))
def test_best_subsets_against_brute_force(problem):
    X, y, options = problem
    path, factors = lp.best_subset(X, y, **options), options["penalty_factor"]
    kept = np.isfinite(factors)
    Z, centred = weighted_and_centred(X[:, kept], y, options["weights"], options["intercept"])
    forced = np.flatnonzero(factors[kept] == 0)
    sizes = range(len(forced), np.linalg.matrix_rank(Z, rtol=1e-12) + 1)
    assert path.df.tolist() == list(sizes)
    assert_close(path.rss, brute_force(Z, centred, sizes, tuple(forced)))
    assert path.coefs[:, factors == 0].all() and not path.coefs[:, ~kept].any()
    assert path.check(X, y) < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_searches_that_sort_and_resume(seed, monkeypatch):
    monkeypatch.setattr(subsets, "_BATCH", 1.0)
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(12 + 4 * seed, 14)), rng.normal(size=12 + 4 * seed)
    X += seed * np.roll(X, 1, axis=1)
    path = lp.best_subset(X, y)
    assert_close(path.rss, brute_force(*standardise(X, y), range(len(path.rss))))


@pytest.mark.parametrize("family", FAMILIES)
def test_hard_designs(family):
    X, y = FAMILIES[family](np.random.default_rng(1))
    Z, centred = standardise(X, y)
    # Columns that differ by 1e-10 fix an RSS to no more than six digits.
    tolerance = 1e-6 if family in ("near_duplicates", "polynomial") else 1e-10
    assert_close(lp.best_subset(X, y, max_size=2).rss, brute_force(Z, centred, range(3)), tolerance)
    path = lp.best_subset(X[:, :11], y)
    sizes = range(np.linalg.matrix_rank(Z[:, :11], 1e-13) + 1)
    assert_close(path.rss, brute_force(Z[:, :11], centred, sizes), tolerance)
    for direction in ("forward", "both", "backward")[: 2 + (len(y) > X.shape[1])]:
        path = lp.stepwise(X, y, direction)
        assert path.df.max() == np.linalg.matrix_rank(Z, 1e-13)
        assert_greedy(path, Z, centred, direction, tolerance=tolerance)


@pytest.mark.parametrize("family", ["duplicates", "near_duplicates", "one_hot", "hadamard_ties"])
def test_whole_searches_of_degenerate_designs(family):
    X, y = FAMILIES[family](np.random.default_rng(2))
    best = lp.best_subset(X, y).rss
    for direction in ("forward", "backward"):
        assert np.all(best <= lp.stepwise(X, y, direction).rss + 1e-7 * best[0])


@given(problems(4), st.sampled_from(["forward", "backward", "both"]))
def test_stepwise_with_any_options(problem, direction):
    X, y, options = problem
    path, factors = lp.stepwise(X, y, direction, **options), options["penalty_factor"]
    Z, centred = weighted_and_centred(X, y, options["weights"], options["intercept"])
    assert_greedy(path, Z * np.isfinite(factors), centred, direction, np.flatnonzero(factors == 0))
    assert path.coefs[:, factors == 0].all() and path.check(X, y) < 1e-9


def test_both_ways_by_rss_repairs_a_greedy_start():
    forward, both = lp.stepwise(R_X, R_Y), lp.stepwise(R_X, R_Y, "both")
    assert ("x7",) in [event.left for event in both.events]
    assert both.at(3, "norm").rss == pytest.approx(R["leaps"]["exhaustive"]["rss"][2])
    assert both.at(3, "df").rss == pytest.approx(forward.rss[3])


@pytest.mark.parametrize("criterion", ["cp", "adj_r2", "gcv"])
def test_a_criterion_stops_forward_at_its_first_turn(criterion):
    whole, stopped = lp.stepwise(R_X, R_Y), lp.stepwise(R_X, R_Y, criterion=criterion)
    rss, k = whole.rss, whole.df + 1
    losses = {
        "cp": rss / rss[-1] * 31 + 2 * k,
        "adj_r2": rss / (40 - k),
        "gcv": rss / (40 - k) ** 2,
    }
    assert stopped.subsets == whole.subsets[: 1 + np.argmax(np.diff(losses[criterion]) >= 0)]


def test_queries_never_blend_models():
    path = pickle.loads(pickle.dumps(lp.best_subset(R_X, R_Y)))
    for s, mode in [([0, 3.7, 8], "step"), ([0, 3, 8], "df"), ([0.5, 3.7, np.inf], "norm")]:
        assert_close(path.coef(s, mode), path.coefs[[0, 3, 8]], 0)
    assert_close(path.coef([0, 3 / 8, 1]), path.coefs[[0, 3, 8]], 0)
    residuals = R_Y[:, None] - path.predict(R_X, np.arange(9), "step")
    assert_close(np.sum(residuals**2, axis=0), path.rss)
    assert path.events[1][2:] == (("x0", "x3"), ("x7",))
    assert path.check(R_X, R_Y[::-1]) > 1e-3
    for s, mode in [(1, "lambda"), (2.5, "df"), (9, "step")]:
        with pytest.raises(ValueError, match=r"no lambda|out of range"):
            path.coef(s, mode)
    assert_close(path.plot().lines[0].get_xdata(), path.df)
    assert path.plot_criterion("bic").lines[-1].get_xdata()[0] == path.best("bic").df


@pytest.mark.parametrize("method", [lp.best_subset, lp.stepwise])
def test_max_size_keeps_the_noise_estimate_of_the_full_fit(method):
    whole, cut = method(R_X, R_Y), method(R_X, R_Y, max_size=3)
    assert (cut.stop_reason, whole.complete) == ("max_size", True)
    assert_close(cut.summary()["Cp"], whole.summary()["Cp"][:4])
    assert method(R_X, R_Y, max_size=0).subsets == ((),)
    for s, mode in [(4, "df"), (4, "norm"), (4, "step"), (0.5, "fraction")]:
        with pytest.raises(ValueError, match="max_size"):
            cut.coef(s, mode)


def test_wide_data_need_a_noise_variance():
    for path in (lp.best_subset(*WIDE), lp.stepwise(*WIDE), lp.pcr(*WIDE)):
        with pytest.raises(ValueError, match="sigma2"):
            path.best("bic")
        assert path.best("bic", sigma2=4).df < 11
    with pytest.raises(ValueError, match="sigma2"):
        lp.stepwise(*WIDE, "both", "aic")
    path = lp.stepwise(*WIDE, "both", "bic", sigma2=1)
    assert path.best().active == path.subsets[-1]
    with pytest.raises(ValueError, match="determine only 11"):
        lp.stepwise(*WIDE, "backward")


def test_levels_are_compared_with_a_baseline():
    X = np.c_[R_X[:, 0], np.arange(40) % 3]
    assert lp.best_subset(X, R_Y, categorical=[1]).subsets[-1] == ("x0", "x1[1]", "x1[2]")
    for key, expected in [("x1", ("x1[1]", "x1[2]")), ("x1[0]", ("x1[0]",))]:
        assert lp.stepwise(X, R_Y, categorical=[1], penalty_factor={key: 0}).subsets[0] == expected


@pytest.mark.parametrize("family", ["gaussian_tall", "duplicates", "one_hot", "sums_and_averages"])
def test_moments_stand_for_the_rows(family):
    X, y = FAMILIES[family](np.random.default_rng(3))
    for method in (lp.best_subset, lp.stepwise):
        path = method(lp.Moments(X[:, :18], y))
        assert path.df[-1] == lp.ols(X[:, :18], y).df and path.check(X[:, :18], y) < 1e-10
    assert_close(lp.best_subset(lp.Moments(X[:, :18], y)).rss, lp.best_subset(X[:, :18], y).rss)


def test_a_search_reports_progress_and_can_be_interrupted(monkeypatch):
    shares = []

    def update(self, done, note=""):
        shares.append(done)
        if len(shares) == 8:
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "update", update)
    noise = np.random.default_rng(0).normal(size=(200, 61))
    with pytest.raises(KeyboardInterrupt):
        lp.best_subset(noise[:, 1:], noise[:, 0])
    assert shares == sorted(shares) and shares[-1] < 100


@pytest.mark.parametrize(("shape", "allowed"), [((200, 61), 10), ((50, 50), 9), ((100, 5000), 2)])
def test_long_searches_are_refused(shape, allowed):
    with pytest.raises(ValueError, match=f"Pass max_size={allowed} or less"):
        lp.best_subset(*gaussian(np.random.default_rng(0), *shape))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"direction": "up"}, "direction='up'"),
        ({"criterion": "p"}, "criterion='p'"),
        ({"start": "full"}, "direction='both'"),
        ({"sigma2": 1}, "does not use sigma2"),
        ({"direction": "backward", "max_size": 2}, "cannot limit"),
        ({"max_size": -1}, "max_size=-1"),
        ({"max_size": 1, "penalty_factor": {0: 0, 1: 0}}, "forces in"),
        ({"penalty_factor": {0: 2}}, "unequal"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        lp.stepwise(R_X, R_Y, **options)
