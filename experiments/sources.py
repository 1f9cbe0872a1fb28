"""Random sources whose class is known, among them regular ones that may pass for recursive.

Each source draws its own parameters, and then a corpus.
"""

from collections.abc import Callable, Mapping
from itertools import groupby
from string import ascii_lowercase

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus

Tokens = list[str]
Singer = Callable[[], Tokens]  # draws one sequence


def _walker(rng: Generator, size: int, sparsity: float = 0.4) -> Callable[[int], Tokens]:
    """A random Markov chain, as a function from a length to a walk."""
    rows = rng.dirichlet(np.full(size, sparsity), size + 1) * 0.99 + 0.01 / size

    def walk(length: int) -> Tokens:
        states = [size]
        for _ in range(length):
            states.append(rng.choice(size, p=rows[states[-1]]))
        return [ascii_lowercase[state] for state in states[1:]]

    return walk


def _phrase(rng: Generator, size: int, least: int, most: int) -> Tokens:
    return [ascii_lowercase[k] for k in rng.integers(size, size=rng.integers(least, most + 1))]


def automaton(rng: Generator) -> Singer:
    """Three to nine hidden states on a path, each with up to two more ways out."""
    states, size = rng.integers(3, 10), int(rng.integers(2, 7))
    targets = [[k + 1, *rng.integers(states, size=rng.integers(3))] for k in range(states)]
    targets[rng.integers(states)].append(rng.integers(states))
    labels = [_phrase(rng, size, len(ways), len(ways)) for ways in targets]
    weights = [rng.dirichlet([12] + [3] * (len(ways) - 1)) for ways in targets]

    def sing() -> Tokens:
        state, tokens = 0, []
        while state < states:
            way = rng.choice(len(weights[state]), p=weights[state])
            tokens.append(labels[state][way])
            state = targets[state][way]
        return tokens

    return sing


def individuals(rng: Generator) -> Singer:
    """Two to six singers, who differ in how long they go on and perhaps in their transitions."""
    count, size = rng.integers(2, 7), int(rng.integers(2, 6))
    walks = [_walker(rng, size) for _ in range(count if rng.random() < 0.6 else 1)]
    means = np.exp(rng.uniform(np.log(1.5), np.log(20), count))

    def sing() -> Tokens:
        singer = rng.integers(count)
        return walks[singer % len(walks)](int(rng.geometric(1 / means[singer])))

    return sing


def repetition(rng: Generator) -> Singer:
    """Tokens or phrases in runs, whose lengths are peaked, heavy-tailed or differ by bout."""
    size, longest = int(rng.integers(2, 5)), int(rng.choice([1, 1, 2]))
    walk, kind = _walker(rng, size), rng.integers(3)
    units = {a: [a, *_phrase(rng, 6, 0, longest - 1)] for a in ascii_lowercase[:size]}
    means = dict(zip(units, rng.uniform(1, 6, size), strict=True))

    def sing() -> Tokens:
        tokens, vigour = [], rng.choice([0.3, 0.6, 2.0])
        for unit, _ in groupby(walk(1 + rng.poisson(2))):
            peaked, heavy = 1 + rng.poisson(means[unit]), min(rng.zipf(1.7), 30)
            varied = rng.geometric(1 / (1 + vigour * means[unit]))
            tokens += units[unit] * int((peaked, heavy, varied)[kind])
        return tokens

    return sing


def lengths(rng: Generator) -> Singer:
    """A Markov chain cut at a fixed length, at one of two, at an even one, or on a heavy tail."""
    walk = _walker(rng, int(rng.integers(2, 6)), float(rng.choice([0.4, 3.0])))
    kind = rng.integers(5)
    short, long = rng.integers(3, 9), rng.integers(9, 21)

    def sing() -> Tokens:
        heavy = min(1 + int(3 * rng.pareto(1.2)), 60)
        even = 2 * rng.integers(1, long // 2)
        return walk(int((short, long, rng.choice([short, long]), even, heavy)[kind]))

    return sing


def phrases(rng: Generator) -> Singer:
    """A finite language: templates whose slots reuse a few sets of phrases."""
    size, sets = int(rng.integers(3, 9)), rng.integers(2, 5)
    stock = [[_phrase(rng, size, 1, 4) for _ in range(rng.integers(1, 4))] for _ in range(sets)]
    templates = [rng.integers(sets, size=rng.integers(3, 7)) for _ in range(rng.integers(1, 5))]

    def sing() -> Tokens:
        slots = templates[rng.integers(len(templates))]
        return [token for k in slots for token in stock[k][rng.integers(len(stock[k]))]]

    return sing


REGULAR: Mapping[str, Callable[[Generator], Singer]] = {
    source.__name__: source for source in (automaton, individuals, repetition, lengths, phrases)
}


def regular_corpus(source: str, size: int, rng: Generator) -> Corpus:
    sing = REGULAR[source](rng)
    return Corpus.of(sing() for _ in range(size))


def mislabelled(corpus: Corpus, share: float, rng: Generator) -> Corpus:
    """The corpus with each token, at this rate, replaced by another of its alphabet."""
    size, (tokens, starts, _) = len(corpus.alphabet), corpus.strings
    shifts = (rng.random(len(tokens)) < share) * rng.integers(1, size, len(tokens))
    labels = np.array(corpus.alphabet)[(tokens + shifts) % size]
    return Corpus.of(part.tolist() for part in np.split(labels, starts[1:-1]))
