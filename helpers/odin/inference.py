"""Make a trained network quick to score with, without changing what it computes."""

import copy
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

Network = TypeVar("Network", bound=nn.Module)


class _Clamp(torch.autograd.Function):
    """ReLU6 in place. PyTorch's own copies its input for the gradient, though the output will do."""

    @staticmethod
    def forward(features: Tensor) -> Tensor:
        return features.clamp_(0, 6)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:
        ctx.mark_dirty(*inputs)
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        mask = torch.ops.aten.hardtanh_backward
        if torch.is_grad_enabled():  # someone wants a second derivative
            return mask(gradient, *ctx.saved_tensors, 0, 6)
        # The next convolution made this gradient for us alone. Reusing it spares the allocator,
        # whose page faults otherwise cost a third of the time.
        return mask.grad_input(gradient, *ctx.saved_tensors, 0, 6, grad_input=gradient)


class _LeanReLU6(nn.Module):
    def forward(self, features: Tensor) -> Tensor:
        return _Clamp.apply(features) if features.requires_grad else features.clamp_(0, 6)


def prepared(network: Network) -> Network:
    """Return a copy for scoring: in evaluation mode, frozen, with batch norm folded away."""
    network = copy.deepcopy(network).eval()
    # No convolution follows the last ReLU6, so its gradient is not ours to overwrite.
    inner = [each for each in network.modules() if isinstance(each, nn.ReLU6)][:-1]
    for block in [each for each in network.modules() if isinstance(each, nn.Sequential)]:
        for index in reversed(range(1, len(block))):
            previous, layer = block[index - 1], block[index]
            if layer in inner:
                block[index] = _LeanReLU6()
            elif isinstance(layer, nn.BatchNorm2d) and isinstance(previous, nn.Conv2d):
                block[index - 1] = fuse_conv_bn_eval(previous, layer)
                del block[index]
    return network.eval().requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
