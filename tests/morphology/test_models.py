"""The five models' probabilities, against explicit lists of fragments and closed forms."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pyro
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from experiments import fragment_enumeration as enumeration
from grammarnn import PitmanYor, morphology, read_trees, score
from grammarnn.corpora.trees import Lexicon, format_tree, parse_tree
from grammarnn.models.morphology import generative
from grammarnn.models.morphology.chain import Chain, memory_of
from grammarnn.models.morphology.counting import COUNTED
from grammarnn.models.morphology.forest import START, Bank
from grammarnn.models.morphology.prior import MorphologyPrior
from grammarnn.models.morphology.scoring import Scorer, averaged
from grammarnn.models.sticks import seeded
from tests.morphology import oracles

PRIOR = MorphologyPrior(0.3, 1.5, 0.7, 0.8, 2.0)
FINITE = {
    "(N (A (V b) -able) -ity)": 7,
    "(N (A c) -ity)": 1,
    "(N (A c) -ness)": 2,
    "(N (V d) -s (A un- (V b) -ed))": 3,
    "(V d)": 11,
    "(A (V d))": 1,
}

categories = st.sampled_from("NV")
stems = st.tuples(categories, st.sampled_from("ab"))
trees = st.recursive(
    stems,
    lambda below: (
        st.tuples(categories, below, st.just("-x") | below) | st.tuples(categories, below)
    ),
    max_leaves=3,
)
lexicons = st.dictionaries(trees, st.integers(1, 30), min_size=1, max_size=5)


def probabilities(memory, words):
    return np.exp(averaged(Scorer(memory).words(words)))


def sampled(bank, prior, draws):
    chain = Chain(bank, prior, np.random.default_rng(0))
    chain.extend(len(bank.trees))
    for _ in range(draws):
        chain.sweep()
        chain.keep()
    return memory_of([chain])


def recombined(bank):
    """The words, and others of the same rules."""
    words = oracles.all_trees(bank.rules.trees, START, 4)
    return bank.trees + [word[1] for word in words[:: len(words) // 15 + 1]]


@pytest.fixture(scope="module")
def finite():
    return morphology(FINITE, model="all,ag", prior=PRIOR, effort="quick", seed=0, jobs=1)


@pytest.mark.parametrize("name", ["dop1", "gdmn"])
@given(counts=lexicons)
def test_goodmans_reduction_matches_the_list_of_fragments(name, counts):
    bank = Bank(Lexicon(counts))
    chances, words = oracles.listed_fragments(counts, START, name == "gdmn"), recombined(bank)
    expected = [oracles.substitution_probability((START, word), chances) for word in words]
    assert probabilities(COUNTED[name](bank, PRIOR), words) == pytest.approx(expected, rel=1e-9)


@given(counts=lexicons)
def test_a_seating_scores_as_the_list_of_its_fragments(counts):
    bank = Bank(Lexicon(counts))
    memory, chances = sampled(bank, PRIOR, 1), Counter()
    chances.update(dict(zip(bank.rules.trees, memory.fresh[:, 0], strict=True)))
    for number, weight in enumerate(memory.stored[:, 0] / memory.total[memory.category, 0]):
        chances[memory.fragment(number)] += weight
    words = recombined(bank)
    expected = [oracles.substitution_probability((START, word), chances) for word in words]
    assert probabilities(memory, words) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("word", ["(N (A b) -ness)", "(N (A c) -ness)", "(N (A b) -ity)", "(A c)"])
def test_the_samplers_prediction_is_the_ratio_of_two_exact_evidences(word):
    bank = Bank(read_trees({"(N (A b) -ity)": 3, "(N (A c) -ness)": 1, "(A b)": 4}))
    before = enumeration.enumerate_states(bank.trees, bank.counts, PRIOR)
    after = enumeration.enumerate_states([*bank.trees, parse_tree(word)], [*bank.counts, 1], PRIOR)
    found = probabilities(sampled(bank, PRIOR, 3000), [parse_tree(word)])
    assert found == pytest.approx([sum(after.values()) / sum(before.values())], rel=0.02)


def test_mdpcfg_and_mag_by_hand():
    bank = Bank(read_trees({"(N (A b) -ity)": 3, "(A b)": 5, "(A c)": 1}))
    words = [parse_tree("(N (A c) -ity)"), parse_tree("(N (A wug) -ity)"), parse_tree("(A b)")]
    prior = MorphologyPrior(0.25, 2.0)
    expected = [4 / 11 * 2 / 11, 4 / 11 * 1 / 12, 7 / 11 * 9 / 11]
    assert probabilities(COUNTED["mdpcfg"](bank, prior), words) == pytest.approx(expected)
    start, noun, adjective = 2.75 / 11, 2.25 / 3, 2.5 / 5  # each restaurant's chance of a new table
    expected = [
        start * 2 / 5 * noun * (0.75 / 5 + adjective / 2),
        start * 2 / 5 * noun * adjective / 5,
        4.75 / 11 + start * 3 / 5 * (1.75 / 5 + adjective / 2),
    ]
    assert probabilities(COUNTED["mag"](bank, prior), words) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["fg", "ag", "mdpcfg", "mag", "dop1", "gdmn"])
def test_probabilities_sum_to_one_on_a_finite_grammar(finite, name):
    memory = finite.models[name].memory
    words = [word[1] for word in oracles.all_trees(memory.rules.trees, START)]
    for version in (
        memory,
        memory if memory.optional else memory.redrawn(np.random.default_rng(0), 3),
    ):
        chances = np.exp(Scorer(version).words(words))
        assert chances.sum(0) == pytest.approx(1, abs=1e-12)
        for rule in {enumeration.top(word) for word in words}:
            expected = chances[[enumeration.top(word) == rule for word in words]].sum(0)
            assert version.outermost[memory.rules.numbers[rule]] == pytest.approx(expected)


@pytest.mark.parametrize("name", ["fg", "mdpcfg", "mag", "dop1"])
def test_a_tree_with_open_slots_scores_as_the_words_that_complete_it(finite, name):
    memory, totals = finite.models[name].memory, Counter()
    words = [word[1] for word in oracles.all_trees(memory.rules.trees, START)]
    for word, chance in zip(words, probabilities(memory, words), strict=True):
        totals.update({fragment: chance for fragment, _ in oracles.fragments(word)})
    assert probabilities(memory, list(totals)) == pytest.approx(list(totals.values()))


def test_a_fragment_grammar_that_stores_every_child_is_the_adaptor_grammar():
    bank = Bank(read_trees({"(N (N (N a) -er) -er)": 3, "(N (N a) -er)": 1, "(N a)": 4}))
    adaptor, storing = MorphologyPrior(0.3, 1.5, open=0), MorphologyPrior(0.3, 1.5, 1, 1e9, 1e-6)
    exact = [
        sum(enumeration.enumerate_states(bank.trees, bank.counts, p).values())
        for p in (adaptor, storing)
    ]
    assert exact[0] == pytest.approx(exact[1], rel=1e-9)
    first, second = (sampled(bank, prior, 200) for prior in (adaptor, storing))
    assert not any("_" in format_tree(second.fragment(n)) for n in range(len(second.rule)))
    words = recombined(bank)
    assert probabilities(first, words) == pytest.approx(probabilities(second, words))


@pytest.mark.parametrize(
    "counts",
    [
        {"(N (N (N a) (N b)) -er)": 5, "(N un- (N (N b) (N a)))": 2, "(N (V un- (V a)))": 1},
        {"(N (V (N a)))": 1, "(N un- (N b))": 200, "(V a)": 300, "(V (V b) -er)": 100},
    ],
    ids=["compounds", "a loop of conversions"],
)
def test_a_sequence_of_morphs_scores_as_the_sum_of_its_trees(counts):
    result = morphology(counts, model="all", effort="quick", seed=0, jobs=1)
    rules, morphs = result.model.memory.rules.trees, ["un-", "a", "b", "-er"]
    if not any(len(enumeration.kids(rule)) == 2 for rule in rules):
        morphs.remove("a")

    def parses(category, span, room):
        """By trying every rule at every split."""
        for rule in (rule for rule in rules if rule[0] == category and room):
            for cut in range(1, len(span)) if len(rule) == 3 else [len(span)]:
                sides = [
                    list(parses(*part, piece, room - 1))
                    if isinstance(part, tuple)
                    else [part] * (piece == [part])
                    for part, piece in zip(rule[1:], (span[:cut], span[cut:]), strict=False)
                ]
                yield from ((category, *parts) for parts in product(*sides))

    words = [word[1] for word in parses(START, morphs, 16)]
    assert len(words) > 4
    for name, model in result.models.items():
        [found] = score(result, [morphs], model=name)
        expected = math.log(probabilities(model.memory, words).sum())
        assert found.log_probability == pytest.approx(expected, abs=1e-4)


def assert_frequencies(drawn, chances):
    for value, chance in chances.items():
        error = math.sqrt(chance * (1 - chance) / len(drawn))
        assert abs(drawn.count(value) / len(drawn) - chance) < 4 * error + 1e-9, value


@pytest.mark.parametrize("concentration", [1.5, -0.2])
def test_memoisation_has_the_pitman_yor_probabilities(concentration):
    tables = [0, 1, 0, 1, 2, 0, 1]
    fresh = iter("abcdef")

    def model():
        memoised = PitmanYor(0.3, concentration)(lambda _: next(fresh))
        return [memoised("x") for _ in tables] + [memoised("another restaurant")]

    choices = {f"table {call}": torch.tensor(t) for call, t in enumerate(tables)}
    trace = pyro.poutine.trace(pyro.condition(model, choices)).get_trace()
    assert "".join(trace.nodes["_RETURN"]["value"]) == "aababcad"
    expected = enumeration.seating([4, 2, 1], 0.3, concentration)
    assert float(trace.log_prob_sum()) == pytest.approx(math.log(expected))


@pytest.mark.parametrize("name", ["fg", "ag", "mag", "mdpcfg"])
@pytest.mark.parametrize("whole_program", [True, False])
def test_the_programs_draw_words_with_the_scored_probabilities(finite, name, whole_program):
    memory = finite.models[name].memory
    words = [word[1] for word in oracles.all_trees(memory.rules.trees, START)]
    chances = dict(zip(words, np.exp(Scorer(memory).words(words)[:, 0]), strict=True))
    with seeded(np.random.default_rng(0), "cpu"):
        programs = (generative.FittedProgram(memory, 0) for _ in range(500))
        drawn = [p.unfold(START)[1] if whole_program else p.words(1, None)[0] for p in programs]
    assert set(drawn) <= set(words)
    assert_frequencies(drawn, {word: chance for word, chance in chances.items() if chance > 0.02})


def test_generated_words_are_new_and_a_closed_lexicon_has_none(finite):
    words = finite.model.generate(20, seed=0)
    assert len(words) == 20
    assert not set(words) & set(FINITE)
    assert words == finite.model.generate(20, seed=0)
    assert morphology(["(N a)"], model="mag").model.generate(3) == []
