"""A folder that keeps one run of a command, as JSON, text, arrays and TensorBoard events.

    run.json      format version, command, settings, and the names of the run's other files
    result.json   the result, as `--json` prints it
    report.txt    the result, as it is printed otherwise
    tensorboard/  events
    checkpoints/  the results of its jobs, and `origin.json`, which says what they belong to

A run is written into `unfinished/` and moves up only once it is complete, so a run that fails
leaves earlier results as they were. Only the files that a manifest lists are ever replaced.
"""

import errno
import json
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from filelock import FileLock, Timeout

from grammarnn.errors import InputError, RunError, check_counts
from grammarnn.json_text import to_json_text
from grammarnn.workflows import records, run_files
from grammarnn.workflows.checkpoints import Checkpoints, code_digest
from grammarnn.workflows.run_files import (
    CHECKPOINTS,
    EVENTS,
    LOCK,
    MANIFEST,
    ORIGIN,
    REPORT,
    RESULT,
    STAGING,
    KeptRun,
    write_text,
)

Folder = str | os.PathLike[str]
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class Result(Protocol):
    def to_json(self) -> Any: ...


@dataclass(frozen=True)
class RunFolder:
    """A run in progress. Without `staging`, whatever is written to it is dropped."""

    staging: Path | None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    @property
    def events(self) -> Path | None:
        """Where TensorBoard events go."""
        return self.staging / EVENTS if self.staging else None

    def write_text(self, name: str, text: str) -> None:
        if self.staging:
            write_text(self.staging / name, text)

    def write_json(self, name: str, document: Any) -> None:
        if self.staging:
            self.write_text(name, to_json_text(document))

    def write_result(self, result: Result) -> None:
        self.write_json(RESULT, result.to_json())
        self.write_text(REPORT, str(result))


def choose_seed(seed: int | None, out: Folder | None = None, resume: bool = False) -> int:
    """The seed given; or else that of the run to be resumed; or else a new one."""
    check_counts(0, seed=seed)
    if seed is None and resume and out is not None:
        path = _path(out)
        seed = (_origin(path / STAGING) or _origin(path)).get("settings", {}).get("seed")
    return secrets.randbelow(2**31) if seed is None else int(seed)


@contextmanager
def claim(
    out: Folder | None,
    command: str,
    settings: Mapping[str, Any] | None = None,
    *,
    overwrite: bool = False,
    resume: bool = False,
    data: Any = None,
) -> Iterator[RunFolder]:
    """Hold a folder for one run, and keep what was written if the block ends without an error.

    A run that names its `data` has checkpoints. With `resume` it takes up those of an earlier run
    with the same data, settings and code, or starts afresh if there was none. If that run has
    finished, its checkpoints are replayed and the folder stays as it is.
    """
    if out is None:
        if resume:
            raise InputError("--resume needs --out, the folder of the run to go on with")
        yield RunFolder(None)
        return
    path = _path(out)
    staging, manifest = path / STAGING, run_files.manifest(command, settings or {})
    origin = manifest | {"code": code_digest(), "data": records.digest(data)}
    with _explained(path), ExitStack() as cleanup:
        with _usable(path):
            path.mkdir(parents=True, exist_ok=True)
            if not (staging / LOCK).exists():
                _plan(path, origin, overwrite, resume)  # to leave a refused folder untouched
            cleanup.enter_context(FileLock(path / LOCK, timeout=0))
            run_files.publish(path)
            plan = _plan(path, origin, overwrite, resume)
        if plan == "replay":
            with suppress(OSError):  # what a kill in the run's last moment left
                run_files.unstage(path)
            yield RunFolder(None, Checkpoints(path / CHECKPOINTS, writable=False))
            return
        try:
            with _usable(path):
                run_files.stage(path, keep_checkpoints=plan == "resume")
            if data is not None and plan == "start":
                (staging / CHECKPOINTS).mkdir()
                write_text(staging / CHECKPOINTS / ORIGIN, to_json_text(origin))
            yield RunFolder(staging, Checkpoints(None if data is None else staging / CHECKPOINTS))
            run_files.seal(path, manifest)
        except BaseException:
            if not _has_work(path):
                with suppress(OSError):
                    run_files.unstage(path)
            raise
        run_files.publish(path)


