"""Priors over grammars, each as a Pyro program and as collapsed counts."""
