"""Cut a Dask X into chunks of rows, each with its own part of y, the weights and their like.

After a merge, a sort or a shuffle, the rows of a partition come in another order each time that it
is computed. So whatever belongs to the same rows must come from one computation of them.
"""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from lars_path.inputs.arrays import is_dask, is_dask_array, require_table_shape
from lars_path.inputs.chunks import Chunk, compute, in_memory, map_chunks, merge_tasks
from lars_path.inputs.tables import is_pandas
from lars_path.inputs.vectors import read_vector, require_length

_UNORDERED = ("diskshuffle", "p2pshuffle", "hashjoinp2p")  # Dask's names for such steps.


def reduce_chunks(
    X: Any,
    vectors: dict[str, Any],
    measure: Callable[..., Any],
    merge: Callable[..., Any],
    progress: bool | None,
) -> Any:
    """Call measure(X, **vectors) on every chunk, and merge on the workers in a fixed order."""
    parts = map_chunks(measure, paired_chunks(X, vectors))
    return compute([merge_tasks(merge, parts)], progress, parts)[0]


def paired_chunks(X: Any, vectors: dict[str, Any]) -> list[Any]:
    """Return a task for each `Chunk`. Vectors may be in memory, in Dask or None."""
    import dask
    from dask import delayed

    X = with_whole_rows(X)
    given = {name: values for name, values in vectors.items() if values is not None}
    lazy = {name: values for name, values in given.items() if is_dask(values)}
    if is_dask_array(X):
        # Optimised apart, X would no longer share the tasks that read it with the vectors.
        blocks = X.to_delayed(optimize_graph=not lazy).flat
        chunks, others = [delayed(_bundle)(block, ()) for block in blocks], given
    else:
        alike = {name: values for name, values in lazy.items() if is_cut_like_frame(X, values)}
        others = {name: values for name, values in given.items() if name not in alike}
        chunks = _partitions(X, alike, simplify=alike.keys() == lazy.keys() or not shuffles(X))
    if not others:
        return chunks
    heights = cache(lambda: known_heights(X) or dask.compute(*(c["X"].shape[0] for c in chunks)))
    cuts = [_cut_like(X, values, name, heights) for name, values in others.items()]
    pairs = zip(chunks, *cuts, strict=True)
    return [delayed(_add)(chunk, tuple(others), *own) for chunk, *own in pairs]


def _partitions(X: Any, vectors: dict[str, Any], simplify: bool) -> list[Any]:
    """Make one expression of a frame and its vectors, for which Dask reads only their columns."""
    joined = X.map_partitions(
        _bundle, tuple(vectors), *vectors.values(), meta=(None, object), enforce_metadata=False,
        align_dataframes=False,
    )  # fmt: skip
    if simplify:
        # Dropping columns early may give X and y a shuffle each, in place of the one they shared.
        simple = joined.simplify()
        is_cut_alike = simple.npartitions == joined.npartitions
        if is_cut_alike and len(shuffles(simple)) <= len(shuffles(joined)):
            joined = simple
    return joined.to_delayed(optimize_graph=False)


def _bundle(X: Any, names: tuple[str, ...], *values: Any) -> Chunk:
    return _add({"X": X}, names, *values)


def _add(chunk: Chunk, names: tuple[str, ...], *values: Any) -> Chunk:
    return chunk | dict(zip(names, values, strict=True))


def shuffles(data: Any) -> set[str]:
    """Return the steps behind some Dask data that leave the order of its rows to chance."""
    if not is_dask(data):
        return set()
    names = {key[0] if isinstance(key, tuple) else key for key in data.__dask_graph__()}
    return {name for name in names if str(name).startswith(_UNORDERED)}


def require_pairable(X: Any, vectors: dict[str, Any]) -> None:
    """Refuse a vector whose rows Dask may order otherwise than those of X."""
    own = shuffles(X)
    for name, values in vectors.items():
        other = shuffles(values)
        if not (own or other) or (own == other and _is_cut_alike(X, values)):
            continue
        if not (_suits_any_order(values) or (_has_fixed_order(X) and _has_fixed_order(values))):
            raise ValueError(
                f"X and {name} do not come from the same partitions of one merge, sort or shuffle, "
                "and Dask does not keep rows in order across those. Take both as columns of one "
                "Dask frame, after any repartition() or to_dask_array(), or persist() it first."
            )


