"""The decorators that compile kernels."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import intrinsic

from lars_path.runtime.cache import enable_cache

# Sums may be reordered and fused so that they vectorise. Infinities and NaNs keep their meaning.
_REORDER = {"reassoc", "contract"}
# What allocates nothing need not count references to the arrays that it is lent.
_UNCOUNTED = {"_nrt": False}
_COMMON: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, or that allocates: cached, and without the GIL."""
    return _outer(function)


def lean_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a `kernel` that allocates nothing, which is quicker to compile and to call."""
    return _outer(function, **_UNCOUNTED)


def summing_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a `lean_kernel` whose sums may be taken in any order."""
    return _outer(function, fastmath=_REORDER, **_UNCOUNTED)


def step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call, which saves compiling its Python wrapper."""
    return _inner(function, fastmath=False)


def summing_step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a `step` whose sums may be taken in any order."""
    return _inner(function, fastmath=_REORDER)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Paste a `step` into its callers, which saves optimising it both alone and within them."""
    return _inner(function, inline="always")


def fused_step[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a `step` that costs no call, yet keeps the order of its sums within any caller."""
    return _inner(function, fastmath={"contract"}, forceinline=True)


def _outer[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    compiled = numba.njit(nogil=True, **_COMMON, **options)(function)
    enable_cache(compiled, function)
    return cast(Function, compiled)


def _inner[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    options |= _COMMON | _UNCOUNTED | {"no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def _reinterpret(source: Any, target: Any) -> Any:
    """A cast for kernels that keeps the bits. NumPy's `view` does that too, but compiles slowly."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target))

    return intrinsic(lambda typing_context, value: (target(source), emit))


bits_of = _reinterpret(numba.float64, numba.int64)
float_of = _reinterpret(numba.int64, numba.float64)
