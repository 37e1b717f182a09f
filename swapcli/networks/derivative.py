"""The encoder's backward pass as plain operations. Unlike autograd's, they can be exported."""

import math
from collections.abc import Callable, Iterable

import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.faceswapper import EncoderBlock

Back = Callable[[Tensor], Tensor]  # from the gradient at some layers' output to the gradient at their input


def with_backward(layers: Iterable[nn.Module], x: Tensor) -> tuple[Tensor, Back]:
    """Run layers that are in evaluation mode, one after another."""
    steps = []
    for layer in layers:
        x, step = _block(layer, x) if isinstance(layer, EncoderBlock) else (layer(x), _backward(layer, x))
        steps.append(step)

    def back(gradient: Tensor) -> Tensor:
        for step in reversed(steps):
            gradient = step(gradient)
        return gradient

    return x, back


def _block(block: EncoderBlock, x: Tensor) -> tuple[Tensor, Back]:
    (short, short_back), (long, long_back) = (with_backward(path, x) for path in block.paths)
    return (short + long) / math.sqrt(2), lambda gradient: (short_back(gradient) + long_back(gradient)) / math.sqrt(2)


def _backward(layer: nn.Module, x: Tensor) -> Back:
    match layer:
        case nn.Conv2d(stride=(1, 1), groups=1):  # engines have faster code for this than for a transposed one
            return lambda gradient: F.conv2d(gradient, layer.weight.flip(2, 3).transpose(0, 1), None, 1, layer.padding)
        case nn.Conv2d(stride=stride, padding=(padding, _), groups=groups):
            return lambda gradient: F.conv_transpose2d(gradient, layer.weight, None, stride, padding, groups=groups)
        case nn.BatchNorm2d(running_var=Tensor() as variance):
            return (layer.weight / (variance + layer.eps).sqrt())[:, None, None].mul
        case nn.LeakyReLU():
            return lambda gradient: gradient * x.sign().clamp_min(layer.negative_slope)
        case nn.AvgPool2d():
            return lambda gradient: F.interpolate(gradient / 4, scale_factor=2)
        case nn.Identity():
            return layer
    raise NotImplementedError(layer)
