"""A folder that keeps one run of a command, as JSON, text and TensorBoard events.

    run.json      format version, command, settings, and the names of the run's other files
    result.json   the result, as `--json` prints it
    report.txt    the result, as it is printed otherwise
    tensorboard/  events

A run is written into `unfinished/` and moves up only once it is complete, so a run that fails
leaves earlier results as they were. Only the files that a manifest lists are ever replaced.
"""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from grammarnn.errors import InputError
from grammarnn.json_text import to_json_text

FORMAT = "grammarnn-run"
VERSION = 1
MANIFEST, RESULT, REPORT, EVENTS = "run.json", "result.json", "report.txt", "tensorboard"
STAGING, LOCK = "unfinished", ".grammarnn.lock"

Folder = str | os.PathLike[str]


class Result(Protocol):
    def to_json(self) -> Any: ...


@dataclass(frozen=True)
class RunFolder:
    """A run in progress. Without a folder, whatever is written to it is dropped."""

    staging: Path | None

    @property
    def events(self) -> Path | None:
        """Where TensorBoard events go."""
        return self.staging / EVENTS if self.staging else None

    def write_text(self, name: str, text: str) -> None:
        if self.staging:
            (self.staging / name).write_text(text.removesuffix("\n") + "\n", encoding="utf-8")

    def write_json(self, name: str, document: Any) -> None:
        if self.staging:
            self.write_text(name, to_json_text(document))

    def write_result(self, result: Result) -> None:
        self.write_json(RESULT, result.to_json())
        self.write_text(REPORT, str(result))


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
        return _read_json(self.path / name)


@contextmanager
def claim(
    out: Folder | None,
    command: str,
    settings: Mapping[str, Any] | None = None,
    *,
    overwrite: bool = False,
) -> Iterator[RunFolder]:
    """Hold a folder for one run, and keep what was written if the block ends without an error."""
    if out is None:
        yield RunFolder(None)
        return
    if not os.fspath(out):
        raise InputError("the run folder's name is empty")
    path = Path(out).expanduser()
    staging = path / STAGING
    with ExitStack() as cleanup:
        try:
            path.mkdir(parents=True, exist_ok=True)
            _replaceable(path, overwrite)  # before the lock, to leave a refused folder untouched
            cleanup.enter_context(FileLock(path / LOCK, timeout=0))
            replaced = _replaceable(path, overwrite)
            _remove(staging)
            staging.mkdir()
            (staging / LOCK).touch()
        except Timeout:
            raise InputError(f"{path}: another run is writing to this folder") from None
        except OSError as error:
            cause = "it is a file" if path.is_file() else error.strerror
            raise InputError(f"{path}: cannot be used as a run folder: {cause}") from None
        run = RunFolder(staging)
        try:
            yield run
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        files = sorted(set(os.listdir(staging)) - {LOCK})
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "grammarnn": metadata.version("grammarnn"),
            "command": command,
            "settings": settings or {},
            "files": files,
        }
        run.write_json(MANIFEST, manifest)
        _publish(path, files, replaced)


def read_run(folder: Folder) -> KeptRun:
    """The run that a folder keeps."""
    path = Path(folder).expanduser()
    if not (path / MANIFEST).is_file():
        raise InputError(f"{path}: not the folder of a finished run: it has no {MANIFEST}")
    match _read_json(path / MANIFEST):
        case {"format": format, "version": version} if format == FORMAT and version != VERSION:
            raise InputError(f"{path}: run format {version}; this grammarnn reads {VERSION}")
        case {"format": format, "command": str(command), "settings": dict(settings), **rest}:
            files = rest.get("files")
            if format == FORMAT and isinstance(files, list) and all(map(_is_name, files)):
                return KeptRun(path, command, settings, tuple(files))
    raise InputError(f"{path / MANIFEST}: not the manifest of a grammarnn run")


def _is_name(name: object) -> bool:
    return isinstance(name, str) and name not in ("", "..") and Path(name).name == name


def _replaceable(path: Path, overwrite: bool) -> set[str]:
    """The earlier run's files, if a new run may use this folder."""
    present = set(os.listdir(path)) - {LOCK}
    if STAGING in present:
        if not (path / STAGING / LOCK).exists():
            raise InputError(f"{path / STAGING}: no run wrote this; move it or use another folder")
        present.remove(STAGING)
    if present and not overwrite:
        held = "the results of a run" if MANIFEST in present else f"files ({min(present)})"
        raise InputError(f"{path}: already holds {held}; use another folder, or --overwrite")
    replaced = set(read_run(path).files) if MANIFEST in present else set()
    if foreign := (present - replaced) & {RESULT, REPORT, EVENTS}:
        raise InputError(f"{path / min(foreign)}: no run wrote this; move it or use another folder")
    return replaced


def _publish(path: Path, files: list[str], replaced: set[str]) -> None:
    """Rename a complete run into place. No manifest ever describes a mixture of two runs."""
    staging = path / STAGING
    (staging / LOCK).unlink()  # From here on the folder holds results, which no run clears away.
    for name in set(files) - replaced:
        if os.path.lexists(path / name):
            raise InputError(f"{path / name}: no run wrote this; the new run is in {staging}")
    retired = staging / ".replaced"
    retired.mkdir()
    for name in (MANIFEST, *replaced):
        if os.path.lexists(path / name):
            os.replace(path / name, retired / name)
    for name in (*files, MANIFEST):
        os.replace(staging / name, path / name)
    _remove(staging)


def _remove(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)


def _read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text") from None


def _read_json(file: Path) -> Any:
    try:
        return json.loads(_read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not JSON: {error.msg}") from None
