"""Independent jobs, run on local cores or a cluster, and kept so that a run can resume.

A job is a function of its arguments alone, its random stream among them. It works on a copy of them
wherever it runs, so only what it returns has any effect, and neither the number of cores nor an
interruption changes a result. A resumed workflow runs again from its start, and is handed the kept
results in place of new ones.
"""

import pickle
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple, Self

import cloudpickle
import numpy as np

from grammarnn import interrupts
from grammarnn.errors import check_counts
from grammarnn.workflows.checkpoints import Checkpoints
from grammarnn.workflows.cores import Cores
lazy from grammarnn.workflows.cluster import Cluster, connect

Arguments = tuple[Any, ...]

#: A chain is kept when it has run a tenth longer, but within these seconds of the last time.
SLICE_SHARE, SLICE_SECONDS = 0.1, (2.0, 60.0)


def stream(seed: int, purpose: str) -> np.random.Generator:
    """Each part of a run has its own, so that asking for more changes none of the other figures."""
    return np.random.default_rng([seed, *purpose.encode()])


class _Chain(NamedTuple):
    state: Any
    reports: list[Any]  # one for each step taken


class Jobs:
    """Where jobs run: on `cores` of this computer (None for all), or on a Dask `scheduler`.

    `Jobs()` runs them one by one and keeps nothing, which suits work inside another job. Any other
    is used in a `with` block, whose end stops whatever is still running.
    """

    def __init__(
        self,
        cores: int | None = 1,
        scheduler: str | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        check_counts(1, jobs=cores)
        self._cores, self._scheduler = Cores(cores), scheduler
        self._checkpoints = checkpoints or Checkpoints()
        self._cluster: Cluster | None = None
        self._names: Counter[str] = Counter()
        self._running: set[Generator[Any]] = set()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._cluster = self._cleanup.enter_context(connect(self._scheduler))
        self._cleanup.enter_context(interrupts.between_kernels())
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanup:
            for running in list(self._running):
                running.close()

    def map[Result](
        self,
        name: str,
        function: Callable[..., Result],
        arguments: Iterable[Arguments],
        *,
        costs: Sequence[float] | None = None,
        threads: bool = False,
        here: bool = False,
    ) -> Iterator[Result]:
        """`function(*given)` for each of the `arguments`, in order. Each is kept as it ends.

        The jobs with the greatest `costs` start first. `threads` is for a function that releases
        the interpreter's lock and has no global state. `here` runs the jobs one by one in this
        process, as work on its GPU must.
        """
        calls = [_pack(index, function, given) for index, given in enumerate(arguments)]
        keys = self._keys(name, len(calls))

        def results() -> Iterator[Result]:
            ready: dict[int, Result] = {}
            for index, key in enumerate(keys):
                with suppress(KeyError):
                    ready[index] = self._checkpoints.load(key)
            waiting = [index for index in range(len(calls)) if index not in ready]
            if costs is not None:
                waiting.sort(key=lambda index: -costs[index])
            finished = self._run([calls[index] for index in waiting], threads, here)
            with closing(finished):
                for wanted in range(len(calls)):
                    while wanted not in ready:
                        index, ready[index] = next(finished)
                        self._checkpoints.save(keys[index], ready[index])
                    yield ready.pop(wanted)

        return results()

    def iterate[State](
        self,
        name: str,
        step: Callable[..., tuple[State, Any]],
        arguments: Iterable[Arguments],
        steps: int,
        watch: Callable[[int, int, Any], None] = lambda chain, number, report: None,
        *,
        threads: bool = False,
        here: bool = False,
    ) -> list[State]:
        """Run a chain of `steps` for each of the `arguments`, and return their last states.

        `step(state, number, *given)` returns the next state and a small report; the first state is
        None. `watch(chain, number, report)` sees each report once, those of an interrupted run too.
        A chain keeps only its latest state, at least once a minute if its steps allow.
        """
        calls = list(arguments)
        keys, chains = self._keys(name, len(calls)), [_Chain(None, []) for _ in calls]

        def reach(index: int, state: State, reports: list[Any]) -> None:
            for number, report in enumerate(reports, len(chains[index].reports)):
                watch(index, number, report)
            chains[index] = _Chain(state, chains[index].reports + reports)

        for index, key in enumerate(keys):
            try:
                kept = self._checkpoints.load(key)
            except KeyError:
                continue
            reach(index, *kept)
        began, (least, most) = time.monotonic(), SLICE_SECONDS
        while True:
            seconds = min(max(SLICE_SHARE * (time.monotonic() - began), least), most)
            slices = [
                _pack(
                    index, _slice, (step, state, range(len(reports), steps), seconds, calls[index])
                )
                for index, (state, reports) in enumerate(chains)
                if len(reports) < steps
            ]
            if not slices:
                return [chain.state for chain in chains]
            with closing(self._run(slices, threads, here)) as finished:
                for index, reached in finished:
                    reach(index, *reached)
                    self._checkpoints.save(keys[index], chains[index])

    def once[Result](self, name: str, compute: Callable[[], Result]) -> Result:
        """What `compute()` returns, kept. It is called in this process, and may report progress."""
        [key] = self._keys(name, 1)
        with suppress(KeyError):
            return self._checkpoints.load(key)
        result = compute()
        self._checkpoints.save(key, result)
        return result

    def _keys(self, name: str, count: int) -> list[str]:
        """A name that is used again is told apart by its turn, which a resumed run repeats."""
        self._names[name] += 1
        return [f"{name} {self._names[name]} {index}" for index in range(count)]

    def _run(self, calls: Sequence[bytes], threads: bool, here: bool) -> Generator[tuple[int, Any]]:
        """Each call's index and result, as they end."""
        if self._cluster and not here:
            running = self._cluster.run(_perform, calls, threads)
        elif self._scheduler is None or here:
            running = self._cores.run(_perform, calls, 1 if here else len(calls), threads)
        else:
            raise RuntimeError("jobs for a scheduler must be run inside `with Jobs(...)`")
        self._running.add(running)
        try:
            yield from running
        finally:
            self._running.remove(running)


def _pack(index: int, function: Callable[..., Any], given: Arguments) -> bytes:
    return cloudpickle.dumps((index, function, given))


def _perform(packed: bytes) -> tuple[int, Any]:
    index, function, given = pickle.loads(packed)
    return index, function(*given)


def _slice(
    step: Callable[..., Any], state: Any, numbers: range, seconds: float, given: Arguments
) -> _Chain:
    reports, stop = [], time.monotonic() + seconds
    for number in numbers:
        state, report = step(state, number, *given)
        reports.append(report)
        if time.monotonic() >= stop:
            break
    return _Chain(state, reports)
