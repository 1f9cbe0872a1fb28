"""The batched chart against enumeration, and the fit that is built on it."""

import math
from collections import Counter

import numpy as np
import pytest
import torch

from grammarnn import segment
from grammarnn.models.adaptor import variational
from grammarnn.models.adaptor.candidates import find_candidates
from tests.segment.oracles import COLLOC, LIST, NESTED, UNIGRAM, Process, compiled, encoded

STRINGS = ["aabab", "aab", "a", "abba"]


def fit_of(text, strings, device="cpu", copies=None, **prior):
    grammar, model = compiled(text, **prior)
    copies = np.array(copies or [1] * len(strings))
    return grammar, variational.Fit(model, *encoded(model, strings), copies, device)


@pytest.mark.parametrize("text", [UNIGRAM, COLLOC, NESTED])
def test_the_first_step_has_the_base_grammars_weights_and_counts(text, device):
    copies = [1, 3, 2, 1]
    grammar, fit = fit_of(text, STRINGS, device, copies)
    found, expected, total = float(fit.step()[0]), Counter(), 0.0
    for string, times in zip(STRINGS, copies, strict=True):
        histories = Process(grammar, frozen=True).corpus([string])
        evidence = sum(chance for chance, _, _ in histories)
        total += times * math.log(evidence)
        for chance, _, state in histories:
            for event in (*state.events, *(table[:2] for table in state.tables)):
                expected[event] += times * chance / evidence
    counts, text = fit.expected(), "".join(STRINGS)
    assert found == pytest.approx(total)
    rules = range(len(grammar.rules))
    assert counts.rule_tables[rules] == pytest.approx([expected["rule", n] for n in rules])
    assert len(counts.customers)
    for (category, start, length), customers in zip(
        zip(*counts.dishes, strict=True), counts.customers, strict=True
    ):
        assert customers == pytest.approx(expected[category, text[start : start + length]])


def test_long_lines_and_unary_cycles():
    _, fit = fit_of(LIST + "1 1 W --> a\n999 1 W --> b", ["a" * 400])
    assert float(fit.step()[0]) == pytest.approx(400 * math.log(2 / 3000) - math.log(2))
    _, fit = fit_of("1 1 W --> a\n3 1 W --> V\n1 1 V --> W\n1 1 V --> b", ["a"])
    assert float(fit.step()[0]) == pytest.approx(math.log(0.4))


def test_the_candidates_are_the_maximal_repeats():
    _, model = compiled(UNIGRAM)
    strings = ["aabba", "babbab", "bb"]
    dishes = find_candidates(model, *encoded(model, strings), np.array([1, 1, 1])).dishes
    found = {"".join(strings)[start : start + n] for start, n in zip(*dishes[1:], strict=True)}
    assert found == {"a", "b", "ab", "ba", "bb", "bab", "abba"}


@pytest.mark.parametrize("text", [COLLOC, NESTED])
def test_a_step_makes_no_tensor_elsewhere_and_reads_none_back(text):
    """The meta device has no values, so any transfer to the host from it is an error."""
    for default, device in (("meta", "cpu"), ("cpu", "meta")):
        with torch.device(default):
            _, fit = fit_of(text, ["aab", "ab"], device, a="infer", b="infer")
            fit.fit_parameters()
            assert fit.step().device.type == device


def test_the_fit_finds_the_words_of_a_language(device):
    rng, words = np.random.default_rng(0), ["tupiro", "gola", "bidaku", "mes", "fanze", "wiv"]
    gold = [" ".join(rng.choice(words, rng.integers(1, 5))) for _ in range(150)]
    lines = [line.replace(" ", "") for line in gold]
    options = {"inference": "variational", "sweeps": 20, "chains": 2, "device": device}
    result = segment(lines, "unigram", gold=gold, seed=0, jobs=1, **options)
    assert result.gold.token.f1 > 0.95
    assert segment(["wivtupirofanzemesmes"], model=result).lines == ["wiv tupiro fanze mes mes"]
