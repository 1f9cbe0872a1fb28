"""The weights of a written grammar, from sequences."""
