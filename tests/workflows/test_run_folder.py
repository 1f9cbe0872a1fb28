import io
import json
import os

import numpy as np
import pytest
from markdown import markdown
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grammarnn import InputError
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.run_folder import LOCK, STAGING, claim, read_run


class Result:
    def to_json(self):
        return {"value": -np.inf, "curve": np.array([1.5, 2.0])}

    def __str__(self):
        return "report é"


def keep(folder, name="first.txt", **options):
    with claim(folder, "compare", {"seed": 3}, **options) as run:
        run.write_result(Result())
        run.write_text(name, "text")


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != LOCK)
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_a_run_is_read_back(tmp_path):
    keep(tmp_path / "new" / "run")
    kept = read_run(tmp_path / "new" / "run")
    assert (kept.command, kept.settings) == ("compare", {"seed": 3})
    assert kept.files == ("first.txt", "report.txt", "result.json")
    assert kept.result == {"value": None, "curve": [1.5, 2.0]}
    assert kept.read_text("report.txt") == "report é\n"


def test_no_folder_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keep(None)
    assert not os.listdir(tmp_path)


def test_results_are_replaced_only_when_asked_and_other_files_never(tmp_path):
    keep(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"already holds the results.*--overwrite"):
        keep(tmp_path)
    assert contents(tmp_path) == before
    keep(tmp_path, "second.txt", overwrite=True)
    assert set(contents(tmp_path)) == set(before) - {"first.txt"} | {"second.txt"}
    with pytest.raises(InputError, match="the new run is in"):
        keep(tmp_path, "notes.txt", overwrite=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / STAGING / "result.json").exists()


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("name", ["result.json", "run.json", f"{STAGING}/draft.txt"])
def test_foreign_files_stop_the_run_before_it_starts(tmp_path, name, overwrite):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError), claim(tmp_path, "fit", overwrite=overwrite):
        pytest.fail("the work began")
    assert contents(tmp_path) == {name: b"{}"}
    assert not (tmp_path / LOCK).exists()


def test_a_failed_run_keeps_the_old_results(tmp_path):
    keep(tmp_path)
    before = contents(tmp_path)
    with pytest.raises(KeyboardInterrupt), claim(tmp_path, "fit", overwrite=True) as run:
        run.write_text("report.txt", "half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == before


def test_a_folder_in_use_is_refused_and_an_abandoned_one_reused(tmp_path):
    with claim(tmp_path / "busy", "fit"), pytest.raises(InputError, match="another run"):
        keep(tmp_path / "busy", overwrite=True)
    left = tmp_path / "killed" / STAGING
    left.mkdir(parents=True)
    (left / LOCK).touch()
    (left / "stale.txt").touch()
    keep(left.parent)
    assert "stale.txt" not in read_run(left.parent).files


def test_a_file_is_not_a_folder(tmp_path):
    (tmp_path / "file").touch()
    for folder in ("file", "file/run"):
        with pytest.raises(InputError, match="cannot be used as a run folder"):
            keep(tmp_path / folder)
    with pytest.raises(InputError, match="not the folder of a finished run"):
        read_run(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"version": 99}, "run format 99"), ({"files": ["../x"]}, "not the manifest")],
)
def test_unusable_manifests(tmp_path, change, message):
    keep(tmp_path)
    manifest = tmp_path / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(InputError, match=message):
        keep(tmp_path, overwrite=True)


def test_events_can_be_read_while_the_run_goes_on(tmp_path, capsys):
    with claim(tmp_path, "compare") as run, Monitor(run.events, total=2) as monitor:
        monitor.scalar("evidence", -3.5, 7)
        monitor.curve("bound", [-9.0, -4.0])
        monitor.text("grammar", "S -> '*' <b>x</b>\n\n```\n# _X_ [1](y)", 0)
        monitor.advance()
        events = EventAccumulator(str(run.events)).Reload()
    assert [(e.step, e.value) for e in events.Scalars("evidence")] == [(7, -3.5)]
    assert [(e.step, e.value) for e in events.Scalars("bound")] == [(0, -9.0), (1, -4.0)]
    html = markdown(events.Tensors("grammar/text_summary")[0].tensor_proto.string_val[0].decode())
    assert html == "<pre><code>S -&gt; '*' &lt;b&gt;x&lt;/b&gt;\n\n```\n# _X_ [1](y)\n</code></pre>"
    assert read_run(tmp_path).files == ("tensorboard",)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_progress_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with Monitor(total=2) as monitor:
        monitor.advance()
        monitor.stage("sampling", more=3)
    assert "sampling" in terminal.getvalue()
    assert "1/5" in terminal.getvalue()
