"""`fit`: the weights of a written grammar, from sequences."""

import math
import os
from collections import Counter
from numbers import Real
from typing import Literal, Unpack

from grammarnn.corpora.corpus import Corpus
from grammarnn.corpora.options import ReadOptions
from grammarnn.corpora.sources import CorpusSource, place_of, read_corpus
from grammarnn.corpora.text import EXAMPLE_PREFIX, format_sequence
from grammarnn.devices import repeatable
from grammarnn.errors import InputError, check_counts, notice
from grammarnn.fitting.fitted import Fit
from grammarnn.grammars.examples import DIALOGUE
from grammarnn.grammars.hierarchy import require_context_free
from grammarnn.grammars.rewriting import Tokens
from grammarnn.grammars.text import format_grammar
from grammarnn.workflows import grammar_input
from grammarnn.workflows.grammar_input import GrammarSource, some
from grammarnn.workflows.run_folder import claim
lazy from grammarnn.fitting.estimation import Estimation
lazy from grammarnn.fitting.likelihood import Likelihood
lazy from grammarnn.workflows.monitor import Monitor

Objective = Literal["likelihood", "frequencies"]

PARTICLES, MIN_PARTICLES = 1024, 64
MAX_PARTICLES, MAX_RESTARTS = 1_000_000, 10_000


def fit(
    grammar: GrammarSource,
    corpus: CorpusSource,
    *,
    objective: Objective = "likelihood",
    dirichlet: float | None = None,
    level: float = 0.95,
    restarts: int | None = None,
    particles: int = PARTICLES,
    seed: int | None = None,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    **reading: Unpack[ReadOptions],
) -> Fit:
    """Fit every rule's weight, starting from the given ones and from `restarts` random ones.

    By default there are as many restarts as it takes to reach the highest peaks repeatedly.
    `dirichlet` puts a symmetric prior of that weight on each left side's rules, and adds the
    evidence and intervals that hold the share `level` of the posterior. The objective
    `frequencies` matches the tokens' frequencies in place of maximising the likelihood.
    `corpus` and `reading` are as `read_corpus` takes them.
    """
    check_counts(0, restarts=restarts, seed=seed)
    check_counts(MIN_PARTICLES, particles=particles)
    if particles > MAX_PARTICLES or (restarts or 0) > MAX_RESTARTS:
        raise InputError(
            f"the limits are {MAX_PARTICLES:,} particles and {MAX_RESTARTS:,} restarts"
        )
    if objective not in ("likelihood", "frequencies"):
        raise InputError(f"the objective is likelihood or frequencies, not {objective!r}")
    if dirichlet is not None and not (isinstance(dirichlet, Real) and 1e-3 <= dirichlet <= 1e6):
        raise InputError(f"the Dirichlet weight must be from 0.001 to 1,000,000, not {dirichlet!r}")
    if dirichlet is not None and objective == "frequencies":
        raise InputError("frequency matching has no posterior; leave out the Dirichlet prior")
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"the level must be between 0 and 1, not {level!r}")
    read = grammar_input.read_grammar(grammar)
    if objective == "frequencies":
        require_context_free(read, "frequency matching")
    if isinstance(corpus, str) and corpus.lower() == EXAMPLE_PREFIX + "dialogue":
        corpus = [DIALOGUE]
    sequences = read_corpus(corpus, **reading)
    if unknown := {token for tokens in sequences.sequences for token in tokens} - set(
        read.terminals
    ):
        refused = {tokens for tokens in sequences.sequences if not unknown.isdisjoint(tokens)}
        cause = f"; it has no terminal {some(sorted(map(repr, unknown)))}"
        raise InputError(_underivable(sequences, refused) + cause)

    settings = {"objective": objective, "dirichlet": dirichlet, "restarts": restarts, "seed": seed}
    with claim(out, "fit", settings | {"particles": particles}, overwrite=overwrite) as folder:
        likelihood = Likelihood(read, sequences.sequences, device)
        values = likelihood.strings(likelihood.uniform()[None] - 0.01)[0].tolist()
        if refused := {
            s for s, x in zip(likelihood.distinct, values, strict=True) if x == -math.inf
        }:
            raise InputError(_underivable(sequences, refused))
        observed = Counter(token for tokens in sequences.sequences for token in tokens)
        with Monitor(folder.events, title="fit") as monitor, repeatable(likelihood.device):
            steps: Counter[str] = Counter()

            def report(name: str, value: float) -> None:
                monitor.scalar(name, value, steps[name])
                steps[name] += 1
                monitor.advance()

            estimation = Estimation(likelihood, observed, restarts, seed, report, notice)
            if dirichlet is not None:
                result = estimation.bayesian(float(dirichlet), float(level), particles)
            elif objective == "frequencies":
                result = estimation.frequency_matching()
            else:
                result = estimation.maximum_likelihood()
        folder.write_result(result)
        folder.write_text("grammar.txt", format_grammar(result.grammar))
    return result


def _underivable(corpus: Corpus, refused: set[Tokens]) -> str:
    first, *others = (at for at, tokens in enumerate(corpus.sequences) if tokens in refused)
    text, place = format_sequence(corpus.sequences[first]), place_of(corpus, first)
    message = f"{place}: the grammar cannot derive {text[:200]!r}" + "..." * (len(text) > 200)
    source, unit, _ = place.rsplit(" ", 2)
    places = dict.fromkeys(place_of(corpus, at) for at in others)
    if numbers := [other.removeprefix(f"{source} {unit} ") for other in places if other != place]:
        message += f", nor {unit}{'s' * (len(numbers) > 1)} {some(numbers)}"
    return message
