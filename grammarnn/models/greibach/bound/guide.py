"""A guide for the head of a `Program`: the prior, with pseudo-counts added to every Dirichlet.

That is the form of the exact posterior given the derivations, so a rule's concentration follows the
hyperparameters and sticks that were drawn before it.
"""

from collections.abc import Mapping

import pyro
import torch
from pyro import poutine
from pyro.distributions import Normal
from torch import Tensor

from grammarnn.models.greibach.program import Program
from grammarnn.models.sticks import LogDirichlet, LogGamma, breaks, sample_sticks


def _counts(parameters: Mapping[str, Tensor], site: str) -> Tensor:
    """A site's pseudo-counts.

    They are held as square roots, so that a step moves a large and a small one equally far in
    divergence. Their common scale is far less tightly determined, and has its own parameter.
    """
    return parameters[site].square() * parameters[f"{site}.scale"].exp()


class Guide:
    """Call it with parameters, as from `start`, and a number of particles."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def __call__(self, parameters: Mapping[str, Tensor], particles: int) -> None:
        program, prior, values = self.program, self.program.prior, {}
        with program.plate(particles):
            for site in ("m1", "m2"):
                if site in parameters:
                    scale = parameters[f"{site}.scale"].exp()
                    normal = Normal(parameters[site], scale, validate_args=False)
                    values[site] = pyro.sample(site, normal)
            if "arity" in parameters:
                counts = 1 + _counts(parameters, "arity")
                family = LogDirichlet(counts) if program.regular else LogGamma(*counts)
                values["arity"] = pyro.sample("arity", family)
            if prior.terminals != "uniform":
                counts = prior.terminals + _counts(parameters, "terminals")
                values["terminals"] = pyro.sample("terminals", LogDirichlet(counts))
            m1 = values["m1"].exp() if prior.m1 is None else program.full([particles], prior.m1)
            counts = breaks(m1, [program.named]) + _counts(parameters, "sticks")
            values["sticks"] = sample_sticks("sticks", counts)
            with poutine.block(), poutine.condition(data=values):
                concentrations = program.concentrations(program.base(particles))
            counts = concentrations + _counts(parameters, "weights")
            pyro.sample("weights", LogDirichlet(counts, program.present).to_event(1))

    def start(self, draws: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Parameters that roughly match the means and spreads of posterior draws of the sites."""
        parameters = {}
        for site, values in draws.items():
            if site in ("m1", "m2"):
                parameters[site] = values.mean(0)
                parameters[f"{site}.scale"] = values.std(0).clamp(min=0.01).log()
                continue
            mean = values.exp().mean(0)
            variance = (values.exp() - mean).square().mean(0) + 1e-12
            if values.dim() == 1:
                counts = torch.stack([mean**2, mean]) / variance
            else:
                spread = (mean * (1 - mean)).sum(-1, keepdim=True) / variance.sum(-1, keepdim=True)
                counts = mean * spread.clamp(min=1)
            parameters[site] = counts.sqrt()
            parameters[f"{site}.scale"] = torch.zeros_like(counts[..., :1])
        return {name: value.requires_grad_() for name, value in parameters.items()}
