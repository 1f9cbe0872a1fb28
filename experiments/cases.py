"""Where experiments get their material: corpora drawn from the prior, and a search's grammars."""

from argparse import ArgumentParser, Namespace

from numpy.random import Generator

from grammarnn.cli.options import whole_number
from grammarnn.corpora.corpus import Corpus
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.prior import Prior
from grammarnn.models.greibach.urns import Simulated, prior_corpus
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates

LEAST_MEAN, LONGEST = 6.0, 100  # tokens


def add_drawing(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, whole_number(1)
    add("--prior", help="pinned hyperparameters, as for compare")
    add("--strings", type=count, default=100, help="in a drawn corpus")
    add("--alphabet", type=count, default=4, help="of a drawn corpus")
    add("--moves", type=count, default=10_000_000, help="at most, in each run of a sandwich")


def drawn(options: Namespace, regular: bool, rng: Generator) -> Simulated:
    sizes = {"strings": options.strings, "alphabet": options.alphabet, "longest": LONGEST}
    return prior_corpus(Prior.of(options.prior), regular, rng, least_mean=LEAST_MEAN, **sizes)


def searched(corpus: Corpus, prior: Prior, effort: float, rng: Generator) -> dict[str, list[Mode]]:
    """Each class's best grammars, by one replicate of `compare`'s search."""
    search = Replicates(corpus, prior, 1, int(rng.integers(2**31)), Jobs(), Monitor(silent=True))
    search.search(effort)
    return {"regular": search.modes(0), "context-free": search.modes(1)}
