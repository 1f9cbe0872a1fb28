import json
import os
import subprocess
import sys

import pytest

import grammarnn
from grammarnn.cli import Parser, execute, main
from grammarnn.cli.example import Lines
from grammarnn.devices import resolve_device


def run_with(function):
    parser = Parser()
    parser.set_defaults(run=function, json=True)
    return execute(parser, [])


def test_an_example_printed_is_the_example_read(capsys):
    assert main(["example", "mirror"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert grammarnn.read_corpus(lines) == grammarnn.read_corpus("example:mirror")
    assert main(["example", "mirror", "-n", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == lines[:3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "required: COMMAND"),
        ("compare", "required: CORPUS"),
        ("compare missing.txt --json", "missing.txt: cannot be read"),
        ("compare example:anbn --prior p=1", "p must be"),
        ("compare example:anbn --prior p=.5 --prior p=.6", "p is given twice"),
        ("compare example:anbn --estimator best", "invalid choice"),
        ("compare example:anbn --seed -1", "not a whole number from 0"),
        ("example anbn -n 0", "not a whole number from 1"),
    ],
)
def test_bad_input_is_one_line_and_status_two(capsys, arguments, message):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert not out
    assert message in err
    assert err.count("\n") == 1


def test_only_the_json_reaches_standard_output(capsys):
    def noisy(_):
        print("chatter")
        grammarnn.read_corpus(["aabb"])
        return Lines([float("-inf")])

    assert run_with(noisy) == 0
    out, err = capsys.readouterr()
    assert json.loads(out) == [None]
    assert err.startswith("chatter\ngrammarnn: warning: corpus, sequence 1:")


def test_an_interrupt_is_quiet(capsys):
    def interrupted(_):
        raise KeyboardInterrupt

    assert run_with(interrupted) == 130
    assert capsys.readouterr() == ("", "grammarnn: interrupted\n")


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "grammarnn", "example", "anbn"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("-m grammarnn --version", 0),
        ("-m grammarnn compare missing.txt", 2),
        ("-m grammarnn compare example:anbn --device tpu", 2),
        ("scripts/train.py --help", 0),
    ],
)
def test_help_and_bad_input_load_no_engine(pytestconfig, arguments, status):
    command = [sys.executable, "-X", "importtime", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, cwd=pytestconfig.rootpath)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "grammarnn.cli.options" in imported
    assert not imported & {"torch", "numba"}


def test_every_export_is_what_it_is_named():
    for name in grammarnn.__all__:
        assert getattr(grammarnn, name).__name__ == name


@pytest.mark.parametrize(
    ("count", "names", "refused"),
    [
        (0, {"auto": "cpu", "CPU": "cpu"}, ["cuda", "cuda:0", "gpu"]),
        (2, {"auto": "cuda", "cuda": "cuda", "cuda:1": "cuda:1"}, ["cuda:2", "cuda:-1", "cuda:"]),
    ],
)
def test_devices(monkeypatch, count, names, refused):
    monkeypatch.setattr("torch.cuda.is_available", lambda: count > 0)
    monkeypatch.setattr("torch.cuda.device_count", lambda: count)
    assert {name: resolve_device(name) for name in names} == names
    for name in refused:
        with pytest.raises(grammarnn.InputError, match=name):
            resolve_device(name)


def test_output_is_utf8_whatever_the_locale(tmp_path):
    grammar = tmp_path / "grammar.pcfg"
    grammar.write_text("S -> 'café' [1]", encoding="utf-8")
    command = [sys.executable, "-m", "grammarnn", "sample", str(grammar), "-n", "1"]
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    printed = subprocess.run(command, env=environment, capture_output=True, check=True).stdout
    assert printed.decode("utf-8").strip() == "café"
