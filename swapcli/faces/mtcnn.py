"""MTCNN (Zhang et al. 2016), on facenet-pytorch's networks and weights.

That library's own driver takes twice as long, and importing it adds seconds to every command.
"""

from functools import partial

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from swapcli.networks.prelu import PRelu
from swapcli.runtime import Engine
from swapcli.weights.manifest import fetch, models

SMALLEST = 20  # pixels across
_CELL, _STRIDE = 12, 2  # of the first network
_PYRAMID_STEP = 0.709
_LIKELY = 0.7
_STRIP = 256  # rows searched at once, which bounds the memory


def _network(name: str) -> nn.Module:
    from facenet_pytorch import ONet, PNet, RNet

    network = {"mtcnn-propose": PNet, "mtcnn-refine": RNet, "mtcnn-confirm": ONet}[name](pretrained=False)
    # New torch opens these old pickles only unrestricted; `fetch` has checked their hashes.
    network.load_state_dict(torch.load(fetch(name), weights_only=False))
    # ONNX Runtime's fast layout takes channels in sixteens, so the first layer gets some that stay at zero.
    spare = -network.conv1.out_channels % 16
    for weight, axis in (
        (network.conv1.weight, 0),
        (network.conv1.bias, 0),
        (network.prelu1.weight, 0),
        (network.conv2.weight, 1),
    ):
        weight.data = F.pad(weight.data, (0, 0) * (weight.ndim - 1 - axis) + (0, spare))
    for layer in network.children():
        if isinstance(layer, nn.PReLU):
            layer.forward = partial(PRelu(), slope=layer.weight)  # type: ignore[method-assign]
    return network


def _run(engine: Engine, pictures: np.ndarray) -> list[np.ndarray]:
    scaled = torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous().sub_(127.5).div_(128)
    return [output.cpu().numpy() for output in engine(scaled)]


def _sides(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, 2:] - boxes[:, :2]


def _best(boxes: np.ndarray, chances: np.ndarray, overlap: float) -> np.ndarray:
    """The indices of the likely boxes, without those that overlap a likelier one."""
    return np.array(cv2.dnn.NMSBoxes(np.hstack([boxes[:, :2], _sides(boxes)]), chances, _LIKELY, overlap), int)  # type: ignore[arg-type]


class Mtcnn:
    def __init__(self, device: torch.device) -> None:
        self.propose, self.refine, self.confirm = (
            Engine(models()[name].sha256, partial(_network, name), device, free=axes)
            for name, axes in (("mtcnn-propose", (2, 3)), ("mtcnn-refine", (0,)), ("mtcnn-confirm", ()))
        )

    def __call__(self, picture: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Boxes (N, 4) as left, top, right, bottom, five points (N, 5, 2) and chances, for the faces in 8-bit RGB."""
        pixels = picture.astype(np.float32)
        boxes, points = self._candidates(pixels), np.empty((0, 5, 2))
        for engine, size, overlap in ((self.refine, 24, 0.7), (self.confirm, 48, 0.4)):
            centres, reach = (boxes[:, :2] + boxes[:, 2:]) / 2, _sides(boxes).max(1, keepdims=True) / 2
            boxes = np.hstack([centres - reach, centres + reach]).round().clip(0, pixels.shape[1::-1] * 2).astype(int)
            boxes = boxes[_sides(boxes).min(1) > 0]
            if not len(boxes):
                return boxes, points, np.empty(0)
            crops = [cv2.resize(pixels[y:b, x:r], (size, size), None, 0, 0, cv2.INTER_AREA) for x, y, r, b in boxes]
            shifts, *marks, chances = _run(engine, np.stack(crops))
            moved = boxes + shifts * np.tile(_sides(boxes), 2)
            kept = _best(moved, chances[:, 1], overlap)
            if marks:
                points = (boxes[:, None, :2] + marks[0].reshape(-1, 2, 5).mT * _sides(boxes)[:, None])[kept]
            boxes = moved[kept]
        return boxes, points, chances[kept, 1]

    def _candidates(self, pixels: np.ndarray) -> np.ndarray:
        found, level, scale = [np.empty((0, 5))], pixels, _CELL / SMALLEST
        while min(extent := [int(side * scale) + 1 for side in pixels.shape[1::-1]]) > _CELL:
            level, scale = cv2.resize(level, extent), scale * _PYRAMID_STEP
            tops = range(0, len(level) - _CELL + 1, _STRIP)
            strips = [_run(self.propose, level[None, top : top + _STRIP + _CELL - _STRIDE]) for top in tops]
            (shifts,), ((_, chances),) = (np.concatenate(parts, 2) for parts in zip(*strips, strict=True))
            rows, columns = np.nonzero(chances > _LIKELY)
            cells = np.column_stack([columns, rows, columns, rows]) * _STRIDE + (0, 0, _CELL, _CELL)
            boxes = (cells + shifts[:, rows, columns].T * _CELL) * np.tile(np.divide(pixels.shape[1::-1], extent), 2)
            chances = chances[rows, columns]
            found.append(np.column_stack([boxes, chances])[_best(cells, chances, 0.5)])
        boxes, chances = np.split(np.vstack(found), [4], axis=1)
        return boxes[_best(boxes, chances[:, 0], 0.7)]
