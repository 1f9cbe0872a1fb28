"""Jobs give the same results wherever they run, and however often they are stopped."""

import numpy as np
import pytest

from grammarnn import InputError
from grammarnn.workflows import jobs as jobs_module
from grammarnn.workflows.checkpoints import Checkpoints
from grammarnn.workflows.jobs import Jobs

STARTED = []  # by jobs in this process


def square(number, fails=None):
    if number == fails:
        raise InputError(f"{number} will not do")
    STARTED.append(number)
    return number**2


def walk(state, step, seed, fails=None):
    if step == fails:
        raise KeyboardInterrupt
    rng, place = state or (np.random.default_rng(seed), 0.0)
    STARTED.append(step)
    place += rng.normal()
    return (rng, place), place


@pytest.fixture(autouse=True)
def nothing_started():
    STARTED.clear()


def test_the_costliest_start_first_and_results_come_in_order():
    results = Jobs().map("squares", square, [(1,), (2,), (3,)], costs=[5, 1, 9])
    assert (list(results), STARTED) == ([1, 4, 9], [3, 1, 2])


@pytest.mark.parametrize("cores", [1, 2])
def test_a_job_changes_only_its_own_copy_and_may_run_jobs_itself(cores):
    def nested(rng):
        return [*Jobs().map("inner", lambda own: own.random(), [(rng,)] * 2), rng.random()]

    rng = np.random.default_rng(0)
    with Jobs(cores) as jobs:
        results = jobs.map("outer", nested, [(rng,)] * 2, threads=True)
        first = rng.random()  # too late to change what the jobs were given
        assert list(results) == [[first] * 3] * 2


def test_results_that_end_out_of_turn_are_kept_too(tmp_path):
    def run(fails):
        jobs = Jobs(checkpoints=Checkpoints(tmp_path))
        first = list(jobs.map("same name", square, [(5,)]))
        calls = [(number, fails) for number in range(4)]
        return first + list(jobs.map("same name", square, calls, costs=range(4)))

    with pytest.raises(InputError, match="1 will not do"):
        run(fails=1)
    assert run(fails=None) == [25, 0, 1, 4, 9]
    assert STARTED == [5, 3, 2, 1, 0]


@pytest.mark.parametrize("seconds", [0.0, 60.0])
def test_chains_go_on_from_their_last_slice_and_keep_one_file_each(tmp_path, monkeypatch, seconds):
    def run(fails):
        def watch(chain, step, place):
            seen[chain].append((step, place))

        seen, jobs = [[], []], Jobs(checkpoints=Checkpoints(tmp_path))
        return jobs.iterate("walks", walk, [(0,), (1, fails)], 6, watch), seen

    monkeypatch.setattr(jobs_module, "SLICE_SECONDS", (seconds, seconds))
    with pytest.raises(KeyboardInterrupt):
        run(fails=4)
    states, seen = run(fails=None)
    for seed in (0, 1):
        places = np.random.default_rng(seed).normal(size=6).cumsum().tolist()
        assert (seen[seed], states[seed][1]) == (list(enumerate(places)), places[-1])
    assert len(STARTED) == (16 if seconds else 12)  # only the slice in hand is lost
    assert len(list(tmp_path.iterdir())) == 2


def test_work_in_this_process_is_done_once(tmp_path):
    for _ in range(2):
        assert Jobs(checkpoints=Checkpoints(tmp_path)).once("fit", lambda: square(3)) == 9
    assert STARTED == [3]
