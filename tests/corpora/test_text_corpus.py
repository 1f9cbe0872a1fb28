import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import Corpus, InputError, InputWarning, read_corpus
from grammarnn.corpora import files, text

EXPECTED = Corpus((("a", "É", "01"), ("A",), ("1.0", "a")), ("01", "1.0", "A", "a", "É"))


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "calls.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(path, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "a É 01\nA\n1.0 a",
        "\ufeffa É 01\r\nA\r\n\ufeff1.0 a\r\n",
        "a É 01\rA\r1.0 a\r",
        "\n\n  a   É\xa001  \n \t \nA\n1.0 a\n\n",
        "a É 01\r\nA\r\n1.0 a".encode("utf-16"),
        "a É 01\nA\n1.0 a".encode("utf-16-be"),
        "a\tÉ\t01\nA\t\t\n1.0\ta\t\n",
    ],
)
def test_ways_of_saving_give_the_same_corpus(read, content):
    assert read(content) == EXPECTED


def test_lists_and_corpora():
    assert read_corpus(["a É 01", ["A"], [], "", ("1.0", "a")]) == EXPECTED
    assert read_corpus(EXPECTED) is EXPECTED
    assert read_corpus(np.array([[3, 10]])).sequences == (("3", "10"),)
    assert read_corpus([["a,b", "two words"]]).alphabet == ("a,b", "two words")


def test_chars(read):
    assert read("ab b\n\ncé\n", chars=True).sequences == (("a", "b", "b"), ("c", "é"))


@given(st.lists(st.lists(st.text('aB1.,;|"#é(', min_size=1, max_size=3), min_size=1), min_size=1))
def test_lines_are_read_as_typed_or_refused(sequences):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InputWarning)
        try:
            assert read_corpus(list(map(" ".join, sequences))) == Corpus.of(sequences)
        except InputError as error:
            assert "-separated" in str(error)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "calls.txt: empty"),
        ("\ufeff \r\n\t\n", "calls.txt: empty"),
        (b"a b\nc \x00 d", "calls.txt, line 2: not UTF-8 text"),
        (b"\xef\xbb\xbfa b\r\n\r\n\xe9 a", "calls.txt, line 3: not UTF-8 text"),
        (
            "".join(f"{'ab' * n}\n" for n in range(8, 14)),
            "line 4: no line has a space; give --chars",
        ),
        ("label\na\nb\n", "line 1: is 'label' a header?"),
        ('<?xml version="1.0"?>\n<ANNOTATION_DOCUMENT>', "line 1: this is XML"),
        ("a\n\n" + "b " * 2001, "line 3: 2,001 tokens is past the limit of 2,000"),
        ("GR\nGR\nGR\nGR,TW\n", "line 4: this is a comma-separated"),
        ("a, b, c\nb, a\n", "line 1: this is a comma-separated"),
        ("Vogel;Art des Rufs\nred one;a\nred one;b\n", "line 1: this is a semicolon-separated"),
        ("Vogel\tRufe\nred\ta b\nblue\tb a a\n", "line 1: this is a tab-separated table"),
        ("Vogel\tRuf\nx\ta\nx\tb\ny\ta\n", "line 1: this is a tab-separated table"),
        ("a\t0.5\nb\t1.25\na\t2.5\n", "line 1: this is a tab-separated table of measurements"),
        ("Nr Ruf\n1 a\n2 b\n3 a b\n", "line 1: this is a table, of rows with a number"),
        ("a|b\nb|a|a", "vertical bar-separated"),
        ("Zeit\tRuf\n0.5\ta\n1.25\tb\n2.5\ta\n", "line 1: this is a table"),
    ],
)
def test_refusals_name_the_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\naabb\nab\n", "line 2: .*--chars"),
        ("a b c d\nb A(1,2) d\n", "line 2: a comma was read as part of a token"),
        ("Title\nVogel\tRufe\nred\ta\nblue\tb\n", "line 2: 2 tab-separated columns"),
        ('a b\n"a a b"\n', "line 2: the quotation marks"),
        ("# Recorded in May\na b\n", "line 1: .*no comments"),
        ("a 0.1 0.5\nb 0.7 1.2\na 1.5 1.9\n", "numbers such as 0.1"),
    ],
)
def test_doubtful_text_is_read_as_written_with_a_warning(read, content, message):
    with pytest.warns(InputWarning, match=message):
        corpus = read(content)
    assert corpus == Corpus.of(line.split() for line in content.splitlines())


@pytest.mark.parametrize(
    "content",
    [
        "a\nb\na\n",
        "t n\na b\n",
        "start call end\nstart end\n",
        "f ( x , x ) ;\n",
        "# a #\n",
        "a " * 2000,
    ],
)
def test_unusual_but_plain_corpora_pass_silently(read, content):
    assert read(content).tokens == len(content.split())


def test_size_limits(read, monkeypatch):
    monkeypatch.setattr(text, "MAX_CORPUS_TOKENS", 4)
    monkeypatch.setattr(files, "MAX_BYTES", 12)
    assert read("a b\nc d\n    ").tokens == 4
    with pytest.raises(InputError, match="line 3: past the limit of 4 tokens"):
        read("a b\nc d\ne")
    with pytest.raises(InputError, match="larger than the limit"):
        read("a b" + " " * 10)


def test_unreadable_paths(tmp_path):
    with pytest.raises(InputError, match=r"none\.txt: cannot be read: No such file"):
        read_corpus(tmp_path / "none.txt")
    with pytest.raises(InputError, match="the folder has no file"):
        read_corpus(tmp_path)


@pytest.mark.parametrize(
    "source",
    [
        None,
        [],
        [3],
        {"a b": 2},
        [["a", None]],
        [["a", ""]],
        [["a", float("nan")]],
        Corpus((("a",), ()), ("a",)),
        Corpus((("a", "b"),), ("a",)),
        Corpus((("a",),), ("a", "a")),
    ],
)
def test_bad_objects(source):
    with pytest.raises(InputError, match="corpus"):
        read_corpus(source)


def test_real_corpora_are_read_silently(shared):
    for path in (shared / "data" / "sequences").iterdir():
        assert read_corpus(path).tokens == len(path.read_text(encoding="utf-8").split())
