"""What may be passed as data, and what is said about the rest."""

import datetime
import pickle
import subprocess
import sys
import tracemalloc
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import lars_path as lp
from lars_path.inputs.encoding import encode_columns
from lars_path.inputs.features import read_features
from lars_path.inputs.penalty_factors import read_penalty_factor
from lars_path.inputs.schema import refuse_non_finite

RNG = np.random.default_rng(0)
X = RNG.integers(0, 20, (24, 3)).astype(float)
COLOUR = ["red", "green", "blue", "red"] * 6
ONE_HOT = np.array([[colour == level for level in ("blue", "green", "red")] for colour in COLOUR])
Y = X @ [1.0, -2.0, 0.5] + ONE_HOT @ [0.0, 9.0, -4.0] + RNG.normal(size=24)
COLUMNS = {"age": X[:, 0], "dose": X[:, 1], "mass": X[:, 2]}

frames = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table, dict])
libraries = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


def assert_same_path(path, expected):
    np.testing.assert_allclose(path.lambdas, expected.lambdas, rtol=1e-11)
    np.testing.assert_allclose(path.coefs, expected.coefs, rtol=1e-10, atol=1e-11)


def encode(schema, rows):
    return encode_columns(schema, rows, np.arange(schema.n_columns))[0]


def refusal(call, *args, **options):
    with pytest.raises((ValueError, TypeError)) as caught:
        call(*args, **options)
    return str(caught.value)


def assert_mentions(message, *parts):
    assert [part for part in parts if part not in message] == [], message


def changed(array, where, value):
    array = np.array(array)
    array[where] = value
    return array


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), offset=1).reshape(array.shape)


ARRAY_FORMS = {
    "list": np.ndarray.tolist,
    "int": lambda a: a.astype(int),
    "uint8": lambda a: a.astype(np.uint8),
    "float32": lambda a: a.astype(np.float32),
    "big-endian": lambda a: a.astype(">f8"),
    "object": lambda a: a.astype(object),
    "Fortran": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "reversed": lambda a: a[::-1].copy()[::-1],
    "read-only": read_only,
    "unaligned": unaligned,
    "nothing masked": np.ma.array,
}


class TestArrays:
    @pytest.mark.parametrize("form", ARRAY_FORMS.values(), ids=ARRAY_FORMS)
    def test_every_form_gives_the_same_path(self, form):
        y, weights = np.round(Y + 100), np.arange(24.0)
        path = lp.lasso(form(X), form(y), weights=form(weights))
        assert_same_path(path, lp.lasso(X, y, weights=weights))
        np.testing.assert_allclose(path.predict(form(X), 0.5), path.predict(X, 0.5))

    def test_booleans(self):
        assert_same_path(lp.lasso(X > 9, Y > 0), lp.lasso(1.0 * (X > 9), 1.0 * (Y > 0)))

    @pytest.mark.parametrize(
        "y", [Y[:, None], pd.Series(Y), pd.DataFrame(Y), pl.Series(Y), pa.array(Y), tuple(Y)]
    )
    def test_forms_of_y(self, y):
        assert_same_path(lp.lasso(X, y), lp.lasso(X, Y))

    def test_a_single_feature(self):
        path = lp.lasso(X[:, 1], Y)
        slope, intercept = np.polyfit(X[:, 1], Y, 1)
        np.testing.assert_allclose(
            path.predict([1, 2], 1.0), [intercept + slope * k for k in (1, 2)]
        )
        assert tuple(lp.lasso(pd.Series(X[:, 1], name="dose"), Y).names) == ("dose",)

    @pytest.mark.parametrize("order", "CF")
    def test_the_callers_data_and_the_path_are_independent(self, order):
        given = [X.copy(order), Y.copy(), np.arange(1.0, 25), np.array([1.0, 2, 3])]
        before = [array.copy() for array in given]
        path = lp.lasso(*given[:2], weights=given[2], penalty_factor=given[3])
        for array, original in zip(given, before, strict=True):
            np.testing.assert_array_equal(array, original)
            array[...] = 7
        fresh = lp.lasso(X, Y, weights=before[2], penalty_factor=before[3])
        assert_same_path(path, fresh)
        np.testing.assert_allclose(path.predict(X, 0.5), fresh.predict(X, 0.5))
        assert path.check(X, Y) < 1e-12

    def test_constant_columns_stay_at_zero(self):
        path = lp.lasso(np.column_stack([X, np.full(24, 0.1), np.zeros(24)]), Y)
        assert not path.coefs[:, 3:].any()
        np.testing.assert_allclose(path.coefs[:, :3], lp.lasso(X, Y).coefs, atol=1e-12)

    def test_a_constant_y_gives_the_null_model(self):
        path = lp.lasso(X, np.full(24, 0.1))
        assert not path.coefs.any()
        np.testing.assert_allclose(path.predict(X, 0.5), 0.1)


