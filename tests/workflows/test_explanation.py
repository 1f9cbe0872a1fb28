"""What stands beside the Bayes factor: checks, parses, drivers, rivals and held-out figures."""

import json
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy

from grammarnn import Corpus, Prior, parse_grammar
from grammarnn.charts.trees import links
from grammarnn.corpora.examples import example
from grammarnn.json_text import to_json_text
from grammarnn.models.greibach.derivations import Derivations
from grammarnn.models.greibach.predictive.posterior import Posterior
from grammarnn.models.greibach.prior import Problem
from grammarnn.workflows.explanation import held_out
from grammarnn.workflows.explanation.checks import Spread, statistics
from grammarnn.workflows.explanation.explain import explain
from grammarnn.workflows.explanation.predictions import predict
from grammarnn.workflows.explanation.rivals import rival_predictions, weigh_rivals
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates

EFFORT = 0.2


@pytest.fixture(scope="module")
def explained():
    corpus, rng = example("anbn", 60, 1), np.random.default_rng(0)
    search = Replicates(corpus, Prior(), 1, 0, Jobs(), Monitor(silent=True))
    search.search(EFFORT)
    rivals = weigh_rivals(corpus, rng)
    return corpus, search, explain(corpus, Prior(), search, rivals, EFFORT, rng, Jobs())


@given(st.lists(st.text("aab", min_size=1, max_size=7), min_size=1, max_size=6))
def test_statistics(texts):
    lengths = list(map(len, texts))
    runs = [len(list(run)) for text in texts for _, run in groupby(text)]
    pairs = [(text[i], text[-1 - i]) for text in texts for i in range(len(text) // 2)]
    parts = [a for a, _ in pairs], [b for _, b in pairs], pairs
    near, far, both = (entropy(list(Counter(part).values())) if pairs else 0 for part in parts)
    wanted = [
        np.mean(lengths),
        np.std(lengths),
        max(lengths),
        len(set(texts)),
        len({text[i : i + 3] for text in texts for i in range(len(text) - 2)}),
        sum(run - 1 for run in runs) / sum(lengths),
        max(runs),
        near + far - both,
    ]
    assert statistics(Corpus.of(texts).strings) == pytest.approx(wanted, abs=1e-12)


def test_a_check_is_two_sided_and_counts_ties():
    simulated = np.arange(99.0)
    assert [Spread.of(simulated, x).p_value for x in (-1, 3, 49, 97.5)] == [0.02, 0.1, 1, 0.04]
    assert Spread.of(np.full(99, 0.1 + 0.2), 0.3).p_value == 1


def test_termination_is_the_posterior_mean():
    """S -> a X; X -> a X X (weight w) | b. A string ends with probability min(1, (1 - w) / w)."""
    corpus = Corpus.of(["aaaabbbb", "aaabbb"])
    symbols = np.array([0] + [1] * 7 + [0] + [1] * 5, np.int32)
    arities = np.array([1, 2, 2, 2, 0, 0, 0, 0, 1, 2, 2, 0, 0, 0], np.int32)
    problem = Problem(corpus, Prior(m1=1, m2=1e-6, rate=1), False)
    posterior, rng = Posterior(problem, [Derivations(symbols, arities)]), np.random.default_rng(0)
    grammar = parse_grammar("S -> 'a' X [1]\nX -> 'a' X X [1/2] | 'b' [1/2]")
    found = predict(posterior, grammar, rng, corpora=2000).predictions
    weights = rng.beta(5, 7, 10**5)
    wanted = np.minimum(1, (1 - weights) / weights).mean()
    assert found.termination_probability == pytest.approx(wanted, abs=0.015)
    assert wanted < 0.93 and 0.002 < found.termination_error < 0.008
    assert found.lengths.distribution[:3] == pytest.approx([0, 7 / 12 / wanted, 0], abs=0.03)


def test_parses_use_the_rules_of_the_grammar_that_is_shown(explained):
    corpus, search, explanation = explained
    for side, found in enumerate((explanation.regular, explanation.context_free)):
        rules = {
            tuple(s.name for s in left + right)
            for left, right, _ in search.best_grammar(side).rules
        }
        assert len(found.parses) == 4
        for parse in found.parses:
            assert parse.tokens in corpus.sequences and parse.symbols[0] == "S"
            starts, children, *_ = links(np.array(parse.arities, np.int32))
            for node, head in enumerate(zip(parse.symbols, parse.tokens, strict=True)):
                below = [parse.symbols[c] for c in children[starts[node] : starts[node + 1]]]
                assert (*head, *below) in rules


def test_rare_deep_strings_drive_a_recursive_win(explained):
    corpus, _, explanation = explained
    first = explanation.drivers[0]
    assert len(first.tokens) >= 10 and first.count == 1 and first.log_ratio > 1
    for driver in explanation.drivers:
        assert corpus.sequences.index(driver.tokens) == driver.index
        assert corpus.sequences.count(driver.tokens) == driver.count


def test_the_document_and_the_text(explained):
    _, _, explanation = explained
    document = json.loads(to_json_text(explanation.to_json()))
    assert document["held_out"]["sequences"] == 12
    best = document["context_free"]["held_out"]["log_likelihood"]
    for rival in document["rivals"]:
        held = rival["held_out"]
        assert held["difference"] == pytest.approx(held["log_likelihood"] - best)
    assert document["rivals"][1]["held_out"]["difference"] < -10
    assert min(check["context_free"]["p_value"] for check in document["checks"]) > 0.02
    assert "Repetition (renewal) process" in explanation.text(-1.0, -2.0)


def test_nothing_held_out_is_learnt_from():
    """Each sequence has tokens of its own, so only a leak could make a held-out one likely."""
    corpus = Corpus.of([[f"x{i}", f"y{i}", f"z{i}"] for i in range(10)])
    rng = np.random.default_rng(0)
    rivals = weigh_rivals(corpus, rng)
    found = held_out.hold_out(corpus, Prior(), rivals, 0.02, rng, Jobs())
    assert (found.sequences, found.tokens, len(found.scores)) == (2, 6, 2 + len(rivals))
    assert max(score.log_likelihood for score in found.scores.values()) < -6 * np.log(30)
    assert held_out.hold_out(corpus.subset(range(9)), Prior(), rivals, 0.02, rng, Jobs()) is None


def test_rivals_score_each_held_sequence_alone():
    training, rng = Corpus.of(["ab", "aab", "ab", "c"]), np.random.default_rng(0)
    held = Corpus(tuple(map(tuple, ["cc", "ab", "cc"])), training.alphabet)
    rivals = weigh_rivals(training, rng)
    found = rival_predictions(training, held, rivals, rng)
    assert list(found) == [rival.name for rival in rivals]
    for place, sequence in enumerate(held.sequences):
        grown = weigh_rivals(Corpus.of([*training.sequences, sequence]), rng)
        wanted = grown[1].log_evidence - rivals[1].log_evidence
        assert found["markov_1"][place] == pytest.approx(wanted, abs=1e-4)


def test_orders_go_on_until_the_evidence_has_turned_down():
    rng = np.random.default_rng(0)
    texts = [list(rng.integers(2, size=3)) for _ in range(60)]
    for text in texts:
        while rng.random() < 0.95:
            text.append(text[-3] ^ (rng.random() < 0.05))
    rivals = weigh_rivals(Corpus.of([map(str, text) for text in texts]), rng)
    chains = [rival.log_evidence for rival in rivals if rival.name.startswith("markov_")]
    assert (np.argmax(chains), len(chains)) == (3, 6)
