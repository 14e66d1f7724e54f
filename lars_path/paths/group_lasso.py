"""The group lasso's path: a curved path whose events and plot speak of groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lars_path.inputs.options import read_flag
from lars_path.paths import drawing
from lars_path.paths.base import Path
from lars_path.paths.drawing import XVar
from lars_path.paths.queries import Mode
from lars_path.paths.sampled import NamedGroups
from lars_path.runtime.types import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GroupLassoPath(Path[Any]):
    """The group lasso at every lambda. See `Path` for queries.

    Here "norm" is the weighted sum of the groups' norms, and `events` names groups.
    """

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The names of the variables in each group, by the group's name."""
        members: dict[str, list[str]] = {name: [] for name in self._groups.names}
        for name, label in zip(self.names, self._groups.membership, strict=True):
            members[self._groups.names[label]].append(name)
        return {group: tuple(names) for group, names in members.items()}

    def group_norms(self, s: Any, mode: Mode | None = None) -> Floats:
        """Return the Euclidean norm of each group's standardised coefficients at `s`.

        Parameters
        ----------
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}, optional

        Returns
        -------
        ndarray of shape (groups,) for a scalar `s`, and (len(s), groups) for a sequence
            In the order of `groups`.
        """
        query = self._record.read(s, mode)
        norms = self._group_norms(self._record.solve(query.s, query.mode).coefs)
        return norms[0] if query.is_scalar else norms

    def plot(
        self, xvar: XVar | None = None, *, by_group: bool = True, mark: Any = None,
        zoom: bool = True, ax: Axes | None = None,
    ) -> Axes:  # fmt: skip
        """Draw each group's norm along the path.

        Parameters
        ----------
        xvar : {"log_lambda", "lambda", "fraction", "norm", "step", "df"}, default "log_lambda"
            The horizontal axis.
        by_group : bool, default True
            If False, draw the coefficients themselves.
        mark, zoom, ax
            As for `Path.plot`.

        Returns
        -------
        matplotlib Axes
        """
        lines = self._group_lines if read_flag(by_group, "by_group") else None
        return drawing.draw_coefs(self._record, xvar, mark, zoom, ax, lines)

    def _group_lines(self, coefs: Floats) -> tuple[Floats, tuple[str, ...], str]:
        return self._group_norms(coefs), self._groups.names, "Norm of the group"

    @property
    def _groups(self) -> NamedGroups:
        return self._record.groups

    def _group_norms(self, standardised: Floats) -> Floats:
        squares, by_column = np.zeros((len(self._groups.names), len(standardised))), standardised**2
        by_column = by_column.sum(axis=1) if by_column.ndim == 3 else by_column  # Over classes.
        np.add.at(squares, self._groups.membership[self._record.used], by_column.T)
        return np.sqrt(squares.T)
