"""The files that paths, folders and patterns stand for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator

from grammarnn.corpora.formats import SUFFIXES
from grammarnn.corpora.reading import Log
from grammarnn.errors import InputError

MAX_FILES = 100_000
RUN_MARK = "run.json"  # a run that is kept beside the data is not part of them

_HIDDEN = (".", "~$", "__MACOSX")
_ABOUT = re.compile(r"(?i)read_?me|licen[cs]e|citation")


def expand(paths: Iterable[str], log: Log) -> list[str]:
    """Each file once. Those in a folder come in natural order: 2.txt before 10.txt."""
    files: dict[str, str] = {}
    for path in paths:
        for file in _files(path, log):
            if (real := os.path.realpath(os.path.expanduser(file))) in files:
                log.drop("a file that was given twice", file)
            files.setdefault(real, file)
            if len(files) > MAX_FILES:
                raise InputError(f"{path}: past the limit of {MAX_FILES:,} files")
    return list(files.values())


def _files(path: str, log: Log) -> Iterator[str]:
    full = os.path.expanduser(path)
    if os.path.isdir(full):
        found = False
        for file in _walk(full, log):
            found = True
            yield file
        if not found:
            raise InputError(f"{path}: the folder has no file ending in {', '.join(SUFFIXES)}")
    elif "*" in path and not os.path.exists(full) and (matches := glob.glob(full)):
        for match in sorted(matches, key=_natural):
            yield from _files(match, log)
    else:
        yield path


def _walk(top: str, log: Log) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    seen = set()
    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in seen or RUN_MARK in names:
            log.drop("a kept run, or a folder that was already read", folder)
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            (name for name in folders if not name.startswith(_HIDDEN)), key=_natural
        )
        for name in sorted((name for name in names if not name.startswith(_HIDDEN)), key=_natural):
            path = os.path.join(folder, name)
            if name.lower().endswith(SUFFIXES) and not _ABOUT.match(name):
                yield path
            else:
                log.drop("a file of another kind", path)


def _natural(name: str) -> tuple[list[str | int], str]:
    parts = re.split("([0-9]+)", name.casefold())
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name
