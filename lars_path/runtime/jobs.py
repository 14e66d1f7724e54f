"""Run a task for each of many items: in order, through joblib, with progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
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
        parallel = Parallel(effective_n_jobs(self.n_jobs), prefer="threads", return_as="generator")
        with self.quiet_blas(), Progress(self.progress, self.label, total, unit) as bar:
            bar.update(0)
            for done, result in enumerate(parallel(delayed(task)(item) for item in items), 1):
                bar.update(done)
                yield result

    def quiet_blas(self) -> AbstractContextManager[Any]:
        """Hold BLAS to one thread if there are several jobs. Its others spin long after use."""
        from joblib import effective_n_jobs

        is_shared = effective_n_jobs(self.n_jobs) > 1
        return _blas_libraries().limit(limits=1) if is_shared else nullcontext()


@cache
def _blas_libraries() -> Any:
    """NumPy's and SciPy's, which take milliseconds to find."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
