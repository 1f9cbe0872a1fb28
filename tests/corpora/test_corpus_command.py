import csv
import hashlib
import json
import math
import pickle
import subprocess
import sys
import threading
import warnings
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from grammarnn import Corpus, InputError, InputWarning, corpus, prob, read_corpus, sample, score
from grammarnn.cli import main
from grammarnn.corpora import paths, public
from grammarnn.workflows import run_files
from grammarnn.workflows.run_folder import claim

CALLS = "bird,time,call\n=x,1,Trill\n=x,2,trill \n=x,9,trill\ny,1,\ny,2,hand clap\ny,3,handclap\n"


def test_the_command_prints_the_corpus_and_says_what_it_did(write, capsys):
    path = str(write(CALLS))
    assert main(["corpus", path, "--gap", "5"]) == 0
    printed = capsys.readouterr()
    assert printed.out == "Trill trill\ntrill\nhand␣clap handclap\n"
    for part in ["label: 'call'", "'trill', 'trill '", "without a label", "'trill' (2), 'Trill'"]:
        assert part in printed.err
    assert main(["corpus", path, "--drop", "Trill", "--collapse", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["sequences"], result["tokens"], result["alphabet"]) == (2, 3, 3)
    assert result["reading"]["look_alikes"] == [{"hand clap": 1, "handclap": 1}]
    assert [(drop["count"], drop["first"][-6:]) for drop in result["reading"]["dropped"]] == [
        (1, "line 5"),
        (1, "line 2"),
        (1, "line 3"),
    ]


def test_the_result_is_a_corpus_and_can_be_kept(write, tmp_path):
    read = corpus(write(CALLS), out=tmp_path / "run")
    assert (
        read == read_corpus(write(CALLS)) == read_corpus(read) == pickle.loads(pickle.dumps(read))
    )
    assert read.subset([1]) == Corpus((("hand clap", "handclap"),), read.alphabet, ("y",))
    assert read_corpus(tmp_path / "run" / "corpus.txt").sequences == read.sequences
    with open(tmp_path / "run" / "corpus.tsv", encoding="utf-8") as file:
        assert [row[1] for row in csv.reader(file, delimiter="\t")] == ["individual", "'=x", "y"]
    assert paths.RUN_MARK == run_files.MANIFEST and corpus(tmp_path) == read


TOKEN = st.text('a1., ;|"\t\\u␣#\n', min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.lists(TOKEN, min_size=1, max_size=4), min_size=1, max_size=4))
@example([["start", "end", "label"], ["0.5", "0.7", "a"]])
@example([["0.1", "0.5", "a"], ["0.7", "0.9", "b"]])
@example([["label"], ["a,b"], ["\\u0041", "␣", "a\xa0b"]])
@example([["ab" * n] for n in range(8, 14)])
def test_what_is_printed_reads_back(tmp_path_factory, sequences):
    path = tmp_path_factory.getbasetemp() / "printed.txt"
    path.write_bytes(str(corpus(sequences)).encode())
    assert len(path.read_text("utf-8").split()) == sum(map(len, sequences))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)
        assert read_corpus(path) == Corpus.of(sequences)


def test_prob_reads_what_corpus_and_sample_print():
    grammar = "S -> 'hand clap' [0.25] | 'hand' 'clap' [0.75]"
    printed = str(corpus([["hand clap"], ["hand", "clap"]])).splitlines()
    found = prob(grammar, printed, best=True)
    assert [(each.string, each.probability) for each in found] == [
        ("hand␣clap", 0.25),
        ("hand clap", 0.75),
    ]
    assert found[0].best_parse.tree == "(S hand␣clap)"
    assert set(sample(grammar, 30, seed=0)) == set(printed)


def test_folders_and_several_files(write, tmp_path):
    ten, two = write("time,call\n1,c", "red/10.csv"), write("0.1\t0.2\ta\n0.3\t0.4\tb", "red/2.TXT")
    write("call\nd", "blue/1.tsv"), write("time,call\n", "blue/empty.csv")
    for other in ["red/2.wav", "red/._2.txt", "README.txt", "blue/~$1.xlsx"]:
        write(b"\x00 not labels", other)
    read = corpus(tmp_path, two, individual="folder")
    assert (str(read), read.individuals) == ("d\na b\nc", ("blue", "red", "red"))
    assert {drop.reason: drop.count for drop in read.reading.dropped} == {
        "a file of another kind": 2,
        "a file that was given twice": 1,
        "a file without labels": 1,
    }
    assert corpus([str(ten), str(two)], individual="file").individuals == ("10", "2")
    assert str(corpus(tmp_path / "*" / "1*")) == "d\nc"
    write("windy all morning", "notes.txt")
    with pytest.raises(InputError, match=r"notes\.txt: plain text among annotation files"):
        corpus(tmp_path)


