"""The search for good grammars: mean-field fits, the edits between them, and where to start."""
