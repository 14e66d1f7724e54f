import os

import dask
import dask.array as da
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp
from lars_path.designs import distributed
from lars_path.inputs import dask_rows
from lars_path.problems.prepare import prepare

from checks.designs import assert_products, standardised
from checks.hard_designs import FAMILIES
from checks.same_path import assert_same_path, assert_solves, draw_options, problem, seeds, tracing


def gaussian(n, p, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, size=(n, p))
    return X, X[:, :5] @ rng.normal(size=5) + rng.normal(size=n)


def table(n=90):
    X, y = gaussian(n, 5)
    frame = pd.DataFrame(X, columns=list("abcde"))
    return frame.assign(town=np.repeat(["z", "b", "m"], n // 3), y=y, w=1 + np.arange(n) % 3)


class TestInThisProcess:
    @pytest.fixture(autouse=True)
    def no_threads(self):
        with dask.config.set(scheduler="synchronous"):
            yield

    @pytest.mark.parametrize("family", FAMILIES)
    @settings(max_examples=2)
    @given(seed=seeds, chunks=st.tuples(st.integers(10, 60), st.integers(10, 80)))
    def test_hard_designs(self, family, seed, chunks):
        X, y = problem(family, seed)
        assert_solves(lp.lasso(da.from_array(X, chunks), y), lp.lasso(X, y), X, y, family)

    @pytest.mark.parametrize("shape", [(60, 25), (40, 600)], ids=["tall", "wide"])
    @settings(max_examples=6)
    @given(seed=seeds)
    def test_every_option(self, shape, seed):
        X, y = gaussian(*shape, seed)
        options = draw_options(seed, *shape) | {"stop_ratio": 0.01}
        expected = lp.lasso(X, y, **options)
        options["weights"] = da.from_array(options["weights"], 13)
        D, response = da.from_array(X, (25, 250)), da.from_array(y, 25)
        path = lp.lasso(D, response, **options)
        assert_same_path(path, expected, X)
        assert expected.check(D, response) < 1e-10
        last = expected.lambdas[-1], "lambda"
        assert_allclose(path.predict(D, *last), expected.predict(X, *last), atol=1e-9)

    @pytest.mark.parametrize("convert", [np.int8, np.float32, np.int64, sparse.csr_matrix])
    @pytest.mark.parametrize("family", ["binary_tall", "binary_wide"])
    def test_kinds_of_chunk(self, family, convert):
        X, y = problem(family, 0)
        D = da.from_array(X, (15, 15)).map_blocks(convert, meta=convert(X[:0, :0]))
        assert_same_path(lp.lasso(D, y), lp.lasso(X, y), X)

    @pytest.mark.parametrize("cut", ["alike", "otherwise", "pandas", "array"])
    def test_frames(self, cut):
        whole, names = table(), [*"abcde", "town"]
        parts = dd.from_pandas(whole, npartitions=6)
        parts = parts.map_partitions(lambda part: part[(part.index < 15) | (part.index > 32)])
        whole = whole.loc[np.r_[:15, 33:90]]  # One partition is now empty.
        y = {
            "alike": parts["y"],
            "otherwise": dd.from_pandas(whole["y"], npartitions=6),
            "pandas": whole["y"],
            "array": da.from_array(whole["y"].to_numpy(), 12),
        }[cut]
        path = lp.lasso(parts[names], y, weights=parts["w"], categorical="town")
        expected = lp.lasso(whole[names], whole["y"], weights=whole["w"], categorical="town")
        assert path.names == expected.names
        assert_allclose(path.coefs, expected.coefs, atol=1e-10)
        assert_allclose(path.predict(parts, 0.5), expected.predict(whole, 0.5), atol=1e-10)
        assert expected.check(parts[names], y) < 1e-12

    def test_a_wide_frame_keeps_its_names(self, monkeypatch):
        monkeypatch.setattr(dask_rows, "_MOST_FOR_MOMENTS", 10)
        X, y = gaussian(20, 30)
        frame = dd.from_pandas(pd.DataFrame(X).add_prefix("gene"), npartitions=2)
        path = lp.lasso(frame, y)
        assert path.names[3] == "gene3"
        assert_same_path(path, lp.lasso(X, y), X)
        assert path.check(frame[list(path.names[::-1])], y) < 1e-12

    @pytest.mark.parametrize("progress", [True, False])
    @pytest.mark.parametrize("as_array", [True, False])
    def test_tall_data_is_read_once(self, as_array, progress, capsys, tmp_path):
        whole, log = table().drop(columns="town"), tmp_path / "reads"

        def read(k):
            with log.open("a") as file:
                file.write(str(k))
            return whole[30 * k : 30 * k + 30]

        parts = dd.from_map(read, range(3), meta=whole[:0])
        if as_array:
            parts = parts.to_dask_array()
        X, y = (parts[:, :5], parts[:, 5]) if as_array else (parts[list("abcde")], parts["y"])
        lp.lasso(X, y, progress=progress)
        assert sorted(log.read_text()) == list("012")
        assert ("chunks" in capsys.readouterr().err) == progress

    @pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
    def test_blocks_that_are_empty_or_have_no_weight(self, convert):
        (X, y), weights = gaussian(30, 60), 1.0 * (np.arange(30) >= 10)

        def fit():
            blocks = da.from_array(X, ((10, 0, 12, 8), (25, 0, 35)))
            return lp.lasso(blocks.map_blocks(convert, meta=X[:0, :0]), y, weights=weights)

        assert_same_path(fit(), lp.lasso(X, y, weights=weights), X[10:])
        X[4, 31] = np.inf
        with pytest.raises(ValueError, match=r"infinite value .*'x31', row 4"):
            fit()

    def test_a_masked_value_is_refused(self):
        X, y = gaussian(30, 60)
        masked = np.ma.masked_equal(X, X[7, 2])
        with pytest.raises(ValueError, match="masked value in column 2, row 7"):
            lp.lasso(da.from_array(masked, (-1, 25), asarray=False), y)

    def test_moments_take_a_frame(self):
        X, y = table().iloc[:, :5], table().y
        moments = lp.Moments(dd.from_pandas(X, 3), dd.from_pandas(y, 3))
        assert_same_path(lp.lasso(moments), lp.lasso(X, y), X)

    def test_only_live_columns_come_back(self, monkeypatch):
        X, y = gaussian(30, 20_000)
        fetched, tile = [], distributed.DaskDesign.tile
        monkeypatch.setattr(
            distributed.DaskDesign, "tile", lambda *a: fetched.append(len(a[2])) or tile(*a)
        )
        path = lp.lasso(da.from_array(X, (30, 5000)), y, max_steps=10)
        assert_same_path(path, lp.lasso(X, y, max_steps=10), X)
        assert 10 <= sum(fetched) < 2000

    def test_wide_predictions_use_only_the_models_columns(self):
        X, y = gaussian(200, 20_000)
        path, D = lp.lasso(X, y, max_steps=5), da.from_array(X, (200, 5000))
        with tracing() as peak:
            for step in (0, 5):
                assert_allclose(path.at(step, "step").predict(D), path.predict(X, step, "step"))
            assert peak() < X.nbytes / 2
        with pytest.raises(ValueError, match="19999 columns, but the fit had 20000"):
            path.predict(D[:, 1:], 5, "step")
        X[7, used := np.flatnonzero(path.coefs[-1])[-1]] = np.nan
        with pytest.raises(ValueError, match=f"chunk 0 .*'x{used}', row 7"):
            path.predict(da.from_array(X, (200, 5000)), 5, "step")

    def test_moments_take_dask_data(self):
        X, y = gaussian(60, 8)
        moments = lp.Moments(X[:20], y[:20]).update(da.from_array(X[20:], 15), y[20:])
        assert_same_path(lp.lasso(moments), lp.lasso(X, y), X)

    def test_rows_that_do_not_pair_are_refused(self):
        whole = table()
        X = dd.from_pandas(whole[list("abc")], npartitions=3)
        with pytest.raises(ValueError, match="y has 89 values, but X has 90 rows"):
            lp.lasso(X, whole["y"][1:])
        with pytest.raises(ValueError, match="different pandas indexes"):
            lp.lasso(X, whole["y"][::-1])


@pytest.fixture(scope="class")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def dying_once(array, marker, on_read):
    """The same array, except that the worker which makes its `on_read`-th read of a chunk dies."""

    def read(block, block_id=None):
        if sum(block_id) == 1:
            with marker.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(marker.read_text().split()) == on_read:
                os._exit(1)
        return block

    return array.map_blocks(read, meta=array._meta)


@pytest.mark.xdist_group("cluster")
@pytest.mark.usefixtures("client")
class TestOnACluster:
    def test_a_frame(self, capsys):
        whole = table().drop(columns="town")
        parts = dd.from_pandas(whole, npartitions=10)
        path = lp.lasso(parts[list("abcde")], parts["y"], progress=True)
        assert_same_path(path, lp.lasso(whole[list("abcde")], whole["y"]), whole[list("abcde")])
        assert "chunks" in capsys.readouterr().err

    @pytest.mark.parametrize(
        ("shape", "chunks", "message"),
        [
            ((90, 8), (30, 8), r"chunk 1 .*'x7', row 5 "),
            ((40, 60), (40, 3), r"missing value .*'x7', row 35"),
        ],
    )
    def test_a_bad_value_is_located(self, shape, chunks, message):
        X, y = gaussian(*shape)
        X[35, 7] = np.nan
        with pytest.raises(ValueError, match=message):
            lp.lasso(da.from_array(X, chunks), y)

    @pytest.mark.parametrize("family", ["binomial", "cox"])
    def test_other_losses_get_the_rows_of_a_shuffled_frame(self, family):
        whole, names = table(), [*"abcde", "town"]
        whole = whole.assign(event=whole["y"] > 0, label=np.where(whole["y"] > 0, "yes", "no"))
        parts = dd.from_pandas(whole.assign(row=range(90)), npartitions=3).shuffle("w")
        is_cox = family == "cox"
        design, loss, setup = prepare(
            parts[names], (parts["w"], parts["event"]) if is_cox else parts["label"],
            family=family, categorical="text", weights=parts["w"], offset=parts["row"] / 100,
            strata=parts["town"] if is_cox else None,
        )  # fmt: skip
        rows = whole.iloc[np.rint(100 * loss.offset).astype(int)]
        assert not design.in_memory and sorted(rows.index) == list(range(90))
        assert_allclose(loss.y[:, 2] if is_cox else loss.y, rows["event"])
        assert setup.family.strata == (("b", "m", "z") if is_cox else None)
        assert_products(
            design, standardised(pd.get_dummies(rows[names]).to_numpy(float), loss.weights)
        )
        with pytest.raises(ValueError, match="Dask does not keep rows in order"):
            lp.lasso(parts[list("abc")].repartition(npartitions=2), parts["y"])

    def test_folds_run_on_joblibs_backend(self, client):
        X, y = gaussian(60, 8)
        with joblib.parallel_config(backend="dask"):
            before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
            found = lp.cross_validate(lp.lasso, X, y, folds=4, n_jobs=2)
            assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before
        expected = lp.cross_validate(lp.lasso, X, y, folds=4)
        assert_allclose(found.mean, expected.mean, rtol=1e-9)

    @pytest.mark.parametrize(
        ("shape", "chunks", "on_read"),
        [((200, 20), (50, 20), 1), ((30, 1500), (30, 500), 3)],
        ids=["tall", "wide"],
    )
    def test_a_lost_worker_changes_nothing(self, client, tmp_path, shape, chunks, on_read):
        client.wait_for_workers(2)
        X, y = gaussian(*shape)
        marker = tmp_path / "readers"
        path = lp.lasso(dying_once(da.from_array(X, chunks), marker, on_read), y)
        assert_same_path(path, lp.lasso(X, y), X)
        readers = marker.read_text().split()
        assert readers[on_read - 1] not in [*readers[on_read:], str(os.getpid())]
        assert readers[on_read:]
