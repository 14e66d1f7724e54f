"""Plots, judged by what is rendered."""

import io
import pickle
from itertools import combinations

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import lars_path as lp
from lars_path.plots.axes import add_size_axis, make_axes
from lars_path.plots.labels import spread
from lars_path.plots.profiles import plot_profiles
from lars_path.plots.scores import plot_scores


def fan(m, k=30):
    """A path on which m variables enter one after another."""
    rng = np.random.default_rng(m)
    x = np.linspace(0, 1, k)
    coefs = np.maximum(x[:, None] - 0.9 * rng.random(m), 0) * rng.standard_t(3, m)
    return x, coefs, [f"v{j}" for j in range(m)]


def axes(ax=None, title=None, log_x=False, reverse_x=False):
    ax = make_axes(ax, "x", "y", title)
    if log_x:
        ax.set_xscale("log")
    ax.xaxis.set_inverted(reverse_x)
    return ax


def draw(x, coefs, names, **options):
    ax, x, coefs = axes(**options), np.array(x), np.array(coefs)
    add_size_axis(ax, x, np.count_nonzero(coefs, axis=1), "Size")
    return plot_profiles(ax, x, coefs, names, x, {})


def shown(ax):
    return [text for text in ax.texts if text.get_visible()]


def top_ticks(ax):
    return [text for text in ax.child_axes[0].get_xticklabels() if text.get_text()]


def assert_tidy(ax, renderer=None):
    names = [text.get_window_extent(renderer) for text in shown(ax)]
    for box in names:
        assert ax.bbox.padded(0.5).contains(box.x0, box.y0)
        assert ax.bbox.padded(0.5).contains(box.x1, box.y1)
    ticks = [text.get_window_extent(renderer) for text in top_ticks(ax)]
    assert not any(a.overlaps(b) for a, b in combinations(names + ticks, 2))


def rendered(ax):
    ax.figure.canvas.draw()
    assert_tidy(ax)
    return [text.get_text() for text in shown(ax)]


def collection(ax, gid):
    (found,) = (artist for artist in ax.collections if artist.get_gid() == gid)
    return found


def test_every_line_is_drawn_exactly_and_named_beside_its_end():
    x, coefs, names = fan(8)
    ax = draw(x, coefs, names, title="A path")
    assert sorted(rendered(ax)) == names
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == ("x", "y", "A path")
    lines = {line.get_label(): line for line in ax.lines}
    for text in shown(ax):
        line = lines[text.get_text()]
        np.testing.assert_array_equal(line.get_ydata(), coefs[:, names.index(text.get_text())])
        assert line.get_color() == text.get_color()
        end = ax.transData.transform(line.get_xydata()[-1])
        box = text.get_window_extent()
        assert 0 < box.x0 - end[0] < 30
        assert abs(box.y0 + box.height / 2 - end[1]) < 4 * box.height
    upwards = sorted(shown(ax), key=lambda text: text.get_position()[1])
    assert [text.get_text() for text in upwards] == [names[j] for j in np.argsort(coefs[-1])]
    assert [rule[0, 0] for rule in collection(ax, "knots").get_segments()] == list(x)


@pytest.mark.parametrize(("m", "k"), [(64, 70), (5000, 2000)])
def test_without_room_for_all_the_largest_are_named_and_the_rest_muted(m, k):
    x, coefs, names = fan(m, k)
    ax = draw(x, coefs, names)
    named = rendered(ax)
    assert 10 <= len(named) < m
    assert set(named) == {names[j] for j in np.argsort(-np.abs(coefs[-1]))[: len(named)]}
    assert {line.get_label() for line in ax.lines if line.get_alpha() is None} == set(named)
    assert ax.get_ylim()[0] <= coefs.min() and coefs.max() <= ax.get_ylim()[1]


def test_a_crowd_keeps_every_line_but_not_every_point():
    x, coefs, names = fan(1000, 3000)
    ax = draw(x, coefs, names)
    traces = collection(ax, "muted").get_segments()
    ends = [trace[-1, 1] for trace in traces] + [line.get_ydata()[-1] for line in ax.lines]
    assert sorted(ends) == sorted(coefs[-1])
    assert max(map(len, traces)) <= 510
    for trace in traces[::100]:
        (j,) = np.flatnonzero(coefs[-1] == trace[-1, 1])
        error = np.interp(x, *trace.T) - coefs[:, j]
        assert np.abs(error).max() < 2e-3 * np.abs(coefs).max()


