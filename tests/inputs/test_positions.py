"""Signals with a pandas index, and positions that are dates, periods or large integers."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lars_path as lp

close = np.testing.assert_allclose
FLOWS = json.loads((Path(__file__).parents[1] / "reference" / "signals.json").read_text())["nile"]
NILE = pd.Series(FLOWS, pd.RangeIndex(1871, 1971, name="year"))
DAYS = np.array([3, 0, 1, 7, 7, 12, 20, 21, 30, 45])
Y = np.abs(DAYS - 12) + np.sin(np.arange(10)) / 10


def dates(days):
    return np.datetime64("2021-03-01") + np.asarray(days)


FORMS = {
    "numpy": dates,
    "nanoseconds": lambda days: dates(days).astype("M8[ns]"),
    "months": lambda days: np.datetime64("2021-03") + np.asarray(days),
    "date objects": lambda days: dates(days).tolist(),
    "pandas": lambda days: pd.Series(dates(days)),
    "timestamps": lambda days: list(pd.DatetimeIndex(dates(days))),
    "zone": lambda days: pd.DatetimeIndex(dates(days), tz="UTC").tz_convert("Europe/Paris"),
    "zoned series": lambda days: pd.Series(pd.DatetimeIndex(dates(days), tz="Asia/Tokyo")),
    "periods": lambda days: pd.Series([pd.Period("2000Q1") + day for day in days]),
    "durations": lambda days: pd.to_timedelta(days, "D"),
    "polars dates": lambda days: pl.Series(dates(days)),
    "polars zone": lambda days: pl.Series(dates(days).astype("M8[ns]")).dt.replace_time_zone(
        "Asia/Tokyo"
    ),
    "arrow": lambda days: pd.Series(dates(days)).astype("timestamp[us][pyarrow]"),
    "integers": lambda days: 2**62 + np.asarray(days),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_times_fit_as_their_numbers_and_come_back_as_times(form):
    path, plain = lp.trend_filter(Y, x=form(DAYS)), lp.trend_filter(Y, x=DAYS * 1.0)
    close(path.lambdas, plain.lambdas)
    model, expected, new = path.at(3, "df"), plain.at(3, "df"), [-4, 5, 12, 60]
    assert list(model.change_points) == list(form(expected.change_points.astype(int)))
    close(model.predict(form(new)), expected.predict(new))
    close(path.predict(form(new), [0.5]), plain.predict(new, [0.5]))
    assert path.check(form(DAYS), Y) < 1e-12
    assert str(model.change_points[0]) in repr(model)
    model.plot().figure.canvas.draw()


def test_the_nile_changes_in_1899():
    path = lp.fused_lasso(NILE)
    model = path.at(2, "df")
    assert model.change_points.tolist() == [1899]
    assert [segment[:2] for segment in model.segments] == [(1871, 1899), (1899, np.inf)]
    assert path.events[0].entered == ("x=1899",)
    close(model.predict([1898, 1899, 2000]), model.coef[[0, 28, 28]])
    for index in (model.fitted.index, model.to_pandas().index, path.to_pandas().columns):
        assert index.equals(NILE.index)
    ax = model.plot()
    x, y = ax.lines[1].get_data()
    assert (ax.get_xlabel(), x[np.argmax(y < y[0])]) == ("year", 1899)


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("1871", periods=100, freq="YS"),
        pd.date_range("1971", periods=100, freq="h", tz="America/New_York"),
        pd.period_range("1871", periods=100, freq="Y"),
        pd.Index([f"${k}$" for k in range(100)]),
        pd.Index(np.arange(100)[::-1]),
        pd.MultiIndex.from_product([range(10), list("abcdefghij")]),
    ],
    ids=["dates", "zone", "periods", "text", "falling", "two levels"],
)
def test_any_index_labels_the_results_and_changes_no_fit(index):
    model = lp.fused_lasso(NILE.set_axis(index)).at(2, "df")
    close(model.coef, lp.fused_lasso(FLOWS).coef(2, "df"))
    assert list(model.change_points) == [index[28]] == [model.segments[1].start]
    close(model.predict(index[[27, 28]]), model.coef[[27, 28]])
    model.plot().figure.canvas.draw()


def test_new_dates_may_be_text_or_in_another_zone():
    hours = pd.date_range("2021-03-28", periods=10, freq="h", tz="Europe/Paris")
    model = lp.trend_filter(np.arange(10.0), x=hours).at(0)
    for new in ("2021-03-28 04:30", pd.Timestamp("2021-03-28 02:30", tz="UTC")):
        close(model.predict(new), [3.5])  # The clocks went forward at two.
    daily = lp.trend_filter(pd.Series(np.arange(10.0), dates(range(10)))).at(0)
    close(daily.predict(datetime.datetime(2021, 3, 20, 12)), [19.5])


@pytest.mark.parametrize("dtype", ["i8", "u8", "M8[ns]"])
@pytest.mark.parametrize("first", [0, 1_700_000_000_000_000_000])
def test_positions_100_nanoseconds_apart_stay_apart(dtype, first):
    x = np.append(first - (first > 0) * 100, 1_700_000_000_000_000_000 + 100 * np.arange(9))
    for order in (0, 1):
        model = lp.trend_filter(Y, order, x=x.astype(dtype)).at(0, "lambda")
        close([model.coef, model.predict(x.astype(dtype))], [Y, Y])


@pytest.mark.parametrize("order", [1, 2, 3])
def test_predictions_are_right_beside_nearly_equal_positions(order):
    x, new = np.r_[np.arange(30) * 0.1, np.arange(30) / 10], np.linspace(-1, 4, 101)
    y = np.sin(2 * x) + np.cos(np.arange(60)) / 10
    path, expected = lp.trend_filter(y, order, x=x, max_steps=3), np.polyfit(x, y, order)
    close(path.at(np.inf, "lambda").predict(new), np.polyval(expected, new), atol=1e-9)
    merged = lp.trend_filter(y, order, x=x.round(9), max_steps=3)
    close(path.predict(new, np.inf, "lambda"), merged.predict(new, np.inf, "lambda"), atol=1e-9)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: lp.trend_filter(Y, x=pd.Series(dates(DAYS)).shift()), ValueError, "time in row 0"),
        (lambda: lp.trend_filter(Y, x=pl.Series(dates(DAYS)).shift()), ValueError, "time in row 0"),
        (lambda: lp.trend_filter(Y, x=dates(DAYS)).predict([3], 0), TypeError, "same form"),
        (lambda: lp.trend_filter(Y, x=DAYS).predict(dates([3]), 0), TypeError, "same form"),
        (lambda: lp.fused_lasso(NILE[::-1]).predict([1], 0), ValueError, "Sort y by its index"),
    ],
)
def test_bad_positions(call, error, message):
    with pytest.raises(error, match=message):
        call()
