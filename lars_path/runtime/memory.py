"""Memory: refuse work that cannot fit before any of it is allocated, and align what does."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from lars_path.runtime.types import Floats

_ALWAYS_FITS = 2**27  # Bytes. Asking the system costs more than a small fit.
_CACHE_LINE = 64  # Bytes.
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of Linux's control groups, by the controller's name: the files that hold
# the limit and the use, and the prefix of the statistics that count subgroups in.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Raise MemoryError, naming `what` and the `remedy`, unless `n_bytes` are available."""
    if n_bytes <= _ALWAYS_FITS:
        return
    available = available_memory()
    if n_bytes > available:
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB of memory "
            f"is available. {remedy}"
        )


def available_memory() -> int:
    """The bytes that this process may still take, under the host's limit and its own."""
    import psutil

    rooms = [psutil.virtual_memory().available, *_room_in_cgroups()]
    if psutil.LINUX:  # `ulimit -v` and `ulimit -d`.
        process = psutil.Process()
        used = process.memory_info()
        for resource, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                rooms.append(limit - size)
    return max(min(rooms), 0)


def _room_in_cgroups() -> Iterator[int]:
    """What is left in each control group that holds this process, such as a container's."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller in _CGROUP_FILES:
            group = Path(name.lstrip("/"))
            for level in group, *group.parents:
                with suppress(OSError, ValueError):  # It is hidden from us, or its limit is "max".
                    yield _room_in(_CGROUPS / controller / level, *_CGROUP_FILES[controller])


def _room_in(group: Path, limit: str, use: str, prefix: str) -> int:
    """Cached files count as used, but the system gives them up on demand."""
    room = int((group / limit).read_text()) - int((group / use).read_text())
    with suppress(OSError):
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        room += sum(int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive"))
    return room


def aligned(n_rows: int, n_columns: int) -> Floats:
    """An empty matrix that starts on a cache line, so that no vector load straddles two."""
    n_bytes = 8 * n_rows * n_columns
    room = np.empty(n_bytes + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:n_bytes].view(float).reshape(n_rows, n_columns)
