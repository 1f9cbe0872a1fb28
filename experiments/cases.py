"""What experiments work on: corpora drawn from the prior, a search's grammars, comparisons."""

from argparse import ArgumentParser, Namespace

from numpy.random import Generator

from grammarnn.cli.options import whole_number
from grammarnn.corpora.corpus import Corpus
from grammarnn.models.greibach.derivations import Mode
from grammarnn.models.greibach.predictive.urns import Simulated, prior_corpus
from grammarnn.models.greibach.prior import Prior
from grammarnn.workflows.compare import weigh
from grammarnn.workflows.comparison import Comparison
from grammarnn.workflows.effort import EFFORTS
from grammarnn.workflows.jobs import Jobs
from grammarnn.workflows.monitor import Monitor
from grammarnn.workflows.replicates import Replicates
from grammarnn.workflows.settings import checked_settings

LEAST_MEAN, LONGEST = 6.0, 100  # tokens


def add_prior(parser: ArgumentParser) -> None:
    parser.add_argument("--prior", help="pinned hyperparameters, as for compare")


def add_effort(parser: ArgumentParser) -> None:
    parser.add_argument("--effort", choices=EFFORTS, default="normal", help="of each comparison")


def add_search(parser: ArgumentParser) -> None:
    parser.add_argument("--search", type=float, default=1.0, help="each one's work; 1 is normal")


def add_drawing(parser: ArgumentParser, moves: int) -> None:
    add, count = parser.add_argument, whole_number(1)
    add_prior(parser)
    add("--strings", type=count, default=100, help="in a drawn corpus")
    add("--alphabet", type=count, default=4, help="of a drawn corpus")
    add("--moves", type=count, default=moves, help="at most, in each run of a sandwich")


def drawn(options: Namespace, regular: bool, rng: Generator) -> Simulated:
    sizes = {"strings": options.strings, "alphabet": options.alphabet, "longest": LONGEST}
    return prior_corpus(Prior.of(options.prior), regular, rng, least_mean=LEAST_MEAN, **sizes)


def searched(corpus: Corpus, prior: Prior, work: float, rng: Generator) -> dict[str, list[Mode]]:
    """Each class's best grammars, by one replicate of `compare`'s search."""
    search = Replicates(corpus, prior, 1, int(rng.integers(2**31)), Jobs(), Monitor(silent=True))
    search.search(work)
    return {"regular": search.modes(0), "context-free": search.modes(1)}


def compared(
    corpus: Corpus, prior: Prior | str | None, effort: str, seed: int, estimator: str = "smc"
) -> Comparison:
    """The figures that `compare` gives for this seed, on one core."""
    return weigh(corpus, checked_settings(estimator, prior, effort, seed, "cpu"))
