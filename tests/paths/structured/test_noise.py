"""The noise that criteria assume for a signal."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

import lars_path as lp

DATA = json.loads((Path(__file__).parents[2] / "reference" / "signals.json").read_text())
rng = np.random.default_rng(0)
NOISE = rng.normal(size=1000)
RARE = np.random.default_rng(1).poisson(0.2, 1000)
ACTIVE = np.arange(1000) >= 700


@pytest.mark.parametrize(
    ("y", "variance"),
    [
        (NOISE + np.repeat(20 * rng.normal(size=50), 20), 1),
        (NOISE + np.clip(10 * np.arange(1000) - 5000, 0, 400), 1),
        (ACTIVE * (20 + NOISE), 1),
        (ACTIVE * (20 + NOISE) + 0.01 * NOISE[::-1], 1),
        (RARE, 0.2 * 1000 / (1 + np.count_nonzero(np.diff(RARE)))),  # For each run of ties.
        (np.pad(10 + NOISE[:400].reshape(20, 20), 12), 1),
        (NOISE[:900].reshape(30, 30), 1),
    ],
    ids=["jumps", "ramp", "idle", "quiet", "rare counts", "idle image", "image"],
)
def test_the_estimate_is_that_of_the_noisy_part(y, variance):
    assert lp.fused_lasso(y, max_steps=1).record.noise_variance() == pytest.approx(variance, 0.3)


def test_idle_stretches_give_few_segments():
    y = np.r_[np.zeros(45), np.random.default_rng(0).poisson(20, 110), np.zeros(45)]
    assert len(lp.fused_lasso(y).best("bic").segments) == 5  # As at the true variance.


SHOP = np.tile(np.r_[np.zeros(16), np.full(8, 20.0)], 14)  # 28 segments.
ROOM = np.repeat([20, 21, 20.4], 120)


@pytest.mark.parametrize(
    ("draw", "criterion", "least", "most"),
    [
        (lambda r: r.poisson(SHOP), "bic", 28, 50),
        (lambda r: np.round(ROOM + 0.3 * r.normal(size=360)), "cp", 3, 8),
        (lambda r: r.poisson(0.3, 365), "cp", 1, 2),
        (lambda r: r.poisson(0.03, 365), "cp", 1, 2),
        (lambda r: r.integers(0, 2, 365), "cp", 1, 2),
        (lambda r: (r.random(365) < 0.25) * r.gamma(0.8, 8, 365), "bic", 1, 2),
        (lambda r: r.poisson(0.1, (30, 30)), "cp", 1, 2),
        (lambda r: np.pad(np.ones((10, 10)), 8), "cp", 2, 2),
    ],
    ids=["bursts", "rounded", "counts", "rare", "binary", "rain", "image", "clean image"],
)
def test_ties_and_bursts_do_not_pass_for_signal(draw, criterion, least, most):
    for seed in range(3):
        path = lp.fused_lasso(draw(np.random.default_rng(seed)))
        assert least <= path.best(criterion).df <= most


def test_the_jumps_in_a_trend_are_not_noise():
    y = NOISE + np.repeat(100.0 * (np.arange(20) % 2), 50)
    assert lp.trend_filter(y, max_steps=1).record.noise_variance() == pytest.approx(1, 0.3)


def test_replicates_give_the_pure_error():
    x, y = np.array(DATA["times"]), np.array(DATA["accel"])
    squares = sum(np.var(y[x == time]) * np.sum(x == time) for time in set(x))
    path = lp.trend_filter(y, 2, x=x)
    assert path.record.noise_variance() == pytest.approx(squares / (len(x) - len(set(x))))
    assert path.best().df == 7
    assert lp.trend_filter(y, 2, max_features=70, x=np.arange(133)).best().df < 20


def test_copies_of_rows_are_not_replicates():
    path = lp.trend_filter(NOISE[:200].repeat(2), 0, x=np.arange(200).repeat(2))
    assert path.best("bic").df < 4


@pytest.mark.parametrize("deviation", [5, 20])
def test_the_default_criterion_denoises_a_photograph(deviation):
    photograph = load_sample_image("china.jpg").mean(axis=2)[::12, ::16]
    noisy = photograph + np.random.default_rng(0).normal(0, deviation, photograph.shape)
    path = lp.fused_lasso(noisy)
    fits = path.best().fitted, path.best(sigma2=deviation**2).fitted, noisy
    default, informed, untouched = (np.linalg.norm(fit - photograph) for fit in fits)
    assert default < min(untouched, 1.05 * informed)