class TestFrames:
    @frames
    def test_names_and_values(self, frame):
        path = lp.lasso(frame(COLUMNS), Y)
        assert_same_path(path, lp.lasso(X, Y))
        assert tuple(path.names) == tuple(path.at(0.5).names) == tuple(COLUMNS)

    def test_names_reach_tables_events_and_plots(self):
        path = lp.lasso(pd.DataFrame(COLUMNS), Y)
        plotted = " ".join(text.get_text() for text in path.plot().texts)
        model = path.at(1.0)
        for view in (path.events, path.summary(), model, model.to_pandas(), plotted):
            assert_mentions(str(view), *COLUMNS)

    def test_names_are_plain_text(self):
        names = [r"$\oops{$", "<script>", "_a&b"]
        path = lp.lasso(pd.DataFrame(X, columns=names), Y)
        ax = path.plot()
        ax.figure.canvas.draw()
        assert {text.get_text() for text in ax.texts if text.get_visible()} == set(names)
        for view in (path.at(1.0), path.summary()):
            assert "<script>" not in view._repr_html_()
            assert_mentions(view._repr_html_(), "&lt;script&gt;", "_a&amp;b")

    @pytest.mark.parametrize(
        "dtype", ["Int64", "Float32", "int8[pyarrow]", "Sparse[float]", object]
    )
    def test_pandas_dtypes(self, dtype):
        data = pd.DataFrame(COLUMNS).astype({"dose": dtype}).assign(old=pd.array(X[:, 0] > 9))
        assert_same_path(lp.lasso(data, Y), lp.lasso(np.column_stack([X, X[:, 0] > 9]), Y))

    @libraries
    def test_mixed_dtypes_lose_no_digits(self, frame):
        data = {"a": np.int32([2**24 + 1]), "b": np.float32([0.5]), "c": np.uint64([2**63])}
        matrix, _ = read_features(frame({**data, "d": [Decimal("0.1")], "e": [True]}))
        assert matrix.tolist() == [[2**24 + 1, 0.5, 2.0**63, 0.1, 1]]

    def test_records_structured_arrays_and_record_batches(self):
        data = pd.DataFrame(COLUMNS)
        for form in (data.to_dict("records"), data.to_records(False), pa.record_batch(COLUMNS)):
            matrix, schema = read_features(form)
            np.testing.assert_array_equal(matrix, X)
            assert schema.names == tuple(COLUMNS)

    @pytest.mark.parametrize("argument", ["y", "weights"])
    def test_different_indexes_are_refused(self, argument):
        data = pd.DataFrame(COLUMNS, index=range(100, 124))
        given = {"y": pd.Series(Y, data.index), "weights": pd.Series(1 + X[:, 0], data.index)}
        path = lp.lasso(data, **given)
        given[argument] = given[argument][::-1]
        message = refusal(lp.lasso, data, **given)
        assert_mentions(message, f"X and {argument}", "100", "123", f"{argument}.loc[X.index]")
        given[argument] = given[argument].loc[data.index]
        assert_same_path(lp.lasso(data, **given), path)

    def test_indexes_are_compared_without_a_pandas_x(self):
        y = pd.Series(Y)
        assert "y and weights" in refusal(lp.lasso, X, y, weights=abs(y[::-1]))
        assert "indexes" in refusal(lp.lasso, {"a": y, "b": y[::-1]}, Y)

    @pytest.mark.parametrize(
        ("data", "name"),
        [
            (pd.DataFrame(X, columns=["a", "b", "a"]), "'a'"),
            (pd.DataFrame(X, columns=[1, "b", "1"]), "'1'"),
            (pa.table(list(X.T), names=["a", "b", "a"]), "'a'"),
            (pd.DataFrame({"c": pd.Categorical(COLOUR), "c[red]": Y}), "'c[red]'"),
        ],
    )
    def test_names_must_be_unique(self, data, name):
        assert_mentions(refusal(lp.lasso, data, Y), f"2 columns named {name}", "Rename")


