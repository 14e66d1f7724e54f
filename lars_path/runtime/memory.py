"""Memory: refuse work that cannot fit before any of it is allocated, and align what does."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_ALWAYS_FITS = 2**27  # Bytes. Asking the system costs more than a small fit.
_CACHE_LINE = 64  # Bytes.


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError, naming `what` and the `remedy`, unless `n_bytes` are available."""
    if n_bytes <= _ALWAYS_FITS:
        return
    import psutil

    available = psutil.virtual_memory().available
    if n_bytes > available:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB of memory "
            f"is available. {remedy}"
        )


def aligned(n_rows: int, n_columns: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An empty matrix that starts on a cache line, so that no vector load straddles two."""
    n_bytes = n_rows * n_columns * np.dtype(dtype).itemsize
    room = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:n_bytes].view(dtype).reshape(n_rows, n_columns)