def test_names_follow_the_size_of_the_figure():
    ax = draw(*fan(40))
    few = len(rendered(ax))
    ax.figure.set_size_inches(6, 9)
    assert len(rendered(ax)) == 40 > few
    assert all(line.get_alpha() is None for line in ax.lines)
    ax.figure.set_size_inches(2.5, 2)
    assert 0 < len(rendered(ax)) < few


@pytest.mark.parametrize(("format", "dpi"), [("png", 40), ("png", 200), ("svg", 72), ("pdf", 72)])
def test_names_are_tidy_in_saved_files(format, dpi):
    ax = draw(*fan(25))
    counts = []

    def check(event):
        assert_tidy(ax, event.renderer)
        counts.append(len(shown(ax)))

    ax.figure.canvas.mpl_connect("draw_event", check)
    ax.figure.savefig(io.BytesIO(), format=format, dpi=dpi, bbox_inches="tight")
    assert counts[-1] == 25


@pytest.mark.parametrize("sharex", [False, True])
def test_small_subplots_after_tight_layout(sharex):
    figure, axes = plt.subplots(2, 2, figsize=(6, 4.5), sharex=sharex)
    for ax, m in zip(axes.flat, [3, 8, 64, 300], strict=True):
        assert draw(*fan(m), ax=ax) is ax
    figure.tight_layout()
    figure.canvas.draw()
    for ax in axes.flat:
        assert_tidy(ax)
        assert len(shown(ax)) >= 3
    assert len(figure.axes) == 4


def test_names_are_plain_text():
    x, coefs, _ = fan(5)
    names = ["$a$", r"cost $\oops{ in $", "_hidden", "<b>&", "two\nlines"]
    ax = draw(x, coefs, names, title=r"$\oops$")
    assert set(rendered(ax)) == {*names[:4], "two lines"}
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert ">$a$</text>" in svg.getvalue()


def test_long_names_are_cut_in_the_middle_and_leave_room_for_the_lines():
    x, coefs, _ = fan(4)
    ax = draw(x, coefs, [f"start {'long ' * 500}end{j}" for j in range(4)])
    texts = rendered(ax)
    assert len(set(texts)) == 4
    assert all(text.startswith("start") and "…" in text for text in texts)
    assert ax.get_xlim()[1] < 2


@pytest.mark.parametrize("reverse_x", [False, True])
@pytest.mark.parametrize("log_x", [False, True])
def test_falling_lambda(log_x, reverse_x):
    _, coefs, names = fan(6)
    lambdas = np.r_[np.inf, np.geomspace(100, 0.1, 28), 0]
    ax = draw(lambdas, coefs, names, log_x=log_x, reverse_x=reverse_x)
    assert sorted(rendered(ax)) == names
    assert ax.xaxis_inverted() == reverse_x
    assert ax.get_xscale() == ("log" if log_x else "linear")
    end = ax.transData.transform(ax.lines[0].get_xydata()[-1])[0]
    boxes = [text.get_window_extent() for text in shown(ax)]
    assert all(box.x0 > end if reverse_x else box.x1 < end for box in boxes)
    assert min(ax.get_xticks()) >= 0  # No negative penalty under the names.


def test_the_top_axis_tells_the_size_at_each_tick():
    x, coefs, names = fan(64, 200)
    ax = draw(x, coefs, names)
    rendered(ax)
    sizes = dict(zip(x, np.count_nonzero(coefs, axis=1), strict=True))
    ticks = top_ticks(ax)
    assert len(ticks) > 5 and ticks[-1].get_text() == "64"
    for tick in ticks:
        at = tick.get_position()[0]
        assert int(tick.get_text()) == sizes[at]
        middle = tick.get_window_extent().intervalx.mean()
        assert middle == pytest.approx(ax.transData.transform((at, 0))[0], abs=1)


@pytest.mark.parametrize("scale", [1e-20, 1e20])
def test_any_units(scale):
    x, coefs, names = fan(8)
    ax = draw(scale * x, scale * coefs, names)
    assert len(rendered(ax)) == 8
    assert np.ptp(ax.get_ylim()) < 1.2 * scale * np.ptp(coefs)
    assert np.ptp(ax.get_xlim()) < 1.3 * scale


@pytest.mark.parametrize("log_x", [False, True])
def test_paths_with_no_variable_or_one_point(log_x):
    draw([0.0], np.zeros((1, 0)), [], log_x=log_x).figure.canvas.draw()
    assert "zero" in rendered(draw([2.0, 1.0], np.zeros((2, 0)), [], log_x=log_x))[0]
    assert sorted(rendered(draw([3.0], [[1.0, 1.0]], ["a", "b"], log_x=log_x))) == ["a", "b"]


