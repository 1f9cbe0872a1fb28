"""Watching a run: TensorBoard events, and a progress bar on a terminal."""

import sys
import time
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from typing import Any, Self

from tqdm import tqdm
lazy from tensorboard.compat.proto.event_pb2 import Event
lazy from tensorboard.summary.writer.record_writer import RecordWriter


class _Events:
    """An event file, written without a thread so that a full disk is an error in the caller."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = folder / f"events.out.tfevents.{time.time_ns()}"
        self._append([{"file_version": "brain.Event:2"}])

    def add(self, values: Iterable[dict[str, Any]], start: int) -> None:
        steps = enumerate(values, start)
        self._append({"step": step, "summary": {"value": [value]}} for step, value in steps)

    def _append(self, events: Iterable[dict[str, Any]]) -> None:

        with open(self._file, "ab") as stream:
            writer = RecordWriter(stream)
            for event in events:
                writer.write(Event(wall_time=time.time(), **event).SerializeToString())


class Monitor:
    """Writes events to the folder `events`, if there is one, and counts `total` steps of work.

    A `silent` one shows no progress bar, as suits work inside a job.
    """

    def __init__(
        self,
        events: Path | None = None,
        total: int | None = None,
        title: str = "",
        *,
        silent: bool = False,
    ) -> None:
        self._events = None if events is None else _Events(events)
        self._bar = tqdm(
            total=total,
            desc=title,
            file=sys.stderr,
            disable=silent or None,
            leave=False,
            unit="step",
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def scalar(self, tag: str, value: float, step: int = 0) -> None:
        self.curve(tag, [value], start=step)

    def curve(self, tag: str, values: Iterable[float], start: int = 0) -> None:
        """Scalars at consecutive steps."""
        if self._events:
            self._events.add(({"tag": tag, "simple_value": float(x)} for x in values), start)

    def text(self, tag: str, text: str, step: int = 0) -> None:
        """Text shown as it is: as a code block, since TensorBoard reads it as Markdown."""
        if self._events:
            block = indent(text, "    ", lambda _: True).encode()
            shape = {"dim": [{"size": 1}]}
            value = {
                "tag": f"{tag}/text_summary",
                "metadata": {"plugin_data": {"plugin_name": "text"}},
                "tensor": {"dtype": "DT_STRING", "tensor_shape": shape, "string_val": [block]},
            }
            self._events.add([value], step)

    def stage(self, title: str, more: int = 0) -> None:
        """Name the work in hand, and add `more` steps to the total."""
        if more:
            self._bar.total = (self._bar.total or 0) + more
        self._bar.set_description_str(title)

    def advance(self, steps: int = 1) -> None:
        self._bar.update(steps)
