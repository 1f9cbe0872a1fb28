"""Grammars that users write: their text, their exact analysis and their constructions."""
