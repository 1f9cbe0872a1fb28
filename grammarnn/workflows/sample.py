"""`sample`: strings drawn from a grammar."""

import os
from dataclasses import dataclass

import numpy as np

from grammarnn.collector import uncollected
from grammarnn.corpora.text import format_sequence
from grammarnn.errors import InputError, check_counts, notice
from grammarnn.grammars.automata import Automaton
from grammarnn.grammars.numbers import number_text
from grammarnn.grammars.rewriting import Tokens
from grammarnn.grammars.sampling import draw
from grammarnn.workflows import grammar_input
from grammarnn.workflows.grammar_input import GrammarSource, Listing

MAX_STRINGS, MAX_STEPS = 10_000_000, 10_000_000


@dataclass(frozen=True)
class Samples(Listing[str]):
    """A list of strings, written as the lines of a corpus are."""

    sequences: list[Tokens]
    failed: int  # derivations that got stuck, and were drawn again
    cut_off: int  # derivations that passed the step limit, and were drawn again

    def to_json(self) -> list[str]:
        return self.items


@uncollected()
def sample(
    grammar: GrammarSource,
    n: int = 10,
    *,
    given: str | Automaton | None = None,
    max_steps: int | None = None,
    seed: int | None = None,
    device: str = "auto",
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> Samples:
    """`n` independent strings, given that the derivation ends within `max_steps` rules."""
    check_counts(0, n=n, seed=seed)
    check_counts(1, max_steps=max_steps)
    grammar_input.check_device(device)
    if n > MAX_STRINGS or (max_steps or 0) > MAX_STEPS:
        raise InputError(f"the limits are {MAX_STRINGS:,} strings and {MAX_STEPS:,} steps")
    read = grammar_input.read_conditioned(grammar, given)
    drawn = draw(read, n, np.random.default_rng(seed), max_steps)
    total = n + drawn.failed + drawn.cut_off
    if drawn.termination is not None and drawn.termination < 1 - 1e-9:
        ends = number_text(drawn.termination)
        notice(f"a derivation ends with probability {ends}; only those that end are drawn")
    if drawn.failed:
        notice(f"{drawn.failed:,} of {total:,} derivations got stuck and were drawn again")
    if drawn.cut_off:
        notice(
            f"{drawn.cut_off:,} of {total:,} derivations passed {drawn.max_steps:,} steps and were "
            "drawn again, so the longest strings are missing (--max-steps)"
        )
    written = {token: format_sequence([token]) for token in read.terminals}
    texts = [" ".join(map(written.__getitem__, tokens)) for tokens in drawn.sequences]
    result = Samples(texts, drawn.sequences, drawn.failed, drawn.cut_off)
    grammar_input.keep(result, "sample", out, overwrite, max_steps=drawn.max_steps, seed=seed)
    return result