def test_the_users_changes_are_kept():
    ax = draw(*fan(8))
    ax.set_xlim(0, 0.7)
    ax.lines[1].set_color("black")
    ax.texts[0].remove()
    assert len(rendered(ax)) == 7
    assert ax.get_xlim() == (0, 0.7)
    assert ax.lines[1].get_color() == "black"


def test_figures_pickle_and_global_settings_are_untouched():
    plt.figure()
    before = dict(matplotlib.rcParams)
    ax = draw(*fan(8))
    plot_scores(axes(), np.array([0, 1]), np.array([2, 1]), {"Chosen": 1})
    assert rendered(pickle.loads(pickle.dumps(ax))) == rendered(ax)
    assert dict(matplotlib.rcParams) == before


def test_ax_must_be_one_axes():
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes"):
        draw(*fan(3), ax=plt.subplots(2)[1])


@given(st.lists(st.integers(-20, 120), min_size=1, max_size=10))
def test_spread_keeps_names_apart_in_order_and_in_bounds(wanted):
    wanted = np.array(wanted, dtype=float)
    placed = spread(wanted, 10.0, 0.0, 100.0)[np.argsort(wanted, kind="stable")]
    assert (np.diff(placed) >= 10 - 1e-9).all()
    assert placed[0] >= 0 and placed[-1] <= 100 + 1e-9


@given(st.lists(st.integers(0, 100), min_size=1, max_size=10))
def test_spread_moves_names_as_little_as_possible(wanted):
    wanted = np.sort(wanted).astype(float)
    from_gaps = np.tri(len(wanted))
    least = np.r_[-np.inf, np.full(len(wanted) - 1, 10.0)]
    gaps = lsq_linear(from_gaps, wanted, bounds=(least, np.inf), method="bvls").x
    np.testing.assert_allclose(spread(wanted, 10.0, -1e3, 1e3), from_gaps @ gaps, atol=1e-8)


def test_criterion_marks_the_choice_and_skips_values_that_are_not_finite():
    values = [np.inf, 9.0, 4.0, 5.0, -np.inf, np.nan]
    ax = plot_scores(make_axes(None, "$", r"$\oops$"), np.arange(6), values, {"Chosen": 2})
    add_size_axis(ax, np.arange(6), np.arange(6), "Size")
    rendered(ax)
    curve, ring, rule = ax.lines
    np.testing.assert_array_equal(curve.get_ydata(), [np.nan, 9, 4, 5, np.nan, np.nan])
    assert ring.get_xydata().tolist() == [[2, 4]]
    assert list(rule.get_xdata()) == [2, 2]
    assert all(tick.is_integer() for tick in ax.get_xticks())


def test_criterion_with_its_choice_off_a_log_axis_or_with_no_values():
    ax = axes(log_x=True, reverse_x=True)
    plot_scores(ax, np.array([10, 1, 0]), [3, 2, 1], {"Chosen: 0": 0})
    ax.figure.canvas.draw()
    assert ax.xaxis_inverted()
    assert ax.get_legend().get_texts()[0].get_text() == "Chosen: 0 (off the axis)"
    plot_scores(axes(), np.array([0, 1]), [np.nan, np.nan], {"Chosen": 0}).figure.canvas.draw()


def test_an_optimum_between_the_points_of_the_grid_is_marked_on_the_curve(diabetes):
    path = lp.ridge(*diabetes)
    best, (_, dot, _) = path.best("loo").lambda_, path.plot_criterion("loo").lines
    np.testing.assert_allclose(dot.get_xydata(), [[best, path.loo(best)]], rtol=1e-4)


@pytest.mark.parametrize("xvar", [None, "norm", "lambda", "log_lambda", "step", "df"])
def test_the_diabetes_path_against_every_variable(diabetes, xvar):
    path = lp.lasso(*diabetes)
    ax = path.plot(xvar)
    assert sorted(rendered(ax)) == sorted(diabetes[0].columns)
    assert {"0", "10"} <= {tick.get_text() for tick in top_ticks(ax)}
    assert len(collection(ax, "knots").get_segments()) >= 11


