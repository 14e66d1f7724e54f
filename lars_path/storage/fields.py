"""The fields of a document that nobody has vouched for: each value is checked as it is taken.

A key such as "knots.lambdas" is a path through nested objects, and "coefficients[].value" gathers
a value from each object of a list. An axis of an array is a length, None for any length, or a
name. The first array to use a name fixes its length for the rest of the document.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lars_path.inputs.arrays import show

type Document = dict[str, Any]
type Axis = int | str | None
# For each attribute of an object: its key, the method of `Fields` that reads it, and that method's
# other arguments. A key that ends in "?" may hold null.
type Layout = dict[str, tuple[Any, ...]]

_NON_FINITE = ("NaN", "Infinity", "-Infinity")  # As text, since JSON has no such numbers.
_WANTED = {dict: "an object", list: "a list", bool: "true or false", str: "text"}


class UnreadableError(ValueError):
    """What is wrong with a file, as the rest of a sentence that begins with its name."""


def damaged(key: str, fault: str) -> UnreadableError:
    """The error for one field."""
    return UnreadableError(f"is damaged: the field {key!r} {fault}. Restore it, or save it again.")


def require(is_sound: Any, key: str, fault: str) -> None:
    """Report a field unless it is sound."""
    if not is_sound:
        raise damaged(key, fault)


def require_size(n_bytes: float, max_bytes: float) -> None:
    """Refuse to go on with a file that would take this much memory."""
    if n_bytes > max_bytes:
        raise UnreadableError(
            f"is too large: it needs {n_bytes:,.0f} bytes, and the limit is {max_bytes:,.0f}. "
            "If you trust it, pass a larger max_bytes=."
        )


def write(layout: Layout, whole: Any) -> Document:
    """The fields that hold these attributes of an object."""
    document = {}
    for name, (key, read, *_) in layout.items():
        value = getattr(whole, name)
        is_real = type(value) is int and read is not Fields.integers
        document[key.rstrip("?")] = float(value) if is_real else value
    return document


@dataclass
class Fields:
    """A document that is being read."""

    document: Document
    max_bytes: float
    read_member: Callable[[str], np.ndarray] | None = None  # In an archive: an array, by name.
    sizes: dict[str, int] = field(default_factory=dict)  # The lengths of the named axes.

    def read(self, layout: Layout) -> dict[str, Any]:
        """Undo `write`, as far as the value of each attribute."""
        return {
            name: self.optional(read, key[:-1], *rest) if key[-1] == "?" else read(self, key, *rest)
            for name, (key, read, *rest) in layout.items()
        }

    def optional(self, read: Callable[..., Any], key: str, *rest: Any) -> Any:
        """What a method reads, or None for null."""
        return None if self.value(key) is None else read(self, key, *rest)

    def value(self, key: str, kind: type | None = None) -> Any:
        """A field as JSON gave it."""
        parent, _, name = key.rpartition(".")
        if parent.endswith("[]"):
            entries = self.value(parent[:-2], list)
            require(all(type(e) is dict and name in e for e in entries), key, "is missing")
            return [entry[name] for entry in entries]
        holder = self.value(parent, dict) if parent else self.document
        require(name in holder, key, "is missing")
        if kind and type(holder[name]) is not kind:
            raise damaged(key, f"is {show(holder[name])}, and should be {_WANTED[kind]}")
        return holder[name]

    def flag(self, key: str) -> bool:
        """True or false."""
        return self.value(key, bool)

    def text(self, key: str, choices: Collection[str] = ()) -> str:
        """Any text, or one of some words."""
        text = self.value(key, str)
        require(not choices or text in choices, key, f"is {show(text)}, and not in {[*choices]}")
        return text

    def floats(self, key: str, *axes: Axis) -> Any:
        """An array of real numbers, or without axes one number. They may be NaN or infinite."""
        array = self._array(key, axes, "fi").astype(float, copy=False)
        return array if axes else float(array)

    def finite(self, key: str, *axes: Axis) -> Any:
        """Finite numbers."""
        require(np.isfinite(values := self.floats(key, *axes)).all(), key, "is not finite")
        return values

    def positive(self, key: str, *axes: Axis) -> Any:
        """Finite numbers above 0."""
        require(np.all((values := self.finite(key, *axes)) > 0), key, "should be positive")
        return values

    def lambdas(self, key: str, axis: str, n_falling: int | None = None) -> Any:
        """At least one penalty. All of them fall, or at least the first few."""
        lambdas = self.finite(key, axis)
        is_sound = len(lambdas) and lambdas.min() >= 0 and all(np.diff(lambdas[:n_falling]) <= 0)
        require(is_sound, key, "should be a falling sequence of numbers that are not negative")
        return lambdas

    def integers(self, key: str, *axes: Axis, below: int = 2**53, at_least: int = 0) -> Any:
        """Whole numbers."""
        array = self._array(key, axes, "fi")
        is_sound = (array >= at_least) & (array < below) & (array == array.round())
        require(is_sound.all(), key, f"should be whole, and from {at_least} to {below - 1}")
        return array.astype(np.intp) if axes else int(array)

    def indices(self, key: str, along: str, *axes: Axis) -> Any:
        """Positions `along` a named axis."""
        return self.integers(key, *axes, below=self.sizes[along])

    def subset(self, key: str, along: str, axis: Axis = None) -> Any:
        """Positions, none of them twice."""
        places = self.indices(key, along, axis)
        require(len(np.unique(places)) == len(places), key, "repeats a position")
        return places

    def signs(self, key: str, *axes: Axis) -> Any:
        """Each of -1, 0 and 1."""
        return self.integers(key, *axes, at_least=-1, below=2).astype(np.int8)

    def mask(self, key: str, *axes: Axis) -> Any:
        """Booleans, in an archive."""
        return self._array(key, axes, "b")

    def _array(self, key: str, axes: tuple[Axis, ...], kinds: str) -> np.ndarray:
        """Only a multinomial has the axis "classes"."""
        axes = tuple(axis for axis in axes if axis != "classes" or self.sizes[axis] > 1)
        shape = [self.sizes.get(axis) if isinstance(axis, str) else axis for axis in axes]
        if self.read_member and type(self.value(key)) is dict:
            array = self.read_member(self.text(f"{key}.array"))
        else:
            array = _from_lists(key, self.value(key), len(shape))
        if array.shape == (0,) and shape and not shape[0]:
            array = array.reshape([length or 0 for length in shape])
        pairs = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or any(want not in (None, have) for have, want in pairs):
            wanted = str(tuple(shape)).replace("None", "any")
            raise damaged(key, f"has the shape {array.shape}, and should have {wanted}")
        require(array.dtype.kind in kinds, key, f"has the type {array.dtype}")
        self.sizes |= {a: n for a, n in zip(axes, array.shape, strict=True) if isinstance(a, str)}
        return array


def _from_lists(key: str, value: Any, depth: int) -> np.ndarray:
    """NumPy alone would take true, null and "1.5" for numbers."""
    items = [value]
    for _ in range(depth):
        items = [x for item in items for x in (item if type(item) is list else [item])]
    for item in items:
        if type(item) not in (int, float) and item not in _NON_FINITE:
            raise damaged(key, f"has {show(item)} in place of a number")
    try:
        return np.array(value, dtype=float)
    except ValueError, OverflowError:
        raise damaged(key, "is not an even table of float64 numbers") from None
