"""A fitted Greibach grammar as a `Grammar`, which has a text form."""

from collections.abc import Sequence

from grammarnn.charts.fused import START
from grammarnn.grammars.grammar import Grammar, Nonterminal, Rule, Terminal
from grammarnn.models.greibach.derivations import Counts
from grammarnn.models.greibach.search.edits import sizes


def grammar_of(counts: Counts, alphabet: Sequence[str], figures: int = 4) -> Grammar:
    """Relative frequencies, rounded. Symbols are numbered as a reader would meet them."""
    totals, by_count = sizes(counts), sorted(counts, key=lambda rule: -counts[rule])
    met, rules = [START], []

    def named(symbol: int) -> Nonterminal:
        if symbol not in met:
            met.append(symbol)
        return Nonterminal(f"N{met.index(symbol)}" if symbol != START else "S")

    for symbol in met:
        for left, a, right in (rule for rule in by_count if rule[0] == symbol):
            weight = float(f"{counts[left, a, right] / totals[left]:.{figures}g}")
            rules.append(Rule((named(left),), (Terminal(alphabet[a]), *map(named, right)), weight))
    return Grammar(rules)
