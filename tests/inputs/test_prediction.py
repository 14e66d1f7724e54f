import ast
import pickle
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import lars_path as lp
from lars_path.inputs.features import read_features
from lars_path.inputs.prediction import predict_rows
from lars_path.inputs.schema import Schema

LEVELS = ["red", "green", "blue"]
ROWS = pd.DataFrame(
    {
        "age": [1.0, 2, 3, 5, 8, 13],
        "colour": pd.Categorical(LEVELS[:2] * 3, LEVELS),
        "town": list("aabbcc"),
    }
)
Y = np.array([1.0, 5, 2, 9, 7, 20])


@pytest.mark.parametrize("kind", ["pandas", "polars", "arrow", "arrow in pandas", "moments"])
def test_a_declared_level_that_no_row_had_contributes_nothing(kind):
    X = ROWS[["age", "colour"]]
    data = {
        "pandas": (X, Y),
        "polars": (pl.from_pandas(X).cast({"colour": pl.Enum(LEVELS)}), Y),
        "arrow": (pa.table(X), Y),
        "arrow in pandas": (pa.table(X).to_pandas(types_mapper=pd.ArrowDtype), Y),
        "moments": (lp.Moments(X[:1], Y[:1]).update(X[1:], Y[1:]),),
    }[kind]
    model = pickle.loads(pickle.dumps(lp.ridge(*data).at(0.5)))
    new = {"age": 4.0, "colour": "blue"}
    assert_allclose(model.predict(new), model.intercept + 4 * model.coef[0])
    with pytest.raises(ValueError, match=r"'pink'.*unknown='ignore'"):
        model.predict(new | {"colour": "pink"})
    for baselined in (lp.ols(*data), lp.best_subset(*data).at(1.0)):
        with pytest.raises(ValueError, match=r"'blue'.*not seen in the fit"):
            baselined.predict(new)


def test_an_unknown_level_can_be_ignored():
    _, schema = read_features(ROWS, "town")
    model = schema, np.arange(6), np.arange(1.0, 7), 0.5
    new = {"age": [1, 1], "colour": ["red", "pink"], "town": ["z", "c"]}
    assert predict_rows(new, *model, unknown="ignore").tolist() == [3.5, 7.5]
    with pytest.raises(ValueError, match="unknown='skip'"):
        predict_rows(new, *model, unknown="skip")


def test_a_column_without_coefficients_may_hold_anything_or_be_left_out():
    _, schema = read_features(ROWS, "town")
    model = schema, np.arange(6), np.array([0, 0, 0, 0, 2.0, 0]), 1.0
    new = pd.DataFrame({"age": ["n/a", None], "colour": ["pink", None], "town": ["b", "c"]})
    assert schema.input_labels(np.array([4])) == ["town"]
    for rows in (new, new[["town"]], new.to_numpy()):
        assert predict_rows(rows, *model).tolist() == [3, 1]
    with pytest.raises(ValueError, match="lacks the column 'town'"):
        predict_rows(new[["age"]], *model)


@pytest.mark.parametrize("form", [np.array, np.float32, sparse.csc_array, pd.DataFrame])
def test_only_a_used_value_must_be_finite(form):
    X = form([[np.nan, 1.0, 2], [0, 3, np.inf]])
    assert predict_rows(X, Schema(3), np.arange(3), np.array([0, 2.0, 0]), 0.0).tolist() == [2, 6]
    with pytest.raises(ValueError, match=r"infinite value.*'x2', row 1"):
        predict_rows(X, Schema(3), np.arange(3), np.array([0, 2.0, 1]), 0.0)


def test_offsets_and_links_apply_to_every_output():
    rng = np.random.default_rng(0)
    X, coefs, intercepts = rng.normal(size=(5, 2)), rng.normal(size=(2, 4, 3)), np.ones((4, 3))
    model, offset = (Schema(2), np.arange(2), coefs, intercepts), rng.normal(size=5)
    eta = np.tensordot(X, coefs, 1) + 1 + offset[:, None, None]
    assert_allclose(predict_rows(X, *model, offset=offset, transform=np.exp), np.exp(eta))


class TestTextColumns:
    X = pd.DataFrame({f"word {j}": list("aabbab") for j in range(14)}).assign(code=[1, 2] * 3, z=Y)

    def test_the_error_lists_them_all_ready_to_paste(self):
        with pytest.raises(TypeError) as caught:
            lp.lasso(self.X, Y, categorical="code")
        listed = ast.literal_eval(re.search(r"categorical=(\[.*\])", str(caught.value))[1])
        assert listed == list(self.X)[:15]
        assert len(lp.lasso(self.X, Y, categorical=listed).names) == 31

    def test_one_word_takes_them_all(self):
        assert len(lp.lasso(self.X, Y, categorical="text").names) == 30

    def test_a_column_named_text_keeps_its_meaning(self):
        X = self.X.rename(columns={"code": "text"})
        assert lp.lasso(X[["text", "z"]], Y, categorical="text").names == (
            "text[1]",
            "text[2]",
            "z",
        )
        with pytest.raises(TypeError, match="'word 13', 'text'"):
            lp.lasso(X, Y, categorical="text")
