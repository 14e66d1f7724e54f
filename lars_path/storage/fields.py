"""Reading a document that nobody has vouched for: each value is checked as it is taken."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from lars_path.inputs.arrays import show
from lars_path.runtime.types import Floats, Indices, Mask

Document = dict[str, Any]
Shape = tuple[int | None, ...]  # None is any length.
NON_FINITE = ("NaN", "Infinity", "-Infinity")  # As text, since JSON has no such numbers.


class UnreadableError(ValueError):
    """What is wrong with a file, as the rest of a sentence that begins with its name."""


def require_size(n_bytes: float, max_bytes: float) -> None:
    """Refuse to go on with a file that would take this much memory."""
    if n_bytes > max_bytes:
        raise UnreadableError(
            f"is too large: it needs {n_bytes:,.0f} bytes, and the limit is {max_bytes:,.0f}. "
            "If you trust it, pass a larger max_bytes=."
        )


@dataclass(frozen=True)
class Fields:
    """One object of a document. Errors give the full name of the field."""

    values: Document
    max_bytes: float
    read_member: Callable[[str], np.ndarray] | None = None  # In an archive: an array, by name.
    prefix: str = ""

    def refuse(self, key: str, fault: str) -> NoReturn:
        """Report a field."""
        raise UnreadableError(
            f"is damaged: the field {self.prefix + key!r} {fault}. Restore it, or save it again."
        )

    def has(self, key: str) -> bool:
        """Whether an optional field is given, and not as null."""
        return self.values.get(key) is not None

    def value(self, key: str, *types: type, wanted: str = "") -> Any:
        """A field as JSON gave it, of one of these types if any are named."""
        if key not in self.values:
            self.refuse(key, "is missing")
        if types and type(self.values[key]) not in types:
            self.refuse(key, f"is {show(self.values[key])}, and should be {wanted}")
        return self.values[key]

    def part(self, key: str) -> Fields:
        """An object."""
        values = self.value(key, dict, wanted="an object")
        return replace(self, values=values, prefix=f"{self.prefix}{key}.")

    def parts(self, key: str) -> list[Fields]:
        """A list of objects."""
        items = {f"{key}[{i}]": item for i, item in enumerate(self.items(key))}
        return list(map(replace(self, values=items).part, items))

    def items(self, key: str) -> list[Any]:
        """A list."""
        return self.value(key, list, wanted="a list")

    def flag(self, key: str) -> bool:
        """True or false."""
        return self.value(key, bool, wanted="true or false")

    def text(self, key: str, choices: Collection[str] | None = None) -> str:
        """Any text, or one of some words."""
        text = self.value(key, str, wanted="text")
        if choices is not None and text not in choices:
            self.refuse(key, f"is {show(text)}, and should be one of {list(choices)}")
        return text

    def optional_text(self, key: str) -> str | None:
        """Text, or None for null."""
        return self.value(key, str, type(None), wanted="text or null")

    def count(self, key: str, below: int = 2**53, at_least: int = 0) -> int:
        """A whole number."""
        count = self.value(key, int, float, wanted="a whole number")
        if not at_least <= count < below or count != int(count):
            self.refuse(key, f"is {show(count)}, and should be from {at_least} to {below - 1}")
        return int(count)

    def number(self, key: str, finite: bool = True) -> float:
        """One real number."""
        return float(self.floats(key, (), finite))

    def positive(self, key: str) -> float:
        """One number above 0."""
        if (number := self.number(key)) <= 0:
            self.refuse(key, "should be positive")
        return number

    def lambdas(self, key: str, falling: bool = True) -> Floats:
        """At least one penalty, in the order of a path."""
        lambdas = self.floats(key, (None,))
        if not len(lambdas) or lambdas.min() < 0 or (falling and (np.diff(lambdas) > 0).any()):
            self.refuse(key, "should be a falling sequence of numbers that are not negative")
        return lambdas

    def floats(self, key: str, shape: Shape, finite: bool = True) -> Floats:
        """An array of real numbers."""
        array = self._array(key, shape, "fi").astype(float, copy=False)
        if finite and not np.isfinite(array).all():
            self.refuse(key, "is not finite")
        return array

    def integers(self, key: str, shape: Shape, below: int = 2**53, at_least: int = 0) -> Indices:
        """An array of whole numbers."""
        array = self._array(key, shape, "fi")
        if not ((array >= at_least) & (array < below) & (array == array.round())).all():
            self.refuse(key, f"should hold whole numbers from {at_least} to {below - 1}")
        return array.astype(np.intp)

    def columns(self, key: str, below: int) -> Indices:
        """Positions, none of them twice."""
        columns = self.integers(key, (None,), below)
        if len(np.unique(columns)) < len(columns):
            self.refuse(key, "repeats a position")
        return columns

    def mask(self, key: str, shape: Shape) -> Mask:
        """An array of booleans, in an archive."""
        return self._array(key, shape, "b")

    def _array(self, key: str, shape: Shape, kinds: str) -> np.ndarray:
        value = self.value(key)
        if self.read_member and type(value) is dict:
            array = self.read_member(self.part(key).text("array"))
        else:
            array = self._from_lists(key, value, len(shape))
        if array.shape == (0,) and shape and not shape[0]:
            array = array.reshape([length or 0 for length in shape])
        pairs = zip(array.shape, shape, strict=False)
        if array.ndim != len(shape) or any(want not in (None, have) for have, want in pairs):
            wanted = str(shape).replace("None", "any")
            self.refuse(key, f"has the shape {array.shape}, and should have {wanted}")
        if array.dtype.kind not in kinds:
            self.refuse(key, f"has the type {array.dtype}")
        return array

    def _from_lists(self, key: str, value: Any, depth: int) -> Floats:
        """NumPy alone would take true, null and "1.5" for numbers."""
        items = [value]
        for _ in range(depth):
            items = [x for item in items for x in (item if type(item) is list else [item])]
        for item in items:
            if type(item) not in (int, float) and item not in NON_FINITE:
                self.refuse(key, f"has {show(item)} in place of a number")
        try:
            return np.array(value, dtype=float)
        except ValueError, OverflowError:
            self.refuse(key, "is not an even table of float64 numbers")
