"""A small table of results that prints well in a terminal and in a notebook."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

_MAX_ROWS = 60


class Table(Mapping[str, Any]):
    """Named columns of equal length. ``table["RSS"]`` is a column."""

    def __init__(self, columns: Mapping[str, Sequence[Any] | np.ndarray], title: str = ""):
        self._columns, self._title = dict(columns), title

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
        return "\n".join(line.rstrip() for line in [self._title, *lines] if line)

    def _repr_html_(self) -> str:
        styles = [' style="text-align: left"' if left else "" for left in self._text_columns()]

        def line(tag: str, cells: list[str]) -> str:
            pairs = zip(styles, cells, strict=True)
            return "<tr>" + "".join(f"<{tag}{s}>{escape(c)}</{tag}>" for s, c in pairs) + "</tr>"

        # The two classes keep a notebook from typesetting a name between dollar signs.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{escape(self._title)}</caption><thead>{line('th', list(self))}</thead>"
            f"<tbody>{''.join(line('td', row) for row in self._shown_rows())}</tbody></table>"
        )

    def _text_columns(self) -> list[bool]:
        return [len(values) > 0 and isinstance(values[0], str) for values in self.values()]

    def _shown_rows(self) -> list[list[str]]:
        """Every row, or the first and last of a long table."""
        count, half = len(next(iter(self.values()))), _MAX_ROWS // 2
        shown = range(count) if count <= _MAX_ROWS else [*range(half), *range(count - half, count)]
        rows = [[_cell(values[i]) for values in self.values()] for i in shown]
        if count > _MAX_ROWS:
            rows.insert(half, ["..."] * len(self))
        return rows


def _cell(value: Any) -> str:
    return f"{value + 0.0:.7g}" if isinstance(value, float) else str(value)
