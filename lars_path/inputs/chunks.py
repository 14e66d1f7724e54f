"""Dask arrays and frames as chunks of rows. Dask schedules, and redoes a lost worker's work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any, TypeVar

import numpy as np

from lars_path.inputs.arrays import is_dask, is_dask_array, require_table_shape, slices
from lars_path.inputs.tables import is_pandas
from lars_path.inputs.vectors import read_vector
from lars_path.runtime.progress import Progress

Result = TypeVar("Result")

_FAN_IN = 8  # Results merged by one task.


def in_memory(values: Any) -> Any:
    """Compute a Dask vector. Anything else is returned as it is."""
    return values.compute() if is_dask(values) else values


def reduce_chunks(
    X: Any,
    vectors: dict[str, Any],
    measure: Callable[..., Result],
    merge: Callable[..., Any],
    progress: bool | None,
) -> Result:
    """Call measure(X, **vectors) on every chunk, and merge on the workers in a fixed order."""
    from dask import delayed

    X = with_whole_rows(X)
    cut = {name: cut_like(X, values, name) for name, values in vectors.items()}
    parts = layer = [
        delayed(_measure_chunk)(measure, k, chunk, **{name: cut[name][k] for name in cut})
        for k, chunk in enumerate(chunks_of(X))
    ]
    while len(layer) > 1:
        layer = [delayed(merge)(layer[group]) for group in slices(len(layer), _FAN_IN)]
    return compute(layer, progress, parts)[0]


@contextmanager
def blame_chunk(chunk: object) -> Iterator[None]:
    """Say which chunk a complaint about the data is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In chunk {chunk} (counting from 0): {error}") from None


def compute(tasks: list[Any], progress: bool | None, steps: list[Any] | None = None) -> list[Any]:
    """Run `tasks` on Dask's current scheduler, counting `steps` (by default them) as they end."""
    import dask
    from dask.callbacks import Callback

    steps, ends = steps or tasks, count(1)
    if progress is False:
        return list(dask.compute(*tasks))
    client = getattr(dask.base.get_scheduler(), "__self__", None)
    with Progress(progress, "Reading X", len(steps), " chunks") as bar:
        bar.update(0)
        if client is None:
            keys = {step.key for step in steps}
            with Callback(posttask=lambda key, *_: bar.update(next(ends)) if key in keys else None):
                return list(dask.compute(*tasks, optimize_graph=False))
        from distributed import as_completed

        # Waiting on a step's mark, and not on the step, lets a worker free its result.
        futures = client.compute([*tasks, *map(dask.delayed(_mark), steps)])
        for mark in as_completed(futures[len(tasks) :]):
            mark.result()
            bar.update(next(ends))
        return client.gather(futures[: len(tasks)])


def _mark(_: Any) -> None:
    """Stand for the end of another task."""


def _measure_chunk(measure: Callable[..., Result], number: int, X: Any, **vectors: Any) -> Result:
    with blame_chunk(number):
        return measure(X, **vectors)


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


def chunks_of(data: Any) -> list[Any]:
    """Return a task for each chunk of rows."""
    # Unfused, the chunks of X and y still share the tasks that read them.
    chunks = data.to_delayed(optimize_graph=False)
    return list(chunks.flat) if is_dask_array(data) else chunks


def cut_like(X: Any, values: Any, name: str) -> list[Any]:
    """Cut a vector where X is cut. Only if the cuts might differ are X's rows counted."""
    from dask import delayed

    if values is None:
        return [None] * X.npartitions
    if is_dask(values) and _is_cut_alike(X, values):
        return chunks_of(values)
    heights = _known_heights(X) or compute([delayed(np.shape)(c)[0] for c in chunks_of(X)], False)
    if is_dask_array(values) and values.shape == (sum(heights),):
        return chunks_of(values.rechunk((tuple(heights),)))
    values = in_memory(values)
    vector = read_vector(values, name, sum(heights))
    rows = values.iloc if is_pandas(values) else vector  # Chunks compare their pandas indexes.
    return [delayed(rows[start:stop]) for start, stop in pairwise(np.cumsum([0, *heights]))]


def _is_cut_alike(X: Any, values: Any) -> bool:
    """Whether the cuts agree as far as Dask knows them. Each chunk checks its own length."""
    if all(getattr(data, "known_divisions", False) for data in (X, values)):
        return X.divisions == values.divisions
    return X.npartitions == values.npartitions and _known_heights(X) == _known_heights(values)


def _known_heights(data: Any) -> tuple[int, ...] | None:
    return data.chunks[0] if is_dask_array(data) and not np.isnan(data.shape[0]) else None
