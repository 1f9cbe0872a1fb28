"""The files of a run folder, and moves between its states that a kill at any point cannot spoil.

A run is sealed when its manifest is written into `unfinished/`. Before that, only its checkpoints
count. After it, `publish` moves it up by steps that can be taken up again wherever they stopped.
"""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from grammarnn.errors import InputError
from grammarnn.json_text import to_json_text
from grammarnn.workflows.checkpoints import replacing

FORMAT = "grammarnn-run"
VERSION = 1
MANIFEST, RESULT, REPORT, EVENTS = "run.json", "result.json", "report.txt", "tensorboard"
CHECKPOINTS, ORIGIN = "checkpoints", "origin.json"
STAGING, LOCK, RETIRED = "unfinished", ".grammarnn.lock", ".retired.json"


@dataclass(frozen=True)
class KeptRun:
    """A finished run, read back."""

    path: Path
    command: str
    settings: Mapping[str, Any]
    files: tuple[str, ...]

    @property
    def result(self) -> Any:
        return self.read_json(RESULT)

    def read_text(self, name: str) -> str:
        return _read_text(self.path / name)

    def read_json(self, name: str) -> Any:
        return read_json(self.path / name)


def manifest(command: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "grammarnn": metadata.version("grammarnn"),
        "command": command,
        "settings": settings,
        "files": [],
    }


def read_manifest(file: Path) -> KeptRun:
    match read_json(file):
        case {"format": format, "version": version} if format == FORMAT and version != VERSION:
            raise InputError(f"{file.parent}: run format {version}; this grammarnn reads {VERSION}")
        case {"format": format, "command": str(command), "settings": dict(settings), **rest}:
            files = rest.get("files")
            if format == FORMAT and isinstance(files, list) and all(map(_is_name, files)):
                return KeptRun(file.parent, command, settings, tuple(files))
    raise InputError(f"{file}: not the manifest of a grammarnn run")


def contents(path: Path) -> set[str]:
    """The names in a run folder, apart from the lock and the unfinished run."""
    staging = path / STAGING
    marked = staging.is_dir() and ((staging / LOCK).exists() or not os.listdir(staging))
    if os.path.lexists(staging) and not marked:
        raise foreign(staging)
    return set(os.listdir(path)) - {LOCK, STAGING}


def foreign(file: Path) -> InputError:
    return InputError(f"{file}: no run wrote this; move it or use another folder")


def stage(path: Path, keep_checkpoints: bool) -> None:
    """Make `unfinished/` ready. A resumed run writes all else again, its events included."""
    staging = path / STAGING
    staging.mkdir(exist_ok=True)
    (staging / LOCK).touch()
    _empty(staging, spared=CHECKPOINTS if keep_checkpoints else LOCK)


def unstage(path: Path) -> None:
    staging = path / STAGING
    _empty(staging, spared=LOCK)
    (staging / LOCK).unlink(missing_ok=True)
    staging.rmdir()


def seal(path: Path, manifest: Mapping[str, Any]) -> None:
    staging = path / STAGING
    files = sorted(set(os.listdir(staging)) - {LOCK})
    for file in (*(staging / name for name in files), *(staging / EVENTS).glob("*")):
        if file.is_file():
            with open(file, "ab") as stream:
                os.fsync(stream.fileno())
    write_text(staging / MANIFEST, to_json_text({**manifest, "files": files}))


def publish(path: Path) -> None:
    """Move up a sealed run, if there is one. No manifest ever describes a mixture of two runs."""
    staging = path / STAGING
    if not ((staging / MANIFEST).exists() and (staging / LOCK).exists()):
        return
    files = [name for name in read_manifest(staging / MANIFEST).files if (staging / name).exists()]
    earlier = [file for file in (path / MANIFEST, staging / RETIRED) if file.exists()]
    replaced = read_manifest(earlier[0]).files if earlier else ()
    for name in set(files).difference(replaced):
        if os.path.lexists(path / name):
            raise InputError(f"{path / name}: no run wrote this; the new run is in {staging}")
    if earlier:
        os.replace(earlier[0], staging / RETIRED)
        for name in replaced:
            _remove(path / name)
        (staging / RETIRED).unlink()
    for name in (*files, MANIFEST):
        os.replace(staging / name, path / name)
    unstage(path)


def adopt(run: KeptRun, files: Collection[str]) -> None:
    """The manifest names a new file first, so that a kill leaves none that seems a stranger's."""
    for name in files:
        if not _is_name(name) or name in (MANIFEST, STAGING, LOCK):
            raise ValueError(f"{name!r} cannot be added to a run")
        if name not in run.files and os.path.lexists(run.path / name):
            raise foreign(run.path / name)
    listed = read_json(run.path / MANIFEST) | {"files": sorted({*run.files, *files})}
    write_text(run.path / MANIFEST, to_json_text(listed))


def add(run: KeptRun, files: Mapping[str, str | bytes]) -> None:
    adopt(run, files)
    for name, content in files.items():
        if isinstance(content, str):
            write_text(run.path / name, content)
        else:
            with replacing(run.path / name) as stream:
                stream.write(content)


def write_text(file: Path, text: str) -> None:
    with replacing(file) as stream:
        stream.write((text.removesuffix("\n") + "\n").encode())


def read_json(file: Path) -> Any:
    try:
        return json.loads(_read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not JSON: {error.msg}") from None


def _read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text") from None


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name not in ("", "..") and Path(name).name == name


def _empty(staging: Path, spared: str) -> None:
    for name in set(os.listdir(staging)) - {LOCK, spared}:
        _remove(staging / name)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
