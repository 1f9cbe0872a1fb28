"""The real commands, with real signals, worker processes and a real Dask scheduler."""

import json
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grammarnn import InputError, RunError, compare, morphology
from grammarnn.json_text import to_json_text
from grammarnn.models.greibach.search.explorer import Explorer
from grammarnn.workflows import cluster, jobs, run_folder
from grammarnn.workflows.checkpoints import Checkpoints, code_digest
from grammarnn.workflows.effort import EFFORTS
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.run_folder import read_run

CORPUS = ["a a b", "b a", "b", "a a b"]
BRIEF = {"replicates": 2, "rounds": (0.03,)}
#: Or a source file that is saved while these tests run would fail them.
SAME_CODE = """
from grammarnn.workflows import cluster, run_folder
cluster.code_digest = run_folder.code_digest = lambda: "same"
"""
#: The command line, to which something befalls once it has saved so many checkpoints.
COMMAND = f"""
import itertools, os, resource, signal, sys, psutil
from grammarnn.cli import main
from grammarnn.workflows.checkpoints import Checkpoints
from grammarnn.workflows.effort import EFFORTS

signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored in a shell's background job
{SAME_CODE}
EFFORTS["quick"] = EFFORTS["quick"]._replace(**{BRIEF})
save, saved = Checkpoints.save, itertools.count(1)

def save_and_suffer(*given):
    save(*given)
    if next(saved) == int(sys.argv[1]):
        print(len(psutil.Process().children()), file=sys.__stdout__, flush=True)
        exec(sys.argv[2])

Checkpoints.save = save_and_suffer
sys.exit(main(sys.argv[3:]))
"""
KILL, CTRL_C = "os.kill(os.getpid(), signal.SIGKILL)", "os.killpg(0, signal.SIGINT)"
NO_ROOM = "resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))"
posix = pytest.mark.skipif(os.name != "posix", reason="uses signals and resource limits")


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setitem(EFFORTS, "quick", EFFORTS["quick"]._replace(**BRIEF))
    for module in (cluster, run_folder):
        monkeypatch.setattr(module, "code_digest", lambda: "same")


@pytest.fixture(scope="module")
def dask_cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, preload=[SAME_CODE], **options) as started:
        yield started


def curves(folder):
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    return {tag: [(e.step, e.value) for e in events.Scalars(tag)] for tag in events.scalars.Keys()}


def after_saving(monkeypatch, count, action):
    save, saved = Checkpoints.save, []

    def save_and_act(*given):
        save(*given)
        saved.append(given)
        if len(saved) == count:
            action()

    monkeypatch.setattr(Checkpoints, "save", save_and_act)
    return saved


@posix
def test_compare_survives_a_kill_ctrl_c_and_a_full_disk(tmp_path):
    corpus, out, alone = tmp_path / "corpus.txt", tmp_path / "run", tmp_path / "alone"
    corpus.write_text("\n".join(CORPUS))
    advice = f"the work so far is kept in {out}: run again with --resume\n"
    compare(corpus, effort="quick", seed=3, jobs=1, out=alone)
    for count, mishap, options, status, message in [
        (1, KILL, ["--jobs=2", "--seed=3"], -signal.SIGKILL, None),
        (4, CTRL_C, ["--jobs=2"], 130, f"grammarnn: interrupted; {advice}"),
        (3, NO_ROOM, ["--jobs=1"], 1, f"grammarnn: error: {out}: cannot be written: "),
        (6, KILL, ["--jobs=1"], -signal.SIGKILL, ""),
    ]:
        kept = len(list(out.rglob("*.npz")))
        given = ["compare", corpus, "--effort=quick", "--resume", "--out", out, *options]
        command = [sys.executable, "-c", COMMAND, str(count), mishap, *given]
        # Workers share the pipes, so this returns only when every one of them has gone.
        ended = subprocess.run(
            command, capture_output=True, text=True, start_new_session=True, timeout=200
        )
        assert ended.returncode == status, ended.stderr
        assert int(ended.stdout) >= 2 * ("--jobs=2" in options)
        assert len(list(out.rglob("*.npz"))) == kept + count
        if message:
            [line] = ended.stderr.splitlines(keepends=True)
            assert line.startswith(message) and line.endswith(advice)
    resumed = compare(corpus, effort="quick", jobs=1, out=out, resume=True)
    assert json.loads(to_json_text(resumed.to_json())) == read_run(alone).result
    assert curves(out) == curves(alone)


