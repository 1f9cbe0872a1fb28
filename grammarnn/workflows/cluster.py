"""Running jobs on a Dask cluster that is already there."""

import logging
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from typing import Any

from grammarnn.errors import InputError, RunError
from grammarnn.workflows.checkpoints import code_digest

CONNECT_SECONDS = 10
#: PyTorch's generator and Pyro's handlers belong to the process, so a worker's threads take turns.
_TURN = threading.Lock()


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address

    def run(
        self, perform: Callable[[bytes], Any], jobs: Iterable[bytes], threads: bool
    ) -> Generator[Any]:
        """The results as they come. The scheduler gives a lost worker's jobs to another."""
        from distributed import KilledWorker, as_completed
        from distributed.client import ClosedClientError

        code, futures = code_digest(), []
        try:
            for rank, job in enumerate(jobs):
                given = perform, job, code, threads
                futures.append(self._client.submit(_work, *given, pure=False, priority=-rank))
            for future in as_completed(futures, loop=self._client.loop):
                yield future.result()
                future.release()
        except KilledWorker as error:
            raise RunError("a job lost one worker after another; is memory short?") from error
        except (CancelledError, ClosedClientError) as error:
            raise RunError(f"scheduler {self._address}: the connection was lost") from error
        finally:
            for future in futures:
                future.release()


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    try:
        import dask
        from distributed import Client
        from distributed.utils import silence_logging_cmgr
    except ImportError:
        raise InputError("a scheduler needs Dask: pip install 'grammarnn[cluster]'") from None
    if not isinstance(address, str) or not address.strip():
        raise InputError(f"scheduler takes an address such as tcp://HOST:8786, not {address!r}")
    try:
        client = Client(address.strip(), timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler {address}: cannot connect: {error}") from None
    try:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
            if not client.nthreads():
                print(f"grammarnn: waiting for workers to join {address}", file=sys.stderr)
            yield Cluster(client, address)
    finally:
        with silence_logging_cmgr(logging.CRITICAL):  # or a lost scheduler gives a traceback too
            client.close()


def _work(perform: Callable[[bytes], Any], job: bytes, code: str, threads: bool) -> Any:
    if code != code_digest():
        raise InputError("a worker has another version of grammarnn; install the same everywhere")
    with nullcontext() if threads else _TURN:
        return perform(job)
