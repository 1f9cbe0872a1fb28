"""What the names of columns mean, and finding the columns, tiers or sheets that a user names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from grammarnn.corpora.reading import listed
from grammarnn.errors import InputError

_CALL = "(call|syllable|syll?|note|unit|element|phrase|gesture|behaviou?r|vocali[sz]ation|event)"
_KIND = "(type|label|class|category|code|name)"
_ID = "(id|identity|no|nr|num|number|name|code|index)?"
_UNIT = "(in)?(s|secs?|seconds?|ms|msec|milliseconds|min|minutes|samples?|frames?)?"
_ANIMAL = "individual|indiv|ind|subject|animal|bird|whale|caller|singer|speaker|signall?er|actor"

#: A name has the first role whose pattern matches all of its `key`.
_ROLES = {
    "start": f"{_CALL}?(time|t)?(start|begin|beg|onset)(time)?{_UNIT}|[tx]min|from|t0",
    "time": f"{_CALL}?(time|timestamp|t){_UNIT}|seconds|datetime|fileoffset|(begin)?clocktime",
    "end": f"{_CALL}?(time|t)?(end|stop|offset|finish)(time)?{_UNIT}|[tx]max|to|t1",
    "duration": f"{_CALL}?(duration|dur|deltatime){_UNIT}",
    "position": f"{_CALL}?(position|pos|order|step)(in(bout|song|sequence))?",
    "individual": f"({_ANIMAL}|focal){_ID}",
    "recording": "(begin|sound|audio|wav|media|video|source|notated)?(files?|path|filepath)(name)?"
    f"|(recording|rec|session|observation|trial|video|file|wav|encounter){_ID}",
    "date": "(begin|recording)?date|day",
    "sequence": f"sequences?|seq|songs?|bout|string|utterance|sentence|tokens|labels|{_CALL}s"
    f"|{_CALL}(sequence|seq|string)",
    "group": f"(bout|sequence|seq|song|utterance|sentence|series){_ID}",
    "id": "id",
    "label": f"label|annotation|token|symbol|{_CALL}{_KIND}?|(song|sound|signal|coda|pulse){_KIND}",
    "kind": f"{_KIND}|species{_KIND}?|commonname|text|tag|mark|sound|signal|word",
    "count": "count|counts|occurrences|tally",
    "frequency": "n|freq|frequency",
    "aside": "comments?(start|stop)?|remarks?|description|selection|view|channel|.*(file|path)",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}


def key(name: str) -> str:
    """A name without its case, punctuation, spaces and bracketed unit."""
    plain = re.sub(r"\([^()]*\)|\[[^][]*\]", "", unicodedata.normalize("NFKC", name))
    return "".join(filter(str.isalnum, plain.casefold()))


@lru_cache(maxsize=4096)
def role(name: str) -> str | None:
    plain = key(name[:80])
    return next((role for role, pattern in _PATTERNS.items() if pattern.fullmatch(plain)), None)


def says_total(cell: str) -> bool:
    return key(cell) in ("total", "totals", "grandtotal", "sum")


def select(names: Sequence[str], selectors: Iterable[str], what: str, place: str) -> list[int]:
    """The positions meant by names, numbers from 1, patterns with `*`, or ranges `FIRST:LAST`."""
    chosen: list[int] = []
    for selector in selectors:
        found = _matches(names, selector, what, place)
        if not found and "," in selector:
            found = select(names, selector.split(","), what, place)
        if not found:
            raise InputError(f"{place}: no {what} {selector!r}; there are {listed(list(names))}")
        chosen += found
    return list(dict.fromkeys(chosen))


def _matches(names: Sequence[str], selector: str, what: str, place: str) -> list[int]:
    selector = selector.strip()
    found = [index for index, name in enumerate(names) if name == selector]
    if not found and "*" in selector:
        pattern = selector.casefold()
        return [index for index, name in enumerate(names) if fnmatchcase(name.casefold(), pattern)]
    if not found and selector.count(":") == 1:
        first, last = selector.split(":")
        starts = _matches(names, first, what, place) if first else [0]
        ends = _matches(names, last, what, place) if last else [len(names) - 1]
        if starts and ends:
            return list(range(starts[0], ends[-1] + 1))
    if not found and (wanted := key(selector)):
        found = [index for index, name in enumerate(names) if key(name) == wanted]
    if len(found) > 1:
        numbers = " or ".join(str(index + 1) for index in found)
        raise InputError(f"{place}: several {what}s are called {selector!r}; give {numbers}")
    if not found and re.fullmatch("[0-9]{1,6}", selector) and 1 <= int(selector) <= len(names):
        return [int(selector) - 1]
    return found