@pytest.mark.parametrize(("inference", "count"), [("sampler", 30), ("variational", 1)])
def test_morphology_resumes_to_the_same_answer(tmp_path, monkeypatch, inference, count):
    def run(name, **options):
        trees = {"(N (A a) -x)": 3, "(N (A b) -x)": 1, "(N (A b) -y)": 40, "(A b)": 9}
        settings = {"inference": inference, "effort": "quick", "seed": 0, "out": tmp_path / name}
        return to_json_text(morphology(trees, **settings, **options).to_json())

    def interrupt():
        raise KeyboardInterrupt

    for slow in ("_keep", "add_report"):
        monkeypatch.setattr(f"grammarnn.workflows.morphology.{slow}", lambda *_: None)
    wanted = run("alone", jobs=1)
    monkeypatch.setattr(jobs, "SLICE_SECONDS", (0, 0))
    saved = after_saving(monkeypatch, count, interrupt)
    with pytest.raises(KeyboardInterrupt):
        run("stopped", jobs=2)
    assert run("stopped", jobs=2, resume=True) == wanted
    assert curves(tmp_path / "stopped") == curves(tmp_path / "alone")
    steps = sum(map(len, curves(tmp_path / "alone").values()))
    assert len(saved) == (steps if inference == "sampler" else 1)  # nothing was done twice


def test_a_local_worker_that_dies_stops_the_run_with_a_message():
    with Jobs(2) as local, pytest.raises(RunError, match="a worker was killed"):
        list(local.map("exits", os._exit, [(1,), (1,)]))


def test_a_cluster_gives_the_local_result_though_a_worker_is_killed(dask_cluster, monkeypatch):
    wanted = compare(CORPUS, effort="quick", seed=3, jobs=1)
    victim = psutil.Process(dask_cluster.workers[0].pid)
    after_saving(monkeypatch, 5, victim.kill)
    monkeypatch.setattr(Explorer, "restart", None)  # in this process only
    found = compare(CORPUS, effort="quick", seed=3, scheduler=dask_cluster.scheduler_address)
    assert found == wanted
    assert victim.pid not in [worker.pid for worker in dask_cluster.workers.values()]


def test_a_cluster_passes_errors_on_and_must_have_the_same_code(dask_cluster, monkeypatch):
    with Jobs(scheduler=dask_cluster.scheduler_address) as remote:
        with pytest.raises(ZeroDivisionError):
            list(remote.map("fails", divmod, [(1, 1), (1, 0)]))
        assert next(remote.map("digest", code_digest, [()])) == code_digest.__wrapped__()
        monkeypatch.setattr(cluster, "code_digest", lambda: "newer")
        with pytest.raises(InputError, match="another version of grammarnn"):
            list(remote.map("differs", divmod, [(1, 1)]))


def test_a_scheduler_that_cannot_be_used_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nothing://", " "):
            with pytest.raises(InputError, match="scheduler"), Jobs(scheduler=address):
                pass
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"grammarnn\[cluster\]"), Jobs(scheduler="nothing://"):
        pass


@posix
def test_ctrl_c_among_kernels_neither_crashes_nor_is_lost_nor_reaches_workers():
    script = """
import _thread, os, signal, time, numpy as np
from grammarnn import read_trees
from grammarnn.models.morphology.chain import Bank, Chain, MorphologyPrior
from grammarnn.workflows.jobs import Jobs

def press(delay):
    time.sleep(delay)
    os.kill(os.getpid(), signal.SIGINT)

bank, rng = Bank(read_trees(["(N (A a) -x)"])), np.random.default_rng(0)
chain = Chain(bank, MorphologyPrior(), rng)
chain.sweep()
signal.signal(signal.SIGINT, signal.default_int_handler)
with Jobs(2) as jobs:
    [mask, _] = jobs.map("masks", signal.pthread_sigmask, [(signal.SIG_BLOCK, [])] * 2)
    assert signal.SIGINT in mask
    for delay in rng.uniform(0.001, 0.003, 100):
        try:
            _thread.start_new_thread(press, (delay,))
            while True:
                chain.sweep()
        except KeyboardInterrupt:
            pass
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=200)
