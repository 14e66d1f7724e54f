"""Queries, criteria, cross-validation, plots and input of the structured paths."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import KFold

import lars_path as lp

close = np.testing.assert_allclose
rng = np.random.default_rng(0)
Y = np.repeat([0.0, 4.0, 1.0], 10) + 0.3 * rng.normal(size=30)
X = pd.DataFrame(rng.normal(size=(30, 6)), columns=list("abcdef"))
D = np.diff(np.eye(6), axis=0)
POSITIONS = np.cumsum(rng.uniform(0.5, 2, 30))
FITS = {
    "chain": partial(lp.fused_lasso, Y),
    "sparse chain": partial(lp.fused_lasso, Y, sparsity=0.5),
    "image": partial(lp.fused_lasso, Y.reshape(5, 6)),
    "graph": partial(lp.fused_lasso, Y, edges=rng.integers(0, 30, (60, 2))),
    "trend": partial(lp.trend_filter, Y, 2, x=POSITIONS),
    "signal": partial(lp.generalized_lasso, None, Y, np.diff(np.eye(30), 2, axis=0)),
    "regression": partial(lp.generalized_lasso, X, Y, D, intercept=True),
}


@pytest.fixture(params=FITS)
def fit(request):
    return FITS[request.param]


def data_of(fit):
    return (X if fit is FITS["regression"] else None), Y


class TestEveryPath:
    def test_every_mode_reaches_the_same_model(self, fit):
        path = fit()
        model = path.at(2.3, "step")
        norm, whole = (np.abs(path.D @ coef).sum() for coef in (model.coef, path.coefs[-1]))
        for mode, s in {"lambda": model.lambda_, "norm": norm, "fraction": norm / whole}.items():
            close(path.coef(s, mode), model.coef, atol=1e-9)
            close(path.at(s, mode).rss, model.rss)
        close(path.predict(data_of(fit)[0], [2.3, 0], "step")[:, 0], model.predict(data_of(fit)[0]))
        close(model.rss, np.square(Y - model.predict(data_of(fit)[0])).sum())
        assert path.at(path.df[3], "df").df == path.df[3]
        close(path.coef(np.inf, "lambda"), path.coefs[0])

    @pytest.mark.parametrize("limit", ["max_steps", "stop_ratio", "max_features"])
    def test_an_early_stop_is_the_start_of_the_path(self, fit, limit):
        whole = fit()
        value = {"max_steps": 3, "stop_ratio": 0.4, "max_features": int(whole.df[0]) + 2}[limit]
        path = fit(**{limit: value})
        assert (path.complete, path.stop_reason) == (False, limit)
        close(path.coefs, whole.coef(path.lambdas, "lambda"), atol=1e-10)
        close(path.rss, [whole.at(lam, "lambda").rss for lam in path.lambdas])
        ends = len(path.lambdas) - 1, path.lambdas[-1] / path.lambdas[0], path.df.max()
        assert pytest.approx(value) in ends
        assert path.check(*data_of(fit)) < 1e-12
        with pytest.raises(ValueError, match=f"looser {limit}"):
            path.coef(0, "lambda")

    def test_events_follow_the_rows_of_d(self, fit):
        path, count = fit(), 0
        for event in path.events:
            count += len(event.entered) - len(event.left)
            differences = path.D @ path.coef(event.step + 0.5, "step")
            assert count == np.count_nonzero(np.abs(differences) > 1e-9)

    @pytest.mark.parametrize(("criterion", "charge"), [("cp", 2), ("aic", 2), ("bic", np.log(30))])
    def test_criteria(self, fit, criterion, charge):
        path = fit()
        df = [path.at(max(k - 0.5, 0), "step").df for k in range(len(path.lambdas))]
        best = np.argmin(path.rss / 0.09 + charge * np.array(df))
        assert path.best(criterion, sigma2=0.09).lambda_ == path.lambdas[best]

    def test_check_notices_other_data(self, fit):
        path, (features, y) = fit(), data_of(fit)
        assert path.check(features, y) < 1e-12
        assert path.check(features, y + 1e-5 * np.sin(np.arange(30))) > 1e-9

    def test_it_pickles_prints_and_is_immutable(self, fit):
        path = fit()
        again, model = pickle.loads(pickle.dumps((path, path.at(0.5))))
        close(again.coef(0.5), model.coef)
        assert (repr(again), repr(again.summary())) == (repr(path), repr(path.summary()))
        assert f"lambda = {model.lambda_:.6g}" in repr(model)
        assert "<table" in model._repr_html_()
        assert not any(a.flags.writeable for a in (again.lambdas, again.coefs, again.df, again.rss))
        again.D.data[:] = 0
        assert again.check(*data_of(fit)) < 1e-12


class TestModels:
    def test_a_chain_lists_its_segments(self):
        model = lp.fused_lasso(Y).at(3, "df")
        assert model.change_points.tolist() == [10, 20]
        assert model.segments == tuple((k, k + 10, model.coef[k]) for k in (0, 10, 20))
        close(model.predict([-5, 9.5, 10, 99]), model.coef[[0, 9, 10, 29]])

    def test_the_noise_of_a_signal_is_estimated(self):
        y = np.repeat([0, 50, 20], 300) + 2 * np.random.default_rng(1).normal(size=900)
        path = lp.fused_lasso(y)
        assert path.best("bic").lambda_ == path.best("bic", sigma2=4).lambda_
        assert {300, 600} <= set(path.best("bic").change_points)

    def test_a_graph_lists_its_regions(self):
        model = lp.fused_lasso([1, 7, 3, 9, 4], edges=[(0, 2), (3, 1)]).at(0)
        assert [(nodes.tolist(), level) for nodes, level in model.segments] == [
            ([0, 2], 2), ([1, 3], 8), ([4], 4),
        ]  # fmt: skip
        with pytest.raises(AttributeError, match="See segments"):
            _ = model.change_points

    def test_a_segment_has_the_level_that_its_standardised_coefficients_share(self):
        scaled = X * [1, 10, 100, 1, 10, 100]
        model = lp.fused_lasso(Y, X=scaled, standardize=True).at(2, "df")
        levels = [level for start, stop, level in model.segments for _ in range(start, stop)]
        close(levels, model.coef * np.linalg.norm(scaled, axis=0))

    def test_a_loop_costs_nothing(self):
        path = lp.fused_lasso([1, 5], edges=[(0, 0), (0, 1)])
        close(path.lambdas, [2, 0])
        close(path.coefs, [[3, 3], [1, 5]])

    @pytest.mark.parametrize("order", [1, 2, 3])
    def test_a_trend_predicts_by_its_polynomial_pieces(self, order):
        path = lp.trend_filter(Y, order, x=POSITIONS)
        new = np.linspace(-5, 50, 23)
        close(path.predict(new, 0), np.polyval(np.polyfit(POSITIONS, Y, order), new), atol=1e-9)
        close(path.predict(POSITIONS, [0.1, 0.5]), path.coef([0.1, 0.5]).T)

    def test_a_linear_trend_is_the_line_through_its_change_points(self):
        model = lp.trend_filter(Y, x=POSITIONS).at(6, "df")
        corners = np.concatenate([POSITIONS[:1], model.change_points, POSITIONS[-1:]])
        new = np.linspace(POSITIONS[0], POSITIONS[-1], 100)
        close(model.predict(new), np.interp(new, corners, model.predict(corners)), atol=1e-12)


class TestCrossValidation:
    """Chains, trends and regressions are compared with refits in test_cross_validation.py."""

    def test_an_image_is_scored_at_pixels_of_weight_zero(self):
        image, labels, lambdas = Y.reshape(5, 6), np.arange(30) % 5, [1.0, 0.2]
        errors = []
        for k in range(5):
            path = lp.fused_lasso(image, weights=1.25 * (labels != k))
            errors.append(np.square(path.coef(lambdas, "lambda") - Y)[:, labels == k].mean(axis=1))
        cv = lp.cross_validate(lp.fused_lasso, image, folds=labels, lambdas=lambdas)
        close(cv.mean, np.mean(errors, axis=0))
        assert cv.best().fitted.shape == (5, 6)

    @pytest.mark.parametrize("folds", [KFold(3), np.arange(32) // 11])
    def test_isolated_nodes_are_not_held_out(self, folds):
        edges = [(i, j) for i in range(30) for j in range(i)]
        validate = partial(lp.cross_validate, lp.fused_lasso, folds=folds, edges=edges)
        near, far = (validate(np.append(Y, [v, -v]), lambdas=[0.1, 0.01]) for v in (1, 100))
        close(near.mean, far.mean)

    def test_a_graph_without_edges_is_refused(self):
        with pytest.raises(ValueError, match="Only 0 of the 10 folds"):
            lp.cross_validate(lp.fused_lasso, Y, edges=[])


class TestPlots:
    @pytest.mark.parametrize("xvar", ["fraction", "norm", "lambda", "log_lambda", "step", "df"])
    def test_profiles(self, xvar):
        ax = FITS["sparse chain"]().plot(xvar)
        assert ax.get_title() == "Fused lasso"
        assert ax.child_axes[-1].get_xlabel() == "Degrees of freedom"

    def test_criterion(self):
        assert FITS["trend"]().plot_criterion("bic").get_ylabel() == "BIC"

    @pytest.mark.parametrize("name", ["chain", "graph", "trend"])
    def test_the_fit_is_drawn_over_the_data(self, name):
        path = FITS[name]()
        data, line = path.plot_fit(0.3).lines[:2]
        close(data.get_ydata(), Y)
        close(line.get_ydata(), path.coef(0.3))

    def test_an_image_keeps_the_colours_of_its_data(self):
        model = FITS["image"]().at(0.3)
        (image,) = model.plot().images
        close(image.get_array(), model.fitted)
        assert image.get_clim() == (Y.min(), Y.max())


class TestInput:
    def test_the_data_is_neither_changed_nor_shared(self):
        y, weights, penalty = Y.copy(), np.ones(30), sparse.csr_array(np.diff(np.eye(30), axis=0))
        paths = lp.generalized_lasso(None, y, penalty, weights=weights), lp.fused_lasso(y)
        assert (y == Y).all()
        y[:], weights[:], penalty.data[:] = 0, 7, 3
        for path in paths:
            close(path.coef(0.5), lp.fused_lasso(Y).coef(0.5))

    def test_other_forms_of_x(self):
        expected = lp.generalized_lasso(X, Y, D).coefs
        close(lp.generalized_lasso(sparse.csr_array(X.to_numpy()), Y, D).coefs, expected)
        close(lp.generalized_lasso(lp.Moments(X, Y), D=D).coefs, expected)

    def test_names(self):
        expected, pairs = lp.fused_lasso(Y, X=X), list(zip("abcde", "bcdef", strict=True))
        shuffled = pd.DataFrame(D, columns=X.columns)[list("cafbed")]
        close(lp.generalized_lasso(X, Y, shuffled).coefs, expected.coefs)
        for edges in (pairs, np.array(pairs), pd.DataFrame(pairs), iter(pairs)):
            path = lp.fused_lasso(Y, X=X, edges=edges)
            close(path.coefs, expected.coefs)
            assert path.events[0].entered[0] in map("|".join, pairs)

    def test_integers_in_edges_are_labels_if_x_has_such(self):
        expected = lp.fused_lasso(Y, X=X, edges=[("a", "b"), ("b", "e")])
        for labels in ([5, 4, 3, 2, 1, 0], [10, 20, 30, 40, 50, 60]):
            edges = [(labels[0], labels[1]), (labels[1], labels[4])]
            close(
                lp.fused_lasso(Y, X=X.set_axis(labels, axis=1), edges=edges).coefs, expected.coefs
            )

    def test_a_misspelt_name_in_d_is_not_matched_by_position(self):
        with pytest.raises(ValueError, match=r"lacks \['a'\]"):
            lp.generalized_lasso(X, Y, pd.DataFrame(D, columns=list("fedcbA")))
        unnamed = lp.generalized_lasso(X.set_axis(range(1, 7), axis=1), Y, pd.DataFrame(D))
        close(unnamed.coefs, lp.generalized_lasso(X, Y, D).coefs)

    def test_an_image_of_bytes_does_not_wrap_around(self):
        image = np.array([[0, 255], [250, 3]], dtype=np.uint8)
        close(lp.fused_lasso(image).coefs, lp.fused_lasso(image.astype(float)).coefs)

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda: lp.generalized_lasso(X, Y), TypeError, "D is missing"),
            (lambda: lp.generalized_lasso(X, Y, D.T), ValueError, "D has 5 columns, but X has 6"),
            (lambda: lp.generalized_lasso(None, Y, D), ValueError, "but y has 30 values"),
            (lambda: lp.generalized_lasso(X, Y, D * np.nan), ValueError, "nan in row 0, column 0"),
            (lambda: lp.generalized_lasso(X, Y, D * 1j), TypeError, "real numbers"),
            (lambda: lp.generalized_lasso(X[:3], Y[:3], D), ValueError, "rank 3 .* Pass l2="),
            (
                lambda: lp.generalized_lasso(X.assign(a=X.a * 1e14), Y, D),
                ValueError,
                "standardize=",
            ),
            (
                lambda: lp.generalized_lasso(None, [1, 2, 3], [1, 1, 1], weights=[1, 0, 0]),
                ValueError,
                "does not determine",
            ),
            (lambda: lp.fused_lasso([1, np.nan]), ValueError, "missing value"),
            (lambda: lp.fused_lasso([]), ValueError, "empty"),
            (lambda: lp.fused_lasso(np.zeros((2, 2, 3))), ValueError, "each channel"),
            (lambda: lp.fused_lasso(Y, edges=[(0, 30)]), ValueError, "from 0 to 29"),
            (lambda: lp.fused_lasso(Y, edges=[(0, -1)]), ValueError, "from 0 to 29"),
            (lambda: lp.fused_lasso(Y, edges=[(0, 1.5)]), ValueError, "whole numbers"),
            (lambda: lp.fused_lasso(Y, edges=np.eye(30)), ValueError, "csr_array"),
            (lambda: lp.fused_lasso(Y, edges=sparse.eye_array(5)), ValueError, "of 30 nodes"),
            (lambda: lp.fused_lasso(Y, edges=-sparse.eye_array(30, k=1)), ValueError, "negative"),
            (
                lambda: lp.fused_lasso([1, 2], edges=sparse.csr_array([[0, 1], [2, 0]])),
                ValueError,
                "symmetric",
            ),
            (lambda: lp.fused_lasso(Y, X=X, edges=[("a", "z")]), ValueError, "'z'"),
            (lambda: lp.fused_lasso([1, 2], edges=[], weights=[1, 0]), ValueError, "at node 1"),
            (lambda: lp.fused_lasso(Y.reshape(5, 6), weights=np.ones((6, 5))), ValueError, "shape"),
            (lambda: lp.fused_lasso(Y, sparsity=-1), ValueError, "sparsity=-1"),
            (lambda: lp.fused_lasso(Y, sparsity=1e200), ValueError, "sparsity"),
            (lambda: lp.fused_lasso(Y, intercept=True), ValueError, "only with an X"),
            (lambda: lp.fused_lasso(Y).best("gcv"), ValueError, "fits the data exactly"),
            (lambda: lp.fused_lasso([1, 1, 1, 5, 5]).best("cp"), ValueError, "Pass sigma2="),
            (lambda: lp.fused_lasso(Y).check(Y[1:]), ValueError, "fitted to 30"),
            (lambda: FITS["image"]().predict([1], 0.5), ValueError, "no positions"),
            (lambda: lp.trend_filter(Y, 4), ValueError, "from 0 to 3"),
            (lambda: lp.trend_filter(POSITIONS, Y), TypeError, "x=x"),
            (lambda: lp.trend_filter(Y, x=[1, 2]), ValueError, "x has 2 values"),
            (lambda: lp.trend_filter(Y, x=np.ones(30)), ValueError, "2 distinct positions"),
            (lambda: lp.trend_filter(Y.reshape(5, 6)), ValueError, "must be 1-D"),
        ],
    )
    def test_bad_input(self, call, error, message):
        with pytest.raises(error, match=message):
            call()
