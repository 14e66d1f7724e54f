"""Reading `s` and `mode`, the arguments of every query."""

from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from lars_path.inputs.options import read_choice
from lars_path.paths.lambdas import is_lambda
from lars_path.runtime.types import Floats

Mode = Literal["fraction", "lambda", "norm", "step", "df"]
MODES = get_args(Mode)
ROUNDING = 1e-12  # A query this far past the end of a truncated path means its end.
USE_LAMBDA = "For a value of the penalty, pass mode='lambda'."


class Query(NamedTuple):
    """The places asked for, and whether one was given as a scalar."""

    s: Floats
    mode: str
    is_scalar: bool


def read_query(s: Any, mode: str | None, advice: str = USE_LAMBDA) -> Query:
    """Check a query. `advice` is for a fraction above 1; other upper limits are each path's own."""
    mode = mode_of(s) if mode is None else read_choice(mode, "mode", MODES)
    values = np.asarray(s)
    if values.dtype.kind not in "iuf" or np.ma.is_masked(s):
        raise TypeError(f"s={s!r} is not numeric. Pass a real number or a sequence of them.")
    if values.ndim > 1:
        raise ValueError(f"s has shape {values.shape}. Pass a number or a flat sequence.")
    vector = values.astype(float).reshape(-1)
    if mode == "fraction":
        refuse_outside(vector, 1.0, mode, advice if (vector > 1).any() else "")
    else:
        refuse_outside(vector, np.inf, mode)
    return Query(vector, mode, values.ndim == 0)


def mode_of(s: Any) -> str:
    """What `s` is when no mode says: a lambda if the library handed it out, and else a fraction."""
    kinds = set(map(is_lambda, s)) if isinstance(s, list | tuple) else {is_lambda(s)}
    if len(kinds) > 1:
        raise ValueError(
            "s mixes lambdas that the library handed out with plain numbers, which are fractions. "
            "Pass mode='lambda' if they are all penalties, or make two queries."
        )
    return "lambda" if True in kinds else "fraction"


def refuse_outside(s: Floats, largest: float, mode: str, remedy: str = "") -> None:
    """Raise a ValueError unless every value is from 0 to `largest`."""
    outside = ~((s >= 0) & (s <= largest))
    if outside.any():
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
    """The remedy for a query past the end of a path that an option stopped."""
    if stop_reason is None:
        return ""
    return f"It was stopped by {stop_reason}: fit again with a looser {stop_reason}=."
