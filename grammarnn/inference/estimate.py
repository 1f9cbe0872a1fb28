"""What every estimator of the evidence returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Estimate:
    """One replicate's log evidence, with its diagnostics."""

    log_evidence: float
    #: Curves over the estimator's steps, by name: `effective_sample_size`, `acceptance`, `bound`.
    traces: Mapping[str, Sequence[float]] = field(default_factory=dict)
    #: Mean stick mass that truncation left out; 0 for an estimator that truncates nothing.
    truncated_mass: float = 0.0
