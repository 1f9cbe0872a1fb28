"""Five models of which parts of words are stored, on trees of any branching."""
