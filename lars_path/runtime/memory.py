"""Refuse work that cannot fit in memory, before any of it is allocated."""

_ALWAYS_FITS = 2**27  # Bytes. Asking the system costs more than a small fit.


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