def require_fixed_order(**arguments: Any) -> None:
    """Refuse Dask data whose order is left to chance, where each argument is fetched by itself."""
    for name, values in arguments.items():
        is_columns = isinstance(values, tuple) and any(map(is_dask, values))
        if not all(map(_has_fixed_order, values if is_columns else [values])):
            raise ValueError(
                f"{name} comes from a merge, sort or shuffle in Dask, which orders its rows anew "
                "each time, so they would not pair with the others. Call compute() or persist() "
                "on the whole frame, and take every argument from that."
            )


def _suits_any_order(values: Any) -> bool:
    """Tell what is the same for all rows, or is no vector at all, such as a number of folds."""
    if is_dask(values):
        return False
    is_listed = isinstance(values, list | tuple) and all(map(np.isscalar, values))
    if not (is_listed or hasattr(values, "__array__")) or not np.ndim(values):
        return True
    array = np.asarray(values)
    return bool((array == array[:1]).all())


def _has_fixed_order(data: Any) -> bool:
    """Rows that a shuffle has sorted by their index keep their order, unless labels repeat."""
    if not shuffles(data):
        return True
    if not getattr(data, "known_divisions", False):
        return False
    is_unique = data.index.map_partitions(lambda index: index.is_unique, meta=(None, bool))
    return is_unique.compute().all()


def with_whole_rows(X: Any) -> Any:
    """Return X with every column in each of its chunks."""
    if not is_dask_array(X):
        return X
    X = X[:, None] if X.ndim == 1 else X
    require_table_shape(X.shape, "X")
    if X.numblocks[1] == 1:
        return X
    # Joining blocks side by side must not make chunks far larger than the user's.
    is_large = not np.isnan(X.size) and X.nbytes / X.numblocks[0] > 2**28
    return X.rechunk({0: "auto", 1: -1} if is_large else {1: -1})


def _cut_like(X: Any, values: Any, name: str, heights: Callable[[], Any]) -> list[Any]:
    """Cut a vector where X is cut. Only if the cuts might differ are X's rows counted."""
    from dask import delayed

    if is_dask_array(values) and values.ndim == 2:
        values = values.rechunk({1: -1})
    if is_dask(values) and _is_cut_alike(X, values):
        chunks = values.to_delayed(optimize_graph=False)
        return list(chunks.flat) if is_dask_array(values) else chunks
    if is_dask_array(values) and values.shape[0] == sum(heights()):
        return list(values.rechunk({0: tuple(heights())}).to_delayed(optimize_graph=False).flat)
    values = in_memory(values)
    if not (is_pandas(values) or type(values) is np.ndarray):
        values = read_vector(values, name, None)
    require_length(len(values), sum(heights()), name)
    rows = values.iloc if is_pandas(values) else values  # Chunks compare their pandas indexes.
    return [delayed(rows[start:stop]) for start, stop in pairwise(np.cumsum([0, *heights()]))]


def is_cut_like_frame(X: Any, values: Any) -> bool:
    """Tell a Dask series or frame that has the partitions of the frame X."""
    return is_dask(values) and not is_dask_array(values) and _is_cut_alike(X, values)


def _is_cut_alike(X: Any, values: Any) -> bool:
    """Whether the cuts agree as far as Dask knows them. Each chunk checks its own length."""
    if all(getattr(data, "known_divisions", False) for data in (X, values)):
        return X.divisions == values.divisions
    return X.npartitions == values.npartitions and known_heights(X) == known_heights(values)


def known_heights(data: Any) -> tuple[int, ...] | None:
    """Return the number of rows in each chunk, if Dask knows it."""
    return data.chunks[0] if is_dask_array(data) and not np.isnan(data.shape[0]) else None
