"""Reading what a user states of a prior, for any model."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from typing import Any

from grammarnn.errors import InputError


def stated(prior: type, given: object, **aliases: str) -> dict[str, Any]:
    """The fields of the dataclass `prior` that a mapping, or text such as `a=1,b=2`, gives."""
    if given is not None and not isinstance(given, str | Mapping):
        raise InputError(f"prior: {given!r} is not a {prior.__name__}, a mapping or KEY=VALUE text")
    keys = aliases | {field.name: field.name for field in fields(prior)}
    values: dict[str, Any] = {}
    for typed, value in _pairs(given) if isinstance(given, str) else (given or {}).items():
        if (name := keys.get(str(typed).strip().lower())) is None:
            raise InputError(f"prior: unknown key {typed!r}; choose from {', '.join(keys)}")
        if name in values:
            raise InputError(f"prior: {name} is given twice")
        values[name] = value
    return values


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    for part in filter(str.strip, text.split(",")):
        key, equals, value = part.partition("=")
        if not equals:
            raise InputError(f"prior: {part.strip()!r} is not KEY=VALUE; a comma starts the next")
        yield key, value
