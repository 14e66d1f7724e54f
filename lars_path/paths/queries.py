"""Reading `s` and `mode`, the arguments of every query."""

from typing import Any, Literal, get_args

import numpy as np

from lars_path.inputs.options import read_choice
from lars_path.runtime.types import Floats

Mode = Literal["fraction", "lambda", "norm", "step", "df"]
MODES = get_args(Mode)
ROUNDING = 1e-12  # A query this far past the end of a truncated path means its end.


def read_query(s: Any, mode: str) -> tuple[Floats, bool]:
    """Return `s` as a vector, and whether it was a scalar. Upper limits are each path's own."""
    read_choice(mode, "mode", MODES)
    values = np.asarray(s)
    if values.dtype.kind not in "iuf" or np.ma.is_masked(s):
        raise TypeError(f"s={s!r} is not numeric. Pass a real number or a sequence of them.")
    if values.ndim > 1:
        raise ValueError(f"s has shape {values.shape}. Pass a number or a flat sequence.")
    vector = values.astype(float).reshape(-1)
    refuse_outside(vector, 1.0 if mode == "fraction" else np.inf, mode)
    return vector, values.ndim == 0


def refuse_outside(s: Floats, largest: float, mode: str, remedy: str = "") -> None:
    """Raise a ValueError unless every value is from 0 to `largest`."""
    outside = ~((s >= 0) & (s <= largest))
    if outside.any():
        if mode == "fraction" and s[outside][0] > 1:
            remedy = "For a value of the penalty, pass mode='lambda'."
        raise ValueError(
            f"s={s[outside][0]:g} is out of range: with mode={mode!r} it must be from 0 to "
            f"{largest:g}. {remedy}".rstrip()
        )


def refuse_below(s: Floats, last_lambda: float, stop_reason: str | None) -> None:
    """Raise a ValueError for a lambda that a truncated path did not reach."""
    if stop_reason and (s < last_lambda * (1 - ROUNDING)).any():
        raise ValueError(
            f"s={s.min():g} is below the last lambda of this path, {last_lambda:g}. "
            + how_to_go_further(stop_reason)
        )


def how_to_go_further(stop_reason: str | None) -> str:
    """The remedy for a query past the end of a truncated path."""
    if stop_reason is None:
        return ""
    return f"It was stopped by {stop_reason}: fit again with a looser {stop_reason}=."
