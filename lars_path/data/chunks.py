"""Dask arrays and frames as chunks of rows. Dask schedules, and redoes a lost worker's work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count, pairwise
from typing import Any, TypeVar

import numpy as np

from lars_path.data.arrays import require_table_shape
from lars_path.data.design import slices
from lars_path.data.frames import is_pandas
from lars_path.data.inputs import read_vector
from lars_path.data.schema import Schema
from lars_path.data.storage import is_dask, multiply
from lars_path.runtime.progress import Progress
from lars_path.runtime.types import Floats, Indices

Result = TypeVar("Result")

_FAN_IN = 8  # Results merged by one task.


def is_dask_array(data: Any) -> bool:
    """Tell a Dask array from a frame or series."""
    return is_dask(data) and hasattr(type(data), "rechunk")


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

    X = _with_whole_rows(X)
    cut = {name: _cut_like(X, values, name) for name, values in vectors.items()}
    parts = layer = [
        delayed(_measure_chunk)(measure, k, chunk, **{name: cut[name][k] for name in cut})
        for k, chunk in enumerate(_chunks(X))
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


def multiply_rows(X: Any, schema: Schema, columns: Indices, coefs: Floats) -> Floats:
    """Code new rows of any kind, and multiply these columns of them by `coefs`."""
    if not is_dask(X):
        return multiply(schema.encode(X), columns, coefs)
    from dask import delayed

    if is_dask_array(X) and X.ndim == 1:
        return multiply_rows(X.compute(), schema, columns, coefs)
    if is_dask_array(X) and X.ndim == 2 and X.numblocks[1] > 1 and not schema.categories:
        X, schema, columns = _narrowed(X, schema, columns)
    model = delayed((schema, columns, coefs), traverse=False)
    chunks = enumerate(_chunks(_with_whole_rows(X)))
    return np.concatenate(compute([delayed(_multiply_chunk)(*c, model) for c in chunks], False))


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


def _narrowed(X: Any, schema: Schema, columns: Indices) -> tuple[Any, Schema, Indices]:
    """Drop the unused columns, so that workers need not send each other all of a wide array."""
    schema.require_width(X.shape)
    kept = np.unique(columns) if len(columns) else np.zeros(1, np.intp)
    narrow = Schema(len(kept), tuple(map(schema.name, kept)))
    return X[:, kept], narrow, np.searchsorted(kept, columns)


def _multiply_chunk(number: int, X: Any, model: tuple[Schema, Indices, Floats]) -> Floats:
    if not X.shape[0]:
        return np.empty((0, *model[2].shape[1:]))
    with blame_chunk(number):
        return multiply_rows(X, *model)


def _with_whole_rows(X: Any) -> Any:
    if not is_dask_array(X):
        return X
    X = X[:, None] if X.ndim == 1 else X
    require_table_shape(X.shape, "X")
    if X.numblocks[1] == 1:
        return X
    # Joining blocks side by side must not make chunks far larger than the user's.
    is_large = not np.isnan(X.size) and X.nbytes / X.numblocks[0] > 2**28
    return X.rechunk({0: "auto", 1: -1} if is_large else {1: -1})


def _chunks(data: Any) -> list[Any]:
    # Unfused, the chunks of X and y still share the tasks that read them.
    chunks = data.to_delayed(optimize_graph=False)
    return list(chunks.flat) if is_dask_array(data) else chunks


def _cut_like(X: Any, values: Any, name: str) -> list[Any]:
    """Cut a vector where X is cut. Only if the cuts might differ are X's rows counted."""
    from dask import delayed

    if values is None:
        return [None] * X.npartitions
    if is_dask(values) and _is_cut_alike(X, values):
        return _chunks(values)
    heights = _known_heights(X) or compute([delayed(np.shape)(c)[0] for c in _chunks(X)], False)
    if is_dask_array(values) and values.shape == (sum(heights),):
        return _chunks(values.rechunk((tuple(heights),)))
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
