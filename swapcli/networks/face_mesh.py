"""MediaPipe's attention mesh as a torch module, read from its TFLite graph.

Stock TFLite runtimes lack the graph's three custom operators. As a module it also batches on a GPU.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import tflite
import torch
import torch.nn.functional as F
from flatbuffers import flexbuffers
from torch import Tensor, nn

from swapcli.networks.prelu import PRelu

PATCH = 16  # side of the feature patches that the lip and eye heads see
_DTYPES = {0: np.float32, 1: np.float16, 2: np.int32}


def _convolve(stride: int, same: bool, depthwise: bool, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    kernel, side = int(weight.shape[-1]), int(x.shape[-1])
    padding = max((-(-side // stride) - 1) * stride + kernel - side, 0) if same else 0
    if padding % 2:  # TFLite puts the odd pixel after the picture
        x = F.pad(x, (0, 1, 0, 1))
    return F.conv2d(x, weight, bias, stride, padding // 2, groups=int(weight.shape[0]) if depthwise else 1)


def _patch_matrix(options: dict[str, Any], mesh: Tensor) -> Tensor:
    """(B, 2, 3) from patch pixels to mesh coordinates: the subset's level box, enlarged."""
    xy = mesh[..., :2].float()
    across = xy[:, options["right_rotation_idx"]] - xy[:, options["left_rotation_idx"]]
    across = across / across.square().sum(1, keepdim=True).sqrt()
    axes = torch.stack([across, torch.stack([-across[:, 1], across[:, 0]], 1)], 2)
    level = (xy[:, options["subset_idxs"], :, None] * axes[:, None]).sum(2)
    low, high = level.amin(1), level.amax(1)
    size = (high - low) * options["scale_x"]
    corner = (axes * ((low + high - size) / 2)[:, None]).sum(2, keepdim=True)
    return torch.cat([axes * size[:, None] / PATCH, corner], 2)


def _from_patch(points: Tensor, matrix: Tensor) -> Tensor:
    # Not a matrix product, which autocast would round to half precision.
    return (points.float()[:, :, None] * matrix[:, None, :, :2]).sum(3) + matrix[:, None, :, 2]


def _cut_patch(features: Tensor, matrix: Tensor) -> Tensor:
    centres = torch.arange(PATCH, device=features.device) + 0.5
    pixels = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), 2).reshape(1, -1, 2)
    grid = _from_patch(pixels, matrix) * (2 / int(features.shape[-1])) - 1
    return F.grid_sample(features, grid.reshape(-1, PATCH, PATCH, 2), align_corners=False)


class FaceMesh(nn.Module):
    """RGB (B, 3, 192, 192) in [0, 1] to points (B, 478, 3) in its pixels, and a face logit (B,)."""

    def __init__(self, flatbuffer: bytes) -> None:
        super().__init__()
        model = tflite.Model.GetRootAsModel(flatbuffer, 0)
        graph = model.Subgraphs(0)
        self.steps: list[tuple[Callable[..., Tensor], list[int], int]] = []
        self.subsets: list[list[int]] = []
        self.outputs = graph.OutputsAsNumpy().tolist()
        self.constants = nn.ParameterDict()
        arrays = {}
        for index in range(graph.TensorsLength()):
            tensor = graph.Tensors(index)
            if (buffer := model.Buffers(tensor.Buffer())).DataLength():
                arrays[index] = buffer.DataAsNumpy().view(_DTYPES[tensor.Type()]).reshape(tensor.ShapeAsNumpy())
        for index in range(graph.OperatorsLength()):
            operator = graph.Operators(index)
            code = model.OperatorCodes(operator.OpcodeIndex())
            name = code.CustomCode().decode() if code.CustomCode() else tflite.opcode2name(code.BuiltinCode())
            inputs, output = operator.InputsAsNumpy().tolist(), operator.Outputs(0)
            if name == "DEQUANTIZE":
                arrays[output] = arrays[inputs[0]]
                continue
            inputs = inputs[:1] if name in ("PAD", "STRIDED_SLICE") else inputs
            for source in set(inputs) & set(arrays):
                value = torch.tensor(arrays[source], dtype=torch.float32)
                if value.ndim == 4:
                    value = value.permute(3, 0, 1, 2) if name == "DEPTHWISE_CONV_2D" else value.permute(0, 3, 1, 2)
                elif value.shape == (1, 4, 4):  # scales a patch matrix, of which we keep the 2 x 3 affine part
                    value = value[:, :2, [0, 1, 3]]
                self.constants[str(source)] = nn.Parameter(value.contiguous(), requires_grad=False)
            shape = graph.Tensors(output).ShapeAsNumpy().tolist()
            self.steps.append((self._translate(name, operator, shape), inputs, output))

    def _translate(self, name: str, operator: Any, shape: list[int]) -> Callable[..., Tensor]:
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            options = tflite.Conv2DOptions() if name == "CONV_2D" else tflite.DepthwiseConv2DOptions()
            options.Init(operator.BuiltinOptions().Bytes, operator.BuiltinOptions().Pos)
            return partial(_convolve, options.StrideW(), options.Padding() == tflite.Padding.SAME, name != "CONV_2D")
        if name == "Landmarks2TransformMatrix":
            custom = flexbuffers.Loads(operator.CustomOptionsAsNumpy().tobytes())
            self.subsets.append(custom["subset_idxs"])
            return partial(_patch_matrix, custom)
        simple: dict[str, Callable[..., Tensor]] = {
            "ADD": torch.add,
            "MUL": torch.mul,
            "PRELU": PRelu(),
            "MAX_POOL_2D": lambda x: F.max_pool2d(x, 2),
            "PAD": lambda x: F.pad(x, (0, 0, 0, 0, 0, shape[3] - int(x.shape[1]))),
            "RESHAPE": lambda x: x.reshape(-1, *shape[1:]),
            "STRIDED_SLICE": lambda x: x,
            "TransformTensorBilinear": _cut_patch,
            "TransformLandmarks": _from_patch,
        }
        return simple[name]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        values = {0: image} | {int(index): value for index, value in self.constants.items()}
        for step, inputs, output in self.steps:
            values[output] = step(*(values[index] for index in inputs))
        mesh, *refined, logit = (values[index].flatten(1).float() for index in self.outputs)
        mesh = mesh.unflatten(1, (468, 3))
        # The heads' points replace the coarse ones; the irises follow, at the depth of their eyes.
        order = list(range(468))
        for place, vertex in enumerate(vertex for subset in self.subsets for vertex in subset):
            order[vertex] = 468 + place
        xy = torch.cat([mesh[..., :2], torch.cat(refined, 1).unflatten(1, (-1, 2))], 1)
        first_iris = int(xy.shape[1]) - 10
        irises = [mesh[:, eye[:16], 2:].mean(1, keepdim=True).expand(-1, 5, -1) for eye in self.subsets[1:]]
        depth = torch.cat([mesh[..., 2:], *irises], 1)
        return torch.cat([xy[:, order + list(range(first_iris, first_iris + 10))], depth], 2), logit[:, 0]
