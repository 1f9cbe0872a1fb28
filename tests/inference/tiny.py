"""Tiny problems, on which everything can be listed."""

from itertools import product

import numpy as np
from hypothesis import strategies as st
from sympy.utilities.iterables import multiset_partitions

from grammarnn import Corpus, Prior
from grammarnn.models.greibach.derivations import Derivations

corpora = (
    st.lists(st.text("aab", min_size=1, max_size=4), min_size=1, max_size=4)
    .filter(lambda strings: sum(map(len, strings)) <= min(7, 4 + len(strings)))
    .map(lambda strings: Corpus(tuple(map(tuple, strings)), ("a", "b", "c")))
)


def priors(free):
    def between(low, high):
        return st.floats(low, high) | st.none() if free else st.floats(low, high)

    terminals = st.just("uniform") | st.floats(0.1, 5)
    weight = between(0.05, 20)
    return st.builds(Prior, weight, weight, between(0.05, 0.95), between(0.1, 3), terminals)


def every_derivation(corpus):
    def trees(length):
        for arities in product(range(length), repeat=length):
            depths = 1 + np.cumsum(np.array(arities) - 1)
            if depths[-1] == 0 and (depths[:-1] > 0).all():
                yield arities

    inner = np.setdiff1d(np.arange(corpus.tokens), corpus.strings.starts).tolist()
    for forest in product(*(trees(len(sequence)) for sequence in corpus.sequences)):
        for partition in multiset_partitions(inner) if inner else [[]]:
            symbols = np.zeros(corpus.tokens, np.int32)
            for symbol, positions in enumerate(partition, 1):
                symbols[positions] = 3 * symbol
            yield Derivations(symbols, np.concatenate(forest).astype(np.int32))
