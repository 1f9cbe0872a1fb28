"""How hard `compare` works.

Work is counted, in about nanoseconds of one core, and not timed: a seed gives the same result on a
busy computer as on an idle one.
"""

from itertools import pairwise
from typing import NamedTuple

from grammarnn.corpora.corpus import Corpus

THRESHOLD = 3.0  # nats that decide a question: odds of 20 to 1
TOLERANCE = 0.5  # an error in the log Bayes factor that is not worth more work


def normal_work(corpus: Corpus) -> float:
    """The work of one class in one replicate's first round, at normal effort.

    Sampling grows with the tokens, a fit with those of the different sequences, and the number of
    fits with the size of the grammar, of which the different bigrams are a first guess.
    """
    bigrams = {pair for sequence in set(corpus.sequences) for pair in pairwise(sequence)}
    fits = 0.65e6 * len(corpus.distinct.tokens) + 0.12e9 * min(max(len(bigrams) - 16, 0), 40)
    return 0.35e9 + 0.17e6 * corpus.tokens + fits


class Effort(NamedTuple):
    replicates: int
    rounds: tuple[float, ...]  # each round's work, as a multiple of `normal_work`
    ceiling: float  # later rounds are cut to keep one class of one replicate within this work
    patience: float  # how large an error is still worth a third round
    share: float  # of the log Bayes factor: an error this small is never worth another round

    def rounds_for(self, corpus: Corpus) -> list[float]:
        kept = [self.rounds[0]]
        for wanted in self.rounds[1:]:
            affordable = min(wanted, self.ceiling / normal_work(corpus) - sum(kept))
            if affordable >= kept[0] / 2:
                kept.append(affordable)
        return kept

    def tolerance(self, rounds: int, log_bayes_factor: float) -> float:
        """The error that ends a run after so many rounds."""
        return max(TOLERANCE if rounds == 1 else self.patience, self.share * abs(log_bayes_factor))


EFFORTS = {
    "quick": Effort(4, (0.3,), 0.0, 0.0, 0.0),
    "normal": Effort(4, (1.0, 1.4, 1.0), 33e9, 3.0, 0.025),
    "thorough": Effort(8, (3.0, 6.0, 12.0), 300e9, TOLERANCE, 0.005),
}
