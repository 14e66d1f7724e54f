"""Run a task for each of many items: in order, through joblib, with progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import cache
from typing import Any, NamedTuple, TypeVar

from lars_path.runtime.progress import Progress

Result = TypeVar("Result")


class Jobs(NamedTuple):
    """The user's `n_jobs` and `progress`. The backend is whichever joblib is configured with."""

    n_jobs: int | None
    progress: bool | None
    label: str = "Cross-validation"

    def map(
        self, task: Callable[[Any], Result], items: Iterable[Any], total: int, unit: str = " folds"
    ) -> Iterator[Result]:
        """Yield `task(item)` for each item. Items are made, and results kept, only as needed."""
        from joblib import Parallel, delayed, effective_n_jobs

        # Kernels release the GIL, so threads serve, and they need no copy of X.
        parallel = Parallel(self.n_jobs, prefer="threads", return_as="generator")
        is_shared = effective_n_jobs(parallel.n_jobs) > 1
        with (
            _blas_libraries().limit(limits=1) if is_shared else nullcontext(),
            Progress(self.progress, self.label, total, unit) as bar,
        ):
            bar.update(0)
            for done, result in enumerate(parallel(delayed(task)(item) for item in items), 1):
                bar.update(done)
                yield result


@cache
def _blas_libraries() -> Any:
    """NumPy's and SciPy's, which take milliseconds to find."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
