"""Casts that give a kernel's arguments one type each, so that Numba compiles it only once."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

integer = cast(Callable[[Any], int], np.int64)
truth = cast(Callable[[bool], bool], np.bool_)
