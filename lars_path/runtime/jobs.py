"""Run a task for each of many items: in order, through joblib, with progress."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from threading import Event, Lock
from typing import Any, NamedTuple

from lars_path.runtime.progress import Progress, run_until

_BLAS_IS_LIMITED = Lock()


class Jobs(NamedTuple):
    """The user's `n_jobs` and `progress`. The backend is whichever joblib is configured with."""

    n_jobs: int | None
    progress: bool | None
    label: str = "Cross-validation"

    def map[Result](
        self, task: Callable[[Any], Result], items: Iterable[Any], total: int, unit: str = " folds"
    ) -> Iterator[Result]:
        """Yield `task(item)` for each item. Items are made, and results kept, only as needed."""
        cancelled = Event()
        with self.quiet_blas(), Progress(self.progress, self.label, total, unit) as bar:
            try:
                bar.update(0)
                for done, result in enumerate(self._start(task, items, cancelled), 1):
                    bar.update(done)
                    yield result
            finally:
                cancelled.set()

    def quiet_blas(self) -> AbstractContextManager[Any]:
        """Hold BLAS to one thread if there are several jobs. Its others spin long after use."""
        return _one_blas_thread() if self._workers()[1] > 1 else nullcontext()

    def _start[Result](
        self, task: Callable[[Any], Result], items: Iterable[Any], cancelled: Event
    ) -> Iterable[Result]:
        from joblib import Parallel, delayed

        backend, count = self._workers()
        if count == 1:
            return map(task, items)
        if getattr(backend, "uses_threads", False):  # joblib can end processes, but not threads.
            task = partial(run_until, cancelled, task)
        return_as = "generator" if backend.supports_return_generator else "list"
        return Parallel(count, prefer="threads", return_as=return_as)(map(delayed(task), items))

    def _workers(self) -> tuple[Any, int]:
        """The backend, and how many tasks it runs at once."""
        from joblib.parallel import get_active_backend

        # Kernels release the GIL, so threads serve, and they need no copy of X. Stating that
        # preference hides the n_jobs that the user configured, so that is asked for apart.
        backend, configured = get_active_backend(prefer="threads")[0], get_active_backend()[1]
        n_jobs = self.n_jobs or configured
        return backend, 1 if n_jobs == 1 else backend.effective_n_jobs(n_jobs)


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """The count belongs to the whole process, so of overlapping runs only the first sets it.

    Another would take that one's limit for the original, and restore it for good.
    """
    if not _BLAS_IS_LIMITED.acquire(blocking=False):
        yield
        return
    try:
        with _blas_libraries().limit(limits=1):
            yield
    finally:
        _BLAS_IS_LIMITED.release()


@cache
def _blas_libraries() -> Any:
    """NumPy's and SciPy's, which take milliseconds to find."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
