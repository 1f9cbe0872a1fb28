"""Adaptor grammars over strings: the shared seating, under a chart of raw text."""
