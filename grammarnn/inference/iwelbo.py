"""The importance-weighted bound on the evidence, for a Pyro model and a guide.

A particle's weight is p(latents, data) / q(latents), so the mean of fresh weights is unbiased for
the model's total, and its logarithm is a stochastic lower bound. The guide is trained on the doubly
reparameterised gradient of that bound, whose noise vanishes as the guide nears the posterior.

Both programs take the number of particles, and keep them on their sites' one batch dimension. A
site of the model that the guide lacks is drawn from the prior, and so drops out of the weight. The
guide's parameters are passed in: Pyro's global store is never used.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from pyro import poutine
from torch import Tensor

from grammarnn.inference.resampling import effective_size

LEAST_CAP = 48  # times the mean weight

Parameters = Mapping[str, Tensor]
Model = Callable[[int], Any]
Guide = Callable[[Parameters, int], Any]


class Weighed(NamedTuple):
    log_weights: Tensor  # [particles]
    result: Any  # what the model returned

    @property
    def bound(self) -> float:
        return float(self.log_weights.detach().logsumexp(0)) - math.log(len(self.log_weights))

    @property
    def capped_bound(self) -> float:
        """The bound with no weight far above the mean. Lowering weights keeps it a bound.

        Where a guide's tails are too thin, one rare particle can lift a precise estimate well above
        the evidence. Capped, none adds more than about 1 / sqrt(particles) to a large sample.
        """
        cap = self.bound + math.log(max(LEAST_CAP, math.sqrt(len(self.log_weights))))
        return Weighed(self.log_weights.clamp(max=cap), None).bound

    @property
    def effective_size(self) -> float:
        return float(effective_size(self.log_weights.numpy(force=True)))


def _sites(program: Callable[..., Any], *arguments: Any) -> tuple[dict[str, Any], Any]:
    trace = poutine.util.prune_subsample_sites(poutine.trace(program).get_trace(*arguments))
    sites = {name: site for name, site in trace.nodes.items() if site["type"] == "sample"}
    return sites, trace.nodes["_RETURN"]["value"]


def _log_density(sites: Mapping[str, Any]) -> Tensor:
    scored = [site["fn"].log_prob(site["value"]) for site in sites.values()]
    return torch.stack(scored).sum(0)


def _observed(sites: Mapping[str, Any]) -> dict[str, Any]:
    return {name: site for name, site in sites.items() if site["is_observed"]}


def weigh(model: Model, guide: Guide, parameters: Parameters, particles: int) -> Weighed:
    """Fresh particles. Their weights depend on the parameters only through the values drawn."""
    proposed, _ = _sites(guide, parameters, particles)
    values = {name: site["value"] for name, site in proposed.items()}
    if torch.is_grad_enabled():
        frozen = {name: parameter.detach() for name, parameter in parameters.items()}
        proposed, _ = _sites(poutine.condition(guide, values), frozen, particles)
    sites, result = _sites(poutine.condition(model, values), particles)
    if strangers := proposed.keys() - sites.keys():
        raise ValueError(f"the model has no site {min(strangers)!r}, which the guide draws")
    log_weights = _log_density(_observed(sites)) - _log_density(proposed)
    if not bool((log_weights < math.inf).all()):
        raise FloatingPointError("a particle's weight left the range of floating point")
    return Weighed(log_weights, result)


def _step(optimiser: torch.optim.Optimizer) -> None:
    with torch.device("cpu"):  # torch keeps its count of steps on the default device
        optimiser.step()


@torch.enable_grad()
def imitate(guide: Guide, parameters: Parameters, draws: Parameters, steps: int) -> None:
    """Raise the guide's density at given draws of its sites: a start that covers the posterior."""
    optimiser = torch.optim.Rprop(parameters.values(), lr=0.1, step_sizes=(1e-4, 1.0))
    conditioned, size = poutine.condition(guide, dict(draws)), len(next(iter(draws.values())))
    for _ in range(steps):
        optimiser.zero_grad()
        (-_log_density(_sites(conditioned, parameters, size)[0]).mean()).backward()
        _step(optimiser)


@torch.enable_grad()
def train(
    model: Model, guide: Guide, parameters: Parameters, particles: int, steps: int, rate: float
) -> dict[str, list[float]]:
    """Climb the bound by Adam; return its trace and that of the effective sample size."""
    optimiser = torch.optim.Adam(parameters.values(), lr=rate, betas=(0.9, 0.95))
    traces: dict[str, list[float]] = {"bound": [], "effective_sample_size": []}
    for step in range(steps):
        weighed = weigh(model, guide, parameters, particles)
        traces["bound"].append(weighed.bound)
        traces["effective_sample_size"].append(weighed.effective_size)
        possible = weighed.log_weights[weighed.log_weights > -math.inf]
        if len(possible):
            optimiser.zero_grad()
            optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
            (-(possible.detach().softmax(0) ** 2 * possible).sum()).backward()
            _step(optimiser)
    return traces
