"""Watching a run: TensorBoard events, and a progress bar on a terminal."""

import sys
from collections.abc import Iterable
from pathlib import Path
from textwrap import indent
from typing import Self

from tqdm import tqdm

FLUSH_SECONDS = 2


class Monitor:
    """Writes events to the folder `events`, if there is one, and counts `total` steps of work."""

    def __init__(self, events: Path | None = None, total: int | None = None, title: str = ""):
        self._writer = None
        if events is not None:
            from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(str(events), flush_secs=FLUSH_SECONDS)
        self._bar = tqdm(
            total=total, desc=title, file=sys.stderr, disable=None, leave=False, unit="step"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()
        if self._writer:
            self._writer.close()

    def scalar(self, tag: str, value: float, step: int = 0) -> None:
        self.curve(tag, [value], start=step)

    def curve(self, tag: str, values: Iterable[float], start: int = 0) -> None:
        """Scalars at consecutive steps."""
        if self._writer:
            for step, value in enumerate(values, start):
                self._writer.add_scalar(tag, float(value), step)
            self._writer.flush()

    def text(self, tag: str, text: str, step: int = 0) -> None:
        """Text shown as it is: as a code block, since TensorBoard reads it as Markdown."""
        if self._writer:
            self._writer.add_text(tag, indent(text, "    ", lambda _: True), step)
            self._writer.flush()

    def stage(self, title: str, more: int = 0) -> None:
        """Name the work in hand, and add `more` steps to the total."""
        if more:
            self._bar.total = (self._bar.total or 0) + more
        self._bar.set_description_str(title)

    def advance(self, steps: int = 1) -> None:
        self._bar.update(steps)
