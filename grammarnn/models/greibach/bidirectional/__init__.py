"""Bounds from both sides on the evidence of a simulated corpus."""
