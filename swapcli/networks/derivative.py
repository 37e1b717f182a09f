"""The recognisers' backward passes as plain operations. Unlike autograd's, they can be exported."""

import math
from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from swapcli.networks.bystander import Mixer, Placed, Reordered
from swapcli.networks.faceswapper import EncoderBlock
from swapcli.networks.witness import FEATURE_WIDTHS, Inverted, Witness, features_of

Back = Callable[[Tensor], Tensor]  # from the gradient at some layers' output to the gradient at their input


def with_backward(layers: Iterable[nn.Module], x: Tensor) -> tuple[Tensor, Back]:
    """Run layers that are in evaluation mode, one after another."""
    steps = []
    for layer in layers:
        x, step = _block(layer, x)
        steps.append(step)

    def back(gradient: Tensor) -> Tensor:
        for step in reversed(steps):
            gradient = step(gradient)
        return gradient

    return x, back


def witness_with_backward(witness: Witness, crops: Tensor) -> tuple[Tensor, Back]:
    middle, to_crops = with_backward(witness.legs[0], crops)
    late, to_middle = with_backward(witness.legs[1], middle)
    embedding, to_late = with_backward(witness.legs[2], late)

    def back(gradient: Tensor) -> Tensor:
        at_middle, at_late, at_embedding = gradient.split(list(FEATURE_WIDTHS), 1)
        at_late = at_late.view_as(late) + to_late(at_embedding)
        return to_crops(_unpooled(at_middle.view_as(late)) + to_middle(at_late))

    return features_of(middle, late, embedding), back


def towards(own: Tensor, wanted: Tensor) -> Tensor:
    """The gradient, at `own`, of its cosine with `wanted`. Zero if that is."""
    unit, wanted = F.normalize(own), F.normalize(wanted)
    return (wanted - unit * (unit * wanted).sum(1, keepdim=True)) / own.norm(dim=1, keepdim=True)


def pulled_back(gradient: Tensor, output: Tensor, origin: Tensor) -> Tensor:
    """Autograd's gradient at `origin`. Given the one at `output` directly, it would spend half a second on imports."""
    return torch.autograd.grad((output * gradient).sum(), origin)[0]


def _block(block: nn.Module, x: Tensor) -> tuple[Tensor, Back]:
    match block:
        case EncoderBlock():
            (short, short_back), (long, long_back) = (with_backward(path, x) for path in block.paths)
            return (short + long) / math.sqrt(2), lambda at: (short_back(at) + long_back(at)) / math.sqrt(2)
        case Inverted(halves=True):
            return with_backward(block.path, x)
        case Inverted() | Mixer():
            branch, back = with_backward(block.path, x)
            return x + branch, lambda at: at + back(at)
        case nn.Sequential():
            return with_backward(block, x)
        case nn.SiLU():
            gate = x.sigmoid()
            output = x * gate
            return output, (gate + output * (1 - gate)).mul
        case nn.LayerNorm():  # without a scale of its own
            centred = x.float() - x.mean(-1, keepdim=True)  # its square overflows half precision
            scale = ((centred * centred).mean(-1, keepdim=True) + block.eps).rsqrt()
            output = centred * scale
            return output, lambda at: (at - at.mean(-1, True) - output * (at * output).mean(-1, True)) * scale
    output = block(x)
    return output, _backward(block, x, output)


def _unpooled(gradient: Tensor, side: int = 2) -> Tensor:
    return F.interpolate(gradient / side**2, scale_factor=side)


def _backward(layer: nn.Module, x: Tensor, output: Tensor) -> Back:
    match layer:
        case nn.Conv2d(groups=groups) if groups > 1 and output.shape[-1] == 1:
            return layer.weight[:, 0].mul
        case nn.Conv2d(stride=(1, 1), groups=groups):  # engines have faster code for this than for a transposed one
            weight = layer.weight.flip(2, 3).transpose(0, int(groups == 1))
            return lambda gradient: F.conv2d(gradient, weight, None, 1, layer.padding, groups=groups)
        case nn.Conv2d(stride=stride, padding=(padding, _), kernel_size=(kernel, _)):
            unseen = (int(x.shape[-1]) + 2 * int(padding) - kernel) % stride[0]
            return lambda gradient: F.conv_transpose2d(gradient, layer.weight, None, stride, padding, unseen)
        case nn.BatchNorm2d(running_var=Tensor() as variance):
            return (layer.weight / (variance + layer.eps).sqrt())[:, None, None].mul
        case nn.LeakyReLU():
            return lambda gradient: gradient * x.sign().clamp_min(layer.negative_slope)
        case nn.ReLU():
            # `sign`, in operations for which ONNX Runtime keeps its fast memory layout
            steep = output.new_full((int(output.shape[1]), 1, 1, 1), 1e4)
            return F.conv2d(output, steep, groups=int(output.shape[1])).clamp(0, 1).mul
        case nn.AvgPool2d(kernel_size=int(side)):
            return lambda gradient: _unpooled(gradient, side)
        case nn.MaxPool2d(kernel_size=1):
            kept = x.new_tensor([[4, 0], [0, 0]]).repeat(*map(int, output.shape[2:]))
            return lambda gradient: _unpooled(gradient) * kept
        case nn.Linear():
            return lambda gradient: gradient @ layer.weight
        case nn.Flatten():
            return lambda gradient: gradient.view_as(x)
        case Reordered(axes=axes):
            return Reordered(*map(axes.index, range(len(axes))))
        case nn.Identity() | Placed():
            return nn.Identity()
    raise NotImplementedError(layer)
