"""The flows that lesson 3 races against, and the target that they race on."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
import zuko
from torch import Tensor, nn
from torch.distributions import Normal
from torchdiffeq import odeint

from helpers import reference
from helpers.cnf.targets import Target, wave_function

# The target of the notebook "An introduction to Continuous Normalizing Flows": |ψ|, not its square,
# within 15.915 Bohr radii of the nucleus along each axis, rescaled to ±1.
CROPPED = Target("cropped orbital", lambda x: wave_function(15.915 * x).abs(), 1.0)
CHECKPOINTS = 4


class Outcome(NamedTuple):
    seconds: float  # of training, at the last checkpoint that was still short of the goal
    kl: float  # the lowest at any checkpoint
    steps: int


class TutorialFlow(nn.Module):
    """That notebook's model: no time input, 128 averaged outputs, t from 0 to 10, variance 0.1."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 256)
        )

    @torch.enable_grad()
    def dynamics(self, _t: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        # One pass of the network serves for both parts, as it does there.
        passes = []

        def velocity(z: Tensor) -> Tensor:
            passes.append(self.layers(z).view(len(z), 128, 2).mean(1))
            return passes[0]

        divergence = reference("exact_divergence")(velocity, state[0])
        return passes[0], -divergence

    def forward(self, x: Tensor) -> Tensor:
        start, times = (x, x.new_zeros(len(x))), torch.tensor([0.0, 10.0])
        z, change = odeint(self.dynamics, start, times, rtol=1e-5, atol=1e-5)
        return Normal(0.0, 0.1**0.5).log_prob(z[-1]).sum(1) - change[-1]


class ZukoFlow(nn.Module):
    """zuko's CNF on standardised data. It trains at a loose tolerance, and is marked at its own."""

    def __init__(self, scale: Tensor) -> None:
        super().__init__()
        self.flow, self.scale = zuko.flows.CNF(2, hidden_features=(64, 64)), scale
        self.careful = self.flow.transform.atol, self.flow.transform.rtol
        self.quick = 1e-3, 1e-3

    def forward(self, x: Tensor) -> Tensor:
        tolerances = self.quick if torch.is_grad_enabled() else self.careful
        self.flow.transform.atol, self.flow.transform.rtol = tolerances
        return self.flow().log_prob(x / self.scale) - self.scale.log().sum()


@dataclass(frozen=True)
class Peer:
    name: str
    rate: float
    is_zuko: bool = True

    def race(
        self, data: Tensor, kl_of: Callable[[nn.Module], float], goal: float, cap: float
    ) -> Outcome:
        """Train for `cap` processor seconds, or until `goal`. Measuring is off the clock."""
        model = ZukoFlow(data.std(0)) if self.is_zuko else TutorialFlow()
        optimizer = torch.optim.Adam(model.parameters(), self.rate)
        spent, short_until, lowest, steps = 0.0, 0.0, float("inf"), 0
        for checkpoint in range(1, CHECKPOINTS + 1):
            while spent < cap * checkpoint / CHECKPOINTS:
                started = time.process_time()
                self._step(model, optimizer, data, spent / cap)
                spent, steps = spent + time.process_time() - started, steps + 1
            lowest = min(lowest, kl_of(model))
            if lowest <= goal:
                break
            short_until = spent
        return Outcome(short_until, lowest, steps)

    def _step(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, data: Tensor, progress: float
    ) -> None:
        optimizer.zero_grad()
        batch = data[torch.randint(len(data), (256 if self.is_zuko else 2000,))]
        (-model(batch).mean()).backward()
        if self.is_zuko:
            # The lesson's own schedule and clipping, fitted to the time that zuko is given.
            optimizer.param_groups[0]["lr"] = self.rate * min(0.1 + 10 * progress, 1 - progress)
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()


TUTORIAL = Peer("the tutorial's recipe", 1e-3, is_zuko=False)
# It does better at this rate than at 0.01, and the loose tolerance buys it more steps.
ZUKO = Peer("zuko's CNF", 0.03)
