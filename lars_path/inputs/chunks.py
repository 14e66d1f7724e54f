"""Run work on the chunks of Dask data. Dask schedules it, and redoes that of a lost worker."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from lars_path.inputs.arrays import is_dask, slices
from lars_path.runtime.progress import Progress

_FAN_IN = 8  # Results merged by one task.

type Chunk = dict[str, Any]  # Some rows of "X" and of what goes with it, by the argument's name.


def in_memory(values: Any) -> Any:
    """Compute a Dask vector. Anything else is returned as it is."""
    return values.compute() if is_dask(values) else values


def shared(*values: Any) -> Any:
    """Return a task for a tuple that many tasks need, so that it is sent once and not searched."""
    from dask import delayed

    return delayed(values, traverse=False)


def map_chunks(function: Callable[..., Any], chunks: list[Any]) -> list[Any]:
    """Return a task that calls function(**chunk) for each task that gives a `Chunk`."""
    from dask import delayed

    held = shared(function)
    return [delayed(_on_chunk)(held, number, chunk) for number, chunk in enumerate(chunks)]


def _on_chunk[Result](function: tuple[Callable[..., Result]], number: int, chunk: Chunk) -> Result:
    with blame_chunk(number):
        return function[0](**chunk)


def merge_tasks(merge: Callable[..., Any], tasks: list[Any]) -> Any:
    """Return the task that merges the results of all these, a few at a time."""
    from dask import delayed

    while len(tasks) > 1:
        tasks = [delayed(merge)(tasks[group]) for group in slices(len(tasks), _FAN_IN)]
    return tasks[0]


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
