"""Stability selection, against a plain loop, and what it hands to a fitting function."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import lars_path

import lars_path as lp

N = 61
RNG = np.random.default_rng(0)
X = RNG.standard_normal((N, 30))
Y = 2 * X[:, 0] - 2 * X[:, 7] + RNG.standard_normal(N)
ROW_OF = {value: row for row, value in enumerate(X[:, 0])}
run = partial(lp.stability_selection, pairs=5)


def calls_of(y, **options):
    """The rows, y and options that each half is fitted with."""
    calls = []

    def spy(X, y, max_features, **options):
        rows = np.array([ROW_OF[value] for value in X[:, 0]])
        calls.append((rows, y, options))
        return lp.lasso(X, Y[rows], max_features=max_features)

    result = run(spy, X, y, **options)
    return calls[1:], result


def test_frequencies_are_those_of_a_loop_over_complementary_halves():
    calls, result = calls_of(Y, max_features=6)
    halves, counts = [rows for rows, _, _ in calls], np.zeros(30)
    for first, second in zip(halves[::2], halves[1::2], strict=True):
        assert len(first) == len(second) == 30 and len({*first, *second}) == 60
    for rows in halves:
        Z = (X[rows] - X[rows].mean(axis=0)) / X[rows].std(axis=0)
        supports = lars_path(Z, Y[rows] - Y[rows].mean(), method="lasso")[2].T != 0
        counts += supports[np.argmax(supports.sum(axis=1) > 6) - 1]
    assert len({rows.tobytes() for rows in halves}) == 10
    np.testing.assert_array_equal(result.frequencies, counts / 10)
    assert result.threshold(2) == pytest.approx((1 + 6**2 / 30 / 2) / 2)
    assert result.selected(2) == tuple(f"x{j}" for j in np.flatnonzero(counts >= 8))
    with pytest.raises(ValueError, match="smaller max_features"):
        result.selected()


def test_only_the_seed_changes_the_result():
    expected = run(lp.lasso, X, Y).frequencies
    for same in (
        run(lp.lasso, X, Y, n_jobs=2),
        run(lp.lasso, sparse.coo_array(X), list(Y)),
        run(lp.lasso, pl.DataFrame(X * np.geomspace(1e-9, 1e9, 30)), pl.Series(-1e-20 * Y)),
        run(partial(lp.lasso, weights=np.r_[np.ones(N), 0]), np.r_[X, X[:1]], np.r_[Y, 1e9]),
    ):
        np.testing.assert_array_equal(same.frequencies, expected)
    assert (run(lp.lasso, X, Y, seed=1).frequencies != expected).any()


@pytest.mark.parametrize("wrap", [np.array, list, tuple, pd.Series, pl.Series, pa.array])
def test_rows_stay_aligned_and_every_half_has_every_class(wrap):
    labels = ["rare"] * 2 + ["few"] * 3 + ["common"] * (N - 5)
    by_row = {"weights": np.arange(1.0, N + 1), "offset": Y, "strata": np.arange(N) % 7}
    given = {name: wrap(values.tolist()) for name, values in by_row.items()}
    for rows, y, options in calls_of(wrap(labels), family="multinomial", **given)[0]:
        assert np.array(y).tolist() == [labels[row] for row in rows]
        assert set(np.array(y)) == set(labels) and options.pop("family") == "multinomial"
        for name, values in by_row.items():
            np.testing.assert_array_equal(options[name], values[rows])


@pytest.mark.parametrize(
    "wrap", [tuple, np.column_stack, lambda y: dict(zip("te", y, strict=True))]
)
def test_every_half_has_an_event(wrap):
    times, events = np.exp(Y), np.arange(N) < 2
    for rows, y, _ in calls_of(wrap([times, events]), family="cox")[0]:
        assert events[rows].sum() == 1
        np.testing.assert_equal(y, wrap([times[rows], events[rows]]))


def test_a_constant_time_of_entry_does_not_hide_the_events():
    events = np.arange(N) < 2
    calls, _ = calls_of(np.column_stack([np.zeros(N), np.exp(Y), events]))
    assert [events[rows].sum() for rows, _, _ in calls] == [1] * 10


@pytest.mark.parametrize(
    "fit",
    [
        partial(lp.elastic_net, l2=0.1),
        partial(lp.elastic_net, l1_ratio=0.9),
        partial(lp.lars, method="lar"),
        lp.stepwise,
        partial(lp.stepwise, direction="backward"),
        lp.best_subset,
    ],
)
def test_any_function_that_selects(fit):
    result = run(fit, X[:, :20], Y, max_features=3)
    assert result.selected() == ("x0", "x7")
    assert result.frequencies.sum() == pytest.approx(3)


def response_of(family):
    rng, eta = np.random.default_rng(1), X[:, 0] - X[:, 7]
    return {
        "binomial": np.where(rng.logistic(4 * eta) > 0, "yes", "no"),
        "multinomial": rng.gumbel(np.outer(eta, [-4, 0, 4])).argmax(axis=1),
        "poisson": rng.poisson(np.exp(2 + eta / 2)),
        "gamma": rng.gamma(20, np.exp(eta / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-3 * eta)), rng.random(N) < 0.9]),
    }[family]


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson", "gamma", "cox"])
def test_every_family_stops_at_the_limit_on_the_true_variables_or_groups(family):
    data, options = (X[:, :12], response_of(family)), {"family": family, "pairs": 2}
    result = run(lp.lasso, *data, max_features=3, **options)
    assert result.frequencies[[0, 7]].tolist() == [1, 1] and result.frequencies.sum() == 3
    result = run(lp.group_lasso, *data, groups=np.arange(12) // 2, max_features=4, **options)
    assert result.frequencies.tolist() == [1, 0, 0, 1, 0, 0]


def test_groups_are_counted_whole_and_rare_levels_keep_their_columns():
    frame = pd.DataFrame(X[:, :12]).add_prefix("x")
    frame["g"] = pd.Categorical(["a", *np.where(X[1:, 7] > 0, "b", "c")])
    assert run(lp.lasso, frame, Y).names[-3:] == ("g[a]", "g[b]", "g[c]")
    result = run(lp.group_lasso, frame, Y, groups={"pair": ["x0", "x1"]}, max_features=3)
    assert result.names == ("pair", *frame.columns[2:]) and result.selected() == ("pair", "x7")
    assert result.threshold() == pytest.approx((1 + result.frequencies.sum() ** 2 / 12) / 2)


def test_forced_excluded_and_constant_columns_do_not_count_in_the_bound():
    wider = np.column_stack([X, np.ones(N), Y, np.arange(N)])
    result = run(lp.lasso, wider, Y, penalty_factor={31: np.inf, 32: 0})
    assert result.max_features == 5 and result.frequencies[30:].tolist() == [0, 0, 1]
    assert result.threshold() == pytest.approx((1 + 4**2 / 30) / 2)


def test_a_group_of_weight_zero_is_forced_too():
    grouped = partial(run, lp.group_lasso, X[:, :12], Y, groups=np.arange(12) // 2)
    by_weight = grouped(group_weights=np.sqrt([2, 2, 2, 2, 2, 0]))
    by_factor = grouped(penalty_factor={10: 0, 11: 0})
    assert by_weight.frequencies.tolist() == by_factor.frequencies.tolist() == [1, 0, 0, 1, 0, 1]
    assert by_weight.threshold() == pytest.approx((1 + 2**2 / 5) / 2)


def test_the_result_prints_and_plots():
    result = run(lp.lasso, X, Y)
    table, ax = result.summary(), result.plot(top=4)
    assert table["variable"][:2] == ["x0", "x7"] and "assuming" in repr(result)
    assert table["expected_false"][0] == pytest.approx(4**2 / 30)
    assert [bar.get_width() for bar in ax.patches] == table["frequency"][:4].tolist()
    assert ax.lines[0].get_xdata()[0] == pytest.approx(result.threshold())


@pytest.mark.parametrize(
    ("fit", "data", "options", "message"),
    [
        (lp.ridge, (X, Y), {}, "function that selects"),
        (lp.ols, (X, Y), {}, "function that selects"),
        (lp.fused_lasso, (X, Y), {}, "function that selects"),
        ("lasso", (X, Y), {}, "function that selects"),
        (lambda X, y, **_: lp.lasso(X, y), (X, Y), {}, "function that selects"),
        (lp.lasso, (lp.Moments(X, Y), None), {}, "Moments"),
        (lp.lasso, (X, Y[1:]), {}, "60 values"),
        (lp.lasso, (X, np.r_[Y[1:], np.nan]), {}, "row 60"),
        (lp.lasso, (X, np.arange(N) == 3), {}, "Only one row"),
        (lp.lasso, (X[:3], Y[:3]), {}, "at least 4"),
        (lp.lasso, (X, Y), {"pairs": 0}, "pairs=0"),
        (lp.lasso, (X, Y), {"max_features": 0}, "max_features=0"),
    ],
)
def test_refusals(fit, data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(fit, *data, **options)
