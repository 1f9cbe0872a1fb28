import json
import subprocess
import sys

import pytest

from grammarnn.cli import main
from grammarnn.workflows.run_folder import read_run


def document(capsys, *arguments):
    assert main([*arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.fixture
def grammar(tmp_path):
    (tmp_path / "g.txt").write_text("S -> 'a' S S [0.5] | 'a' [0.5]\n")
    return str(tmp_path / "g.txt")


def test_analyze(capsys, grammar, tmp_path):
    found = document(capsys, "analyze", grammar, "--seed", "1", "--out", str(tmp_path / "run"))
    assert (found["class"], found["termination_probability"]) == ("context-free", 1)
    assert found["expected_length"] is None and found["expected_length_infinite"]
    assert read_run(tmp_path / "run").result == found
    found = document(capsys, "analyze", "S -> 'a' S [1/3] | [1/3]", "--rewrite", "matrices")
    assert (found["termination_exact"], found["expected_length"]) == ("1/2", 0.5)
    assert found["matrices"]["emitting"] == {"a": [["1/3"]]}


def test_a_rewritten_grammar_can_be_read_again(capsys, grammar):
    assert main(["analyze", grammar, "--given", "a{1,3}", "--rewrite", "normalised"]) == 0
    assert document(capsys, "prob", capsys.readouterr().out, "a")[0]["exact"] == "4/5"


def test_prob(capsys, grammar, tmp_path):
    found = document(capsys, "prob", grammar, "a a a", "a a", "--best")
    assert [(item["string"], item["probability"]) for item in found] == [
        ("a a a", 0.125),
        ("a a", 0),
    ]
    assert found[0]["best_parse"]["tree"] == "(S a (S a) (S a))"
    assert found[1]["log_probability"] is None and "upper" not in found[0]
    (tmp_path / "s.txt").write_text("aa\n\naaaa\n")
    arguments = ["example:doubling-indexed", str(tmp_path / "s.txt"), "--files", "--chars"]
    found = document(capsys, "prob", *arguments, "--budget", "30")
    assert found[0]["probability"] == 0.5 < found[0]["upper"] and len(found) == 2


def test_sample_then_fit(capsys, tmp_path):
    text = "S -> 'a' S [0.7] | 'b' [0.3]"
    strings = document(capsys, "sample", text, "-n", "50", "--seed", "3")
    (tmp_path / "c.txt").write_text("\n".join(strings))
    found = document(capsys, "fit", text, str(tmp_path / "c.txt"), "--out", str(tmp_path / "run"))
    share = 50 / sum(len(string.split()) for string in strings)
    assert document(capsys, "prob", found["grammar"], "b")[0]["probability"] == pytest.approx(share)
    assert read_run(tmp_path / "run").read_text("grammar.txt") == found["grammar"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("analyze missing.txt", "missing.txt: cannot be read"),
        ("analyze example:none", "no example grammar"),
        ("analyze example:catalan --rewrite matrices", "only a regular grammar"),
        ("analyze example:anbncn --given a", "this one is context-sensitive"),
        ("prob example:anbncn a --prefix", "this one is context-sensitive"),
        ("sample example:catalan -n 99999999999", "the limits are"),
        ("fit example:dialogue example:dialogue --dirichlet 0", "Dirichlet weight"),
        ("fit example:dialogue example:anbn", "cannot derive"),
    ],
)
def test_bad_input(capsys, arguments, message):
    assert main(arguments.split()) == 2
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1


def test_small_exact_answers_load_no_heavy_library():
    script = """
import sys
from grammarnn.cli import main
for line in ("analyze example:dialogue", "prob example:catalan a", "sample example:anbncn",
             "fit example:dialogue example:anbn"):
    main(line.split())
sys.exit(sorted({"torch", "numba", "sympy", "scipy"} & set(sys.modules)) or 0)
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
