"""The grammar that `segment` is given, and why it does not derive a line."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from grammarnn.corpora.files import read_lines
from grammarnn.corpora.raw_text import Symbols, composed, split_symbols
from grammarnn.errors import InputError
from grammarnn.grammars.adaptor import AdaptorGrammar, parse_adaptor_grammar
from grammarnn.grammars.adaptor_library import BUILT_IN, built_in
from grammarnn.models.adaptor.extension import SEPARATOR, UNSEEN
lazy from grammarnn.charts.recogniser import Recogniser
lazy from grammarnn.models.adaptor.model import Model

#: The name of a built-in grammar, a file, a grammar's text, or a list of its lines.
GrammarSource = str | os.PathLike[str] | Sequence[str]

MAX_CUBIC_SYMBOLS = 2_000


def built_in_name(source: GrammarSource) -> str | None:
    return source.lower() if isinstance(source, str) and source.lower() in BUILT_IN else None


def read_written(source: GrammarSource) -> AdaptorGrammar:
    if not isinstance(source, str | os.PathLike):
        return parse_adaptor_grammar(source)
    name = os.fspath(source)
    if os.path.exists(os.path.expanduser(name)):
        return parse_adaptor_grammar(read_lines(name), name)
    if "-->" in name:
        return parse_adaptor_grammar(name.splitlines())
    raise InputError(f"the grammar {name!r} is neither a file nor one of {', '.join(BUILT_IN)}")


def make_built_in(
    name: str, alphabet: Collection[str], vowels: str | Iterable[str] | None, tokens: bool
) -> AdaptorGrammar:
    """A letter that is listed as a vowel is one under any marks too."""
    if isinstance(vowels, str):
        vowels = split_symbols(vowels.replace(",", " "), tokens)
    listed = set(map(composed, vowels or ()))
    if not tokens:
        listed |= {s for s in alphabet if unicodedata.normalize("NFD", s)[0] in listed}
    if listed and listed.isdisjoint(alphabet):
        advice = "; separate them by spaces or commas" if tokens else ""
        raise InputError(f"the text has none of the vowels {' '.join(sorted(listed))}{advice}")
    return built_in(name, alphabet, listed)


class Derivations:
    """Tells which category derives a string. Only if `novel` may it have unseen symbols."""

    def __init__(self, model: Model, novel: bool) -> None:
        self.model, self.recognisers = model, dict[int, "Recogniser"]()
        self.number = {text: index for index, text in enumerate(model.grammar.terminals)}
        self.unseen = self.number.get(UNSEEN, -1) if novel else -1

    def category(self, string: Symbols, categories: Sequence[int]) -> int:
        """The first that does; or else an InputError that names the symbol at fault."""
        if len(string) > MAX_CUBIC_SYMBOLS and len(self.model.network.called):
            raise InputError(
                f"past the limit of {MAX_CUBIC_SYMBOLS:,} symbols a line, for a grammar that "
                "recurs elsewhere than at the end of a rule"
            )
        tokens, faults = [self.number.get(symbol, self.unseen) for symbol in string], []
        for category in categories:
            if category not in self.recognisers:
                self.recognisers[category] = self.model.recogniser(category)
            if (fault := self.recognisers[category].fault(tokens)) is None:
                return category
            faults.append(fault)
        raise InputError(f"the grammar cannot derive it: {self._cause(string, max(faults))}")

    def _cause(self, string: Symbols, fault: int) -> str:
        before = [symbol for symbol in string[:fault] if symbol != SEPARATOR]
        if fault == len(string) or string[fault] == SEPARATOR:
            what = "a line" if fault == len(string) else "a segment"
            return f"{what} cannot end with symbol {len(before)}, {before[-1]!r}"
        named = f"symbol {len(before) + 1}, {string[fault]!r},"
        if string[fault] in self.number:
            return f"{named} cannot " + (
                f"follow {''.join(before[-8:])!r}" if before else "begin it"
            )
        longer = any(len(split_symbols(text, False)) > 1 for text in self.number)
        spaced = longer and all(len(split_symbols(symbol, False)) <= 1 for symbol in string)
        return f"{named} is in no rule" + "; if spaces separate the symbols, give --tokens" * spaced
