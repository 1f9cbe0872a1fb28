"""Fitting the morphology models, and the analyses of productivity that compare them."""
