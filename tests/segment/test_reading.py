"""Raw text, word lists, gold files and py-cfg's grammars, as people save them."""

import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import InputError, InputWarning
from grammarnn.corpora.raw_text import read_text, split_symbols
from grammarnn.corpora.segmented_text import Spelling, read_known, read_segmented
from grammarnn.grammars.adaptor import Rule, parse_adaptor_grammar
from grammarnn.workflows.segmentation.gold import evaluate
from grammarnn.workflows.segmentation.grammar import make_built_in


@pytest.mark.parametrize(
    "symbols",
    [
        "t͡ʃʰ a\u02d0 ŋ̊ kʷ\u02bc ã",
        "e\u0301 l e\u0300 v e",
        "a \u02bc a",
        "( # % 6",
        "👩‍👩‍👧 한 ก้",
        "\u0301 a",
    ],
)
def test_a_character_keeps_its_marks(symbols):
    assert split_symbols(symbols.replace(" ", ""), False) == tuple(symbols.split())


@given(st.text("até\u0301\u0361ʰ\u02d0 #", max_size=12))
def test_no_character_is_lost(line):
    assert "".join(split_symbols(line, False)) == line.replace(" ", "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_line_is_read_however_it_was_saved(tmp_path, encoding, ending):
    lines = ["dům", "", unicodedata.normalize("NFD", "dům "), ""]
    (file := tmp_path / "text").write_bytes("".join(x + ending for x in lines).encode(encoding))
    assert read_text(file).lines == [tuple("dům"), (), tuple("dům"), ()]


@pytest.mark.parametrize(
    "lines",
    [
        ["3 dogs", "", "12 cat"],
        ["      3 dogs", "", "     12 cat"],
        ["dogs\t3", "\t", "cat\t12"],
        ['"dogs",3', ",", '"cat",12'],
        ["3;dogs;", ";;", "12.0;cat;"],
        {"dogs": 3, "": 0, "cat": 12},
    ],
)
def test_word_lists_with_counts(lines):
    text = read_text(lines)
    assert (text.lines, text.counts) == ([tuple("dogs"), (), tuple("cat")], (3, 0, 12))


def test_a_title_above_the_header_and_a_row_of_totals_are_empty_lines():
    with pytest.warns(InputWarning, match="item 3: the lines above this header"):
        text = read_text(["Nouns, 2019", "", "Word,Count", "dogs,3", "cat,12"])
    assert (text.lines[3], text.counts) == (tuple("dogs"), (0, 0, 0, 3, 12))
    with pytest.warns(InputWarning, match="item 3: a row of totals"):
        assert read_text(["dogs,3", "cat,12", "Total,15"]).counts == (3, 12, 0)
    assert read_text(["dogs,3", "cat,12", "total,2"]).counts == (3, 12, 2)


def test_a_header_is_an_empty_line_and_numbers_can_be_text():
    assert read_text(["Word,Count", "12,3"]).lines == [(), ("1", "2")]
    assert read_text(["Gloss;Freq;Word", "dog;3;pes"]).counts == (0, 3)
    assert read_text(["3 a", "4 b"], format="text").lines == [("3", "a"), ("4", "b")]
    assert read_text(["3 a", "4 b"], tokens=True).lines == [("3", "a"), ("4", "b")]
    assert read_text(["3\tch a"], tokens=True).lines == [("ch", "a")]
    with pytest.warns(InputWarning, match="item 1: spaces were removed from 2"):
        assert read_text(["6 bUk", "yu si", "D6"]).counts == (1, 1, 1)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["", " "], "item 1: empty"),
        (["3 a", "4 b", "c"], "item 3: not a word and its count"),
        (["a\t3", "b\t0.5"], "item 2: the count 0.5 is not a whole number"),
        (["dogs\tdog s", "cat\tcat"], "item 1: this is a table of 2 columns"),
        (["a" * 100_001], "item 1: past the limit of 100,000"),
        ([["a", "b c"]], "item 1: the symbol 'b c'"),
        (["a", 3], "item 2: 3 is neither"),
    ],
)
def test_text_that_cannot_be_used_is_named(lines, message):
    with pytest.raises(InputError, match=message):
        read_text(lines)


def test_segmented_lines_and_known_units():
    lines = ["word\tmorphs", "undo\tun do", "", "re do"]
    assert [line.segments for line in read_segmented(lines, "gold")] == [("un", "do"), ("re", "do")]
    for lines in (
        ['"undo","un do",V', "go,go,V"],
        ["un do;undo", "go;go"],
        ["undo\tun do\t010", "go"],
    ):
        assert [line.segments for line in read_segmented(lines, "gold")] == [("un", "do"), ("go",)]
    assert read_segmented(["no , no", "go"], "gold")[0].segments == ("no", ",", "no")
    with pytest.raises(InputError, match="item 1: the segments 'fly s' do not spell 'flies'"):
        read_segmented(["flies\tfly s"], "gold")
    found = [unit[1:] for unit in read_known(["un-", "-s", "", "go", "Stem\t-a"], False)]
    assert found == [
        (tuple("un"), "Prefix"),
        (("s",), "Suffix"),
        (tuple("go"), None),
        (tuple("-a"), "Stem"),
    ]
    assert Spelling(True).symbols("cha", {"ch", "a", "c"}) == ("ch", "a")
    with pytest.raises(InputError, match="several ways"):
        Spelling(True).symbols("cha", {"ch", "a", "c", "h"})


def test_a_grammar_of_py_cfg():
    lines = ["S --> W #", "", "0.5 1 S --> S (", "2 0 30 W --> S", "0 W --> -->"]
    grammar = parse_adaptor_grammar(lines)
    assert grammar.categories == ("S", "W")
    assert grammar.rules == (
        Rule(0, (1, "#")),
        Rule(0, (0, "("), 0.5),
        Rule(1, (0,), 2),
        Rule(1, ("-->",)),
    )
    assert (grammar.adapted(0), grammar.adapted(1), grammar.concentrations) == (
        False,
        True,
        {1: 30},
    )
    for line, message in [
        ("S -> a", "a rule is written"),
        ("1 2 S --> a", "a must"),
        ("S -->", "the right"),
    ]:
        with pytest.raises(InputError, match=f"line 2: {message}"):
            parse_adaptor_grammar(["S --> a", line])


@pytest.mark.parametrize("name", ["unigram", "colloc", "colloc3syll"])
def test_the_built_in_grammars_are_those_of_the_files(shared, name):
    lines = (shared / f"data/segmentation/brent-{name}.lt").read_text().splitlines()
    vowels = [line[-1] for line in lines if "Vowel -->" in line]
    written = parse_adaptor_grammar(lines)

    def described(grammar):
        named = dict(enumerate(grammar.categories))
        return named[0], {
            (named[parent], grammar.adapted(parent), *(named.get(s, s) for s in right))
            for parent, right, _ in grammar.rules
        }

    assert described(make_built_in(name, written.terminals, vowels, False)) == described(written)


def test_scores_against_gold():
    found, true = [["a", "b", "cd"], ["cd"], ["abc"]], [["ab", "cd"], ["c", "d"], ["a", "b", "c"]]
    scores = evaluate(found, true, ["abcd", "cd", "abc"])
    assert list(vars(scores.token).values()) == pytest.approx([1 / 5, 1 / 7, 2 / 12])
    assert list(vars(scores.boundary).values()) == pytest.approx([1 / 2, 1 / 4, 2 / 6])
    assert list(vars(scores.lexicon).values()) == pytest.approx([3 / 4, 3 / 6, 6 / 10])
    assert scores.split_everywhere.boundary.f1 == pytest.approx(8 / 10)
