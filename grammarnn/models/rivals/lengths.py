"""Two processes that choose lengths outright, where a Markov chain only decides when to stop."""

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Strings
from grammarnn.models.rivals.choices import Score, product, score
from grammarnn.models.rivals.context_tree import TREES, variable_order
from grammarnn.models.rivals.durations import durations
from grammarnn.models.rivals.markov import given_lengths, with_ends


def repetition(strings: Strings, alphabet: int) -> Score:
    """A renewal process: a token repeats for a length drawn from its own distribution.

    Then another token, or the end, is chosen given that one: always one of `alphabet` options.
    """
    begins = np.append(True, np.diff(strings.tokens) != 0)
    begins[strings.starts[:-1]] = True
    firsts = np.flatnonzero(begins)
    runs = Strings(strings.tokens[firsts], np.searchsorted(firsts, strings.starts), strings.counts)
    steps = with_ends(runs, alphabet)
    steps = steps._replace(options=np.full_like(steps.options, alphabet))
    changes = steps.deepened(steps.roots, 1, np.arange(len(steps.owners)))
    owners, lengths = steps.owners[steps.outcomes < alphabet], np.diff(firsts, append=len(begins))
    order = np.argsort(runs.tokens, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(runs.tokens[order])) + 1)
    repeats = (durations(owners[group], lengths[group], strings.counts) for group in groups)
    return product(score(changes, strings.counts), *repeats)


def free_length(strings: Strings, alphabet: int, rng: Generator, trees: int = TREES) -> Score:
    """A string's length is drawn first, and a Markov chain of variable order fills it."""
    owners = np.arange(len(strings.counts))
    return product(
        durations(owners, np.diff(strings.starts), strings.counts),
        variable_order(given_lengths(strings, alphabet), strings.counts, rng, trees),
    )
