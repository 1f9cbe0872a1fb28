"""What the drawings of grammars and trees show, and what they leave out."""

from functools import partial
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grammarnn.reports import automaton, layout, railroad, sheet, trees
from grammarnn.reports.usage import usage_of

NESTED = """
S -> 'a' X B [1]
X -> 'a' X B [0.75] | 'c' [0.25]
B -> 'b' B [0.2] | 'b' [0.8]
"""


def test_uses_are_expected_counts_and_only_centre_embedding_is_marked():
    usage = usage_of(NESTED)
    assert [rule.uses for rule in usage.rules] == pytest.approx([1, 3, 1, 1, 4])
    assert usage.share(usage.rules[:2]) == pytest.approx(0.4)
    assert railroad.embedding(usage, 100) == {(1, 1)}
    assert not railroad.embedding(usage_of(NESTED.replace("'a' X B [0.75]", "'a' B X [0.75]")), 100)
    assert usage.resembles(usage_of(NESTED.replace("0.75", "0.751").replace("0.25", "0.249")))
    assert not usage.resembles(usage_of(NESTED.replace("0.75", "0.7").replace("0.25", "0.3")))


def test_a_derivation_becomes_its_tree():
    tree = trees.greibach_tree("abcde", "SXYZW", [2, 2, 0, 0, 0])
    assert tree == ("S", "a", ("X", "b", ("Y", "c"), ("Z", "d")), ("W", "e"))
    cut = trees.greibach_tree("a" * 999 + "b" * 999, "X" * 1998, [2] * 998 + [1] + [0] * 999)
    assert repr(cut).count("'a'") == trees.LEAVES


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=1, max_size=18))
def test_nodes_stay_apart_and_arrows_join_their_own(links):
    arrows = [(parent % node, node) for node, (parent, _) in enumerate(links, 1)]
    arrows += [(node, other % len(links)) for node, (_, other) in enumerate(links, 1)]
    nodes = layout.place(len(links) + 1, dict.fromkeys(arrows, 70.0))
    assert min(abs(a - b) for a, b in combinations(nodes, 2)) > 4 * automaton.RADIUS
    routes = layout.route(nodes, automaton.RADIUS, arrows, np.full(len(arrows), 23 + 17j))
    assert np.allclose([route.points[[0, -1]] for route in routes], nodes[np.array(arrows)])


@pytest.mark.parametrize(("arity", "drawing"), [(1, automaton), (9, railroad)])
def test_a_large_grammar_is_drawn_in_its_busiest_part(arity, drawing):
    """The symbols N1 to N5 emit nearly all the tokens."""
    rng, lines = np.random.default_rng(0), ["S -> 'begin' N1 [1]"]
    for k in range(1, 150):
        lines.append(f"N{k} -> '$main{k}$' N{k % 5 + 1} [0.9] | 'end' [0.096]")
        for token in rng.choice(220, 4, replace=False):
            children = " ".join(f"N{n}" for n in rng.integers(1, 150, arity))
            lines.append(f"| 'phrase {token}' {children} [0.001]")
    usage = usage_of("\n".join(lines))
    parts = drawing.busiest(usage)
    shown = [rule for rules in parts.values() for rule in rules]
    assert len(shown) < 80 and usage.share(shown) > 0.95
    marked = [set()] * (drawing is railroad)
    [drawn] = sheet.draw({"": partial(drawing.diagram, usage, parts, *marked)}).values()
    assert all(f">$main{k}$".encode() in drawn.svg for k in range(1, 6))
    assert max(drawn.width, drawn.height) < 1500


def test_no_share_is_rounded_to_all_or_nothing():
    shown = [automaton.percent(share) for share in (0, 0.001, 0.5, 0.997, 1 - 1e-12)]
    assert shown == ["0%", "<1%", "50%", ">99%", "100%"]
