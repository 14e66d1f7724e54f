"""Progress, interruption and refusals for want of memory."""

import io
import signal
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import lars_path as lp
from lars_path.solvers.homotopy import kernel


def noise(n, p):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, p)), rng.normal(size=n)


@pytest.mark.parametrize(
    ("progress", "is_long", "is_terminal", "shows"),
    [
        (None, True, True, True),
        (None, False, True, False),
        (None, True, False, False),
        (False, True, True, False),
        (True, False, False, True),
    ],
)
def test_when_the_bar_shows(monkeypatch, progress, is_long, is_terminal, shows):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("lars_path.runtime.progress._LONG", 0 if is_long else np.inf)
    lp.lasso(*noise(300, 200), progress=progress)
    assert ("knots" in stream.getvalue()) == shows


@pytest.mark.parametrize("shape", [(600, 400), (300, 900)])
def test_ctrl_c_stops_a_fit_after_the_block_in_hand(monkeypatch, shape):
    walk, knots = kernel.walk, []

    def interrupted(*arguments):
        status = walk(*arguments)
        knots.append(int(arguments[3][0]["n_knots"]))
        signal.raise_signal(signal.SIGINT)
        return status

    monkeypatch.setattr(kernel, "walk", interrupted)
    with pytest.raises(KeyboardInterrupt):
        lp.lasso(*noise(*shape))
    assert len(knots) == 1
    assert knots[0] <= 128


@pytest.mark.parametrize(
    ("shape", "text"),
    [((400, 300), "all 300 columns at once"), ((200, 900), "variables at once")],
)
def test_work_that_cannot_fit_is_refused(monkeypatch, shape, text):
    monkeypatch.setattr("lars_path.runtime.memory._ALWAYS_FITS", 0)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=10**6))
    with pytest.raises(MemoryError, match=f"{text} needs .* GB.*max_features="):
        lp.lasso(*noise(*shape))