def test_options_that_do_nothing_are_reported(write):
    with pytest.raises(InputError, match="--gap does not apply to plain text"):
        corpus(write("a b", "calls.txt"), gap=1)
    with pytest.warns(InputWarning, match="no label 'sil' to drop"):
        corpus(["a SIL"], drop="sil")
    with pytest.raises(TypeError, match="labels"):
        corpus(["a b"], labels="x")


def test_a_recording_too_long_for_the_models_can_be_looked_at(write):
    path = write("call\n" + "a\n" * 2001)
    with pytest.warns(InputWarning, match="past the limit"):
        assert corpus(path).tokens == 2001
    with pytest.raises(InputError, match=r"line 2: 2,001 tokens .* --gap"):
        read_corpus(path)


def test_other_commands_take_the_options(write, tmp_path, capsys):
    path = str(write("time,x,y\n1,a,p\n2,b c,p\n9,a,q\n"))
    grammar = "S -> 'a' [0.25] | 'a' 'b c' [0.75]"
    with claim(tmp_path / "run", "fit") as run:
        run.write_text("grammar.txt", grammar)
        run.write_json("result.json", {})
    scores = score(tmp_path / "run", path, label="x", gap=2).items
    assert [(item.line, math.exp(item.log_probability)) for item in scores] == [
        (2, pytest.approx(0.75)),
        (4, pytest.approx(0.25)),
    ]
    assert main(["fit", grammar, path, "--label", "y", "--gap", "2"]) == 2
    said = capsys.readouterr().err
    assert "label: 'y'" in said and "line 2: the grammar cannot derive 'p p', nor line 4" in said
    assert main(["compare", path, path, "--label", "z"]) == 2
    assert "no column 'z'" in capsys.readouterr().err


def test_tables_in_text_need_no_heavy_library(write):
    code = (
        "import sys; from grammarnn.cli import main; main(['corpus', sys.argv[1]]);"
        "sys.exit(bool({'torch', 'numba', 'openpyxl', 'pooch'} & sys.modules.keys()))"
    )
    subprocess.run([sys.executable, "-c", code, write(CALLS)], check=True, capture_output=True)


@pytest.fixture
def publish(write, tmp_path, monkeypatch):
    """Puts a corpus's file on a local server, which stands in for the real one."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "server")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("GRAMMARNN_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("GRAMMARNN_DATA", str(tmp_path / "kept"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield lambda of, content: write(content, f"server/{of.repository}/{of.commit}/{of.path}")
        server.shutdown()


def test_a_public_corpus_is_checked_credited_and_kept(publish, monkeypatch):
    content = b"SabE\nSbE\n"
    digest, options = hashlib.sha256(content).hexdigest(), {"chars": True, "drop": "S"}
    entry = public.Public("A. Author", "MIT", "a/b", "c", "d.txt", digest, options)
    monkeypatch.setitem(public.CORPORA, "tiny", entry)
    with pytest.raises(InputError, match=r"cannot be downloaded .* 404"):
        corpus("public:tiny")
    publish(entry, b"SabE\n")
    with pytest.raises(InputError, match="SHA256 hash"):
        corpus("public:tiny")
    served = publish(entry, content)
    assert "Credit: A. Author" in corpus("public:tiny").summary()
    served.unlink()
    assert str(corpus("public:tiny", drop="E")) == "a b\nb"
    with pytest.raises(InputError, match=r"no such public corpus; .* 'orca_calls'"):
        corpus("public:whales")


@pytest.mark.parametrize(
    ("name", "file", "size"),
    [
        ("orca_calls", "long_orca.csv", (4205, 7058)),
        ("bengalese_finch_bl26lb16", "chars_bengalese_finch.txt", (613, 97_914)),
    ],
)
def test_listed_checksums_are_those_of_the_real_files(publish, shared, name, file, size):
    publish(public.CORPORA[name], (shared / "data" / "annotations" / file).read_bytes())
    read = corpus(f"public:{name}")
    assert (len(read.sequences), read.tokens) == size
