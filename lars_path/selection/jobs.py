"""Run one task for each fold: in order, through joblib, with progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from numbers import Integral
from typing import Any, NamedTuple, TypeVar

from lars_path.data.options import read_flag
from lars_path.runtime.progress import Progress

Result = TypeVar("Result")


class Jobs(NamedTuple):
    """The user's `n_jobs` and `progress`. The backend is whichever joblib is configured with."""

    n_jobs: int | None
    progress: bool | None

    def map(
        self, task: Callable[[Any], Result], items: Iterable[Any], total: int, unit: str = " folds"
    ) -> Iterator[Result]:
        """Yield `task(item)` for each item. Items are made, and results kept, only as needed."""
        from joblib import Parallel, delayed, effective_n_jobs
        from threadpoolctl import threadpool_limits

        # Kernels release the GIL, so threads serve, and they need no copy of X.
        parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
        is_shared = effective_n_jobs(parallel.n_jobs) > 1
        with (
            threadpool_limits(1, "blas") if is_shared else nullcontext(),
            Progress(self.progress, "Cross-validation", total, unit) as bar,
        ):
            bar.update(0)
            for done, result in enumerate(parallel(delayed(task)(item) for item in items), 1):
                bar.update(done)
                yield result


def read_jobs(n_jobs: Any, progress: Any) -> Jobs:
    """Check both options."""
    if n_jobs is not None and (isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral)):
        raise TypeError(
            f"n_jobs={n_jobs!r} is not a whole number. Pass an int, or -1 for all CPUs."
        )
    if n_jobs == 0:
        raise ValueError("n_jobs=0 is out of range. Pass 1 or more, or -1 for all CPUs.")
    return Jobs(
        None if n_jobs is None else int(n_jobs),
        None if progress is None else read_flag(progress, "progress"),
    )
