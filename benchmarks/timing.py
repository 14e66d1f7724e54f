"""How a call is timed, in every benchmark."""

import signal
import time
from contextlib import contextmanager

import numpy as np

LONG = 1.0  # Seconds. Warming up is a small part of a peer's call that takes longer.


def median_time(call, budget=2, warm_up=True, clock=time.perf_counter):
    """The median time of warm calls, repeated for `budget` seconds, and the last result.

    Without `warm_up`, a long first call is the only one.
    """
    times = []
    while len(times) < 2 or sum(times[1:]) < budget:
        result = None  # Lets the last result go before the next is made.
        start = clock()
        result = call()
        times.append(clock() - start)
        if not warm_up and times[0] > max(LONG, budget):
            return times[0], result
    return float(np.median(times[1:])), result


@contextmanager
def time_limit(seconds):
    """Raise TimeoutError as soon as Python runs again after so long."""

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds if seconds < np.inf else 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def show(seconds):
    """A time to three digits."""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def print_header(*titles):
    print("| " + " | ".join(titles) + " |\n" + "|---" * len(titles) + "|")


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)
