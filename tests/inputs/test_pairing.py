"""Rows stay paired although Dask gives them in another order each time."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lars_path as lp
from lars_path.inputs import dask_rows
from lars_path.inputs.pairing import shuffles
from lars_path.inputs.prediction import predict_rows
from lars_path.inputs.schema import Schema

NAMES = list("abc")
rng = np.random.default_rng(0)
ROWS = pd.DataFrame(rng.normal(size=(400, 4)), columns=[*NAMES, "noise"]).assign(
    y=lambda rows: 3 * rows.a + rows.noise,
    w=rng.uniform(0, 2, 400),
    key=rng.integers(0, 20, 400),
    fold=rng.integers(0, 3, 400),
)


@pytest.fixture(autouse=True)
def no_threads():
    with dask.config.set(scheduler="synchronous"):
        yield


def merge(frame):
    return frame.merge(dd.from_pandas(pd.DataFrame({"key": range(20)}), npartitions=2))


def reordered(how):
    frame = dd.from_pandas(ROWS, npartitions=3)
    if how == "merge":
        frame = merge(frame)
    elif how == "sort":
        frame = frame.set_index("key")
    # Without threads a shuffle may repeat itself, so make sure that no order ever does.
    return frame.map_partitions(lambda part: part.sample(frac=1), meta=frame.head(0))


@pytest.mark.parametrize("wide", [False, True], ids=["tall", "wide"])
@pytest.mark.parametrize("how", ["merge", "sort"])
def test_fits_checks_and_folds(how, wide, monkeypatch):
    monkeypatch.setattr(dask_rows, "_MOST_FOR_MOMENTS", 2 if wide else 100)
    found, expected = (
        lp.cross_validate(lp.lasso, f[NAMES], f.y, f.fold, lambdas=[9.0, 0.1], weights=f.w)
        for f in (reordered(how), ROWS)
    )
    assert_allclose(found.mean, expected.mean, rtol=1e-9)
    frame = reordered(how)
    path = lp.lasso(frame[NAMES], frame.y, weights=frame.w)
    assert_allclose(path.coefs, expected.path.coefs, atol=1e-10)
    assert path.check(frame[NAMES], frame.y) < 1e-12
    assert pickle.loads(pickle.dumps(path)).names == path.names
    assert_allclose(lp.vif(frame[NAMES], weights=frame.w), lp.vif(ROWS[NAMES], weights=ROWS.w))


def test_groups_and_arrays():
    frame = reordered("merge")
    array = frame[[*NAMES, "y", "key"]].to_dask_array()
    found, expected = (
        lp.cross_validate(lp.lasso, A[:, :3], A[:, 3], 4, lambdas=[9.0, 0.1], groups=A[:, 4])
        for A in (array, ROWS[[*NAMES, "y", "key"]].to_numpy())
    )
    assert_allclose(found.mean, expected.mean, rtol=1e-9)


def test_rows_that_cannot_be_paired_are_refused():
    frame = dd.from_pandas(ROWS, npartitions=3).shuffle("key", ignore_index=True)
    merged = merge(dd.from_pandas(ROWS, npartitions=3))
    for X, y in [
        (frame[NAMES].repartition(npartitions=2), frame.y),
        (frame[NAMES].to_dask_array(), frame.y.to_dask_array()),
        (merged[NAMES].values, merged.y.values),
        (merged[NAMES], merged.y.compute()),
        (merged[NAMES], ROWS.y.to_numpy()),
        (merged[NAMES].compute(), merged.y),
    ]:
        with pytest.raises(ValueError, match="Dask does not keep rows in order"):
            lp.lasso(X, y)


def test_frames_sorted_apart_pair_by_an_index_that_is_unique():
    rows = ROWS.assign(id=np.random.default_rng(1).permutation(400))
    X, y = (dd.from_pandas(rows[[*c, "id"]], npartitions=3).set_index("id") for c in (NAMES, "y"))
    assert_allclose(lp.lasso(X, y.y).coefs, lp.lasso(ROWS[NAMES], ROWS.y).coefs, atol=1e-10)


@pytest.mark.parametrize("noise", [1e-16, 1.0])
def test_values_may_differ_between_passes_only_by_rounding(noise):
    def perturb(part):
        return part.assign(a=part.a * (1 + noise * np.random.default_rng().normal(size=len(part))))

    frame = dd.from_pandas(ROWS, npartitions=2).map_partitions(perturb, meta=ROWS[:0])
    if noise == 1:
        with pytest.raises(ValueError, match=r"other values each time.*persist"):
            lp.cross_validate(lp.lasso, frame[NAMES], frame.y)
    else:
        found, expected = (lp.cross_validate(lp.lasso, f[NAMES], f.y) for f in (frame, ROWS))
        assert_allclose(found.lambda_1se, expected.lambda_1se)


def test_only_the_columns_asked_for_are_read():
    asked = set()

    def read(k, columns=None):
        asked.update(ROWS if columns is None else columns)
        return ROWS[k::2] if columns is None else ROWS[k::2][columns]

    frame = dd.from_map(read, range(2), meta=ROWS[:0])
    path = lp.cross_validate(lp.lasso, frame[NAMES], frame.y).path
    assert asked == {*NAMES, "y"}
    asked.clear()
    path.predict(frame, 1, "step").compute()
    assert asked == {"a"}


def test_wide_parquet(tmp_path, monkeypatch):
    monkeypatch.setattr(dask_rows, "_MOST_FOR_MOMENTS", 2)
    dd.from_pandas(ROWS, npartitions=4).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    expected = lp.lasso(ROWS[NAMES], ROWS.y)
    assert_allclose(lp.lasso(frame[NAMES], frame.y).coefs, expected.coefs, atol=1e-10)


@pytest.mark.parametrize("how", ["merge", "sort"])
def test_predictions_are_lazy_and_aligned(how):
    frame, path = reordered(how), lp.lasso(ROWS[NAMES], ROWS.y)
    predictions = path.predict(frame[NAMES], 0.5)
    assert isinstance(predictions, dd.Series)
    rows = frame.assign(found=predictions).compute()
    assert_allclose(rows.found, path.predict(rows, 0.5))
    assert path.predict(frame, [0.2, 0.5]).compute().shape == (400, 2)
    with pytest.raises(ValueError, match="lacks the column 'a'"):
        path.predict(frame[["b", "c"]], 0.5)


def test_predictions_take_an_offset_of_any_kind():
    frame, model = (
        dd.from_pandas(ROWS, npartitions=3),
        (Schema(1, ("a",)), np.arange(1), np.ones(1)),
    )
    for offset in (frame.w, ROWS.w, ROWS.w.to_numpy(), frame.w.to_dask_array()):
        found = predict_rows(frame, *model, 1.0, offset=offset, transform=np.exp).compute()
        pd.testing.assert_series_equal(found, np.exp(ROWS.a + 1 + ROWS.w))


def test_predictions_share_the_shuffle_of_their_frame():
    frame, path = merge(dd.from_pandas(ROWS, npartitions=3)), lp.lasso(ROWS[NAMES], ROWS.y)
    both = frame.assign(found=path.predict(frame, 1.0))[["y", "found"]]
    assert len(shuffles(both.optimize(fuse=False))) == len(shuffles(frame)) == 2


def test_what_fetches_its_arguments_apart_refuses_rows_in_an_order_of_chance():
    from lars_path.sklearn import Lasso, LassoCV, Ridge

    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"k": rng.integers(0, 9, 60), "a": rng.normal(size=60)})
    rows["y"] = 3 * rows.a
    ordered = dd.from_pandas(rows, npartitions=3)
    frame = ordered.shuffle("k")
    fitted = Lasso(1e-6).fit(ordered[["a"]], ordered.y)
    assert fitted.coef_ == pytest.approx([3], 1e-4) and list(fitted.coef_names_) == ["a"]
    for call in (
        lambda: Ridge().fit(frame[["a"]], frame.y),
        lambda: Ridge().fit(rows[["a"]], rows.y, sample_weight=frame.k),
        lambda: LassoCV().fit(rows[["a"]], rows.y, groups=frame.k),
        lambda: fitted.score(frame[["a"]], frame.y),
        lambda: lp.trend_filter(frame.y, x=frame.a),
        lambda: lp.fused_lasso(frame.y, weights=frame.k),
        lambda: lp.cross_validate(lp.fused_lasso, frame.y, folds=frame.k),
    ):
        with pytest.raises(ValueError, match=r"orders its rows anew.*persist\(\)"):
            call()
    held = frame.persist()
    assert Ridge(1e-6).fit(held[["a"]], held.y).score(held[["a"]], held.y) == pytest.approx(1)
    assert lp.trend_filter(held.y, x=held.a).predict([1.0], 1.0) == pytest.approx([3])
