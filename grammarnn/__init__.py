"""Bayesian grammar learning.

Each name below is imported on first use, so that importing the package loads neither PyTorch nor
Numba. The list is in `__init__.pyi`, which type checkers read too.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
