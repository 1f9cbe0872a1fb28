import sys
from fractions import Fraction

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import InputError, InputWarning, format_grammar, parse_grammar, read_grammar
from grammarnn.grammars.examples import EXAMPLES
from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule, Terminal
from grammarnn.grammars.hierarchy import classify
from grammarnn.grammars.interop import from_nltk, to_nltk
from tests.grammars.oracles import grammars

NLTK_TEXT = r"""
    # a comment
    %start S
    NP^<S-VP> -> "it's" [0.25] | '\' '#' [.75]
    S -> NP^<S-VP> VP/NP [0.5] | \
         [0.5]
    VP/NP -> 'saw' NP^<S-VP> [1.0] | 'never'
"""


def test_nltk_text_reads_as_nltk_reads_it():
    ours, theirs = parse_grammar(NLTK_TEXT), nltk.PCFG.fromstring(NLTK_TEXT)
    assert ours == from_nltk(theirs)
    assert to_nltk(ours).productions() == theirs.productions()
    again = nltk.PCFG.fromstring(format_grammar(ours))
    assert (again.start(), again.productions()) == (theirs.start(), theirs.productions())


def test_nltk_takes_a_deficient_grammar_and_is_not_needed_otherwise(monkeypatch):
    deficient = parse_grammar("S -> 'a' [1/3]")
    assert [rule.prob() for rule in to_nltk(deficient).productions()] == [1 / 3, 2 / 3]
    unweighted = nltk.CFG.fromstring("S -> 'a' | 'b' S | ''")
    monkeypatch.setitem(sys.modules, "nltk", None)
    assert read_grammar(unweighted) == parse_grammar("S -> 'a' [1/3] | 'b' S [1/3] | [1/3]")
    with pytest.raises(InputError, match="needs NLTK"):
        to_nltk(deficient)


@given(st.text(), st.text(), st.floats(0, 0.5))
def test_any_names_and_weights_come_back(token, name, weight):
    left = (Nonterminal(name),)
    rules = [Rule(left, (Terminal(token), *left), weight), Rule(left, (), 1 - weight)]
    read = parse_grammar(format_grammar(Grammar(rules)))
    assert [rule[:2] for rule in read.rules] == [rule[:2] for rule in rules]
    assert sum(read.weights) == 1 and not read.notices
    assert float(read.weights[0]) == pytest.approx(weight, rel=1e-15, abs=0)


@given(grammars() | st.sampled_from([f"example:{name}" for name in EXAMPLES]).map(read_grammar))
def test_fractions_and_indices_come_back(grammar):
    assert parse_grammar(format_grammar(grammar)) == grammar


def test_rounded_decimals_are_renormalised_and_fractions_are_not():
    with pytest.warns(InputWarning, match="line 1: the weights of S sum to 0.99 and were renorm"):
        assert (
            read_grammar("S -> 'a' [0.33] | 'b' [0.33] | [0.33]").weights == (Fraction(1, 3),) * 3
        )
    assert parse_grammar("S -> 'a' [0.505] | 'b' [0.505]").weights == (Fraction(1, 2),) * 2
    assert read_grammar("S -> 'a' [0.989]").weights == (Fraction(989, 1000),)
    nearly = read_grammar("S -> 'a' [199/200]")
    assert parse_grammar(format_grammar(nearly)).weights == (Fraction(199, 200),)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffS -> 'a' S [0.5]\r\nS -> 'b' [0.5]\r\n",
        "S->'a'S[1/2]|\"b\"[ 1 / 2 ]  # two rules",
        "S → 'a'\tS [5e-1]\n\n  | 'b' '' [.50]",
    ],
)
def test_files_as_people_type_them(tmp_path, text):
    (tmp_path / "g.txt").write_bytes(text.encode())
    assert read_grammar(tmp_path / "g.txt") == parse_grammar("S -> 'a' S [0.5] | 'b' [0.5]")


def test_doubtful_input_gets_a_notice():
    with pytest.warns(InputWarning, match="no rule rewrites a, b"):
        read_grammar("S -> a S [0.5] | b [0.5]")
    with pytest.warns(InputWarning, match="made them equal"):
        assert read_grammar("S -> 'a' S | 'b'").weights == (Fraction(1, 2),) * 2


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("A 'a' [1]", "no arrow"),
        ("-> 'a' [1]", "nothing on the left"),
        ("A -> 'a [1]", "quote is not closed"),
        ("A -> \u2018a\u2019 [1]", "straight quotes"),
        ("A -> 'a' [0,5]", "not a number"),
        ("A -> 'a' [-0.5]", "negative"),
        ("A -> 'a' [nan]", "not a number"),
        ("A -> 'a' [1/0]", "divides by zero"),
        ("A -> 'a' [1e-999]", "range of floating point"),
        ("A -> 'a' [0.5", "brackets do not match"),
        ("A -> 'a' [0.5] 'b' [0.5]", "separated by |"),
        ("A -> 'a' [0.5] | 'b'", "A has no weight"),
        ("A -> 'a' [0.5] | 'b' [0.52]", "weights of A sum to 1.02"),
        ("A -> 'a' [1/2] | 'b' [501/1000]", "weights of A sum to 1.001"),
        ("A -> B -> 'a' [1]", "second arrow"),
        ("A[l] -> 'a' [1]", "indices go in braces"),
        ("A{k l} -> 'a' [1]", "reads one index"),
        ("A{l} B -> 'a' [1]", "left side is one non-terminal"),
        ("%begin A", "only directive"),
    ],
)
def test_a_malformed_grammar_gets_its_line_and_cause(line, cause):
    with pytest.raises(InputError) as error:
        parse_grammar(f"S -> A [1]\n\n{line}", "g.txt")
    assert str(error.value).startswith("g.txt, line 3: ") and cause in str(error.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("S -> 'a' 'b' S | S | ", "regular"),
        ("S -> S 'a' | 'a'", "context-free"),
        ("S -> 'a' S{l} 'b'\nS{l} ->", "linear-indexed"),
        ("S -> S{l} S\nS{l} ->", "indexed"),
        ("S -> A B | \nA B -> B A", "context-sensitive"),
        ("S -> A S | \nA S -> S A", "unrestricted"),
        ("S -> A B\nA B -> 'a'", "unrestricted"),
    ],
)
def test_classes(text, expected):
    assert classify(parse_grammar(text)) == expected
