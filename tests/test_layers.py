"""Imports point down the layers of docs/architecture.md."""

import ast
from pathlib import Path

import grammarnn

LAYERS = [
    ("cli",),
    ("workflows", "reports"),
    ("models", "fitting"),
    ("inference",),
    ("charts",),
    ("grammars", "corpora"),
]
ROOT = Path(grammarnn.__file__).parent


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("grammarnn."):
            yield node.module.split(".")[1]


def test_no_layer_imports_one_above_it():
    depth = {folder: number for number, layer in enumerate(LAYERS) for folder in layer}
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(depth)
    upward = [
        (str(path.relative_to(ROOT)), other)
        for folder, own in depth.items()
        for path in (ROOT / folder).rglob("*.py")
        for other in imported_folders(path)
        if depth.get(other, own) < own
    ]
    assert not upward
