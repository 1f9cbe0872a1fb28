"""What the commands that take a grammar accept, and what they say about it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from grammarnn.corpora.files import read_lines
from grammarnn.corpora.text import EXAMPLE_PREFIX
from grammarnn.devices import resolve_device
from grammarnn.errors import InputError, notice
from grammarnn.grammars.automata import Automaton
from grammarnn.grammars.conditioning import condition
from grammarnn.grammars.examples import EXAMPLES
from grammarnn.grammars.grammar import Grammar, Nonterminal
from grammarnn.grammars.interop import from_nltk
from grammarnn.grammars.machines import Machine, is_machine, parse_machine
from grammarnn.grammars.text import parse_grammar
lazy from grammarnn.workflows.run_folder import claim

#: Also an NLTK grammar, or a list of lines.
GrammarSource = str | os.PathLike[str] | Grammar | Machine | Any

MAX_NOTICES = 5


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_NOTICES:,} more" if len(names) > MAX_NOTICES else ""
    return ", ".join(names[:MAX_NOTICES]) + more


def read_grammar(source: GrammarSource) -> Grammar:
    """From a file, `example:NAME`, text, a list of lines, a `Machine` or an NLTK grammar."""
    if isinstance(source, Grammar):
        return source
    if isinstance(source, Machine):
        return source.to_grammar()
    if hasattr(source, "productions"):
        return from_nltk(source)
    name, text = _named_text(source)
    if is_machine(text):
        return parse_machine(text, name).to_grammar()
    grammar = parse_grammar(text, name)
    for message in grammar.notices[:MAX_NOTICES]:
        notice(message)
    if len(grammar.notices) > MAX_NOTICES:
        notice(f"{name}: and likewise for {len(grammar.notices) - MAX_NOTICES:,} more left sides")
    defined = {s.name for left in grammar.alternatives for s in left if isinstance(s, Nonterminal)}
    missing = [n for n in grammar.nonterminals if n not in defined and not n.startswith("Fail")]
    if missing:
        notice(
            f"{name}: no rule rewrites {some(missing)}, so derivations fail there "
            "(a terminal needs quotes; an empty right side has no symbol)"
        )
    return grammar


def _named_text(source: object) -> tuple[str, str]:
    if isinstance(source, list | tuple) and all(isinstance(line, str) for line in source):
        return "grammar", "\n".join(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a grammar is a path, text or a Grammar, not {type(source).__name__}")
    name = os.fspath(source)
    if name.startswith(EXAMPLE_PREFIX):
        key = name.removeprefix(EXAMPLE_PREFIX).lower()
        if key not in EXAMPLES:
            raise InputError(
                f"there is no example grammar {key!r}; choose from {', '.join(EXAMPLES)}"
            )
        return name, EXAMPLES[key]
    if (
        isinstance(source, str)
        and any(map(name.count, ("->", "→", "\n")))
        and not os.path.exists(name)
    ):
        return "grammar", name
    return name, "\n".join(read_lines(name))


def read_conditioned(source: GrammarSource, given: str | Automaton | None) -> Grammar:
    grammar = read_grammar(source)
    return grammar if given is None else condition(grammar, given).grammar


def check_device(device: str) -> None:
    """Refuse a device that is not there, without loading PyTorch for the default."""
    if device != "auto":
        resolve_device(device)


def keep(result: Any, command: str, out: Any, overwrite: bool, **settings: Any) -> None:
    """Write a finished result to the run folder `out`, if there is one."""
    if out is not None:
        with claim(out, command, settings, overwrite=overwrite) as folder:
            folder.write_result(result)


@dataclass(frozen=True)
class Listing[Item](Sequence[Item]):
    """A result that is read as a list."""

    items: list[Item]

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: Any) -> Any:
        return self.items[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.items)

    def __str__(self) -> str:
        return "\n".join(map(str, self.items))
