"""`recursion`: which context-free wins are nesting."""

import numpy as np
import pytest

from experiments import recursion as study
from experiments.sources import REGULAR, mislabelled, regular_corpus
from grammarnn import Corpus, compare, read_corpus
from grammarnn.workflows.recursion import FlatTest, Margin, Nesting, judge, lead_of

CLEAR, CLOSE, NONE = Margin(9.0, 2.0), Margin(6.0, 2.0), Margin(1.0, 0.5)


@pytest.mark.parametrize(
    ("factor", "share", "leads", "wanted", "words"),
    [
        (CLEAR, 0.5, (CLEAR, CLEAR, CLEAR), "supported", "is nesting"),
        (CLEAR, 0.5, (CLOSE, CLEAR, CLEAR), "unresolved", "may be"),
        (CLEAR, 0.5, (CLEAR, CLOSE, CLEAR), "unresolved", "may be"),
        (CLEAR, 0.5, (CLEAR, CLEAR, CLOSE), "unresolved", "may be"),
        (CLEAR, 0.5, (NONE, CLEAR, CLEAR), "unsupported", "compactness"),
        (CLEAR, 0.5, (CLEAR, NONE, CLEAR), "unsupported", "lengths"),
        (CLEAR, 0.5, (CLEAR, CLEAR, NONE), "unsupported", "a rival"),
        (CLEAR, 0.0, (CLEAR, CLEAR, CLEAR), "unresolved", "hardly any"),
        (CLOSE, 0.5, (CLEAR, CLEAR, CLEAR), "unresolved", "not won"),
        (NONE, 0.5, (CLEAR, CLEAR, CLEAR), "unresolved", "not won"),
        (NONE, 0.0, (CLEAR, CLEAR, CLEAR), "unsupported", "hardly use"),
        (CLEAR.reversed, 0.5, (CLEAR, CLEAR, CLEAR), "unsupported", "regular grammars do better"),
    ],
)
def test_support_needs_every_lead(factor, share, leads, wanted, words):
    nesting = Nesting(share, (1.0,), FlatTest(*leads[:2], None))
    said, why = judge(factor, nesting, "a rival", leads[2])
    assert said == wanted
    assert words in why


def test_an_outstanding_replicate_does_not_undo_a_lead_that_all_have():
    own = [-7090, -7080, -6930, -7070]
    lead = lead_of(own, [-7210, -7500, -7900, -7400])
    assert lead.value < 2 * lead.error
    assert (lead.least, lead.clear, lead.reversed.clear) == (120, True, False)
    assert "at least 120.0" in str(lead)
    # Each replicate is ahead of its own flat search, but one flat grammar matches two of them.
    assert not lead_of(own, [-7210, -7500, -7900, -7080]).clear


def test_a_finite_language_of_phrases_wins_by_compactness():
    rng = np.random.default_rng(1)
    stock = ["a b c d e", "f g a h", "c c i j b", "k e f l"]
    templates = [" ".join(rng.choice(stock, 4)) for _ in range(8)]
    result = compare(templates * 8, effort="quick", seed=0)
    assert (result.verdict, result.recursion) == ("context-free", "unsupported")
    assert result.nesting.share < 0.02
    assert "compactness" in str(result)


def test_nesting_of_a_bounded_depth_is_not_recursion():
    halves = ["".join(np.random.default_rng(k).choice(list("abc"), 3)) for k in range(100)]
    result = compare(Corpus.of(half + half[::-1] for half in halves), effort="quick", seed=0)
    assert (result.verdict, result.recursion) == ("context-free", "unsupported")
    assert result.nesting.mean_stack_depth >= 2


def test_mislabelled_brackets_still_nest():
    corpus = mislabelled(read_corpus("example:dyck"), 0.05, np.random.default_rng(0))
    result = compare(corpus, effort="quick", seed=0).to_json()
    assert result["recursion"] == "supported"
    assert min(result["nesting"]["margin"], result["nesting"]["margin_given_lengths"]) > 20
    assert 0.1 < result["nesting"]["share"] < 0.9
    assert sum(result["nesting"]["stack_depths"]) == pytest.approx(1)


@pytest.mark.parametrize("source", REGULAR)
def test_a_source_repeats_with_its_seed(source):
    first, again, other = (regular_corpus(source, 20, np.random.default_rng(k)) for k in (0, 0, 1))
    assert first == again != other
    assert all(first.sequences)


def test_the_study_counts_its_verdicts(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["", "recursive", "--sets=1", "--effort=quick", "--jobs=1"])
    study.main()
    assert "| recursive | anbn | 1 | 1 | 1 | 0 | 0 |" in capsys.readouterr().out
