"""Measurements behind the figures in the docs. Run one with `python -m experiments.NAME`."""
