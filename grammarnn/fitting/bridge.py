"""Sequential Monte Carlo from an approximation q of a density p to p, with Hamiltonian moves.

The path is q^(1 - b) p^b, and each step in b keeps half of the sample effective. Where q is good
there is one step, which is importance sampling.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import brentq
from torch import Tensor

from grammarnn.inference.resampling import effective_size, systematic

FREEDOM = 3  # of the Student t components
KEPT, MOVES, LEAPFROGS, MAX_STAGES = 0.5, 3, 5, 200

#: Log densities [points] at [points, dimensions]; differentiable.
Density = Callable[[Tensor], Tensor]


class Mixture(NamedTuple):
    """Multivariate Student t distributions."""

    log_shares: Tensor  # [components]
    centres: Tensor  # [components, dimensions]
    roots: Tensor  # [components, dimensions, dimensions]: lower Cholesky factors of the scales

    def draw(self, count: int, random: np.random.Generator) -> Tensor:
        chosen = random.choice(len(self.centres), count, p=self.log_shares.exp().cpu().numpy())
        noise = random.normal(size=(count, self.centres.shape[1]))
        noise *= np.sqrt(FREEDOM / random.chisquare(FREEDOM, (count, 1)))
        points = self.centres.new_tensor(noise)
        for component, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            rows = np.flatnonzero(chosen == component).tolist()
            points[rows] = centre + points[rows] @ root.T
        return points

    def log_density(self, points: Tensor) -> Tensor:
        size = points.shape[-1]
        offsets = (points - self.centres[:, None]).mT
        distances = torch.linalg.solve_triangular(self.roots, offsets, upper=False).square().sum(1)
        constant = math.lgamma((FREEDOM + size) / 2) - math.lgamma(FREEDOM / 2)
        constant -= size / 2 * math.log(FREEDOM * math.pi)
        heights = self.log_shares + constant - self.roots.diagonal(0, 1, 2).log().sum(-1)
        return (heights[:, None] - (FREEDOM + size) / 2 * (distances / FREEDOM).log1p()).logsumexp(
            0
        )


class Particles(NamedTuple):
    points: Tensor
    log_weights: Tensor  # their mean, once exponentiated, estimates the integral of p


def bridge(start: Mixture, target: Density, count: int, random: np.random.Generator) -> Particles:
    points = start.draw(count, random)
    heat, log_integral, step_size = 0.0, 0.0, points.shape[1] ** -0.25 / 2
    for stage in range(1, MAX_STAGES + 1):
        ratios = (target(points) - start.log_density(points)).cpu().numpy()
        rise = 1 - heat if stage == MAX_STAGES else _rise(ratios, 1 - heat)
        log_weights = points.new_tensor(rise * ratios)
        if rise == 1 - heat:
            break
        heat, log_integral = (
            heat + rise,
            log_integral + float(log_weights.logsumexp(0)) - math.log(count),
        )
        points = points[systematic(rise * ratios, random.random()).tolist()]
        points, step_size = _move(start, target, heat, points, step_size, random)
    return Particles(points, log_weights + log_integral)


def _rise(ratios: np.ndarray, most: float) -> float:
    finite = ratios[np.isfinite(ratios)]

    def surplus(rise: float) -> float:
        return effective_size(rise * finite) - KEPT * len(finite)

    return most if surplus(most) >= 0 else max(brentq(surplus, 0, most, rtol=1e-3), 1e-12)


def _move(
    start: Mixture,
    target: Density,
    heat: float,
    points: Tensor,
    step_size: float,
    random: np.random.Generator,
) -> tuple[Tensor, float]:
    """Steps are shaped by the start's main component: the particles' own spread would bias them."""
    root = start.roots[start.log_shares.argmax()]

    def slope(places: Tensor) -> tuple[Tensor, Tensor]:
        places = places.detach().requires_grad_()
        heights = heat * target(places) + (1 - heat) * start.log_density(places)
        return heights.detach(), torch.autograd.grad(heights.sum(), places)[0].nan_to_num(
            0, 0, 0
        ) @ root

    heights, forces = slope(points)
    for _ in range(MOVES):
        momenta = points.new_tensor(random.normal(size=points.shape))
        steps = step_size * points.new_tensor(random.uniform(0.2, 1.8, (len(points), 1)))
        energy, places, new_forces = momenta.square().sum(-1) / 2 - heights, points, forces
        for _ in range(LEAPFROGS):
            momenta = momenta + steps / 2 * new_forces
            places = places + steps * momenta @ root.mT
            new_heights, new_forces = slope(places)
            momenta = momenta + steps / 2 * new_forces
        loss = momenta.square().sum(-1) / 2 - new_heights - energy
        accepted = loss < points.new_tensor(random.exponential(size=len(points)))
        points, forces = (
            places.where(accepted[:, None], points),
            new_forces.where(accepted[:, None], forces),
        )
        heights = new_heights.where(accepted, heights)
        step_size *= math.exp(1.5 * (float(accepted.double().mean()) - 0.7))
    return points, step_size
