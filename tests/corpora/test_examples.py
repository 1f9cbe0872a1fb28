import re
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from grammarnn import InputError, read_corpus
from grammarnn.corpora.examples import LANGUAGES, example, generate
from grammarnn.models.greibach.derivations import Derivations, rule_counts


def reduces(pattern, replacement):
    def recognise(string):
        while (shorter := re.sub(pattern, replacement, string)) != string:
            string = shorter
        return string == replacement

    return recognise


RECOGNISERS = {
    "anbn": lambda s: s == "a" * s.count("b") + "b" * s.count("b"),
    "dyck": reduces(r"\(\)|\[\]", ""),
    "mirror": lambda s: s == s[::-1] and len(s) % 2 == 0,
    "arithmetic": reduces(r"x[+*]x|\(x\)", "x"),
    "reber": re.compile(r"B(TS*X|PT*VP)(XT*VP)*(S|XT*VV)E|BPT*VVE").fullmatch,
    "abn": re.compile(r"(ab)+").fullmatch,
    "anbm": re.compile(r"a+b+").fullmatch,
}


@pytest.mark.parametrize("name", LANGUAGES)
def test_strings_are_in_the_language(name):
    corpus = example(name, 500, seed=1)
    assert all(RECOGNISERS[name]("".join(sequence)) for sequence in corpus.sequences)
    assert 6 < corpus.tokens / 500 < 12


@pytest.mark.parametrize("name", LANGUAGES)
def test_derivations_use_the_grammar_at_its_weights(name):
    grammar, names = LANGUAGES[name], list(LANGUAGES[name])
    corpus, *derivations = generate(grammar, 1000, seed=2)
    used = {left: Counter() for left in grammar}
    for (left, token, right), n in rule_counts(corpus.strings, Derivations(*derivations)).items():
        used[names[left]][" ".join([corpus.alphabet[token], *(names[k] for k in right)])] = n
    for left, weights in grammar.items():
        assert set(used[left]) == set(weights)
        if len(weights) > 1:
            expected = np.array(list(weights.values())) * used[left].total()
            assert chisquare([used[left][right] for right in weights], expected).pvalue > 1e-4


def test_named_examples_are_fixed():
    corpus = read_corpus("example:dyck")
    assert len(corpus.sequences) == 100
    assert corpus == example("dyck") != example("dyck", seed=1)
    with pytest.raises(InputError, match="choose from anbn, dyck"):
        read_corpus("example:song")


@pytest.mark.parametrize(
    "grammar", [{"S": {"a S": 1}}, {"S": {"a X": 1}}, {"S": {"a X": 1}, "X": {"a X": 1}}]
)
def test_unusable_grammars(grammar):
    with pytest.raises(InputError):
        generate(grammar, 1, 0)
