"""Checks of the options that every fitting function shares."""

from collections.abc import Mapping, Sequence
from inspect import Parameter
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from lars_path.runtime.jobs import Jobs


class Limits(NamedTuple):
    """Where to end a path early. None is no limit."""

    stop_ratio: float | None = None
    max_steps: int | None = None
    max_features: int | None = None


def read_limits(stop_ratio: Any = None, max_steps: Any = None, max_features: Any = None) -> Limits:
    """Check the three early stops."""
    return Limits(
        None if stop_ratio is None else read_number(stop_ratio, "stop_ratio", at_most=1.0),
        None if max_steps is None else read_count(max_steps, "max_steps"),
        None if max_features is None else read_count(max_features, "max_features"),
    )


def read_number(value: Any, name: str, *, at_most: float = np.inf) -> float:
    """Check a finite number from 0 to `at_most`."""
    wanted = "a finite number, 0 or more" if at_most == np.inf else f"from 0 to {at_most:g}"
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name}={value!r} is not a number. It must be {wanted}.")
    if not (0 <= float(value) <= at_most and np.isfinite(float(value))):
        raise ValueError(f"{name}={value!r} is out of range. It must be {wanted}.")
    return float(value)


def read_count(value: Any, name: str, *, at_least: int = 0) -> int:
    """Check a whole number."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name}={value!r} is not a whole number. Pass an int.")
    if int(value) < at_least:
        raise ValueError(f"{name}={value!r} is out of range. It must be {at_least} or more.")
    return int(value)


def read_flag(value: Any, name: str) -> bool:
    """Check a switch, so that the text "False" does not count as true."""
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_ | Integral) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name}={value!r} is not a switch. Pass True or False.")


def read_choice(value: Any, name: str, choices: Sequence[str]) -> str:
    """Check an option that takes one of a few words."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name}={value!r} is unknown. Use one of {list(choices)}.")
    return value


def read_jobs(n_jobs: Any, progress: Any) -> Jobs:
    """Check the options of work that is shared among threads."""
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral)):
        raise TypeError(
            f"n_jobs={n_jobs!r} is not a whole number. Pass an int, or -1 for all CPUs."
        )
    if n_jobs == 0:
        raise ValueError("n_jobs=0 is out of range. Pass 1 or more, or -1 for all CPUs.")
    return Jobs(None if n_jobs is None else int(n_jobs), read_progress(progress))


def read_progress(progress: Any) -> bool | None:
    """Check `progress`, which may also be None."""
    return None if progress is None else read_flag(progress, "progress")


def read_variance(sigma2: Any) -> float:
    """Check the user's noise variance."""
    if read_number(sigma2, "sigma2") == 0:
        raise ValueError("sigma2=0 is out of range. The noise variance must be above 0.")
    return float(sigma2)


def read_level(level: Any) -> float:
    """Check a confidence level."""
    if not 0 < read_number(level, "level") < 1:
        raise ValueError(
            f"level={level!r} is out of range. It must be between 0 and 1, such as 0.95."
        )
    return float(level)


def takes_any_keyword(parameters: Mapping[str, Parameter]) -> bool:
    """Tell the parameters of a user's function that has ``**options``."""
    return any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
