"""The training recipe of CODINE's official PyTorch code, rebuilt as a peer.

Layers, losses, optimiser and the 5,000 fresh batches of 256 follow its scripts. Three things are
changed, all in its favour: dropout is off once it has trained, percentiles are exact, and the
batches are drawn beforehand, so that its clock counts none of the scripts' per-sample Python loops.
"""

import time

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from helpers.copulas.targets import LogDensity, Setting

STEPS, BATCH, WIDTH = 5000, 256, 100


def fit_official(setting: Setting, steps: int = STEPS) -> tuple[LogDensity, float]:
    """Return the log-density that the recipe learns, and the CPU seconds that training took."""
    is_toy = setting.name == "toy"
    network = nn.Sequential()
    for inputs in [2, WIDTH, WIDTH] if is_toy else [2, WIDTH]:
        network.extend([nn.Linear(inputs, WIDTH), nn.LeakyReLU(0.2)])
        if not is_toy:
            network.append(nn.Dropout(0.1))
    network.append(nn.Linear(WIDTH, 1))

    def log_copula(u: Tensor) -> Tensor:
        output = network(u).squeeze(1)
        # The toy's output is the logit of "uniform"; the others' softplus is the density.
        return -output if is_toy else softplus(output).log()

    optimizer = torch.optim.Adam(network.parameters(), 2e-3, (0.5 if is_toy else 0.9, 0.999))
    batches = setting.cdf(setting.sample(steps * BATCH)).split(BATCH)
    started = time.process_time()
    for batch in batches:
        optimizer.zero_grad()
        if is_toy:
            loss = softplus(-log_copula(batch)).mean()
            loss = loss + softplus(log_copula(torch.rand_like(batch))).mean()
        else:
            loss = softplus(network(torch.rand_like(batch))).mean() - log_copula(batch).mean()
        loss.backward()
        optimizer.step()
    seconds = time.process_time() - started
    network.eval()
    return log_copula, seconds
