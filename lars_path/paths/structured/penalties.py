"""What the rows of D mean: their names, and the segments into which they cut a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lars_path.inputs.schema import Schema
from lars_path.runtime.types import Floats, Indices
from lars_path.solvers.structured.choose import faces_of
from lars_path.solvers.structured.faces import Faces, States
from lars_path.solvers.structured.graph import Graph
from lars_path.solvers.structured.line import ChainFaces, SplineFaces, difference_matrix


class Segment(NamedTuple):
    """A stretch of a chain, from `start` up to but without `stop`, with one level."""

    start: Any
    stop: Any
    level: float


class Region(NamedTuple):
    """Connected nodes of a graph with one level."""

    nodes: Indices
    level: float


class Structure(ABC):
    """The D of a path: its contrasts and then, with sparsity, a row for each variable."""

    sparsity: float = 0.0

    @abstractmethod
    def contrasts(self) -> sparse.csr_array:
        """The rows of D that a true signal is expected to leave at zero, for the most part."""

    @abstractmethod
    def row_name(self, row: int, schema: Schema) -> str:
        """What events call a row."""

    def matrix(self) -> sparse.csr_array:
        """D itself."""
        rows = self.contrasts()
        if not self.sparsity:
            return rows
        return sparse.vstack([rows, self.sparsity * sparse.eye_array(rows.shape[1])], format="csr")

    def faces(self) -> Faces:
        """The linear algebra that suits D."""
        return faces_of(self.matrix())

    @property
    def frees_mean(self) -> bool:
        """Whether the penalty is known not to change when a constant is added to b."""
        return not self.sparsity

    def segments(self, coef: Floats, signs: States) -> tuple[Segment, ...] | tuple[Region, ...]:
        """The parts of a model that have one level."""
        raise AttributeError(
            "Only a piecewise-constant model has segments. See change_points for a trend filter, "
            "and active_rows for any D."
        )

    def change_points(self, signs: States) -> np.ndarray:
        """Where one piece of a model on a line gives way to the next."""
        raise AttributeError(
            "Only a chain or a trend filter has change points. See segments for a graph, and "
            "active_rows for any D."
        )


@dataclass(frozen=True)
class AnyRows(Structure):
    """The user's own D."""

    rows: sparse.csr_array
    frees_mean = False

    def contrasts(self) -> sparse.csr_array:
        """All the rows."""
        return self.rows

    def row_name(self, row: int, schema: Schema) -> str:
        """The name of the variable if the row has only one, and otherwise "D[row]"."""
        start, stop = self.rows.indptr[row : row + 2]
        return schema.name(self.rows.indices[start]) if stop == start + 1 else f"D[{row}]"


@dataclass(frozen=True)
class Edges(Structure):
    """A row for each edge of a graph."""

    graph: Graph
    sparsity: float

    def contrasts(self) -> sparse.csr_array:
        """The edges' rows."""
        return self.graph.matrix()

    def row_name(self, row: int, schema: Schema) -> str:
        """An edge's two nodes, as in "a|b", or one node's name."""
        count = len(self.graph.ends)
        return "|".join(map(schema.name, self.graph.ends[row] if row < count else [row - count]))

    def segments(self, coef: Floats, signs: States) -> tuple[Segment, ...] | tuple[Region, ...]:
        """The fused groups, in the order of their first nodes."""
        groups = self.graph.groups(np.flatnonzero(signs[: len(self.graph.ends)] == 0))[:-1]
        parts = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        return tuple(Region(nodes, float(coef[nodes[0]])) for nodes in parts)


@dataclass(frozen=True)
class Line(Structure):
    """Differences of order + 1 along positions."""

    positions: np.ndarray  # Whole numbers from 0, unless the user gave some.
    order: int
    sparsity: float = 0.0
    labels: Any = None  # What results call the positions: an array, or a pandas Index.

    @property
    def places(self) -> Any:
        """The positions as the user knows them."""
        return self.positions if self.labels is None else self.labels

    def faces(self) -> Faces:
        """With sparsity, a chain is a graph like any other."""
        if self.sparsity:
            return super().faces()
        return (SplineFaces if self.order else ChainFaces)(self.positions.astype(float), self.order)

    def contrasts(self) -> sparse.csr_array:
        """The differences."""
        return difference_matrix(self.positions.astype(float), self.order)

    def row_name(self, row: int, schema: Schema) -> str:
        """A link's two points as in "a|b", a change point as in "x=7", or one point's name."""
        if row >= self._n_differences:
            return schema.name(row - self._n_differences)
        if self.order == 0 and self._is_counted:
            return f"{schema.name(row)}|{schema.name(row + 1)}"
        place = self.places[row + max(self.order, 1)]
        if isinstance(place, float):
            return f"x={place:.15g}"
        return f"x={place}".removesuffix(" 00:00:00")

    def change_points(self, signs: States) -> np.ndarray:
        """The position at which each polynomial piece but the first begins."""
        return self.places[np.flatnonzero(signs[: self._n_differences]) + max(self.order, 1)]

    def segments(self, coef: Floats, signs: States) -> tuple[Segment, ...] | tuple[Region, ...]:
        """The stretches between change points."""
        if self.order:
            return super().segments(coef, signs)
        firsts = np.append(0, np.flatnonzero(signs[: self._n_differences]) + 1)
        starts, end = list(self.places[firsts]), None
        if self.places.dtype.kind in "iuf":
            starts = self.places[firsts].tolist()
            end = len(self.positions) if self._is_counted else np.inf
        return tuple(map(Segment, starts, [*starts[1:], end], coef[firsts].tolist(), strict=True))

    @property
    def _n_differences(self) -> int:
        return len(self.positions) - self.order - 1

    @property
    def _is_counted(self) -> bool:
        return self.labels is None and self.positions.dtype.kind == "i"
