"""Files that are whole or absent, and the folder of them from which a run resumes."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

from grammarnn.workflows import records


@contextmanager
def replacing(file: Path) -> Iterator[IO[bytes]]:
    """A stream whose contents take the place of `file` once they are all on the disk."""
    partial = file.with_name(f".{file.name}.partial")
    try:
        with open(partial, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(partial, file)
    finally:
        partial.unlink(missing_ok=True)


@cache
def code_digest() -> str:
    """A hash of the package's source, which changes between releases too."""
    sources = (file.read_text("utf-8") for file in Path(__file__).parents[1].rglob("[!.]*.py"))
    return hashlib.sha256("\0".join(sorted(sources)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Checkpoints:
    """Values kept by key. Without a folder, nothing is kept."""

    folder: Path | None = None
    writable: bool = True

    def save(self, key: str, value: Any) -> None:
        if self.folder and self.writable:
            with replacing(self.folder / _file_name(key)) as stream:
                records.dump((key, value), stream)

    def load(self, key: str) -> Any:
        """Raises KeyError if there is none, or if it is damaged: its work is then done again."""
        if self.folder is None:
            raise KeyError(key)
        try:
            with open(self.folder / _file_name(key), "rb") as stream:
                kept, value = records.load(stream)
        except (OSError, ValueError, EOFError, RuntimeError, BadZipFile, zlib.error) as error:
            raise KeyError(key) from error
        return {kept: value}[key]


def _file_name(key: str) -> str:
    """Legible, and safe whatever labels the key quotes."""
    legible = "-".join(re.findall("[a-z0-9]+", key.lower()))[:60]
    return f"{legible}-{records.digest(key)[:12]}.npz"