class TestCategories:
    NAMES = (*COLUMNS, "colour[blue]", "colour[green]", "colour[red]")

    @frames
    @pytest.mark.parametrize("listed", ["colour", ["colour"], [3], -1, [False, False, False, True]])
    def test_listed_text_is_coded(self, frame, listed):
        path = lp.lasso(frame({**COLUMNS, "colour": COLOUR}), Y, categorical=listed)
        assert tuple(path.names) == self.NAMES
        assert_same_path(path, lp.lasso(np.column_stack([X, ONE_HOT]), Y))

    @pytest.mark.parametrize(
        "data",
        [
            pd.DataFrame({**COLUMNS, "colour": pd.Categorical(COLOUR)}),
            pl.DataFrame({**COLUMNS, "colour": pl.Series(COLOUR, dtype=pl.Categorical)}),
            pa.table({**COLUMNS, "colour": pa.array(COLOUR).dictionary_encode()}),
        ],
    )
    def test_categorical_dtypes_need_no_listing(self, data):
        assert tuple(lp.lasso(data, Y).names) == self.NAMES

    def test_declared_order_is_kept_and_absent_levels_dropped(self):
        levels = ["red", "pink", "green", "blue"]
        data = pd.DataFrame({"c": pd.Categorical(COLOUR, levels, ordered=True), "age": X[:, 0]})
        arrow = pa.table(data)
        polars = pl.DataFrame({"c": pl.Series(COLOUR, dtype=pl.Enum(levels)), "age": X[:, 0]})
        for form in (data, arrow, arrow.to_pandas(types_mapper=pd.ArrowDtype), polars):
            matrix, schema = read_features(form)
            assert schema.names == ("c[red]", "c[green]", "c[blue]", "age")
            np.testing.assert_array_equal(matrix[:, :3], ONE_HOT[:, ::-1])
            assert schema.sources.tolist() == [0, 0, 0, 1]
            assert schema.reference_columns.tolist() == [0]
            assert schema.positions("c", "key").tolist() == [0, 1, 2]
            assert schema.positions("c[blue]", "key").tolist() == [2]
            assert schema.positions(1, "key").tolist() == [3]

    def test_a_group_may_be_called_nan(self):
        path = lp.group_lasso(np.eye(3), [1, 2, 4], ["nan", "nan", "NaT"])
        assert path.groups == {"NaT": ("x2",), "nan": ("x0", "x1")}

    @given(st.lists(st.tuples(*[st.integers(-2, 11)] * 3), min_size=1), st.sets(st.integers(0, 2)))
    def test_numeric_codes_match_pandas_dummies(self, rows, listed):
        matrix, schema = read_features(np.array(rows, dtype=float), listed)
        data = pd.DataFrame(rows, columns=["x0", "x1", "x2"])
        dummies = pd.get_dummies(data, prefix_sep="[", columns=data.columns[sorted(listed)])
        assert dummies.shape == matrix.shape
        expected = dummies[[name.rstrip("]") for name in schema.names]].to_numpy(float)
        np.testing.assert_array_equal(matrix, expected)
        np.testing.assert_array_equal(encode(schema, rows[-1]), expected[-1:])

    @frames
    @pytest.mark.parametrize(
        ("values", "sample"),
        [
            (["3", "1,5"] * 12, "'1,5'"),
            (["3", "4"] * 12, "'3'"),
            ([datetime.date(2020, 5, 17)] * 24, "2020"),
        ],
    )
    def test_other_text_and_dates_are_refused(self, frame, values, sample):
        message = refusal(lp.lasso, frame({**COLUMNS, "odd": values}), Y)
        assert_mentions(message, "X has", "'odd'", sample, "onvert", "categorical=['odd']")

    def test_an_unknown_column(self):
        message = refusal(lp.lasso, pd.DataFrame(COLUMNS), Y, categorical=["dos"])
        assert_mentions(message, "categorical", "'dos'", "Did you mean 'dose'")
        assert_mentions(refusal(lp.lasso, X, Y, categorical=[3]), "categorical", "0 to 2")


