"""Labels and levels keep their types."""

import datetime as dt
import enum
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest

import lars_path as lp

PARIS = ZoneInfo("Europe/Paris")
PAIRS = [
    ("2", 1),
    ("NaN", "Infinity"),
    ('é"\\\n', "\ud800"),
    (False, True),
    (2**70, 2**70 + 1),
    (0.1, 2.0),
    (np.float32(0.3), np.float32(3)),
    (np.int8(1), np.str_("b")),
    (1j, 2 + 1j),
    (Decimal("1.10"), Decimal("2")),
    (Fraction(1, 3), Fraction(1, 2)),
    (b"\xff", b"a"),
    (UUID(int=1), UUID(int=2)),
    (("a", 1), ("a", ("b", None))),
    (frozenset([1]), frozenset([2, 3])),
    (dt.date(2020, 1, 1), dt.date(2021, 1, 1)),
    (dt.time(1, 2), dt.time(3, 4, 5, 6)),
    tuple(dt.datetime(2020, 10, 25, hour, 30, tzinfo=PARIS) for hour in (2, 5)),
    (dt.timedelta(1), dt.timedelta(2, 3, 4)),
    (np.datetime64("2020-01"), np.datetime64("2021-01")),
    (np.timedelta64(1, "ns"), np.timedelta64(2, "ns")),
    (pd.Timestamp("2020-01-01 00:00:00.000000001", tz=PARIS), pd.Timestamp("2021", tz="UTC")),
    (pd.Timedelta(1), pd.Timedelta(days=2)),
    (pd.Period("2020Q1"), pd.Period("2020Q2")),
    (pd.Interval(-np.inf, 0.5), pd.Interval(0.5, 2, "both")),
]


def column(pair, pattern):
    return pd.Series([pair[k] for k in pattern], dtype=object)


@pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: type(pair[0]).__name__)
def test_as_a_column_name_a_level_and_a_class(pair, tmp_path):
    X = pd.DataFrame({0: column(pair, [0, 0, 0, 1, 1, 1]), 1: [1.0, 2, 4, 3, 6, 5]})
    X.columns = pd.Index([pair[0], "other"], dtype=object, tupleize_cols=False)
    y = column(pair, [0, 0, 1, 0, 1, 1])
    model = lp.ridge(X, y, family="binomial", categorical=[True, False]).at(1.0, "lambda")
    lp.save(model, tmp_path / "model.json")
    loaded = lp.load(tmp_path / "model.json")
    assert (loaded.names, loaded.inputs) == (model.names, model.inputs)
    assert loaded.classes == model.classes
    for before, after in zip(model.classes, loaded.classes, strict=True):
        assert type(after) is type(before) or type(after) is type(before.item())
    assert (loaded.predict(X) == model.predict(X)).all()


def test_a_label_that_needs_code_is_refused_and_nothing_is_written(tmp_path):
    colour = enum.Enum("Colour", "RED BLUE")
    model = lp.ols({"c": column(list(colour), [0, 1, 0, 1])}, [1, 2, 3, 5], categorical="c")
    with pytest.raises(TypeError, match=r"of type Colour.*Convert such labels to text"):
        lp.save(model, tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
