"""The group lasso's path: a curved path whose events and plot speak of groups."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lars_path.inputs.options import Limits, read_flag
from lars_path.paths.base import XVar
from lars_path.paths.curved import CurvedPath
from lars_path.paths.queries import Mode, read_query
from lars_path.problems.groups import Groups
from lars_path.problems.records import Problem
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.curved.penalty import Grouping

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GroupLassoPath(CurvedPath):
    """The group lasso at every lambda. See `Path` and `CurvedPath` for queries.

    Here "norm" is the weighted sum of the groups' norms, and `events` names groups.
    """

    _norm_name = "Group"

    def __init__(self, problem: Problem, groups: Groups, limits: Limits, progress: bool | None):
        unit = problem.setup.units.l1
        grouping = Grouping(groups.labels, unit * groups.weights, np.zeros(len(groups.names)))
        super().__init__("Group lasso", problem, grouping, unit, limits, progress)
        self._group_names = groups.names

    @property
    def groups(self) -> dict[str, tuple[str, ...]]:
        """The names of the variables in each group, by the group's name."""
        members: dict[str, list[str]] = {name: [] for name in self._group_names}
        for name, label in zip(self.names, self._grouping.labels, strict=True):
            members[self._group_names[label]].append(name)
        return {group: tuple(names) for group, names in members.items()}

    def group_norms(self, s: Any, mode: Mode = "fraction") -> Floats:
        """Return the Euclidean norm of each group's standardised coefficients at `s`.

        Parameters
        ----------
        s : float or sequence of float
        mode : {"fraction", "lambda", "norm", "step", "df"}

        Returns
        -------
        ndarray of shape (groups,) for a scalar `s`, and (len(s), groups) for a sequence
            In the order of `groups`.
        """
        values, is_scalar = read_query(s, mode)
        norms = self._group_norms(self._solve(values, mode))
        return norms[0] if is_scalar else norms

    def plot(
        self, xvar: XVar | None = None, *, by_group: bool = True, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw each group's norm along the path.

        Parameters
        ----------
        xvar : {"log_lambda", "lambda", "fraction", "norm", "step", "df"}, default "log_lambda"
            The horizontal axis.
        by_group : bool, default True
            If False, draw the coefficients themselves.
        ax : matplotlib Axes, optional
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
        """
        if not read_flag(by_group, "by_group"):
            return super().plot(xvar, ax=ax)
        from lars_path.plots.profiles import plot_profiles

        xvar_name = self._read_xvar(xvar)
        x, coefs, sizes, _ = self._profile(xvar_name)
        norms = self._group_norms(coefs)
        shown = np.flatnonzero(norms.any(axis=0))
        return plot_profiles(
            x, norms[:, shown], [self._group_names[g] for g in shown], ylabel="Norm of the group",
            sizes=sizes, title=self._title, ax=ax, **self._axis_style(xvar_name),
        )  # fmt: skip

    def _group_norms(self, standardised: Floats) -> Floats:
        squares = np.zeros((len(self._group_names), len(standardised)))
        np.add.at(squares, self._grouping.labels[self._used], standardised.T**2)
        return np.sqrt(squares.T)

    def _named(self, groups: Indices) -> tuple[str, ...]:
        return tuple(self._group_names[g] for g in self._groups[groups])
