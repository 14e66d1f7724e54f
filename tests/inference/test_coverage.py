"""A small run of benchmarks/interval_coverage.py. Rates must be within three standard errors."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

SCRIPT = Path(__file__).parents[2] / "benchmarks/interval_coverage.py"
study = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("design", ["correlated", "wide"])
def test_selective_intervals_cover_and_null_p_values_are_uniform(design):
    scores = study.simulate(study.after_selection, design, "known", 300)
    for condition in ("model", "signs"):
        share, error = study.rate(scores[condition, "cover"])
        assert abs(share - 0.95) < 3 * error < 0.04
        assert study.uniformity(scores[condition, "p"]) > 0.003
    assert study.uniformity(scores["naive", "p"]) < 1e-20


def test_debiased_intervals_hold_their_level_on_irrelevant_variables():
    share, error = study.rate(study.simulate(study.debiased, "wide", "known", 25)["false"])
    assert abs(share - 0.05) < 3 * error < 0.025


def test_stability_selection_keeps_its_bound():
    scores = study.simulate(study.stability, "wide", "known", 8)
    assert study.rate(scores["false"])[0] <= 1 and study.rate(scores["found"])[0] > 0.1


def test_prediction_intervals_cover_new_rows_where_the_residuals_quantile_does_not():
    scores = study.simulate(study.prediction, "wide", "heavy", 20)
    share, error = study.rate(scores["cover"])
    assert abs(share - 0.95) < 3 * error < 0.05
    assert study.rate(scores["naive"])[0] < share