def test_sizes_on_a_log_axis_stand_on_the_knots(diabetes):
    path = lp.lasso(*diabetes)
    ax = path.plot("log_lambda")
    rendered(ax)
    sizes = dict(zip(path.lambdas, np.count_nonzero(path.coefs, axis=1), strict=True))
    _end, *ticks = sorted((tick.get_position()[0], int(tick.get_text())) for tick in top_ticks(ax))
    assert len(ticks) > 5 and set(ticks) <= set(sizes.items())


def test_the_diabetes_cp_plot_chooses_seven_variables(diabetes):
    ax = lp.lasso(*diabetes).plot_criterion("cp", "step")
    rendered(ax)
    curve, ring, _ = ax.lines
    assert ring.get_xydata().tolist() == [[7, curve.get_ydata().min()]]


def test_names_on_transparent_axes_have_no_box(diabetes):
    with plt.rc_context({"axes.facecolor": "none"}):
        ax = lp.lasso(*diabetes).plot()
    assert {text.get_bbox_patch().get_facecolor()[3] for text in ax.texts} == {0}


def rules(ax):
    """The position of each marked model, by its label in the legend."""
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    return {
        line.get_label(): line.get_xdata()[0] for line in ax.lines if line.get_label() in labels
    }


def test_early_marks_are_drawn_on_the_start_of_the_path(diabetes):
    path = lp.lasso(*diabetes)
    marks = {"_least $x$": path.at(0.02), "other": 0.01}
    ax = path.plot(mark=marks)
    ax.figure.canvas.draw()
    assert rules(ax) == pytest.approx({"_least $x$": 0.02, "other": 0.01})
    assert 0.06 < ax.get_xlim()[1] < 0.1
    assert {text.get_text() for text in shown(ax)} == set(path.at(0.06).active)
    assert path.plot(mark=marks, zoom=False).get_xlim()[1] > 1
    assert path.plot(mark=0.5).get_xlim()[1] > 1


def test_a_mark_is_found_on_every_kind_of_path(diabetes):
    X, y = diabetes
    subsets, ridge = lp.best_subset(X, y), lp.ridge(X, y)
    assert rules(subsets.plot(mark=subsets.at(4, "df"))) == {"Chosen": 4}
    assert rules(ridge.plot("df", mark=ridge.at(4.5, "df"))) == pytest.approx({"Chosen": 4.5})
    groups = lp.group_lasso(X, y, groups=[0, 0, 1, 1, 2, 2, 2, 3, 3, 3])
    below_the_grid = groups.lambdas[-1] / 7
    assert rules(groups.plot(mark=below_the_grid)) == {"Chosen": below_the_grid}
    with pytest.raises(ValueError, match="no lambda"):
        ridge.plot(mark=subsets.best())
    with pytest.raises(TypeError, match="mapping from labels"):
        ridge.plot(mark=[0.1, 0.2])


def test_a_short_curved_path_names_only_what_enters_and_has_several_ticks(diabetes):
    X, y = diabetes
    path = lp.lasso(X, y > 140, family="binomial", max_features=5)
    ax = path.plot()
    ax.figure.canvas.draw()
    assert {text.get_text() for text in shown(ax)} == set(X.columns[path.coefs.any(axis=0)])
    assert len([label for label in ax.get_xticklabels() if label.get_text()]) > 1


@pytest.mark.parametrize("xvar", ["norm", "log_lambda", "step"])
@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: lp.lasso(X, y, max_features=2),
        lambda X, y: lp.lasso(X, y, max_features=2).relaxed(),
        lambda X, y: lp.lasso(X, y > 0, family="binomial", max_features=2),
        lambda X, y: lp.elastic_net(X, y, l1_ratio=0.9, max_features=2),
        lambda X, y: lp.group_lasso(X, y, max_features=2),
        lambda X, y: lp.ridge(X, y, penalty_factor=[np.inf, 1, np.inf, 1, np.inf]),
    ],
)
def test_a_variable_that_never_enters_has_no_label(fit, xvar):
    X = np.random.default_rng(0).standard_normal((60, 5))
    ax = fit(X, 2 * X[:, 1] - 2 * X[:, 3] + np.sin(np.arange(60))).plot(xvar)
    assert {text.get_text() for text in ax.texts} == {"x1", "x3"}


def test_the_names_of_rows_fit_the_users_own_axes():
    X = np.random.default_rng(0).standard_normal((80, 30))
    ax = lp.lasso(X, X.sum(axis=1)).at(1.0).plot(ax=plt.subplots()[1])
    boxes = [text.get_window_extent() for text in ax.get_yticklabels()]
    assert len(boxes) == 30 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))
