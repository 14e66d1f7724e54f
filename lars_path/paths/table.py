"""A small table of results that prints well in a terminal and in a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from lars_path.paths.frozen import Frozen

_MAX_ROWS = 60
# This keeps a notebook from typesetting a name between dollar signs.
_NO_MATHS = 'class="tex2jax_ignore mathjax_ignore"'


class Table(Mapping[str, Any]):
    """Named columns of equal length. ``table["RSS"]`` is a column."""

    def __init__(
        self, columns: Mapping[str, Sequence[Any] | np.ndarray], title: str = "",
        notes: Sequence[str] = (), missing: str = "nan",
    ):  # fmt: skip
        self._missing = missing  # How NaN is shown.
        self._columns, self._title, self._notes = dict(columns), title, notes

    def __getitem__(self, name: str) -> Any:
        if name not in self._columns:
            raise KeyError(f"There is no column {name!r}. The columns are {list(self)}.")
        return self._columns[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)

    def to_pandas(self) -> Any:
        """Return every row as a pandas DataFrame, indexed by the first column."""
        import pandas as pd

        return pd.DataFrame(self._columns).set_index(next(iter(self)))

    def __repr__(self) -> str:
        rows = [list(self), *self._shown_rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        aligns = ["<" if is_text else ">" for is_text in self._text_columns()]
        lines = [
            "  ".join(f"{cell:{a}{w}}" for cell, a, w in zip(row, aligns, widths, strict=True))
            for row in rows
        ]
        text = "\n".join(line.rstrip() for line in [self._title, *lines] if line)
        return "\n".join([text, "", *self._notes]) if self._notes else text

    def to_html(self) -> str:
        """Return the table as a notebook shows it. Text is escaped."""
        styles = [' style="text-align: left"' if left else "" for left in self._text_columns()]

        def line(tag: str, cells: list[str]) -> str:
            pairs = zip(styles, cells, strict=True)
            return "<tr>" + "".join(f"<{tag}{s}>{escape(c)}</{tag}>" for s, c in pairs) + "</tr>"

        notes = "<br>".join(map(escape, self._notes))
        return (
            f"<table {_NO_MATHS}>"
            f"<caption>{escape(self._title)}</caption><thead>{line('th', list(self))}</thead>"
            f"<tbody>{''.join(line('td', row) for row in self._shown_rows())}</tbody></table>"
        ) + (f"<p {_NO_MATHS}>{notes}</p>" if notes else "")

    _repr_html_ = to_html

    def _text_columns(self) -> list[bool]:
        return [len(values) > 0 and isinstance(values[0], str) for values in self.values()]

    def _shown_rows(self) -> list[list[str]]:
        """Every row, or the first and last of a long table."""
        count, half = len(next(iter(self.values()))), _MAX_ROWS // 2
        shown = range(count) if count <= _MAX_ROWS else [*range(half), *range(count - half, count)]
        rows = [[self._cell(values[i]) for values in self.values()] for i in shown]
        if count > _MAX_ROWS:
            rows.insert(half, ["..."] * len(self))
        return rows

    def _cell(self, value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return self._missing if np.isnan(value) else f"{value:z.7g}"


class Tabulated(Frozen):
    """A result that prints as a table."""

    def summary(self) -> Table:
        """Tabulate it."""
        raise NotImplementedError

    def _table(self) -> Table:
        """What is printed, which by default is the summary."""
        return self.summary()

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table().to_html()
