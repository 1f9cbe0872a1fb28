"""The evidence of explanations that need no grammar, on the scale of the two classes'."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.random import Generator

from grammarnn.corpora.corpus import Corpus, Strings
from grammarnn.models.rivals.choices import Score, score
from grammarnn.models.rivals.context_tree import MAX_DEPTH, variable_order
from grammarnn.models.rivals.lengths import free_length, repetition
from grammarnn.models.rivals.markov import orders, with_ends
from grammarnn.models.rivals.mixture import mixture

CHAIN = "markov_"  # and then the order
PAST_BEST = 2  # orders that are listed after the best


@dataclass(frozen=True)
class Rival:
    """The evidence is exact, so that `error` is 0, unless it is a lower `bound`."""

    name: str
    description: str
    log_evidence: float
    error: float = 0.0
    bound: bool = False


def _markov(strings: Strings, alphabet: int, count: int | None) -> list[Score]:
    """So many orders, or else two past the best. The evidence can fall before it rises."""
    tried = count or min(np.diff(strings.starts).max(), MAX_DEPTH) + 1
    chains = islice(orders(with_ends(strings, alphabet)), tried)
    scores = [score(choices, strings.counts) for choices in chains]
    return scores[: count or np.argmax([found.log_evidence for found in scores]) + 1 + PAST_BEST]


def _scored(
    strings: Strings, alphabet: int, rng: Generator, chains: int | None = None
) -> list[tuple[Rival, np.ndarray]]:
    scores = {
        f"{CHAIN}{order}": (f"Markov chain of order {order}", found)
        for order, found in enumerate(_markov(strings, alphabet, chains))
    }
    mixed = mixture(strings, alphabet, rng)
    scores |= {
        "variable_order": (
            "Markov chain of variable order",
            variable_order(with_ends(strings, alphabet), strings.counts, rng),
        ),
        "repetition": ("Repetition (renewal) process", repetition(strings, alphabet)),
        "free_length": ("Markov chain with free lengths", free_length(strings, alphabet, rng)),
        "mixture": (
            f"Mixture of Markov chains ({mixed.chains} of order {mixed.order})",
            mixed.score,
        ),
    }
    return [
        (
            Rival(name, text, float(found.log_evidence), bound=name == "mixture"),
            found.log_predictive,
        )
        for name, (text, found) in scores.items()
    ]


def weigh_rivals(corpus: Corpus, rng: Generator) -> tuple[Rival, ...]:
    """Markov chains of each order, and then the other rivals."""
    return tuple(rival for rival, _ in _scored(corpus.distinct, len(corpus.alphabet), rng))


def rival_predictions(
    training: Corpus, held: Corpus, rivals: tuple[Rival, ...], rng: Generator
) -> dict[str, np.ndarray]:
    """By name, each rival's log p(sequence | training) for every held sequence."""
    known, asked = training.distinct, held.distinct
    strings = Strings(
        np.append(known.tokens, asked.tokens),
        np.append(known.starts, known.starts[-1] + asked.starts[1:]),
        np.append(known.counts, 0 * asked.counts),
    )
    places = {sequence: place for place, sequence in enumerate(dict.fromkeys(held.sequences))}
    chains = sum(rival.name.startswith(CHAIN) for rival in rivals)
    return {
        rival.name: logs[[places[sequence] for sequence in held.sequences]]
        for rival, logs in _scored(strings, len(training.alphabet), rng, chains)
    }
