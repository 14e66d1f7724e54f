"""Numbers that remember that they are penalties, so that no query mistakes one for a fraction.

A result is still a lambda if it has the units of one: a sum, a difference, a maximum, or a
multiple by a plain number. A ratio of lambdas or a logarithm is a plain number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lars_path.runtime.types import Floats

_KEEP_UNITS = {np.add, np.subtract, np.maximum, np.minimum}
_KEEP_UNITS_FUNCTIONS = {np.linspace, np.geomspace, np.concatenate, np.append, np.median}


class _Penalties:
    """NumPy's two hooks, which compute on plain numbers and mark a result that is a lambda."""

    __slots__ = ()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        marks = [isinstance(value, _Penalties) for value in inputs]
        if "out" in options:
            options["out"] = _plain(options["out"])
        result = getattr(ufunc, method)(*_plain(inputs), **options)
        is_multiple = (ufunc is np.multiply and sorted(marks) == [False, True]) or (
            ufunc is np.divide and marks == [True, False]
        )
        has_units = is_multiple or (ufunc in _KEEP_UNITS and any(marks))
        return as_lambdas(result) if has_units else result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        if function in _KEEP_UNITS_FUNCTIONS:
            return as_lambdas(function(*_plain(args), **{k: _plain(v) for k, v in options.items()}))
        result = np.empty(0).__array_function__(function, (np.ndarray,), args, options)
        return _plain(result) if function.__name__.endswith("_like") else result


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def apply(self: Any, other: Any) -> Any:
        if not isinstance(other, int | float | np.number | np.ndarray):
            return NotImplemented
        return ufunc(other, self) if reflected else ufunc(self, other)

    return apply


class Lambda(np.float64, _Penalties):  # type: ignore[misc]
    """A float that a query with no mode reads as a lambda. ``float(value)`` is a plain number."""

    __slots__ = ()
    __add__, __radd__ = _operator(np.add), _operator(np.add, True)
    __sub__, __rsub__ = _operator(np.subtract), _operator(np.subtract, True)
    __mul__, __rmul__ = _operator(np.multiply), _operator(np.multiply, True)
    __truediv__, __rtruediv__ = _operator(np.divide), _operator(np.divide, True)

    def __round__(self, digits: Any = None) -> Any:
        return as_lambdas(round(float(self), digits))

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        """Round to this many decimals."""
        return round(self, decimals)

    def __repr__(self) -> str:
        return repr(float(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return Lambda, (float(self),)

    def __copy__(self, memo: Any = None) -> Lambda:
        return self

    __deepcopy__ = __copy__


class Lambdas(_Penalties, np.ndarray):
    """An array whose slices and elements are lambdas too. ``np.asarray(values)`` is plain."""

    def __getitem__(self, index: Any) -> Any:
        return as_lambdas(super().__getitem__(index))

    def tolist(self) -> Any:
        """The elements as a list."""
        return list(self) if self.ndim == 1 and is_lambda(self) else super().tolist()

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __str__(self) -> str:
        return str(np.asarray(self))


def as_lambdas(values: float | Floats) -> Any:
    """Mark a float or an array of floats. Anything else, such as a mask, is returned as it is."""
    if isinstance(values, np.ndarray):
        return values.view(Lambdas if values.dtype == float else np.ndarray)
    return Lambda(values) if isinstance(values, float) else values


def is_lambda(value: Any) -> bool:
    """Whether this is a lambda, or an array of them, that the library handed out."""
    return isinstance(value, Lambda) or (isinstance(value, Lambdas) and value.dtype == float)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, Lambda):
        return np.float64(float(value))
    return value.view(np.ndarray) if isinstance(value, Lambdas) else value