class TestPrediction:
    DATA = {**COLUMNS, "colour": COLOUR}  # noqa: RUF012

    @pytest.fixture
    def path(self):
        return lp.lasso(pd.DataFrame(self.DATA), Y, categorical="colour")

    @pytest.fixture
    def expected(self, path):
        return np.column_stack([X, ONE_HOT]) @ path.coef(0.9) + path.intercept(0.9)

    @frames
    def test_columns_match_by_name_and_the_coding_is_remembered(self, path, expected, frame):
        rows = {"note": ["a", None], **{k: v[:2] for k, v in reversed(self.DATA.items())}}
        restored = pickle.loads(pickle.dumps(path))
        np.testing.assert_allclose(restored.predict(frame(rows), 0.9), expected[:2])
        np.testing.assert_allclose(path.at(0.9).predict(frame(rows)), expected[:2])

    def test_levels_match_by_value_not_by_code(self, path, expected):
        data = pd.DataFrame({**COLUMNS, "colour": pd.Categorical(COLOUR, COLOUR[:3])})
        np.testing.assert_allclose(path.predict(data, 0.9), expected)

    def test_a_single_row(self, path, expected):
        row = pd.DataFrame(self.DATA).iloc[1]
        for form in (row, row[::-1], row.tolist(), row.to_numpy(), row.to_dict(), [row.to_dict()]):
            np.testing.assert_allclose(path.predict(form, 0.9), expected[1:2])

    def test_a_series_with_one_feature(self):
        data = pd.DataFrame(COLUMNS)
        path = lp.lasso(data[["dose"]], Y)
        expected = path.predict(X[:, 1:2], 1.0)
        np.testing.assert_allclose(path.predict(data["dose"], 1.0), expected)
        np.testing.assert_allclose(path.predict(data.iloc[2], 1.0), expected[2:3])
        assert "'dose'" in refusal(path.predict, data["age"], 1.0)

    def test_a_fit_to_an_array_takes_frames_by_position(self):
        path = lp.lasso(X, Y)
        np.testing.assert_allclose(path.predict(pd.DataFrame(COLUMNS), 1.0), path.predict(X, 1.0))

    @pytest.mark.parametrize(
        ("rows", "parts"),
        [
            ({"age": 1, "mass": 1, "colour": "red"}, ["lacks", "'dose'"]),
            ([1, 2, 3, "pink"], ["'pink'", "'colour'", "row 0", "'green'"]),
            ([1, 2, 3, None], ["missing", "'colour'"]),
            ([[1, 2, 3, "red"], [1, np.inf, 3, "red"]], ["inf", "'dose'", "row 1"]),
            ([1, "2", 3, "red"], ["text", "'dose'"]),
            (np.ones((2, 6)), ["6 columns", "had 4"]),
        ],
    )
    def test_bad_rows(self, path, rows, parts):
        assert_mentions(refusal(path.predict, rows, 0.5), *parts)


class TestPenaltyFactor:
    @pytest.fixture
    def schema(self):
        return read_features({"a": Y, "c": COLOUR, "b": Y}, "c")[1]

    @pytest.mark.parametrize(
        ("value", "expected"),
        [
            ([0, 2, np.inf], [0, 2, 2, 2, np.inf]),
            (pd.Series([0, 2, 3]), [0, 2, 2, 2, 3]),
            ([1, 2, 3, 4, 5], [1, 2, 3, 4, 5]),
            ({"c": 0, 2: np.inf}, [1, 0, 0, 0, np.inf]),
            ({"c[green]": 5, "c": 2}, [1, 2, 5, 2, 1]),
            (pd.Series({"b": 3, "c": 2, "a": 0}), [0, 2, 2, 2, 3]),
        ],
    )
    def test_forms(self, schema, value, expected):
        assert read_penalty_factor(value, schema).tolist() == expected

    @pytest.mark.parametrize(
        ("value", "part"),
        [
            ([1, 1, -1], "'b'"),
            ({"b": np.nan}, "'b'"),
            ({"b": "0"}, "'0'"),
            ({"z": 0}, "'z'"),
            ({"a": 0, 0: 1}, "two factors"),
            ([1, 1], "2 values"),
            (pd.Series([1, 1]), "2 values"),
        ],
    )
    def test_refusals(self, schema, value, part):
        assert_mentions(refusal(read_penalty_factor, value, schema), "penalty_factor", part)

    def test_integer_labels_are_not_taken_for_positions(self):
        path = lp.lasso(pd.DataFrame(X, columns=[2, 0, 1]), Y, penalty_factor={0: np.inf})
        assert path.coefs.any(axis=0).tolist() == [True, False, True]


