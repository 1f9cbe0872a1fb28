"""Stochastic memoisation: a Pyro primitive that makes any random function reuse its results.

    @PitmanYor(discount=0.5, concentration=1.0, name="place")
    def place(person):
        return pyro.sample(...)

Each tuple of arguments has its own restaurant. With N earlier calls and K computed results, a call
reuses a result that has served y of them with probability (y - a) / (N + b), and runs the function
with probability (b + a K) / (N + b). Each call is one Categorical site, named `name 0`, `name 1`
and so on, whose value is 0 for running the function and k for reusing the k-th result.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import pyro
import torch
from pyro.distributions import Categorical
from torch import Tensor

from grammarnn.errors import InputError


@dataclass
class Restaurant:
    values: list[Any]
    weights: Tensor  # [1 + values]: b + a K, then y - a for each value
    discount: float


class PitmanYor:
    """The memory of one function. Make a new one for each run of a model."""

    def __init__(
        self, discount: float, concentration: float, name: str = "table", device: str = "cpu"
    ) -> None:
        if not (0 <= discount < 1 and concentration > -discount):
            raise InputError("Pitman-Yor needs 0 <= discount < 1 and concentration > -discount")
        self.discount, self.concentration = discount, concentration
        self.name, self.device, self.calls = name, device, 0
        self.restaurants: dict[tuple[Hashable, ...], Restaurant] = {}

    def remember(
        self,
        arguments: tuple[Hashable, ...],
        values: Sequence[Any],
        weights: Sequence[float],
        tail: float,
        discount: float,
    ) -> None:
        """Start from earlier calls: each value's y - a, and the weight b + a K of a new one."""
        tensor = torch.tensor([tail, *weights], dtype=torch.float64, device=self.device)
        self.restaurants[arguments] = Restaurant(list(values), tensor, discount)

    def __call__[Value](self, function: Callable[..., Value]) -> Callable[..., Value]:
        @wraps(function)
        def memoised(*arguments: Hashable) -> Value:
            if arguments not in self.restaurants:
                self.remember(arguments, [], [], self.concentration, self.discount)
            restaurant = self.restaurants[arguments]
            # The first call must compute, also where the concentration is not positive.
            weights = restaurant.weights if restaurant.values else restaurant.weights.new_ones(1)
            site, self.calls = f"{self.name} {self.calls}", self.calls + 1
            if table := int(pyro.sample(site, Categorical(weights, validate_args=False))):
                restaurant.weights[table] += 1
                return restaurant.values[table - 1]
            value = function(*arguments)  # which may call itself, and change the restaurant
            restaurant.values.append(value)
            opened = weights.new_tensor([1 - restaurant.discount])
            restaurant.weights = torch.cat([restaurant.weights, opened])
            restaurant.weights[0] += restaurant.discount
            return value

        return memoised
