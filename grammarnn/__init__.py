"""Bayesian grammar learning.

The imports are lazy, so that importing the package loads neither PyTorch nor Numba. No name may
equal that of a top-level module, which would shadow it on import.
"""

lazy from grammarnn.corpora.corpus import Corpus
lazy from grammarnn.corpora.morphynet import morphynet
lazy from grammarnn.corpora.sources import read_corpus
lazy from grammarnn.corpora.tree_table import read_trees
lazy from grammarnn.errors import InputError, InputWarning, RunError
lazy from grammarnn.grammars.automata import Automaton
lazy from grammarnn.grammars.grammar import Grammar
lazy from grammarnn.grammars.text import format_grammar, parse_grammar
lazy from grammarnn.models.greibach.prior import Prior
lazy from grammarnn.models.pitman_yor import PitmanYor
lazy from grammarnn.workflows.analyze import analyze
lazy from grammarnn.workflows.calibrate import calibrate
lazy from grammarnn.workflows.calibration.results import Calibration
lazy from grammarnn.workflows.compare import compare
lazy from grammarnn.workflows.comparison import Comparison
lazy from grammarnn.workflows.corpus import corpus
lazy from grammarnn.workflows.fit import fit
lazy from grammarnn.workflows.grammar_input import read_grammar
lazy from grammarnn.workflows.morphology import morphology
lazy from grammarnn.workflows.prob import prob
lazy from grammarnn.workflows.report import report
lazy from grammarnn.workflows.sample import sample
lazy from grammarnn.workflows.score import score
lazy from grammarnn.workflows.segment import segment
lazy from grammarnn.workflows.segmentation.results import Segmentation

__all__ = [
    "Automaton",
    "Calibration",
    "Comparison",
    "Corpus",
    "Grammar",
    "InputError",
    "InputWarning",
    "PitmanYor",
    "Prior",
    "RunError",
    "Segmentation",
    "analyze",
    "calibrate",
    "compare",
    "corpus",
    "fit",
    "format_grammar",
    "morphology",
    "morphynet",
    "parse_grammar",
    "prob",
    "read_corpus",
    "read_grammar",
    "read_trees",
    "report",
    "sample",
    "score",
    "segment",
]