BAD_INPUT = [
    ({"X": changed(X, (5, 1), np.nan)}, ["X has", "NaN", "'x1'", "row 5", "Drop"]),
    ({"X": changed(X, (5, 2), -np.inf)}, ["X has", "-inf", "'x2'", "row 5"]),
    ({"X": changed(X, (0, 0), np.nan), "weights": np.arange(24)}, ["NaN", "row 0"]),
    ({"X": changed(X, (5, 1), np.nan), "penalty_factor": [1, np.inf, 1]}, ["NaN", "row 5"]),
    ({"X": changed(X, (5, 1), np.nan), "categorical": 1}, ["NaN", "'x1'", "row 5"]),
    ({"X": changed(X.astype(object), (5, 1), None)}, ["missing", "'x1'", "row 5"]),
    ({"X": np.ma.array(X, mask=changed(X < 0, (4, 2), True))}, ["masked", "column 2, row 4"]),
    ({"X": list(np.ma.array(X, mask=changed(X < 0, (4, 2), True)))}, ["masked", "row 4"]),
    ({"X": changed(X + 0j, (3, 0), 2j)}, ["X has complex", "2j", "row 3"]),
    ({"X": X.astype(str)}, ["X has text"]),
    ({"X": X.astype(int).astype("M8[ns]")}, ["X has dates"]),
    ({"X": [[1, 2], [3]]}, ["X is ragged"]),
    ({"X": [[10**400]] * 24}, ["too large"]),
    ({"X": {"a": [1, 2], "b": [1]}}, ["different lengths"]),
    ({"X": np.ones((24, 2, 2))}, ["X must be 2-D", "(24, 2, 2)"]),
    ({"X": np.ones((0, 3)), "y": []}, ["X is empty"]),
    ({"X": np.ones((24, 0))}, ["X is empty"]),
    ({"X": pd.DataFrame()}, ["X is empty"]),
    ({"X": "data.csv"}, ["X must be", "'data.csv'"]),
    ({"X": pl.LazyFrame(COLUMNS)}, ["collect()"]),
    ({"y": changed(Y, 7, np.nan)}, ["y has", "NaN", "row 7"]),
    ({"y": changed(Y, 7, np.inf)}, ["y has", "inf", "row 7"]),
    ({"y": np.ma.masked_equal(Y, Y[7])}, ["y has a masked", "row 7"]),
    ({"y": Y + 1j}, ["y has complex"]),
    ({"y": COLOUR}, ["y has text", "'red'"]),
    ({"y": pd.Series(X[:, 0], dtype="category")}, ["y is categorical"]),
    ({"y": Y[1:]}, ["y has 23", "24 rows"]),
    ({"y": X}, ["y must be", "lp.sparse_code"]),
    ({"y": None}, ["y", "None"]),
    ({"weights": changed(np.ones(24), 2, -0.5)}, ["weights", "-0.5", "row 2"]),
    ({"weights": changed(np.ones(24), 2, np.nan)}, ["weights", "NaN", "row 2"]),
    ({"weights": np.zeros(24)}, ["weight", "zero"]),
    ({"weights": [1, 2]}, ["weights has 2", "24 rows"]),
]


