"""Putting calls in order, and telling rows out of order from a clock that starts again."""

from bisect import bisect_right
from itertools import pairwise
from operator import attrgetter

from grammarnn.corpora.reading import Log
from grammarnn.corpora.tracks import Call
from grammarnn.errors import InputError

_START = attrgetter("start")


def in_order(
    groups: list[list[Call]], order: str | None, source: str, log: Log
) -> list[list[list[Call]]]:
    """The recordings in each group, with their calls by time. Simultaneous calls keep their rows.

    `order` is "time" if each group is one recording, "rows" if every step back in time starts
    another, and None if the times must tell.
    """
    runs = [_rising_runs(calls) for calls in groups]
    restarts = order == "rows" or (order is None and _clock_restarts(runs, source))
    ordered = []
    for group in runs:
        recordings = [list(run) for run in group[:1]]
        for before, run in pairwise(group):
            place = f"{source} {run[0].line}"
            if restarts and (order == "rows" or not _is_slip(before, run)):
                log.note("Where the time goes back, a new recording starts", place)
                recordings.append(list(run))
            else:
                log.note("Rows out of time order are sorted by their start", place)
                recordings[-1] += run
        ordered.append([sorted(calls, key=_START) for calls in recordings])
    return ordered


def by_position(calls: list[Call]) -> list[list[Call]]:
    """Sequences from calls whose `start` is their position: one that recurs starts another."""
    if len({call.start for call in calls}) == len(calls):
        return [sorted(calls, key=_START)]
    return _rising_runs(calls, strictly=True)


def _rising_runs(calls: list[Call], strictly: bool = False) -> list[list[Call]]:
    runs = [calls[:1]]
    for before, call in pairwise(calls):
        if call.start < before.start or (strictly and call.start == before.start):
            runs.append([])
        runs[-1].append(call)
    return runs


def _passed(before: list[Call], run: list[Call]) -> int:
    """How many calls the step back goes past."""
    return len(before) - bisect_right(before, run[0].start, key=_START)


def _is_slip(before: list[Call], run: list[Call]) -> bool:
    """Two neighbours the wrong way round."""
    resumes = len(run) == 1 or run[1].start >= before[-1].start
    return _passed(before, run) == 1 and resumes and run[0].start > before[0].start


def _clock_restarts(groups: list[list[list[Call]]], source: str) -> bool:
    """A new recording goes back past most of the last, and goes on from there."""
    steps = [pair for runs in groups for pair in pairwise(runs) if not _is_slip(*pair)]
    deep = [
        run
        for before, run in steps
        if min(len(before), len(run)) > 1 and 2 * _passed(before, run) >= len(before)
    ]
    if not deep or all(map(_is_sorted_by_label, groups)):
        return False
    sizes = [sum(map(len, runs)) for runs in groups if len(runs) > 1]
    if sum(sizes) < 3 * (len(sizes) + len(steps)):  # shuffled rows rise for two at a time
        return len(deep) == sum(len(runs) - 1 for runs in groups)
    if len(deep) >= len(steps) / 2:
        return True
    raise InputError(
        f"{source} {deep[0][0].line}: the time goes back; give --order rows if a new recording "
        "starts wherever it does, or --order time if this is one recording"
    )


def _is_sorted_by_label(runs: list[list[Call]]) -> bool:
    calls = [call for run in runs for call in run]
    changes = sum(a.label != b.label for a, b in pairwise(calls))
    blocks = 0 < changes == len({call.label for call in calls}) - 1 < len(calls) // 2
    return len(runs) == 1 or (blocks and all(a[-1].label != b[0].label for a, b in pairwise(runs)))
