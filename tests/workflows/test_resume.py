"""A small workflow is stopped at every change that it makes to the disk, and resumed."""

import errno
import itertools
import os
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer.record_writer import RecordWriter

from grammarnn import InputError, RunError
from grammarnn.workflows import records, run_folder
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.run_folder import STAGING, add_to_run, choose_seed, claim, read_run

WRITES = [(os, "mkdir"), (records, "dump"), (RecordWriter, "write"), (os, "fsync"), (os, "replace")]
REMOVALS = [(os, "unlink"), (os, "rmdir")]
DRAWN = []


def draw(rng, fails):
    if fails:
        raise KeyboardInterrupt
    DRAWN.append(rng.random())
    return DRAWN[-1]


def workflow(out, seed=None, *, command="draw", size=3, data="ab", stop=None, **options):
    DRAWN.clear()
    seed, values = choose_seed(seed, out, options.get("resume", False)), []
    with claim(out, command, {"seed": seed, "size": size}, data=data, **options) as run:
        streams = np.random.default_rng(seed).spawn(size)
        calls = [(rng, index == stop) for index, rng in enumerate(streams)]
        with Jobs(1, None, run.checkpoints) as jobs, Monitor(run.events) as monitor:
            for value in jobs.map("draws", draw, calls):
                monitor.scalar("value", value, len(values))
                values.append(value)
        run.write_json("result.json", values)
    return values


def interrupted(out, seed=None, **options):
    with pytest.raises(KeyboardInterrupt) as caught:
        workflow(out, seed, stop=2, **options)
    assert caught.value.__notes__ == [f"the work so far is kept in {out}: run again with --resume"]
    return list(DRAWN)


def before_each(patch, operations, action):
    def preceded(operation):
        def both(*given, **named):
            action()
            return operation(*given, **named)

        return both

    for owner, name in operations:
        patch.setattr(owner, name, preceded(getattr(owner, name)))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def assert_resumes(out, wanted, **options):
    kept = len(list((out / STAGING).glob("checkpoints/*.npz")))
    assert workflow(out, 1, resume=True, **options) == wanted == read_run(out).result
    assert len(DRAWN) <= len(wanted) - kept
    curve = EventAccumulator(str(out / "tensorboard")).Reload().Scalars("value")
    assert [event.value for event in curve] == pytest.approx(wanted)
    assert {path.name for path in out.glob("[!.]*")} == {"run.json", *read_run(out).files}


@pytest.mark.parametrize("overwrite", [False, True])
def test_whatever_a_kill_leaves_is_resumed(tmp_path, monkeypatch, overwrite):
    def photograph():
        if out.exists() and not busy:
            busy.append(True)
            left.append(shutil.copytree(out, tmp_path / str(len(left))))
            busy.clear()

    out, left, busy = tmp_path / "run", [], []
    results = {2: workflow(out, 2) if overwrite else None}
    with monkeypatch.context() as patch:
        before_each(patch, WRITES + REMOVALS, photograph)
        results[1] = workflow(out, 1, overwrite=overwrite)
    assert len(left) > 30
    for folder in left:
        if (folder / "run.json").exists():  # then it describes one whole run
            assert read_run(folder).result == results[read_run(folder).settings["seed"]]
        assert_resumes(folder, results[1], overwrite=overwrite)


def test_the_disk_may_fill_at_any_write(tmp_path, monkeypatch):
    def use_room():
        if next(writes) >= room:
            raise OSError(errno.ENOSPC, "No space left on device")

    wanted, kept = workflow(None, 1), []
    for room in itertools.count():
        out, writes = tmp_path / str(room), itertools.count()
        with monkeypatch.context() as patch:
            before_each(patch, WRITES, use_room)
            try:
                workflow(out, 1)
                break
            except RunError as error:
                assert str(error) == f"{out}: cannot be written: No space left on device"
                kept.append(len(list(out.rglob("*.npz"))))
                assert hasattr(error, "__notes__") == bool(kept[-1])
        assert not list(out.rglob("*.partial"))
        assert_resumes(out, wanted)
    assert (kept, set(kept)) == (sorted(kept), {0, 1, 2, 3})


def test_a_run_resumes_with_the_seed_it_drew_and_a_finished_one_is_only_read(tmp_path):
    begun = interrupted(tmp_path)
    with pytest.raises(InputError, match="finish it with --resume"):
        read_run(tmp_path)
    values = workflow(tmp_path, resume=True)
    assert (values[:2], values[2:]) == (begun, DRAWN)
    add_to_run(tmp_path, {"notes.html": "added"})
    before = files(tmp_path)
    assert (workflow(tmp_path, resume=True), DRAWN, files(tmp_path)) == (values, [], before)
    shutil.rmtree(tmp_path / "checkpoints")
    with pytest.raises(InputError, match="has finished"):
        workflow(tmp_path, resume=True)


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "had seed 1, not 2"),
        ({"size": 4}, "had size 3, not 4"),
        ({"data": "ba"}, "had other data"),
        ({"command": "other"}, "is one of draw"),
        ({}, "another version"),
        ({"resume": False}, "holds (an unfinished run|the results)"),
    ],
)
def test_another_run_never_takes_or_destroys_the_checkpoints(
    tmp_path, monkeypatch, finished, change, message
):
    (workflow if finished else interrupted)(tmp_path, 1)
    before = files(tmp_path)
    if not change:
        monkeypatch.setattr(run_folder, "code_digest", lambda: "newer")
    with pytest.raises(InputError, match=message):
        workflow(tmp_path, **{"resume": True, "overwrite": not finished and not change} | change)
    assert files(tmp_path) == before
    assert workflow(tmp_path, 5, overwrite=True) == workflow(None, 5)


def test_a_run_that_was_to_replace_another_resumes_without_being_told_again(tmp_path):
    earlier = workflow(tmp_path, 2)
    interrupted(tmp_path, 1, overwrite=True)
    assert read_run(tmp_path).result == earlier
    assert_resumes(tmp_path, workflow(None, 1))


def test_resuming_needs_a_folder():
    with pytest.raises(InputError, match="--resume needs --out"):
        workflow(None, resume=True)


def test_files_are_added_to_a_run_whole_and_go_when_it_is_replaced(tmp_path, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    workflow(tmp_path, 1)
    add_to_run(tmp_path, {"page.html": "é", "plot.pdf": b"\xff"})
    assert read_run(tmp_path).read_text("page.html") == "é\n"
    assert (tmp_path / "plot.pdf").read_bytes() == b"\xff"
    (tmp_path / "mine.txt").write_text("mine")
    before = files(tmp_path)
    with pytest.raises(InputError, match="no run wrote this"):
        add_to_run(tmp_path, {"mine.txt": "theirs"})
    with monkeypatch.context() as patch, pytest.raises(RunError, match="No space"):
        patch.setattr(os, "fsync", no_room)
        add_to_run(tmp_path, {"page.html": "newer"})
    assert files(tmp_path) == before
    workflow(tmp_path, 2, overwrite=True)
    assert [path.name for path in tmp_path.glob("[mp]*")] == ["mine.txt"]
