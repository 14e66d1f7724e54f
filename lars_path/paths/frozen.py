"""Results that cannot be changed by accident."""

from functools import cached_property
from typing import Any

import numpy as np


class Frozen:
    """An object whose public attributes are all read-only properties."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name[0] != "_":
            raise AttributeError(f"This {type(self).__name__} is immutable: cannot set {name!r}.")
        self.__dict__[name] = value

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached public values, which may be large and would return writeable."""
        return {
            name: value
            for name, value in self.__dict__.items()
            if name[0] == "_" or not isinstance(getattr(type(self), name, None), cached_property)
        }


def read_only[Array: np.ndarray](array: Array) -> Array:
    """Return a view that cannot be written to."""
    view = array.view()
    view.flags.writeable = False
    return view
