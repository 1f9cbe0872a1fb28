"""The tutorial's commands are run as they stand, and must print what it quotes."""

import re
import shlex
from pathlib import Path

import pytest

from grammarnn import read_corpus
from grammarnn.cli import main
from grammarnn.corpora import examples
from grammarnn.workflows.run_folder import read_run

TUTORIAL = (Path(__file__).parents[2] / "docs/tutorial.md").read_text(encoding="utf-8")
#: The last of an option's values counts.
ADDED = {"compare": ["--jobs=1"], "calibrate": ["--jobs=1", "--sets=1", "--no-grid"]}


def test_the_tutorial(tmp_path, monkeypatch, capsys, hurried):
    monkeypatch.chdir(tmp_path)
    ran, printed = [], []
    for kind, block in re.findall(r"^```(sh|text)\n(.*?)^```", TUTORIAL, re.MULTILINE | re.DOTALL):
        for line in block.splitlines():
            if kind == "text":
                assert line in printed
                continue
            program, command, *arguments = shlex.split(line)
            if command == "calibrate":  # from here on the tutorial quotes no output
                hurried()
            assert program == "grammarnn"
            with monkeypatch.context() as patch:
                if command != "report":  # only the last page is looked at
                    patch.setattr("grammarnn.reports.page.draw", lambda _: {})
                assert main([command, *arguments, *ADDED.get(command, ())]) == 0
            printed = "".join(capsys.readouterr()).splitlines()
            ran.append(command)
    assert list(dict.fromkeys(ran)) == ["example", "corpus", "compare", "calibrate", "report"]
    page = read_run("runs/songs").read_text("report.html")
    for heading in re.findall(r"(?<=nder )\*([^*]+)\*", TUTORIAL):
        assert f">{heading}</h2>" in page
    for wanted in ("Recursion supported", 'id="calibration"', "filter, quick effort", ">blue<"):
        assert wanted in page


@pytest.mark.parametrize(("name", "size"), [("arithmetic", 100), ("dyck", 7), ("reber", 1)])
def test_example_tables_read_back_and_replace_nothing(tmp_path, capsys, name, size):
    command = ["example", name, "-n", str(size), "--raven", str(tmp_path)]
    assert main(command) == 0
    files = capsys.readouterr().out.splitlines()
    noisy = any("noise" in Path(file).read_text() for file in files)
    corpus = read_corpus(tmp_path, gap=2, **({"drop": "noise"} if noisy else {}))
    assert corpus.sequences == examples.example(name, size).sequences
    Path(files[-1]).write_text("mine")
    assert main(command) == 2
    assert Path(files[-1]).read_text() == "mine"