class TestRefusals:
    @pytest.mark.parametrize(("bad", "parts"), BAD_INPUT)
    def test_bad_input(self, bad, parts):
        assert_mentions(refusal(lp.lasso, **{"X": X, "y": Y, **bad}), *parts)

    @frames
    @pytest.mark.parametrize("good", [1, 1.5, True, "red"])
    def test_nulls(self, frame, good):
        data = frame({**COLUMNS, "gappy": [good] * 23 + [None]})
        message = refusal(lp.lasso, data, Y, categorical="gappy" if good == "red" else None)
        assert_mentions(message, "missing", "'gappy'", "row 23")

    @pytest.mark.parametrize("dtype", ["Int64", "boolean", "double[pyarrow]", "category"])
    def test_pandas_nulls(self, dtype):
        data = pd.DataFrame({**COLUMNS, "gappy": pd.array([1] * 23 + [None], dtype=dtype)})
        assert_mentions(refusal(lp.lasso, data, Y), "missing", "'gappy'", "row 23")

    def test_bad_queries(self):
        path = lp.lasso(X, Y)
        assert_mentions(refusal(path.coef, 0.5, mode="fractoin"), "mode", "fractoin", "fraction")
        assert_mentions(refusal(path.coef, 1.5), "s", "1.5")
        assert_mentions(refusal(path.coef, -2, mode="lambda"), "s", "-2")

    @given(
        st.sets(st.tuples(st.integers(0, 23), st.integers(0, 2)), min_size=1, max_size=4),
        st.sampled_from([np.array, np.asfortranarray, scipy.sparse.csc_array]),
    )
    def test_the_first_bad_value_is_found(self, places, form):
        matrix, schema = read_features(form(changed(X, tuple(np.transpose([*places])), np.nan)))
        message = refusal(refuse_non_finite, matrix, schema)
        assert refuse_non_finite(form(X * 9e306), schema) is None  # Its sums overflow.
        row, column = min(places)
        assert f"'x{column}', row {row} " in message


def peak_bytes(call, *args):
    tracemalloc.start()
    try:
        call(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


class TestMemory:
    @pytest.fixture
    def little_memory(self, monkeypatch):
        monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**8))

    def test_a_conversion_that_cannot_fit(self, little_memory):
        with pytest.raises(MemoryError, match=r"Converting X \(100,000 x 100,000\).*80.0 GB"):
            lp.lasso(np.broadcast_to(np.int8(1), (10**5, 10**5)), np.ones(10**5))

    def test_an_identifier_as_a_category(self, little_memory):
        data = pd.DataFrame({"x": 1.0, "id": np.arange(20_000)})
        with pytest.raises(MemoryError, match=r"'id' has 20,000 levels.*identifier"):
            lp.lasso(data, data["id"], categorical="id")

    def test_what_is_ready_is_not_copied(self, tmp_path, little_memory):
        mapped = np.memmap(tmp_path / "X", np.int8, "w+", shape=(4, 3))
        for ready in (X, np.asfortranarray(X), mapped, scipy.sparse.csr_array(X)):
            matrix, schema = read_features(ready)
            assert matrix is ready and encode(schema, ready) is ready
            assert schema.names == ("x0", "x1", "x2")
        large = np.zeros((2**21, 10))
        assert np.may_share_memory(read_features(pd.DataFrame(large, copy=False))[0], large)

    def test_wide_arrays_are_not_named_until_asked(self):
        wide = np.zeros((1, 10**6))
        assert peak_bytes(read_features, wide) < 10_000
        schema = read_features(wide)[1]
        assert schema.name(999_999) == "x999999"
        assert len(pickle.dumps(schema)) < 200

    def test_arrays_import_no_frame_library(self):
        code = (
            "import sys, numpy, lars_path as lp\n"
            "lp.lasso([[1], [2]], [1, 3]).predict(numpy.ones(2, int), 1.0)\n"
            "assert not {'narwhals', 'pandas'} & set(sys.modules)"
        )
        subprocess.run([sys.executable, "-c", code], check=True)


def test_a_schema_is_an_immutable_value():
    schema = read_features({"a": Y, "c": COLOUR}, "c")[1]
    same = read_features(pl.DataFrame({"a": Y, "c": COLOUR}), 1)[1]
    assert schema == same == pickle.loads(pickle.dumps(schema))
    assert hash(schema) == hash(same)
    assert schema != read_features({"a": Y[:2], "c": COLOUR[:2]}, "c")[1]
    with pytest.raises(AttributeError):
        schema.names = ()
    with pytest.raises(ValueError, match="read-only"):
        schema.sources[0] = 1
