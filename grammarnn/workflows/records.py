"""Values as a NumPy archive that is read back exactly, and without unpickling.

The archive's first array is JSON, in which a list opens with the name of a kind; the others are the
value's own arrays. A file can name only the kinds below and the dataclasses and named tuples of
`PACKAGES`. Those are filled in field by field, so that none of their code runs.
"""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from fractions import Fraction
from functools import cache
from importlib import import_module
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from numpy.random import PCG64, Generator, SeedSequence

PACKAGES = tuple(
    f"grammarnn.{layer}."
    for layer in ("charts", "corpora", "fitting", "grammars", "inference", "models", "workflows")
)
_PLAIN = frozenset({type(None), bool, int, float, str})
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, list, set, frozenset)}
_FACTORIES = {kind.__name__: kind for kind in (int, float, list, set, dict)}


def dump(value: Any, stream: IO[bytes]) -> None:
    """Raises TypeError for a value that could not be read back as it is."""
    with ZipFile(stream, "w", ZIP_DEFLATED, compresslevel=1) as archive:  # NumPy's level is slow
        for number, array in enumerate(_arrays(value)):
            with archive.open(f"arr_{number}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(stream: IO[bytes]) -> Any:
    with np.load(stream, allow_pickle=False) as archive:
        return _decode(json.loads(archive["arr_0"].tobytes()), lambda n: archive[f"arr_{n}"])


def digest(value: Any) -> str:
    """A hash that is the same in every process."""
    hashed = hashlib.sha256()
    for array in _arrays(value):
        hashed.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return hashed.hexdigest()


def _arrays(value: Any) -> list[np.ndarray]:
    arrays: list[np.ndarray] = []
    text = json.dumps(_encode(value, arrays), separators=(",", ":"))
    return [np.frombuffer(text.encode(), np.uint8), *arrays]


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    def each(items: Any) -> list[Any]:
        return [item if type(item) in _PLAIN else _encode(item, arrays) for item in items]

    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind in (tuple, list):
        return [kind.__name__, *each(value)]
    if kind in (set, frozenset):
        return [kind.__name__, *sorted(each(value), key=repr)]
    if kind in (dict, Counter):
        return [kind.__name__, each(value), each(value.values())]
    if kind is defaultdict and value.default_factory in _FACTORIES.values():
        return ["defaultdict", value.default_factory.__name__, _encode(dict(value), arrays)]
    if kind is Fraction:
        return ["Fraction", hex(value.numerator), hex(value.denominator)]
    if isinstance(value, np.number | np.bool_ | np.str_):
        return ["scalar", value.dtype.str, value.item()]
    if kind is np.ndarray and not value.dtype.hasobject:
        arrays.append(value)
        return ["array", len(arrays)]
    if kind is Generator and type(bits := value.bit_generator) is PCG64:
        return ["Generator", *each([bits.state, value.bit_generator.seed_seq.state])]
    if _is_record(kind):
        names = kind._fields if isinstance(value, tuple) else [f.name for f in fields(kind)]
        values = each(getattr(value, name) for name in names)
        return ["record", kind.__module__, kind.__name__, *values]
    raise TypeError(f"a checkpoint cannot hold a {kind.__module__}.{kind.__qualname__}")


def _decode(node: Any, array: Callable[[int], np.ndarray]) -> Any:
    def each(items: list[Any]) -> list[Any]:
        return [_decode(item, array) if type(item) is list else item for item in items]

    match node:
        case [str(kind), *items] if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](each(items))
        case ["dict" | "Counter" as kind, keys, values]:
            mapping = dict(zip(each(keys), each(values), strict=True))
            return mapping if kind == "dict" else Counter(mapping)
        case ["defaultdict", factory, mapping]:
            return defaultdict(_FACTORIES[factory], _decode(mapping, array))
        case ["Fraction", numerator, denominator]:
            return Fraction(int(numerator, 16), int(denominator, 16))
        case ["scalar", dtype, item]:
            return np.dtype(dtype).type(item)
        case ["array", number]:
            return array(number)
        case ["Generator", *parts]:
            state, origin = each(parts)
            bits = PCG64(SeedSequence(**origin))  # the origin decides what `spawn` gives
            bits.state = state
            return Generator(bits)
        case ["record", module, name, *values]:
            return _record(_record_type(module, name), each(values))
        case list() | dict():
            raise ValueError("not a stored value")
    return node


def _is_record(kind: Any) -> bool:
    return (
        isinstance(kind, type)
        and kind.__module__.startswith(PACKAGES)
        and kind.__qualname__ == kind.__name__
        and (is_dataclass(kind) or (issubclass(kind, tuple) and hasattr(kind, "_fields")))
    )


@cache
def _record_type(module: str, name: str) -> Any:
    if module.startswith(PACKAGES) and _is_record(kind := vars(import_module(module)).get(name)):
        return kind
    raise ValueError(f"{module}.{name} is not one of grammarnn's records")


def _record(kind: Any, values: list[Any]) -> Any:
    if issubclass(kind, tuple):
        return kind._make(values)
    record = object.__new__(kind)
    for field, value in zip(fields(kind), values, strict=True):
        object.__setattr__(record, field.name, value)
    return record
