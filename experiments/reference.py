"""What the experiments share: the reference values, and a table printed row by row."""

import json
import os
from pathlib import Path
from typing import Any


def shared() -> Path:
    """The folder of outside data, named by GRAMMARNN_SHARED."""
    folder = Path(os.environ.get("GRAMMARNN_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "evidence.json").exists():
        raise SystemExit(f"no outside data in {folder}: set GRAMMARNN_SHARED")
    return folder


def reference_values() -> Any:
    return json.loads((shared() / "evidence.json").read_text(encoding="utf-8"))


def row(*cells: object) -> None:
    texts = (f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))
