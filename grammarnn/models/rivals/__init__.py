"""Simpler explanations of a corpus, whose evidence can stand beside a grammar class's.

Each is a distribution over non-empty strings, ends included, with every parameter integrated over.
Each takes `Strings`, learns from them as often as their counts say, and predicts those of count 0.
"""
