"""Trees, inflected forms and MorphyNet tables, as people save them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grammarnn import InputError, InputWarning, morphynet, read_trees
from grammarnn.corpora.trees import format_tree, parse_tree

WORDS = {("N", ("Adj", "cool"), "-ness"): 3, ("N", "café"): 12}
A, B = "(N (Adj cool) -ness)", "(N café)"


def saved(tmp_path, text, name="trees.tsv"):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        f"count\ttree\n3\t{A}\n12\t{B}\n",
        f"\ufeffWord;TREE;Count\r\nx;{A};3\r\n;;\r\ny;{B};12.0\r\n",
        f'My lexicon (2020)\n\n"count","tree"\n1,"{A}"\n2, "{A}"\ncount,tree\n12,{B},\n0,(V x)',
        f"3 {A}\n12\t( (N cafe\u0301) )\n",
        f"{A}\t3\n{B},12\n",
        "\n".join(["tree"] + [A] * 3 + [B] * 12),
        "\n".join([A, "", "(N(Adj  cool)-ness)", f'"{A}"'] + [B] * 12),
    ],
)
def test_files_as_they_are_saved(tmp_path, text):
    assert read_trees(saved(tmp_path, text)).counts == WORDS


@pytest.mark.parametrize("source", [{A: 3, B: 12}, WORDS, [(A, 1), (2, A), *[B] * 12]])
def test_python_objects(source):
    assert read_trees(source).counts == WORDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: empty"),
        ("count\ttree\n", "line 1: empty"),
        (f"count\ttree\n1\t{A}\n2\t(N (A x)", r"line 3: unbalanced brackets: 1 '\(' never closed"),
        (f"{A})", "line 1: unbalanced brackets"),
        (f"count\ttree\n\n-2\t{A}", "line 3: the count -2 is negative"),
        (f"-2\t{A}", "line 1: the count -2 is negative"),
        (f"count\ttree\n2.5\t{A}", "line 2: .* not a whole number"),
        (f"count\ttree\n1.000\t{A}", "line 2: .* ambiguous"),
        (f"count,tree\n1,000,{A}", "line 2: 3 cells under 2 columns"),
        (f"count\ttree\n\t{A}", "line 2: the column 'count' is empty"),
        (f"count\ttree\n1e40\t{A}", "line 2: .* above the limit"),
        (f"n\ttree\n5\t{A}", "line 1: the header has no column 'count'"),
        (f"0\t{A}", "every count is 0"),
        (f"{A} {B}", "line 1: .* one tree a line"),
        (f"{A}\ncoolness", "line 2: 'coolness' is not a tree"),
        ("(N (cool) -ness)", "needs both a category and a morph"),
        ("(N " * 101 + "a" + ")" * 101, "deeper than the limit"),
        ("(N " + "(A a)" * 33 + ")", "limit of 32 children"),
    ],
)
def test_a_fault_is_named_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"trees.tsv, .*{message}"):
        read_trees(saved(tmp_path, text))


names = st.text("aZ-_.:$中ж", min_size=1, max_size=4)


@given(
    st.recursive(st.tuples(names, names), lambda t: st.tuples(names, t | names, t), max_leaves=6)
)
def test_text_and_tree_are_inverses(tree):
    assert parse_tree(format_tree(tree)) == tree


def test_an_inflected_form_is_a_stem_and_its_class(tmp_path):
    text = "count,lemma,class,subclass\n5,sing,irregular,vowel change\n2,walk,regular,ed"
    assert read_trees(saved(tmp_path, text)).counts == {
        ("Form", ("Stem", "sing"), "-vowel_change"): 5,
        ("Form", ("Stem", "walk"), "-ed"): 2,
    }


TABLE = """\
klar\tunklar\tJ\tJ\tun\tprefix
Klarheit\tUnklarheit\tN\tN\tun\tprefix
unklar\tUnklarheit\tJ\tN\theit\tsuffix
unklar\tklar\tJ\tJ\tx\tsuffix
"""


@pytest.mark.parametrize(
    "frequencies",
    [
        "klar 45\nKlar 5\nunklar 9\nunklarheit 2\nnein 4",
        "Count;Word\n50;klar\n9;unklar\n;\n2;Unklarheit",
    ],
)
def test_morphynet_takes_the_most_frequent_base_and_cuts_loops(tmp_path, frequencies):
    lexicon = morphynet(saved(tmp_path, TABLE), saved(tmp_path, frequencies, "list"))
    expected = {"(Adj klar)": 50, "(Adj un- (Adj klar))": 9, "(N (Adj un- (Adj klar)) -heit)": 2}
    assert lexicon == read_trees(expected) == read_trees(saved(tmp_path, str(lexicon)))


def test_doubtful_input_gets_a_warning(tmp_path):
    with pytest.warns(InputWarning, match="N and n were read as different"):
        read_trees(["(N a)", "(V (n a) -x)"])
    with pytest.warns(InputWarning, match="line 1: skipped"):
        morphynet(saved(tmp_path, TABLE), saved(tmp_path, "klar NaN\nunklar 3", "list"))


def test_homographs_share_their_count():
    with pytest.warns(InputWarning, match="1 of the listed spellings"):
        lexicon = morphynet([("Essen", "essen", "N", "V", "en", "suffix")], {"essen": 7})
    assert sorted(lexicon.counts.values()) == [3, 4]


@pytest.mark.parametrize(
    ("table", "frequencies", "message"),
    [
        (TABLE + "gehen\tging\tV;PST", "klar 1", "line 5: not a MorphyNet derivation"),
        (TABLE, "klar 1\nunklar -3", "line 2: the count -3 is negative"),
        (TABLE, "klar 0.01", "line 1: .* not rates"),
        (TABLE, "dog 1", "no word"),
        (TABLE, "", "line 1: the file is empty"),
    ],
)
def test_morphynet_faults(tmp_path, table, frequencies, message):
    with pytest.raises(InputError, match=message):
        morphynet(saved(tmp_path, table), saved(tmp_path, frequencies, "list"))
