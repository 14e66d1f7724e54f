import multiprocessing
import sys
import threading
import time

import joblib
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from lars_path.runtime.jobs import Jobs
from lars_path.runtime.progress import Progress


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_runs_give_blas_its_threads_back():
    with threadpool_limits(2, "blas"):
        before = blas_threads()  # Some packages bring a BLAS that has only one thread.
        first, second = (Jobs(2, False).map(abs, [1, 2], 2) for _ in range(2))
        next(first), next(second)
        assert blas_threads() == {1}
        list(first), list(second)
        assert blas_threads() == before != {1}


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_tasks_in_other_threads_end_with_the_run(error):
    started, stopped = threading.Event(), threading.Event()

    def task(is_long):
        if not is_long:
            started.wait(10)
            raise error
        started.set()
        try:
            for done in range(2000):
                Progress(False, "").update(done)
                time.sleep(0.01)
        except KeyboardInterrupt:
            stopped.set()

    with pytest.raises(error):
        list(Jobs(2, False).map(task, [False, True], 2))
    assert stopped.wait(10)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("n_jobs", [None, 2])
@pytest.mark.parametrize("backend", ["multiprocessing", "threading", "sequential"])
def test_other_backends_serve(backend, n_jobs):
    with joblib.parallel_config(backend=backend):
        assert list(Jobs(n_jobs, False).map(abs, range(0, -5, -1), 5)) == [0, 1, 2, 3, 4]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_jobs", "configured"), [(2, 1), (None, 2)])
def test_threads_run_side_by_side_even_in_a_daemon(monkeypatch, n_jobs, configured):
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    both = threading.Barrier(2)
    with joblib.parallel_config(n_jobs=configured):
        assert set(Jobs(n_jobs, False).map(both.wait, [10, 10], 2)) == {0, 1}


def test_a_program_without_stderr_gets_no_bar(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert list(Jobs(None, True).map(abs, [-1], 1)) == [1]
