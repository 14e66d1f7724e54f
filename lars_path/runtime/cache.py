"""Keep compiled kernels on disk, and renew them when anything compiled into them changes.

Numba watches only a kernel's own file, but the steps and constants in it may come from any module
that this file imports, directly or not. So kernels are filed under a checksum of all of those.
"""

import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from numba.core.caching import FunctionCache

# An import that is not indented. Parsing the files instead would double the time to import them.
_IMPORT = re.compile(r"\n(?:from ([\w.]+) import (\([^)]*\)|.*)|import ([\w.]+))")


class _BestEffortCache(FunctionCache):
    """A full disk, or a cache that cannot be read, costs a compilation but does not fail a fit."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def enable_cache(dispatcher: Any, function: Callable[..., Any]) -> None:
    """Cache what Numba's `dispatcher` compiles from `function`, if its sources can be read."""
    with suppress(OSError, RuntimeError):  # The second if no folder can hold the cache.
        function.__qualname__ += f"_{_checksum(function.__module__):08x}"
        dispatcher._cache = _BestEffortCache(function)  # noqa: SLF001 (Numba has no setter.)


def dependencies(name: str) -> set[str]:
    """A loaded module, and those of its own package that it imports, directly or not."""
    found, waiting = {name}, [name]
    while waiting:
        new = _imports(waiting.pop()) - found
        found |= new
        waiting += new
    return found


@cache
def _checksum(name: str) -> int:
    return zlib.crc32(b"".join(_source(module) for module in sorted(dependencies(name))))


@cache
def _source(name: str) -> bytes:
    return Path(getattr(sys.modules.get(name), "__file__", "")).read_bytes()


@cache
def _imports(name: str) -> frozenset[str]:
    package, found = name.partition(".")[0], set()
    for origin, members, whole in _IMPORT.findall("\n" + _source(name).decode()):
        found.add(whole)
        if origin.partition(".")[0] == package:
            for member in re.findall(r"(\w+)(?: as \w+)?", members):
                value = getattr(sys.modules[origin], member, None)
                found.add(value.__name__ if isinstance(value, ModuleType) else origin)
    return frozenset(module for module in found if module.partition(".")[0] == package)
