import random
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import Corpus, InputError, InputWarning, read_corpus
from grammarnn.corpora import files, text

ROWS = "red a\nred b\nblue b\nred a\n" * 2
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
            assert "--format" in str(error)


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
        ("a\t0.5\nb\t1.25\na\t2.5\n", "line 1: this is a tab-separated table"),
        ("Nr Ruf\n1 a\n2 b\n3 a b\n", "line 2: this is a table, with rising numbers in its first"),
        ("a|b\nb|a|a", "vertical bar-separated"),
        ("Zeit\tRuf\n0.5\ta\n1.25\tb\n2.5\ta\n", "line 1: .* table, which begins 'Zeit', 'Ruf'"),
        ("Title\nVogel\tRufe\nred\ta\nblue\tb\n", "line 2: this is a tab-separated table"),
        ("red\ta\tb\nblue\tb\nred\ta\ta\tc\n", "line 1: this is a tab-separated table"),
        ("May\nVogel,Rufe\nred one,a b c d\nblue,a b c\n", "line 2: this is a comma-separated"),
        (f"who what\n{ROWS}", "line 1: this is a table, with the columns 'who', 'what'"),
        (f"Name des Vogels Ruf\n{ROWS}", "line 1: this is a table"),
        (f"Rufe im Mai\nVogel Ruf\n{ROWS}", "line 2: .* the columns 'Vogel', 'Ruf'"),
        ("Vogel ; Ruf\n" + ROWS.replace(" ", " ; "), "line 1: .* the columns 'Vogel', 'Ruf'"),
        ("Vogel Rufe\nx a b c\ny b a b\nx a a\ny c\n", "line 1: .* the columns 'Vogel', 'Rufe'"),
        ("Ruf\n" + "a\nb\n" * 9, "line 1: .* the columns 'Ruf'"),
        ("bird1 a b\nbird1 a\nbird2 b b a\nbird2 a b\n", "names such as 'bird1'"),
        ("a 1.wav\nb 1.wav\na 2.wav\na 2.wav\n", "names such as '1.wav' in its second column"),
        ("".join(f"s{n} a b a\n" for n in range(9)), "a name for each row"),
        ("12 a b\n7 a\n3 b b a\n1 a b a\n1 b\n", "a count of each different sequence"),
        ("a 1200 1500\nb 1700 1900\na 2000 2100\nc 2500 2700\n", "rising numbers in its second"),
        ("a 0.1 0.5\nb 0.7 1.2\na 1.5 1.9\n", "line 1: .* measurements such as 0.1"),
        ("a 0.1\nb 0.7\na 1.5\nb 1.4\n", "measurements in its second column"),
        ("Songs of the red bird\n" + "a b c\nb a\n" * 6, "line 1: this is a title"),
        ("# Recorded in May\na b\n", "line 1: a corpus has no comments"),
        ('"a b"\n"a a b"\n', "line 1: these are quoted cells"),
    ],
)
def test_refusals_name_the_place_and_cause(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content)
    if "--format text" in str(refusal.value):
        assert read(content, format="text").tokens == len(content.split())


@pytest.mark.parametrize("gap", [" ", ","])
def test_a_table_is_not_split_into_characters(read, gap):
    table = "Vogel Lied\nrot abab\nrot aab\nblau ab\nblau abbb\n".replace(" ", gap)
    with pytest.raises(InputError, match="line 1: this is a"):
        read(table, chars=True)
    assert read(table, chars=True, sequence="lied").sequences[1] == ("a", "a", "b")


@pytest.mark.parametrize(
    ("above", "options"),
    [
        ("bird call\n", {}),
        ("Rufe im Mai\nVogel Ruf\n", {"label": "ruf", "individual": "Vogel"}),
        ("", {"label": 2, "individual": 1}),
    ],
)
def test_columns_between_spaces_are_read_once_they_are_known(read, above, options):
    assert read(above + ROWS, **options).sequences == (tuple("abaaba"), ("b", "b"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\naabb\nab\n", "line 2: .*--chars"),
        ("a b c d\nb A(1,2) d\n", "line 2: a comma was read as part of a token"),
        ('a b\n"a a b"\n', "line 2: the quotation marks"),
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
        ROWS,
        "x y\n" + "a b\n" * 9,
        "a\tb\ta\nb\tb\ta\na\ta\tb\n",
        "# the dog runs #\n# the cat runs #\nthe dog runs\n",
        "the dog runs\na cat sleeps\nthe cat runs\na dog sleeps\n",
        "1.1 1.2 2.1\n2.2 3.1 1.1\n1.2 2.1 3.1 2.2\n",
        "a 1 x\nb 2 y\nc 3 x\na 2 y\nb 1 y\n",
        "song1 song2\nsong2 song1 song1\nsong1 song1\nsong2 song2\n",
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


def test_samples_of_real_corpora_are_not_taken_for_tables(shared):
    rng = random.Random(0)
    for path in sorted((shared / "data" / "sequences").iterdir()):
        lines = path.read_text(encoding="utf-8").splitlines()
        for size in (3, 5, 12, 30) * 3:
            sample = rng.sample(lines, size)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", InputWarning)  # of lines with one token
                assert len(read_corpus(sample).sequences) == size
