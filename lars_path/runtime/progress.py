"""A progress bar that costs a short fit nothing, and the place where cancelled work ends."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from threading import Event
from time import monotonic
from typing import Any, Self

_LONG = 1.5  # Seconds of work before a bar appears unasked.
_CANCELLED: ContextVar[Event | None] = ContextVar("cancelled", default=None)


def run_until[Result](cancelled: Event, task: Callable[[Any], Result], item: Any) -> Result:
    """Return `task(item)`, unless `cancelled` is set before one of its reports of progress.

    Ctrl-C reaches only the main thread, and this passes it on to another.
    """
    token = _CANCELLED.set(cancelled)
    try:
        _stop_if_cancelled()
        return task(item)
    finally:
        _CANCELLED.reset(token)


def _stop_if_cancelled() -> None:
    cancelled = _CANCELLED.get()
    if cancelled is not None and cancelled.is_set():
        raise KeyboardInterrupt


class Progress:
    """A context manager around a tqdm bar, which is made only when it is to be seen.

    `show` is the user's ``progress=``: True always shows the bar, False never does, and None
    shows it once the work has proved long, in a terminal or a notebook.
    """

    def __init__(self, show: bool | None, label: str, total: float | None = None, unit: str = "it"):
        self._options = {"desc": label, "total": total, "unit": unit}
        self._show = show
        self._due = monotonic() + (0 if show else _LONG)
        self._bar: Any = None

    def update(self, done: float, note: str = "") -> None:
        """Report that `done` units are finished in all. Every long loop must, even with no bar."""
        _stop_if_cancelled()
        if self._bar is None:
            if self._show is False or monotonic() < self._due or sys.stderr is None:
                return
            from tqdm.auto import tqdm

            # With disable=None tqdm is silent unless it writes to a terminal.
            disable = False if self._show or "ipykernel" in sys.modules else None
            self._bar = tqdm(initial=done, disable=disable, leave=False, **self._options)
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(done - self._bar.n)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
