"""Running jobs on this computer's cores, in workers that end when their run does."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor
from contextlib import nullcontext
from typing import Any

lazy from joblib import Parallel, cpu_count, delayed

from grammarnn import interrupts
from grammarnn.errors import RunError

WATCH_SECONDS = 0.2


class Cores:
    """At most `limit` cores, or all that this process may use."""

    def __init__(self, limit: int | None) -> None:
        self._limit, self._workers = limit, 1

    def run(
        self, perform: Callable[[bytes], Any], jobs: Iterable[bytes], width: int, threads: bool
    ) -> Generator[Any]:
        """The results as they come, from no more than `width` jobs at once."""
        width = min(width, self._limit or cpu_count())
        if width <= 1:
            yield from map(perform, jobs)
            return
        # joblib takes a worker's loading of PyTorch for a leak, and harmlessly replaces it.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        warnings.filterwarnings("ignore", r"\d+ tasks", module="joblib")  # on stopping early
        options: dict[str, Any] = {"backend": "threading"}
        if not threads:
            width = self._workers = max(width, self._workers)  # a smaller pool would start anew
            options = {"backend": "loky", "initializer": _serve, "initargs": (os.getpid(),)}
        try:
            with Parallel(width, return_as="generator_unordered", batch_size=1, **options) as pool:
                with nullcontext() if threads else interrupts.held():
                    finished = pool(delayed(perform)(job) for job in jobs)
                yield from finished
        except BrokenExecutor as error:
            message = "a worker was killed, perhaps for lack of memory, which fewer --jobs may mend"
            raise RunError(message) from error


def _serve(parent: int) -> None:
    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(WATCH_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=leave_with_parent, daemon=True).start()
