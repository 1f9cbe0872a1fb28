"""Bayesian grammar learning."""