def read_run(folder: Folder) -> KeptRun:
    """The run that a folder keeps."""
    path = Path(folder).expanduser()
    if not (path / MANIFEST).is_file():
        advice = "; finish it with --resume" if _has_work(path) else ""
        raise InputError(f"{path}: not the folder of a finished run: it has no {MANIFEST}{advice}")
    return run_files.read_manifest(path / MANIFEST)


def add_to_run(folder: Folder, files: Mapping[str, str | bytes]) -> None:
    """Add files to a finished run, or replace some of its own. Each is whole or as it was."""
    path = read_run(folder).path
    with _explained(path), _usable(path), FileLock(path / LOCK, timeout=0):
        run_files.add(read_run(path), files)


@contextmanager
def within_run(folder: Folder, name: str) -> Iterator[None]:
    """Hold a finished run while another runs in its subfolder `name`, which goes when it does."""
    path = read_run(folder).path
    with ExitStack() as cleanup:
        with _explained(path), _usable(path):
            cleanup.enter_context(FileLock(path / LOCK, timeout=0))
            run_files.adopt(read_run(path), [name])
        yield


def _path(out: Folder) -> Path:
    if not os.fspath(out):
        raise InputError("the run folder's name is empty")
    return Path(out).expanduser()


def _origin(place: Path) -> dict[str, Any]:
    """What the checkpoints in a finished or unfinished run belong to."""
    file = place / CHECKPOINTS / ORIGIN
    if not os.path.isfile(file):
        return {}
    run_files.read_manifest(file)
    return run_files.read_json(file)


def _has_work(path: Path) -> bool:
    """Whether an unfinished run has anything that would be a loss."""
    staging = path / STAGING
    kept = os.path.isfile(staging / CHECKPOINTS / ORIGIN) and any(staging.glob("*/*.npz"))
    return kept or os.path.isfile(staging / MANIFEST)


def _plan(path: Path, origin: Mapping[str, Any], overwrite: bool, resume: bool) -> str:
    """Whether to `start` a run in this folder, `resume` one, or `replay` one that has finished."""
    present = run_files.contents(path)
    finished = MANIFEST in present
    if resume and (earlier := _origin(path / STAGING)):
        if not (change := _change(earlier, origin)):
            return "resume"
        if _has_work(path):
            raise InputError(_not_resumed(path, change))
    if _has_work(path) and (resume or not overwrite):
        raise InputError(
            f"{path}: holds an unfinished run; --resume goes on with it, "
            "and --overwrite alone discards it"
        )
    if resume and finished:
        earlier = _origin(path)
        change = _change(earlier, origin) if earlier else "has finished, and has no checkpoints"
        if not change:
            return "replay"
        if not overwrite:
            raise InputError(_not_resumed(path, change))
    if present and not overwrite:
        held = "the results of a run" if finished else f"files ({min(present)})"
        raise InputError(f"{path}: already holds {held}; use another folder, or --overwrite")
    own = read_run(path).files if finished else ()
    if foreign := present.difference(own) & {RESULT, REPORT, EVENTS, CHECKPOINTS}:
        raise run_files.foreign(path / min(foreign))
    return "start"


def _change(earlier: Mapping[str, Any], origin: Mapping[str, Any]) -> str:
    """What sets an earlier run apart from this one, if anything."""
    if earlier["command"] != origin["command"]:
        return f"is one of {earlier['command']}"
    then, now = earlier["settings"], json.loads(to_json_text(origin["settings"]))
    for key in then | now:
        if then.get(key) != now.get(key):
            return f"had {key} {json.dumps(then.get(key))}, not {json.dumps(now.get(key))}"
    if earlier.get("data") != origin["data"]:
        return "had other data"
    if earlier.get("code") != origin["code"]:
        return "was made by another version of grammarnn"
    return ""


def _not_resumed(path: Path, change: str) -> str:
    return (
        f"{path}: cannot resume: the run there {change}; to start again, use another folder, "
        "or --overwrite in place of --resume"
    )


@contextmanager
def _usable(path: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise InputError(f"{path}: another run is writing to this folder") from None
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise
        cause = "it is a file" if path.is_file() else error.strerror
        raise InputError(f"{path}: cannot be used as a run folder: {cause}") from None


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Say what stopped a run, and how to go on."""
    try:
        try:
            yield
        except OSError as error:
            if error.errno not in _NO_ROOM:
                raise
            raise RunError(f"{path}: cannot be written: {error.strerror}") from error
    except (KeyboardInterrupt, RunError) as error:
        if _has_work(path):
            error.add_note(f"the work so far is kept in {path}: run again with --resume")
        raise
