"""The decorators that compile hot loops with Numba and cache them on disk.

Numba invalidates a cached function when its own file changes, but not when a function or
constant that it takes from another file does. The cache folder is therefore named after both. A
kernel must use no name that is imported lazily.
"""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba

_IMPORT = re.compile(r"^from (grammarnn\S*) import (\([^)]*|.*)", re.MULTILINE)


@cache
def _digest(module: str) -> str:
    """A hash of a module's source and of the package's modules that it imports, unless lazily."""
    source = Path(vars(sys.modules[module])["__file__"]).read_text(encoding="utf-8")
    imported = [
        name
        for origin, names in _IMPORT.findall(source)
        for name in (origin, *(f"{origin}.{word}" for word in re.findall(r"\w+", names)))
        if name in sys.modules
    ]
    return hashlib.sha256((source + "".join(map(_digest, imported))).encode()).hexdigest()[:16]


def _folder(module: str) -> Path:
    chosen = vars(numba.config)["CACHE_DIR"] or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser("~/.cache"), "grammarnn", _digest(module))


def _compile[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    settings = vars(numba.config)
    chosen = settings["CACHE_DIR"]
    settings["CACHE_DIR"] = str(_folder(function.__module__))
    try:
        jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
        return cast(Function, jit(function))
    finally:
        settings["CACHE_DIR"] = chosen


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function."""
    return _compile(function, _nrt=True)


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile without counting references: for a function that makes and returns no array."""
    return _compile(function, _nrt=False)


def compile_once(exercise: Callable[[], None]) -> None:
    """Run code that calls kernels, with a notice of the wait, unless it has been run before."""
    installation = f"{__file__} {os.path.getmtime(__file__)} {numba.__version__} {sys.version}"
    marker = _folder(exercise.__module__) / hashlib.sha256(installation.encode()).hexdigest()[:16]
    if not marker.exists():
        print("grammarnn: compiling on first use, which takes about a minute", file=sys.stderr)
        exercise()
        with suppress(OSError):  # Numba too does without a cache that it cannot write
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
